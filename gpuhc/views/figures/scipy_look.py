"""A dendrogram's coordinates on axes, with the limits, sizes and colours that SciPy gives them."""

from __future__ import annotations

from typing import Any

import numpy as np

# Bound now, as programs may later put gpuhc's function in its place.
from scipy.cluster.hierarchy import dendrogram as scipys_dendrogram

LEAF_SPACING = 10.0
# Matplotlib needs about a millisecond for a tick, so past this only those in view are made.
MOST_FIXED_TICKS = 5_000
_LABEL_SIDES = {"top": "bottom", "bottom": "top", "left": "right", "right": "left"}


def cluster_colors(count: int) -> list[str]:
    """The colours that SciPy gives so many clusters, which `set_link_color_palette` changes.

    Nothing public returns the palette, so SciPy colours a shallow tree of that many pairs.
    """
    rows = np.arange(2 * count - 1)
    pairs = np.column_stack([2 * rows, 2 * rows + 1, 1.0 + (rows >= count), np.full(len(rows), 2)])
    found = scipys_dendrogram(pairs, color_threshold=1.5, no_plot=True)
    links = zip(found["color_list"], found["dcoord"], strict=True)
    return [color for color, corners in links if corners[1] == 1]


def draw(
    ax: Any,
    drawing: dict[str, Any],
    heights: list[float],
    orientation: str,
    above_threshold_color: str,
    marks: list[tuple[float, float]],
) -> None:
    """A link at the height inf runs out of the picture."""
    from matplotlib.collections import LineCollection
    from matplotlib.patches import Ellipse

    top = 1.05 * max((height for height in heights if height < np.inf), default=1.0)
    turn = 1 if orientation in ("top", "bottom") else -1
    up = (0, top) if orientation in ("top", "right") else (top, 0)
    xlim, ylim = [(0, LEAF_SPACING * len(drawing["ivl"])), up][::turn]
    ax.set(xlim=xlim, ylim=ylim)
    corners = np.array([drawing["icoord"], np.nan_to_num(drawing["dcoord"], posinf=2 * top)])
    by_color: dict[str, list[Any]] = {}
    for color, *link in zip(drawing["color_list"], *corners[::turn], strict=True):
        by_color.setdefault(color, []).append(np.column_stack(link))
    for color in sorted(by_color, key=lambda color: color == above_threshold_color):
        ax.add_collection(LineCollection(by_color[color], colors=[color]))
    for mark in marks:
        width, height = (1.0, top / 100)[::turn]
        ax.add_artist(Ellipse(mark[::turn], width, height, facecolor="k", alpha=0.5))  # type: ignore[arg-type]


def label_leaves(
    ax: Any, orientation: str, names: list[Any], size: float | None, rotation: float | None
) -> None:
    upright, count = orientation in ("top", "bottom"), len(names)
    axis = ax.xaxis if upright else ax.yaxis
    if not count:
        axis.set_ticks([])
        return
    if size is None:
        size = (12, 10, 8, 6, 5)[np.searchsorted([20, 30, 50, 85], count)]
    if rotation is None:
        rotation = upright * (0, 45, 90)[np.searchsorted([20, 40], count)]
    axis.set_ticks_position(_LABEL_SIDES[orientation])
    axis.set_tick_params(tick1On=False, tick2On=False, labelsize=size, labelrotation=rotation)
    if count <= MOST_FIXED_TICKS:
        axis.set_ticks((np.arange(count) + 0.5) * LEAF_SPACING, names)
    else:
        _label_leaves_in_view(axis, names)


def _label_leaves_in_view(axis: Any, names: list[Any]) -> None:
    from matplotlib import ticker

    class LeavesInView(ticker.Locator):
        def __call__(self) -> Any:
            low, high = sorted(axis.get_view_interval() / LEAF_SPACING)
            leaves = np.arange(max(0, int(low)), min(len(names), int(high) + 1))
            return (leaves[:: len(leaves) // 80 + 1] + 0.5) * LEAF_SPACING

    def name_at(position: float, _: int) -> str:
        leaf = int(position // LEAF_SPACING)
        return str(names[leaf]) if 0 <= leaf < len(names) else ""

    axis.set_major_locator(LeavesInView())
    axis.set_major_formatter(name_at)
