"""The rows on a map, coloured by cluster or by an annotation, and named where there is room."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.transforms import Bbox

from gpuhc.views.annotations import ColorKey, color_keys
from gpuhc.views.colors import FAINT, INK, MISSING, TRUNK
from gpuhc.views.figures import legends, style
from gpuhc.views.figures.branches import cluster_rgba
from gpuhc.views.grouping import Grouping, conditions, counted, item_word, leaf_name, shortened
from gpuhc.views.maps import MapView, map_frame, map_view
from gpuhc.views.outline import Floats, Indices
from gpuhc.views.score_words import sample_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from gpuhc.tree.clustering import Clustering

MOST_POINTS = 20_000
MOST_NAMED_POINTS = 100
MOST_PANELS = 4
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


class _Dots(NamedTuple):
    """The leaves that are drawn, the last on top."""

    leaves: Indices
    points: Floats
    frame: Floats
    # Those of small clusters and those on the edge, which are drawn larger.
    marked: Indices
    beyond: int


def plot_map(grouping: Grouping, color_by: str | None, ax: Axes | None) -> Figure:
    """A panel for the clusters and one for each annotation, or only the one named `color_by`."""
    tree, view = grouping.tree, map_view(grouping.tree)
    keys: list[ColorKey | None] = [None, *color_keys(tree)]
    names = [key.name if key else "cluster" for key in keys]
    if color_by is not None and color_by not in names:
        raise ValueError(f"color_by= is one of {', '.join(map(repr, names))}, not {color_by!r}.")
    if color_by is not None or ax is not None:
        # An annotation that is itself called "cluster" comes last, and is the one that is meant.
        keys = [dict(zip(names, keys, strict=True))[color_by] if color_by else None]
    keys, dots = keys[:MOST_PANELS], _dots(grouping, view)
    axes = [ax] if ax is not None else _panels(keys)
    figure: Figure = axes[0].get_figure(root=True)  # type: ignore[assignment]

    n, word, codes = tree.topology.n_leaves, item_word(tree), grouping.cut.codes[dots.leaves]
    notes = [f"A sample of {counted(len(dots.leaves), word)}."] * (len(dots.leaves) < n)
    notes += [f"Axes {sample_words(tree, view.sampled)}."] * bool(view.sampled)
    notes += [f"{counted(dots.beyond, 'outlier')} drawn on the edge."] * bool(dots.beyond)
    subtitle = f"{conditions(tree)}\n{' '.join(notes)}".strip()
    for panel, key in zip(axes, keys, strict=True):
        if key is None:
            colors = cluster_rgba(grouping, codes)
            colors[codes == 0] = to_rgba_array("#c3c8cf")
        else:
            colors = to_rgba_array([*key.colors, MISSING])[key.codes[dots.leaves]]
            legends.annotation_legends(panel, [key], np.inf)
        _draw_dots(panel, view, dots, colors, "white" if key is None else TRUNK)
        title = f"Map of {grouping.headline}" if key is None else f"By {shortened(key.name)}"
        style.heading(panel, title, subtitle if panel is axes[0] else "")

    listed = grouping.largest(legends.MOST_IN_LEGEND)
    has_clusters = keys[0] is None and grouping.k + bool(grouping.cut.left_out) > 1
    if ax is None and has_clusters and grouping.k <= legends.MOST_IN_LEGEND:
        legends.cluster_legend(figure, grouping, listed)
    if n <= MOST_NAMED_POINTS:
        _name_points(figure, axes[0], tree, dots.leaves, dots.points)
    if has_clusters and (n > MOST_NAMED_POINTS or ax is not None):
        _number_clusters(axes[0], grouping, listed, codes, dots.points * (1, view.stretch), view)
    return figure


def _panels(keys: list[ColorKey | None]) -> list[Axes]:
    columns, rows = min(len(keys), 2), -(-len(keys) // 2)
    width, height = (8, 6.75) if len(keys) == 1 else (6, 5.3)
    legend = [
        max(legends.legend_inches([key] if key else [], 99) for key in keys[column::2])
        for column in range(columns)
    ]
    figure = style.new_figure(columns * width + sum(legend), rows * height)
    grid = figure.add_gridspec(rows, columns)
    return [figure.add_subplot(grid[place]) for place in range(len(keys))]


def _dots(grouping: Grouping, view: MapView) -> _Dots:
    """All leaves, or a seeded sample that has a member of each cluster."""
    codes, n = grouping.cut.codes, len(grouping.cut.codes)
    random = np.random.default_rng(0)
    leaves = random.choice(n, min(n, MOST_POINTS), replace=False)
    if n > MOST_POINTS:
        one_each = np.zeros(grouping.k + 1, np.int64)
        one_each[codes] = np.arange(n)
        missed = np.setdiff1d(grouping.largest(MOST_POINTS // 10), codes[leaves])
        leaves[: len(missed)] = one_each[missed]
    # Small clusters go on top, where large ones cannot hide them, and rows in none beneath.
    is_small = np.append(False, grouping.sizes < min(0.01, 0.2 / grouping.k) * n)[codes[leaves]]
    order = np.lexsort([is_small, codes[leaves] > 0])
    places, margin = view.points[leaves[order]], 0.12 if n <= MOST_NAMED_POINTS else 0.04
    # A place that is drawn on the edge would be in the wrong place.
    frame = (
        np.array([places.min(axis=0), places.max(axis=0)]) if view.on_globe else map_frame(places)
    )
    frame = _widened(frame, margin, view.stretch)
    if view.on_globe:
        frame[:, 1] = frame[:, 1].clip(-90, 90)
    points = np.clip(places, *frame)
    beyond = (points != places).any(axis=1)
    return _Dots(leaves[order], points, frame, is_small[order] | beyond, int(beyond.sum()))


def _draw_dots(ax: Axes, view: MapView, dots: _Dots, colors: Floats, rim: str) -> None:
    area = float(np.clip(900 / np.sqrt(len(dots.leaves)) - 3, 3, 42))
    crowded = len(dots.leaves) > 2_000
    ax.scatter(
        dots.points[:, 0],
        dots.points[:, 1],
        s=np.where(dots.marked, max(area, 12), area),
        c=colors,
        alpha=0.55 if crowded else 0.9,
        linewidths=0 if crowded else 0.4,
        edgecolors=rim,
        rasterized=crowded,
        clip_on=False,
    )
    ax.set(xlim=dots.frame[:, 0], ylim=dots.frame[:, 1], aspect=view.stretch, anchor="NW")
    ax.set(xlabel=view.axes[0], ylabel=view.axes[1])
    style.tidy(ax, "left", "bottom", grid="both" if view.on_globe else None)
    if view.on_globe:
        ax.xaxis.set_major_formatter(lambda east, _: _degrees(180 - (180 - east) % 360, "EW"))
        ax.yaxis.set_major_formatter(lambda north, _: _degrees(north, "NS"))
        ax.locator_params(nbins=7, steps=[1, 2, 3, 6, 10])
    else:
        ax.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
        ax.axvline(0, color=FAINT, linewidth=0.8, zorder=0)


def _degrees(angle: float, sides: str) -> str:
    size = round(abs(angle), 7)
    return f"{size:.10g}°" + sides[int(angle < 0)] * bool(0 < size < 180)


def _number_clusters(
    ax: Axes, grouping: Grouping, listed: Indices, codes: Indices, points: Floats, view: MapView
) -> None:
    """A badge in the middle of each cluster, or as near as it covers no other badge."""
    # About a badge's width, in the map's units.
    step = np.ptp(ax.get_xlim()) * 17 / style.width_in_points(ax)
    turns = np.arange(40)
    spiral = 0.75 * np.sqrt(turns) * np.exp(2.4j * turns)
    taken: list[complex] = []
    for code in np.intersect1d(listed, codes).tolist():
        inside = points[codes == code] / step
        # A badge in the middle would cover a handful of points whole, or a tight cluster.
        is_tiny = len(inside) <= 10 or np.ptp(inside, axis=0).max() < 1
        places = complex(*np.median(inside, axis=0)) + spiral[int(is_tiny) :]
        is_free = (np.abs(places[:, None] - np.array(taken)) >= 1).all(axis=1)
        taken.append(places[is_free.argmax()])
        style.badge(ax, step * taken[-1].real, step * taken[-1].imag / view.stretch, grouping, code)


def _widened(frame: Floats, margin: float, stretch: float) -> Floats:
    """The frame with a margin, in the proportions of the figure."""
    proportions = np.array([1.35, 1 / stretch])
    half = (0.5 + margin) * ((np.ptp(frame, axis=0) / proportions).max() or 1) * proportions
    return frame.mean(axis=0) + np.array([-half, half])


def _name_points(
    figure: Figure, ax: Axes, tree: Clustering, leaves: Indices, points: Floats
) -> None:
    """Put each name where it covers no point and no other name, or leave it out."""
    figure.draw_without_rendering()
    radius = 2.5 * figure.dpi / style.POINTS_PER_INCH
    on_screen = ax.transData.transform(points)
    taken = [Bbox([point - radius, point + radius]) for point in on_screen]
    size = 8.5 if len(leaves) <= 30 else 7
    # Outlying points are the ones that readers ask about, so they choose first.
    for index in np.argsort(-np.hypot(*(points - points.mean(axis=0)).T), kind="stable"):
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
