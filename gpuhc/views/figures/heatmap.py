"""The table in the order of two trees, or the distances where there is no table."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator

from gpuhc.support.keywords import keyword
from gpuhc.views.annotations import ColorKey, color_keys
from gpuhc.views.colors import INK, MUTED
from gpuhc.views.figures import branches, legends, style
from gpuhc.views.figures.cells import Cells, table_cells
from gpuhc.views.grouping import Grouping, conditions, counted, item_word, leaf_name, shortened
from gpuhc.views.outline import evenly_spaced_leaves
from gpuhc.views.variables import MOST_DEVIATIONS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from gpuhc.tree.clustering import Clustering
    from gpuhc.tree.topology import Topology

MOST_DISTANCE_ROWS = 400
MOST_NAMES = 150
MOST_TIPS = 300
# Up to this many cells are shapes in a PDF or SVG, and more are one image with a pixel for each.
MOST_SHAPES = 20_000
# In inches: the depth of a tree, the width of a bar, and the room for the colour scale.
TREE, BAR, SCALE = 1.0, 0.2, 1.0
_MARGIN = 0.1
_NO_VALUE = "#b4b9c0"
_UNITS = {"variables": "z-score by variable", "rows": "z-score by row", "none": "Value"}


def plot_heatmap(
    grouping: Grouping, variables: Any, cluster_variables: bool, scale: str | None
) -> Figure:
    tree, keys = grouping.tree, color_keys(grouping.tree)
    n = tree.topology.n_leaves
    rows = [shortened(leaf_name(tree, leaf)) for leaf in tree.topology.order[: _named(n)]]
    # Each clustered variable has its own unit, so their table is shown only on request.
    table = (
        None if tree.prepared.target == "columns" and variables is None else tree.prepared.values
    )
    if table is not None:
        cells = table_cells(tree, table, variables, cluster_variables, scale)
    elif variables is None:
        cells = _distance_cells(tree, rows, cluster_variables)
    else:
        raise ValueError(
            "This tree keeps no table of variables, so its heatmap shows the distances. "
            f"Leave out {keyword('variables')}."
        )
    columns = [shortened(name) for name in cells.names[: _named(len(cells.names))]]
    figure, axes, (width, height) = _sheet(
        cells, rows, columns, [*_title_key(grouping), *keys], keys
    )

    _draw_cells(axes["cells"], axes["scale"], cells, n)
    if grouping.cut.nodes is not None and grouping.k <= legends.MOST_IN_LEGEND:
        starts, codes = grouping.runs
        for boundary in starts[1:] if codes.all() or rows else ():
            axes["cells"].axhline(boundary, color="white", linewidth=1.6 if rows else 0.7)
    axes["cells"].yaxis.tick_right()
    for axis, names, inches in (
        (axes["cells"].yaxis, rows, height),
        (axes["cells"].xaxis, columns, width),
    ):
        size = _font_size(inches, len(names))
        is_crowded = names is columns and style.text_inches(names, size) * len(names) > inches
        style.name_ticks(axis, np.arange(len(names)) + 0.5, names, size, 90 * is_crowded)
    _draw_bars(axes["bars"], grouping, keys, height)
    _draw_tree(axes["rows"], tree.topology, sideways=True)
    if cells.column_tree is not None:
        _draw_tree(axes["columns"], cells.column_tree, sideways=False)

    corner: dict[str, Any] = {"x": 0.012, "y": 1 - _MARGIN / figure.get_figheight(), "ha": "left"}
    figure.suptitle(grouping.headline, fontsize=11.5, weight="bold", color=INK, **corner)
    caption = " ".join([f"{conditions(tree)}.", *cells.notes])
    caption = textwrap.fill(caption, int(16 * figure.get_figwidth()))
    corner["y"] = _MARGIN / figure.get_figheight()
    figure.supxlabel(caption, fontsize=8, color=MUTED, **corner, **style.as_typed())
    return figure


def _named(count: int) -> int:
    return count if count <= MOST_NAMES else 0


def _font_size(inches: float, count: int) -> float:
    return min(0.88 * inches * style.POINTS_PER_INCH / max(count, 1), 9)


def _distance_cells(tree: Clustering, names: list[str], with_tree: bool) -> Cells:
    leaves = evenly_spaced_leaves(tree.topology, MOST_DISTANCE_ROWS)
    is_sample = len(leaves) < tree.topology.n_leaves
    notes = [f"A sample of {counted(len(leaves), item_word(tree))}."] * is_sample
    distances = tree.scoring.distances(leaves)
    distances[np.isinf(distances)] = np.nan
    return Cells(distances, names, tree.topology if with_tree else None, "distances", notes)


def _title_key(grouping: Grouping) -> list[ColorKey]:
    """The user's own titles. Those made from traits would only repeat the picture."""
    own = grouping.cut.own_titles
    codes = np.flatnonzero(np.isin(grouping.numbers, list(own)))[: legends.MOST_IN_LEGEND] + 1
    labels = [f"{number}: {own[number]}" for number in grouping.numbers[codes - 1].tolist()]
    key = ColorKey("cluster", grouping.cut.codes, [grouping.colors[c] for c in codes], labels)
    return [key] if own else []


