"""The dendrogram: names, colours, the cut and its boxes, and counted branches when large."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array

from gpuhc.tree.cuts.flat import check_count
from gpuhc.views.colors import INK, MUTED
from gpuhc.views.figures import style
from gpuhc.views.grouping import (
    Grouping,
    Indices,
    conditions,
    counted,
    item_word,
    leaf_name,
    shortened,
)
from gpuhc.views.outline import Outline

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from gpuhc.tree.clustering import Clustering

Floats = npt.NDArray[np.float64]

MOST_NAMED_LEAVES = 200
COUNTED_BRANCHES = 60
MOST_BOXES = 50
SMALLEST_FONT = 4
HEIGHT = 5.4


def plot_dendrogram(
    tree: Clustering,
    k: int | None = None,
    *,
    height: float | None = None,
    max_leaves: int | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the tree, cut into k clusters or at a height (by default, into the suggested k).

    A tree of more than `max_leaves` leaves is drawn down to that many branches, each with its
    count. By default, up to 200 leaves are all drawn and a larger tree gets 60 branches.
    """
    grouping = Grouping.of(tree, k, height)
    outline = Outline.of(tree.topology, _tip_count(grouping, max_leaves))
    if ax is not None:
        _draw(ax, grouping, outline)
        return ax.get_figure(root=True)  # type: ignore[return-value]
    return _fill(style.new_figure(_width(grouping, outline, max_leaves), HEIGHT), grouping, outline)


def dendrogram_png(tree: Clustering) -> bytes:
    """The default figure as an image, leaving pyplot's figures alone."""
    grouping = Grouping.of(tree)
    outline = Outline.of(tree.topology, _tip_count(grouping, None))
    figure = style.StandaloneFigure(_width(grouping, outline, None), HEIGHT)
    _fill(figure, grouping, outline)
    return figure._repr_png_()


def _tip_count(grouping: Grouping, max_leaves: int | None) -> int:
    if max_leaves is not None:
        return check_count("max_leaves", max_leaves, 1)
    if grouping.tree.topology.n_leaves <= MOST_NAMED_LEAVES:
        return MOST_NAMED_LEAVES
    if grouping.k > MOST_NAMED_LEAVES:
        return COUNTED_BRANCHES
    return min(max(COUNTED_BRANCHES, 2 * grouping.k), MOST_NAMED_LEAVES)


def _width(grouping: Grouping, outline: Outline, max_leaves: int | None) -> float:
    """Room for each tip's label and each cluster's box. Mere row numbers are not worth as much."""
    tree, tips = grouping.tree, outline.tips.tolist()
    width = 1.5 + 0.14 * min(len(tips), COUNTED_BRANCHES)
    if max_leaves or not all(
        tip < tree.topology.n_leaves and leaf_name(tree, tip).isdigit() for tip in tips
    ):
        width += 0.055 * max(0, len(tips) - COUNTED_BRANCHES)
    for_boxes = 0.4 * grouping.k if grouping.k <= MOST_BOXES else 0
    return min(max(6.4, width, for_boxes), 18)


def _fill(figure: Figure, grouping: Grouping, outline: Outline) -> Figure:
    shows_sizes = _draw(figure.subplots(), grouping, outline)
    if 1 < grouping.k <= style.MOST_IN_LEGEND and not shows_sizes:
        style.cluster_legend(figure, grouping, range(1, grouping.k + 1))
    return figure


def _draw(ax: Axes, grouping: Grouping, outline: Outline) -> bool:
    """Return whether there was room for every cluster's size."""
    tree, topology = grouping.tree, grouping.tree.topology
    numbers = grouping.numbers_of(outline.tips)
    width = ax.bbox.width / ax.figure.dpi * style.POINTS_PER_INCH
    boxed = 1 < grouping.k <= min(MOST_BOXES, width / 16) and bool(numbers.all())
    positions, edges = (
        _spread(numbers, width) if boxed else (np.arange(0.5, len(numbers), dtype=float), None)
    )
    span = len(numbers) if edges is None else edges[-1, 1]
    spacing = width / span

    peak = float(topology.levels[topology.root]) or 1.0
    cut = min(max(grouping.height, 0.0), 1.04 * peak)
    # The clusters' numbers stand in a strip between the tips and their names.
    floor = -peak * 17 / (ax.bbox.height / ax.figure.dpi * style.POINTS_PER_INCH) if boxed else 0.0
    ax.set(xlim=(-0.01 * span, 1.01 * span), ylim=(floor, 1.06 * peak), xticks=[], ylabel="Height")
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= 1.06 * peak])
    ax.spines["left"].set_bounds(0, 1.06 * peak)
    style.tidy(ax, "left")
    draw_branches(ax, grouping, outline, positions, 0.42, np.clip(spacing / 6, 0.8, 1.5))
    if grouping.k > 1:
        ax.axhline(cut, color=INK, linewidth=0.8, linestyle=(0, (5, 3)), zorder=3)
    _label_tips(ax, grouping, outline.tips, positions, floor, spacing)

    word = item_word(tree)
    notes = conditions(tree)
    if grouping.k > 1:
        whole = 1e4 <= grouping.height < 1e12
        notes += f". Cut at {grouping.height:{',.0f' if whole else '.4g'}}."
    if len(outline.tips) < topology.n_leaves:
        notes += f"\nThe top {len(outline.tips):,} branches, with their numbers of {word}s."
        if not numbers.all():
            notes += " Grey ones hold several clusters."
    title = f"{counted(topology.n_leaves, word)} in {counted(grouping.k, 'cluster')}"
    style.heading(ax, title, notes)
    if edges is None:
        return False
    left_to_right = numbers[np.diff(numbers, prepend=0) != 0]
    return _draw_boxes(ax, grouping, left_to_right, edges, (floor, cut), spacing)


