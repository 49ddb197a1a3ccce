"""One colour per cluster, shared by every figure and the report."""

from __future__ import annotations

import colorsys
import math
from bisect import bisect
from collections import deque
from functools import cache

import numpy as np

from gpuhc.tree.topology import Topology
from gpuhc.views.outline import Indices, meetings

INK = "#22272e"
MUTED = "#656d78"
FAINT = "#e3e6ea"
MISSING = "#ffffff"
# Branches that hold more than one cluster, and rows that are in none.
TRUNK = "#7d858f"

_CHOSEN = (
    *("#2b6cb0", "#e8832a", "#2a9d5c", "#c8405a", "#7b5cb8", "#d1ac12", "#45b4dc"),
    *("#8c5a3c", "#e07fbb", "#7d9a1c", "#1b3560", "#f2a08c", "#0f6661", "#8e2a6b"),
    *("#aec24a", "#a0a2ec", "#a8380f", "#74d0b0", "#655f12", "#c04fd8"),
)
# Distance in RGB, from 0 to 441, below which two thin lines are hard to tell apart.
_LEAST_CONTRAST = 80
# Among more clusters than this nobody follows one by its colour, so colours simply take turns.
_MOST_INHERITING = 2_000


def _spread_color(step: int) -> str:
    """Hues a golden angle apart, at three lightnesses in turn."""
    channels = colorsys.hls_to_rgb(step * 0.381966 % 1, (0.33, 0.62, 0.46)[step % 3], 0.55)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


PALETTE = (*_CHOSEN, *map(_spread_color, range(44)))


@cache
def _channels(color: str) -> bytes:
    return bytes.fromhex(color[1:])


def text_color_on(color: str) -> str:
    red, green, blue = _channels(color)
    return INK if 0.299 * red + 0.587 * green + 0.114 * blue > 145 else "#ffffff"


def cluster_colors(topology: Topology, codes: Indices) -> list[str]:
    """The colour of each cluster, given each leaf's code from 1 to k, or 0 for none.

    When a cluster splits, its larger part keeps the colour, so that pictures of successive k
    differ in one branch only. The smaller part takes the longest unused colour that stands out
    from both of its neighbours.
    """
    counts = np.bincount(codes)
    # A cluster stands where its middle member does.
    by_cluster = np.argsort(codes[topology.order], kind="stable")
    middles = by_cluster[(np.cumsum(counts) - (counts + 1) // 2)[1:]]
    left_to_right = np.argsort(middles)
    if not 1 < len(middles) <= _MOST_INHERITING:
        return [_CHOSEN[place % len(_CHOSEN)] for place in np.argsort(left_to_right).tolist()]
    reached = [0, *np.cumsum(counts[1:][left_to_right]).tolist()]
    waiting = deque(PALETTE)
    waiting.rotate(-1)
    # The clusters from edges[i] up to edges[i + 1] are still one, of colour colors[i].
    edges, colors = [0, len(middles)], [PALETTE[0]]
    for edge in (np.argsort(-meetings(topology, middles[left_to_right])) + 1).tolist():
        run = bisect(edges, edge) - 1
        left_keeps = 2 * reached[edge] >= reached[edges[run]] + reached[edges[run + 1]]
        beside = colors[run : run + 2] if left_keeps else colors[max(run - 1, 0) : run + 1]
        new = next(color for color in waiting if _stands_out(color, *beside))
        waiting.remove(new)
        waiting.append(new)
        edges.insert(run + 1, edge)
        colors.insert(run + left_keeps, new)
    return [colors[place] for place in np.argsort(left_to_right)]


def _stands_out(color: str, *neighbours: str) -> bool:
    own = _channels(color)
    return all(math.dist(own, _channels(other)) >= _LEAST_CONTRAST for other in neighbours)