def _sheet(
    cells: Cells, rows: list[str], columns: list[str], listed: list[ColorKey], keys: list[ColorKey]
) -> tuple[Figure, dict[str, Axes], tuple[float, float]]:
    """A figure in which every name has a line, its axes, and the size of the cells in inches."""
    width, height = (
        float(np.clip(0.4 * len(names), 2.4, max(5, 0.115 * len(names)))) if names else 6.5
        for names in (columns, rows)
    )
    if cells.scale == "distances":
        width = height
    bars, top = BAR * (1 + len(keys)), 0.75 * TREE if cells.column_tree else 0.01
    beside = style.text_inches(rows, _font_size(height, len(rows)))
    below = style.text_inches([*columns, *(shortened(key.name) for key in keys)], 7.5)
    room = max(height - SCALE, 0.16 * max((len(key.labels) + 2 for key in listed), default=0))
    height = max(height, room + SCALE * bool(listed))
    legend = max(legends.legend_inches(listed, room), 1.4)
    figure = style.new_figure(
        TREE + bars + width + beside + legend + 0.5, top + height + below + 1.1
    )
    pads: dict[str, Any] = {"w_pad": 0.015, "h_pad": 0.015, "wspace": 0, "hspace": 0}
    across, up = _MARGIN / figure.get_size_inches()
    inside = (across, 5 * up, 1 - across, 1 - 9 * up)
    figure.set_layout_engine(ConstrainedLayoutEngine(**pads, rect=inside))
    grid = figure.add_gridspec(
        2, 4, width_ratios=[TREE, bars, width, legend + 0.2], height_ratios=[top, height]
    )
    places = {"cells": (1, 2), "rows": (1, 0), "bars": (1, 1), "columns": (0, 2), "keys": (1, 3)}
    axes = {name: figure.add_subplot(grid[place], label=name) for name, place in places.items()}
    for ax in axes.values():
        style.tidy(ax)
        ax.set(xticks=[], yticks=[], facecolor="none")
    left = 0.2 / (legend + 0.2)
    box = (left, 1 - 0.33 / height, 1.15 / (legend + 0.2), 0.13 / height)
    axes["scale"] = axes["keys"].inset_axes(box, label="scale")
    if listed:
        legends.annotation_legends(axes["keys"], listed, room, (left, 1 - 0.8 * SCALE / height))
    return figure, axes, (width, height)


def _draw_cells(ax: Axes, scale_ax: Axes, cells: Cells, n: int) -> None:
    values, (colormap, low, high) = cells.values, _color_scale(cells)
    colors = matplotlib.colormaps[colormap].with_extremes(bad=_NO_VALUE)
    count = len(cells.names) or values.shape[1]
    drawn: Any
    if values.size <= MOST_SHAPES:
        edges = np.linspace(0, count, values.shape[1] + 1), np.linspace(0, n, len(values) + 1)
        # An edge in the cell's own colour closes the seams that vector viewers show.
        drawn = ax.pcolormesh(*edges, values, edgecolors="face", linewidth=0.15, cmap=colors)
    else:
        extent = (0, count, n, 0)
        drawn = ax.imshow(values, aspect="auto", interpolation="none", extent=extent, cmap=colors)
    drawn.set_clim(low, high)
    ax.set(xlim=(0, count), ylim=(n, 0))
    ends = {(0, 0): "neither", (1, 0): "min", (0, 1): "max", (1, 1): "both"}
    beyond = int((values < low).any()), int((values > high).any())
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10])
    bar = ax.figure.colorbar(drawn, scale_ax, orientation="horizontal", extend=ends[beyond])
    bar.set_ticks(ticks)
    bar.solids.set(rasterized=False, edgecolor="face")  # type: ignore[union-attr]
    style.tidy(scale_ax)
    unit = _UNITS.get(cells.scale, "Distance")
    scale_ax.set_title(unit, loc="left", fontsize=8, fontweight="bold", color=INK, pad=5)


def _color_scale(cells: Cells) -> tuple[str, float, float]:
    """A colour map and its ends, which a few extreme values may pass."""
    values = cells.values[np.isfinite(cells.values)]
    if cells.scale == "distances" or not len(values):
        return "YlGnBu_r", 0.0, float(values.max(initial=0)) or 1.0
    low, high = np.quantile(values, [0.01, 0.99])
    if cells.scale != "none":
        reach = float(np.clip(np.ceil(2 * max(-low, high)) / 2, 1, MOST_DEVIATIONS))
        return "RdBu_r", -reach, reach
    if low < 0 < high:
        return "RdBu_r", -max(-low, high), max(-low, high)
    return ("viridis", low, high) if low < high else ("viridis", values.min(), values.max() + 1)


def _draw_bars(ax: Axes, grouping: Grouping, keys: list[ColorKey], inches: float) -> None:
    """One for the clusters, and one for each annotation."""
    topology = grouping.tree.topology
    ax.set(xlim=(0, 1 + len(keys)), ylim=(topology.n_leaves, 0))
    branches.draw_cluster_bar(ax, grouping, (0, 0.88), inches * style.POINTS_PER_INCH, True)
    leaves = evenly_spaced_leaves(topology, branches.MOST_STRANDS)
    spans = branches.equal_spans(len(leaves), topology.n_leaves)
    for place, key in enumerate(keys, 1):
        branches.draw_bar(ax, spans, key.codes[leaves], key.colors, (place, place + 0.88), True)
    names = ["cluster", *(shortened(key.name) for key in keys)]
    style.name_ticks(ax.xaxis, np.arange(len(names)) + 0.44, names, 8, 90)


def _draw_tree(ax: Axes, topology: Topology, sideways: bool) -> None:
    """In black, so that colour is left to the cells and the bars."""
    n, (outline, places) = topology.n_leaves, branches.thinned(topology, MOST_TIPS)
    branches.draw_links(ax, topology, outline, places, INK, 0.8 if n <= 100 else 0.5, sideways)
    peak = 1.03 * branches.peak_height(topology, outline)
    ax.set(xlim=(peak, 0) if sideways else (0, n), ylim=(n, 0) if sideways else (0, peak))
