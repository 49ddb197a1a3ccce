"""SciPy's `dendrogram` for trees of any depth."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from scipy.cluster import hierarchy

from gpuhc.views.figures import scipy_look
from gpuhc.views.figures.scipy_look import LEAF_SPACING

TIP, BETWEEN, AFTER, ENTER = range(4)


@dataclass(frozen=True)
class _Shape:
    """Which nodes are shown, and which child of each stands first."""

    children: list[list[int]]
    first_open_node: int
    deepest_open_level: float

    def walk(self, root: int) -> Iterator[tuple[int, int]]:
        """Yield (TIP, node) from left to right, and a link BETWEEN and AFTER its two sides."""
        n = len(self.children) + 1
        pending = [(ENTER, root, 0)]
        while pending:
            event, node, level = pending.pop()
            if event != ENTER:
                yield event, node
            # SciPy never contracts the first merge by level.
            elif node < self.first_open_node or (level > self.deepest_open_level and node > n):
                yield TIP, node
            else:
                first, second = self.children[node - n]
                pending += [
                    (AFTER, node, level),
                    (ENTER, second, level + 1),
                    (BETWEEN, node, level),
                    (ENTER, first, level + 1),
                ]


def dendrogram(
    Z: Any,
    p: int = 30,
    truncate_mode: str | None = None,
    color_threshold: float | str | None = None,
    get_leaves: bool = True,
    orientation: str = "top",
    labels: Any = None,
    count_sort: bool | str = False,
    distance_sort: bool | str = False,
    show_leaf_counts: bool = True,
    no_plot: bool = False,
    no_labels: bool = False,
    leaf_font_size: float | None = None,
    leaf_rotation: float | None = None,
    leaf_label_func: Callable[[int], str] | None = None,
    show_contracted: bool = False,
    link_color_func: Callable[[int], str] | None = None,
    ax: Any = None,
    above_threshold_color: str = "C0",
) -> dict[str, Any]:
    """Plot a linkage matrix, with the arguments and result of SciPy's `dendrogram`.

    Unlike SciPy's, it does not recurse. With more than 5,000 leaves, labels are thinned to
    those that fit the current view.
    """
    Z = np.asarray(Z)
    if orientation not in ("top", "left", "bottom", "right"):
        raise ValueError(f"orientation must be top, left, bottom or right, not {orientation!r}")
    if labels is not None and len(labels) != len(Z) + 1:
        raise ValueError(
            "Dimensions of Z and labels must be consistent. "
            f"Z has {len(Z) + 1} leaves, and there are {len(labels)} labels."
        )
    hierarchy.is_valid_linkage(Z, throw=True, name="Z")
    n = len(Z) + 1
    children = _sorted_children(Z, count_sort, distance_sort)
    shape = _Shape(children, *_truncation(n, truncate_mode, p))
    heights = Z[:, 2].tolist()
    if color_threshold is None or color_threshold == "default":
        color_threshold = 0.7 * max(heights)

    # Clusters take turns in the palette. A link above the threshold has no turn.
    turn_now, in_cluster = 0, False
    turns: list[int | None] = []
    tips: list[int] = []
    tip_links: list[int | None] = []
    icoord, dcoord, colors = [], [], []
    open_turns = []
    # (position, height, index among the tips or None) of each side that waits for its link.
    sides: list[tuple[float, float, int | None]] = []
    for event, node in shape.walk(2 * n - 2):
        if event == TIP:
            sides.append(((len(tips) + 0.5) * LEAF_SPACING, 0.0, len(tips)))
            tips.append(node)
            tip_links.append(None)
        elif event == BETWEEN:
            threshold = float(color_threshold)
            was_in_cluster, in_cluster = in_cluster, heights[node - n] < threshold and threshold > 0
            turn_now += was_in_cluster and not in_cluster
            open_turns.append(turn_now if in_cluster else None)
        else:
            turns.append(open_turns.pop())
            color = above_threshold_color
            if link_color_func is not None:
                color = link_color_func(node)
                if not isinstance(color, str):
                    raise TypeError(f"link_color_func must return a colour string, not {color!r}")
            right, right_foot, right_tip = sides.pop()
            left, left_foot, left_tip = sides.pop()
            height = heights[node - n]
            icoord.append([left, left, right, right])
            dcoord.append([left_foot, height, height, right_foot])
            colors.append(color)
            for tip in (left_tip, right_tip):
                if tip is not None:
                    tip_links[tip] = len(colors) - 1
            sides.append(((left + right) / 2, height, None))

    if leaf_label_func:
        names = [leaf_label_func(tip) for tip in tips]
    else:
        leaf_names = None if labels is None else list(labels)
        names = [_tip_name(Z, tip, leaf_names, show_leaf_counts) for tip in tips]

    if link_color_func is None and any(turn is not None for turn in turns):
        palette = scipy_look.cluster_colors(turn_now + 1)
        colors = [above_threshold_color if turn is None else palette[turn] for turn in turns]
    drawing = {
        "icoord": icoord,
        "dcoord": dcoord,
        "ivl": names,
        "leaves": tips if get_leaves else None,
        "color_list": colors,
        "leaves_color_list": [None if link is None else colors[link] for link in tip_links],
    }
    if no_plot:
        return drawing
    pyplot = import_module("matplotlib.pyplot") if ax is None else None
    ax = pyplot.gca() if pyplot else ax
    marks = _contracted(children, heights, tips) if show_contracted else []
    scipy_look.draw(ax, drawing, heights, orientation, above_threshold_color, marks)
    shown = [] if no_labels else names
    scipy_look.label_leaves(ax, orientation, shown, leaf_font_size, leaf_rotation)
    if pyplot:
        pyplot.draw_if_interactive()
    return drawing


def _truncation(n: int, mode: str | None, p: int) -> tuple[int, float]:
    """The first node and the deepest level that are drawn as links."""
    if not isinstance(p, int | float | np.integer):
        raise TypeError(f"p must be a number, not {p!r}")
    if mode in (None, "none"):
        return n, np.inf
    if mode == "lastp":
        return (n if int(p) == 0 else max(n, 2 * n - int(p))), np.inf
    if mode in ("level", "mtica"):
        return n, (int(p) if int(p) > 0 else np.inf)
    raise ValueError(f"truncate_mode must be None, 'lastp' or 'level', not {mode!r}")


def _sorted_children(Z: Any, count_sort: bool | str, distance_sort: bool | str) -> list[list[int]]:
    children = Z[:, :2].astype(np.int64)
    for direction, column, of_leaf in ((count_sort, 3, 1.0), (distance_sort, 2, 0.0)):
        if direction is True or direction in ("ascending", "descending"):
            key = np.concatenate([np.full(len(Z) + 1, of_leaf), Z[:, column]])[children]
            swapped = (key[:, 0] > key[:, 1]) != (direction == "descending")
            children[swapped] = children[swapped, ::-1]
            break
    return children.tolist()


def _tip_name(Z: Any, node: int, leaf_names: Sequence[Any] | None, show_counts: bool) -> Any:
    n = len(Z) + 1
    if node < n:
        return str(node) if leaf_names is None else leaf_names[node]
    return f"({int(Z[node - n, 3])})" if show_counts else ""


def _contracted(
    children: list[list[int]], heights: list[float], tips: list[int]
) -> list[tuple[float, float]]:
    """(position, height) of every merge that is hidden below a tip."""
    n = len(children) + 1
    whole = _Shape(children, n, np.inf)
    return [
        ((position + 0.5) * LEAF_SPACING, heights[node - n])
        for position, tip in enumerate(tips)
        for event, node in whole.walk(tip)
        if event == AFTER and node != tip
    ]
