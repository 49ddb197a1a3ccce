"""One colour per cluster, shared by every figure and the report."""

from __future__ import annotations

import colorsys
import math
from collections import deque
from functools import cache

from gpuhc.tree.topology import Topology

INK = "#22272e"
MUTED = "#656d78"
FAINT = "#e3e6ea"
# Branches that hold more than one cluster.
TRUNK = "#7d858f"

_CHOSEN = (
    *("#2b6cb0", "#e8832a", "#2a9d5c", "#c8405a", "#7b5cb8", "#d1ac12", "#45b4dc"),
    *("#8c5a3c", "#e07fbb", "#7d9a1c", "#1b3560", "#f2a08c", "#0f6661", "#8e2a6b"),
    *("#aec24a", "#a0a2ec", "#a8380f", "#74d0b0", "#655f12", "#c04fd8"),
)
# Distance in RGB, from 0 to 441, below which two thin lines are hard to tell apart.
_LEAST_CONTRAST = 80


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


def branch_colors(topology: Topology, k: int) -> dict[int, str]:
    """The colour of each of the k clusters, by its node.

    When a cluster splits, its larger part keeps the colour, so that pictures of successive k
    differ in one branch only. The smaller part takes the longest unused colour that stands out
    from both of its neighbours.
    """
    n = topology.n_leaves
    waiting = deque(PALETTE)
    waiting.rotate(-1)
    # Clusters are found by the position of their first leaf, and by the one after their last.
    starting_at, ending_at = {0: PALETTE[0]}, {n: PALETTE[0]}
    colors = {int(topology.root): PALETTE[0]}
    for node in range(2 * n - 2, 2 * n - 1 - k, -1):
        left, right = topology.children[node - n].tolist()
        start, middle = int(topology.starts[node]), int(topology.starts[right])
        end = start + int(topology.sizes[node])
        kept = colors.pop(node)
        left_keeps = middle - start >= end - middle
        beyond = starting_at.get(end, kept) if left_keeps else ending_at.get(start, kept)
        new = next(color for color in waiting if _stands_out(color, kept, beyond))
        waiting.remove(new)
        waiting.append(new)
        colors[left], colors[right] = (kept, new) if left_keeps else (new, kept)
        starting_at[start] = ending_at[middle] = colors[left]
        starting_at[middle] = ending_at[end] = colors[right]
    return colors


def _stands_out(color: str, *neighbours: str) -> bool:
    own = _channels(color)
    return all(math.dist(own, _channels(other)) >= _LEAST_CONTRAST for other in neighbours)
