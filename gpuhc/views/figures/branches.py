"""The parts of every picture of a tree: its branches, and bars of colour along its leaves."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array

from gpuhc.views.colors import MISSING, TRUNK
from gpuhc.views.figures import style
from gpuhc.views.outline import Floats, Indices, Outline, drawn_heights, evenly_spaced_leaves

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from gpuhc.tree.topology import Topology
    from gpuhc.views.grouping import Grouping

# Past this, lines and bars are finer than a page can show.
MOST_STRANDS = 1_000


def thinned(topology: Topology, count: int) -> tuple[Outline, Floats]:
    """The tree through evenly spaced leaves, and their places from 0 to the number of leaves."""
    outline = Outline.through(topology, evenly_spaced_leaves(topology, count))
    return outline, topology.starts[outline.tips].astype(float) + 0.5


def peak_height(topology: Topology, outline: Outline) -> float:
    return float(drawn_heights(topology, outline.nodes).max()) or 1.0


def draw_links(
    ax: Axes,
    topology: Topology,
    outline: Outline,
    tip_positions: Floats,
    colors: Any,
    line_width: float,
    sideways: bool = False,
) -> Floats:
    """Draw each side of each merge as an elbow, in the merge's colour, and return their corners.

    `colors` has one for each merge, or one for all. Parts that never merge are joined by dots.
    """
    x, y = outline.place(tip_positions), drawn_heights(topology, outline.nodes)
    child = outline.children.ravel()
    parent = np.repeat(np.arange(len(outline.tips), len(outline.nodes)), 2)
    elbows = np.array([[x[child], y[child]], [x[child], y[parent]], [x[parent], y[parent]]])
    elbows = elbows.transpose(2, 0, 1)
    colors = np.broadcast_to(to_rgba_array(colors), (len(outline.children), 4)).repeat(2, axis=0)
    is_real = np.isfinite(topology.heights[outline.nodes[parent]])
    _add_lines(ax, elbows[is_real], colors[is_real], line_width, sideways)
    if not is_real.all():
        stalks = elbows[~is_real & np.isfinite(topology.heights[outline.nodes[child]]), :2]
        rail = [(stalks[:, 0, 0].min(), y[-1]), (stalks[:, 0, 0].max(), y[-1])]
        dotted = _add_lines(ax, np.array([*stalks, rail]), TRUNK, 0.6 * line_width, sideways)
        dotted.set_linestyle((0, (1, 2)))
    return elbows


def draw_branches(
    ax: Axes,
    grouping: Grouping,
    outline: Outline,
    tip_positions: Floats,
    line_width: float,
) -> None:
    """Draw the outline in the clusters' colours."""
    topology, codes = grouping.tree.topology, grouping.codes_of(outline.nodes)
    colors, merges = cluster_rgba(grouping, codes), slice(len(outline.tips), None)
    elbows = draw_links(ax, topology, outline, tip_positions, colors[merges], line_width)
    # A cluster's own stem has its colour up to the cut, so that a lone leaf has one too.
    child = outline.children.ravel()
    is_stem = codes[child] != codes[merges].repeat(2)
    stems = elbows[is_stem, :2]
    reach = np.maximum(topology.top if grouping.height is None else grouping.height, stems[:, 0, 1])
    stems[:, 1, 1] = np.minimum(stems[:, 1, 1], reach)
    _add_lines(ax, stems, colors[child[is_stem]], line_width, False)


def cluster_rgba(grouping: Grouping, codes: Indices) -> Floats:
    used, places = np.unique(codes, return_inverse=True)
    return to_rgba_array([grouping.colors[code] for code in used])[places]


def draw_bar(
    ax: Axes,
    spans: Floats,
    codes: Indices,
    colors: list[str],
    across: tuple[float, float],
    sideways: bool = False,
) -> None:
    """Fill each of the (from, to) `spans` with its code's colour, where -1 is a missing value."""
    # Neighbours of one colour make one shape, or a vector viewer shows seams between them.
    firsts = np.flatnonzero(
        np.append(True, (np.diff(codes) != 0) | ~np.isclose(spans[1:, 0], spans[:-1, 1]))
    )
    low, high = across
    starts, ends = spans[firsts, 0], spans[np.append(firsts[1:], len(codes)) - 1, 1]
    shapes = [[(a, low), (a, high), (b, high), (b, low)] for a, b in zip(starts, ends, strict=True)]
    bar = PolyCollection(
        list(np.array(shapes)[..., :: -1 if sideways else 1]),
        facecolors=[colors[code] if code >= 0 else MISSING for code in codes[firsts]],
        linewidths=0,
        antialiaseds=False,
    )
    ax.add_collection(bar, autolim=False)


def equal_spans(count: int, length: float) -> Floats:
    edges = np.linspace(0, length, count + 1)
    return np.column_stack([edges[:-1], edges[1:]])


def draw_cluster_bar(
    ax: Axes,
    grouping: Grouping,
    across: tuple[float, float],
    points: float,
    sideways: bool = False,
) -> None:
    """The clusters along all the leaves, in a bar `points` long, numbered where there is room."""
    topology, (starts, codes) = grouping.tree.topology, grouping.runs
    n, leaves = topology.n_leaves, evenly_spaced_leaves(topology, MOST_STRANDS)
    colors = ["#d3d7dc", *grouping.colors[1:]]
    draw_bar(ax, equal_spans(len(leaves), n), grouping.cut.codes[leaves], colors, across, sideways)
    lengths = np.diff(starts, append=n)
    for run in np.flatnonzero((lengths * points / n >= 7.5) & (codes > 0)):
        number = grouping.number(codes[run])
        if sideways or lengths[run] * points / n >= 6 * len(number) + 2:
            x, y = (starts[run] + lengths[run] / 2, sum(across) / 2)[:: -1 if sideways else 1]
            size = 7.5 if len(number) < 3 or not sideways else 5
            style.write_on(ax, x, y, number, colors[codes[run]], fontsize=size)


def _add_lines(
    ax: Axes, lines: Floats, colors: Any, width: float, sideways: bool
) -> LineCollection:
    collection = LineCollection(
        list(lines[..., :: -1 if sideways else 1]), colors=colors, linewidths=width, clip_on=False
    )
    collection.set(joinstyle="miter", capstyle="butt")
    ax.add_collection(collection, autolim=False)
    return collection