def draw_branches(
    ax: Axes,
    grouping: Grouping,
    outline: Outline,
    tip_positions: Floats,
    tip_radius: Any,
    line_width: float,
    sideways: bool = False,
) -> None:
    """Draw the outline's links, and a wedge for each tip that stands for several leaves."""
    topology = grouping.tree.topology
    x, y = outline.place(tip_positions), topology.heights[outline.nodes]
    colors = to_rgba_array([grouping.colors[c] for c in grouping.numbers_of(outline.nodes)])
    axis_order = slice(None, None, -1 if sideways else 1)

    # Each side of a merge is one elbow: up from the child, then across to the parent.
    child = outline.children.ravel()
    parent = np.repeat(np.arange(len(outline.tips), len(outline.nodes)), 2)
    elbows = np.array([[x[child], y[child]], [x[child], y[parent]], [x[parent], y[parent]]])
    elbows = elbows.transpose(2, 0, 1)
    # A cluster's own stem has its colour up to the cut, so that a lone leaf has one too.
    is_stem = np.isin(outline.nodes[child], grouping.nodes)
    stems = elbows[is_stem, :2]
    stems[:, 1, 1] = np.minimum(stems[:, 1, 1], np.maximum(grouping.height, stems[:, 0, 1]))
    for lines, line_colors in ((elbows, colors[parent]), (stems, colors[child[is_stem]])):
        collection = LineCollection(
            list(lines[..., axis_order]), colors=line_colors, linewidths=line_width, clip_on=False
        )
        collection.set(joinstyle="miter", capstyle="butt")
        ax.add_collection(collection, autolim=False)

    closed = np.flatnonzero(topology.sizes[outline.tips] > 1)
    radius, ground = np.broadcast_to(tip_radius, len(outline.tips))[closed], np.zeros(len(closed))
    corners = [[x[closed] - radius, ground], [x[closed], y[closed]], [x[closed] + radius, ground]]
    wedges = PolyCollection(
        list(np.array(corners).transpose(2, 0, 1)[..., axis_order]),
        facecolors=colors[closed] * (1, 1, 1, 0.45),
        edgecolors=colors[closed],
        linewidths=0.6 * line_width,
    )
    ax.add_collection(wedges, autolim=False)


def _spread(numbers: Indices, width: float) -> tuple[Floats, Floats]:
    """Tip positions and each cluster's two edges, left to right, with room for its number."""
    firsts = np.flatnonzero(np.diff(numbers, prepend=0))
    counts = np.diff(firsts, append=len(numbers))
    room = counts + 0.5
    # Widening the narrow clusters shrinks the scale, which narrows them a little again.
    for _ in range(8):
        room = np.maximum(room, 15 * room.sum() / width)
    ends = np.cumsum(room)
    shifts = ends - (room + counts) / 2 - firsts
    positions = np.arange(len(numbers)) + 0.5 + np.repeat(shifts, counts)
    return positions, np.column_stack([ends - room, ends])


def _draw_boxes(
    ax: Axes,
    grouping: Grouping,
    numbers: Indices,
    edges: Floats,
    levels: tuple[float, float],
    spacing: float,
) -> bool:
    """A box up to the cut round each cluster, on a foot with its number and, room given, size."""
    floor, cut = levels
    colors = to_rgba_array([grouping.colors[number] for number in numbers])
    inner = edges + np.array([1, -1]) / spacing
    for bottom, top, opacity, rim in ((0, cut, 0.08, 0.45), (floor, 0.08 * floor, 1, 1)):
        boxes = PolyCollection(
            [[(a, bottom), (a, top), (b, top), (b, bottom)] for a, b in inner],
            facecolors=colors * (1, 1, 1, opacity),
            edgecolors=colors * (1, 1, 1, rim),
            linewidths=0.6,
            zorder=0,
        )
        ax.add_collection(boxes, autolim=False)
    word = item_word(grouping.tree)
    texts = [f"{number}: {counted(grouping.sizes[number - 1], word)}" for number in numbers]
    fits = 5.4 * np.array([len(text) for text in texts]) < np.diff(inner).ravel() * spacing
    for number, middle, text in zip(numbers.tolist(), edges.mean(axis=1), texts, strict=True):
        shown = text if fits.all() else str(number)
        style.write_on(ax, middle, 0.54 * floor, shown, grouping.colors[number])
    return bool(fits.all())


def _label_tips(
    ax: Axes, grouping: Grouping, tips: Indices, positions: Floats, floor: float, spacing: float
) -> None:
    size = min(9.0, 0.85 * spacing if spacing > 6 else spacing)
    if size < SMALLEST_FONT:
        return
    tree = grouping.tree
    sizes = tree.topology.sizes[tips].tolist()
    collapsed = max(sizes) > 1
    texts = []
    for tip, count in zip(tips.tolist(), sizes, strict=True):
        name = leaf_name(tree, tip) if count == 1 else ""
        # Among counts, a bare row number would be read as one.
        is_count = count > 1 or (collapsed and name.isdigit())
        texts.append((f"({count:,})", MUTED) if is_count else (shortened(name), INK))
    upright = max(len(text) for text, _ in texts) * 0.62 * size < spacing
    for position, (text, color) in zip(positions, texts, strict=True):
        options = {"ha": "center", "va": "top", "rotation": 0 if upright else 90}
        style.write(ax, position, floor, text, (0, -4), fontsize=size, color=color, **options)
