"""The rows in two principal coordinates, coloured by cluster and named where there is room."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import numpy.typing as npt
from matplotlib.colors import to_rgba_array
from matplotlib.transforms import Bbox

from gpuhc.views.colors import FAINT, INK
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
from gpuhc.views.score_words import axis_names, sample_words
from gpuhc.views.variables import map_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from gpuhc.tree.clustering import Clustering

MOST_POINTS = 20_000
MOST_NAMED_POINTS = 100
# (offset in points, horizontal and vertical alignment), best first.
_NAME_PLACES = (
    ((5, 0), "left", "center"),
    ((-5, 0), "right", "center"),
    ((0, 5), "center", "bottom"),
    ((0, -5), "center", "top"),
    ((3, 3), "left", "bottom"),
    ((3, -3), "left", "top"),
    ((-3, 3), "right", "bottom"),
    ((-3, -3), "right", "top"),
)


def plot_map(tree: Clustering, k: int | None = None, *, ax: Axes | None = None) -> Figure:
    """Draw the rows so that their distances match the clustering's as well as two axes allow."""
    grouping = Grouping.of(tree, k)
    found = tree.scoring.map()
    n, word = tree.topology.n_leaves, item_word(tree)
    owns_figure = ax is None
    ax = style.new_figure(8, 6.75).subplots() if ax is None else ax
    figure: Figure = ax.get_figure(root=True)  # type: ignore[assignment]

    leaves = Outline.of(tree.topology, min(grouping.k, MOST_POINTS)).sample(
        tree.topology, MOST_POINTS
    )
    numbers = grouping.numbers_of(leaves)
    # Small clusters go on top, where large ones cannot hide them.
    is_small = grouping.sizes[numbers - 1] < 0.01 * n
    order = np.argsort(is_small, kind="stable")
    leaves, numbers, is_small = leaves[order], numbers[order], is_small[order]
    frame = _widened(map_frame(found.points[leaves]), 0.12 if n <= MOST_NAMED_POINTS else 0.04)
    points = np.clip(found.points[leaves], *frame)
    beyond = (points != found.points[leaves]).any(axis=1)
    area = float(np.clip(900 / np.sqrt(len(leaves)) - 3, 3, 42))
    crowded = len(leaves) > 2_000
    ax.scatter(
        points[:, 0],
        points[:, 1],
        s=np.where(is_small | beyond, max(area, 12), area),
        c=to_rgba_array(grouping.colors)[numbers],
        alpha=0.55 if crowded else 0.9,
        linewidths=0 if crowded else 0.5,
        edgecolors="white",
        rasterized=crowded,
        clip_on=False,
    )
    ax.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    ax.axvline(0, color=FAINT, linewidth=0.8, zorder=0)
    ax.set(xlim=frame[:, 0], ylim=frame[:, 1], aspect="equal", anchor="N")
    across, up = axis_names(found.explained)
    ax.set(xlabel=across, ylabel=up)
    style.tidy(ax, "left", "bottom")

    notes = [f"A sample of {counted(len(leaves), word)}."] if len(leaves) < n else []
    notes += [f"Axes {sample_words(tree, found.sampled)}."] if found.sampled else []
    notes += [f"{counted(beyond.sum(), 'outlier')} drawn on the edge."] if beyond.any() else []
    title = f"Map of {counted(n, word)} in {counted(grouping.k, 'cluster')}"
    style.heading(ax, title, f"{conditions(tree)}\n{' '.join(notes)}".strip())
    if owns_figure and 1 < grouping.k <= style.MOST_IN_LEGEND:
        style.cluster_legend(figure, grouping, range(1, grouping.k + 1))
    if n <= MOST_NAMED_POINTS:
        _name_points(figure, ax, tree, leaves, points)
    if grouping.k > 1 and (n > MOST_NAMED_POINTS or not owns_figure):
        _number_clusters(ax, grouping, numbers, points)
    return figure


def _number_clusters(
    ax: Axes, grouping: Grouping, numbers: Indices, points: npt.NDArray[np.float64]
) -> None:
    """A badge in the middle of each cluster, or as near as it covers no other badge."""
    # About a badge's width, in the map's units.
    step = np.ptp(ax.get_xlim()) * 17 / (ax.bbox.width / ax.figure.dpi * style.POINTS_PER_INCH)
    turns = np.arange(40)
    spiral = 0.75 * np.sqrt(turns) * np.exp(2.4j * turns)
    taken: list[complex] = []
    for number in np.intersect1d(grouping.largest(style.MOST_IN_LEGEND), numbers).tolist():
        inside = points[numbers == number]
        # A badge in the middle would cover a handful of points whole.
        places = complex(*np.median(inside, axis=0) / step) + spiral[int(len(inside) <= 10) :]
        is_free = (np.abs(places[:, None] - np.array(taken)) >= 1).all(axis=1)
        taken.append(places[is_free.argmax()])
        style.badge(ax, step * taken[-1].real, step * taken[-1].imag, grouping, number)


def _widened(frame: npt.NDArray[np.float64], margin: float) -> npt.NDArray[np.float64]:
    """The frame with a margin, in the proportions of the figure."""
    proportions = np.array([1.35, 1])
    half = (0.5 + margin) * ((np.ptp(frame, axis=0) / proportions).max() or 1) * proportions
    return frame.mean(axis=0) + np.array([-half, half])


def _name_points(
    figure: Figure, ax: Axes, tree: Clustering, leaves: Indices, points: npt.NDArray[np.float64]
) -> None:
    """Put each name where it covers no point and no other name, or leave it out."""
    figure.draw_without_rendering()
    radius = 2.5 * figure.dpi / style.POINTS_PER_INCH
    on_screen = ax.transData.transform(points)
    taken = [Bbox([point - radius, point + radius]) for point in on_screen]
    size = 8.5 if len(leaves) <= 30 else 7
    # Outlying points are the ones that readers ask about, so they choose first.
    for index in np.argsort(-np.hypot(*points.T), kind="stable"):
        name = shortened(leaf_name(tree, leaves[index]), 22)
        x, y = points[index]
        text = style.write(ax, x, y, name, fontsize=size, color=INK, in_layout=False)
        for offset, across, up in _NAME_PLACES:
            text.set(position=offset, ha=across, va=up)
            box = text.get_window_extent()
            inside = ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max)
            if inside and not box.count_overlaps(taken):
                taken.append(box)
                break
        else:
            text.remove()
