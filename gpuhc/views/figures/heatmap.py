"""The table in the order of the tree, or the distances where there is no table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
import numpy.typing as npt
from matplotlib.colors import to_rgba_array

from gpuhc.views.colors import FAINT
from gpuhc.views.figures import style
from gpuhc.views.figures.dendrogram import COUNTED_BRANCHES, MOST_NAMED_LEAVES, draw_branches
from gpuhc.views.grouping import Grouping, Indices, counted, item_word, leaf_name, shortened
from gpuhc.views.outline import Outline
from gpuhc.views.variables import (
    MOST_DEVIATIONS,
    common_categories,
    describing_values,
    evenly_spaced_leaves,
    is_categorical,
    mean_and_deviation,
    strongest_variables,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from gpuhc.tree.clustering import Clustering

Floats = npt.NDArray[np.float64]

MOST_BANDS = 500
MOST_VARIABLES = 80
MOST_DISTANCE_ROWS = 400
MOST_NAMES = 90


def plot_heatmap(tree: Clustering, k: int | None = None) -> Figure:
    """Colour each value by its distance from the variable's mean, with the tree alongside.

    Clustered variables and trees without a table get their distance matrix instead.
    """
    grouping = Grouping.of(tree, k)
    n, word = tree.topology.n_leaves, item_word(tree)
    values = describing_values(tree)
    names = [leaf_name(tree, leaf) for leaf in tree.topology.order] if n <= MOST_NAMES else []
    scale: dict[str, Any]
    if values is None:
        leaves = evenly_spaced_leaves(tree, MOST_DISTANCE_ROWS)
        cells, columns = tree.scoring.distances(leaves), names
        scale = {"cmap": "bone", "vmin": 0, "vmax": cells.max() or 1}
        unit, width = "Distance", 9.5
        notes = [f"A sample of {counted(len(leaves), word)}."] if len(leaves) < n else []
    else:
        cells, columns = _standard_bands(grouping, values)
        reach = float(np.clip(np.ceil(np.nanmax(np.abs(cells), initial=1)), 1, MOST_DEVIATIONS))
        colormap = matplotlib.colormaps["RdBu_r"].with_extremes(bad=FAINT)
        scale = {"cmap": colormap, "vmin": -reach, "vmax": reach}
        unit, width = "Standard deviations from the mean", np.clip(4.5 + 0.28 * len(columns), 7, 15)
        notes = [f"Each band is the mean of about {n / len(cells):,.0f} rows."] * (n > len(cells))
        if values.shape[1] > MOST_VARIABLES:
            notes.append(f"The {MOST_VARIABLES} of {values.shape[1]:,} variables with highest η².")

    figure = style.new_figure(width, np.clip(3 + 0.13 * n, 5.4, 11 if names else 8))
    side, ax = figure.subplots(1, 2, width_ratios=[1.8, width - 3])
    strip = side.inset_axes((0.87, 0, 0.18, 1))
    extent = (0, cells.shape[1], n, 0)
    image = ax.imshow(cells, aspect="auto", interpolation="nearest", extent=extent, **scale)
    _draw_side(side, strip, grouping)
    if grouping.k <= style.MOST_IN_LEGEND:
        for boundary in np.sort(tree.topology.starts[grouping.nodes])[1:]:
            ax.axhline(boundary, color="white", linewidth=1.2)
    style.tidy(ax)
    longest = max((len(shortened(column)) for column in columns), default=0)
    turn = 0 if 0.075 * longest * len(columns) < width - 4 else 90
    for axis, labels, angle in ((ax.xaxis, columns, turn), (ax.yaxis, names, 0)):
        size = float(np.clip(560 / max(1, len(labels)), 6, 8.5))
        axis.set_ticks(
            np.arange(len(labels)) + 0.5,
            [shortened(label) for label in labels],
            **{"rotation": angle, "fontsize": size, **style.as_typed()},
        )
    ax.yaxis.set_ticks_position("right")
    ax.tick_params(length=0)

    bar = figure.colorbar(image, ax=ax, shrink=0.5, aspect=22, pad=0.03, label=unit)
    style.tidy(bar.ax)
    title = f"{counted(n, word)} in {counted(grouping.k, 'cluster')}"
    style.heading(ax, title, "\n".join(notes))
    return figure


def _standard_bands(grouping: Grouping, values: pd.DataFrame) -> tuple[Floats, list[str]]:
    """(bands, columns) mean standard scores of neighbouring leaves, and the columns' names."""
    tree = grouping.tree
    n = tree.topology.n_leaves
    starts = np.linspace(0, n, min(n, MOST_BANDS), endpoint=False).astype(np.int64)
    columns: dict[str, Floats] = {}
    for name in strongest_variables(tree, grouping.k, MOST_VARIABLES).index:
        column = values[name]
        parts = {str(name): column}
        if is_categorical(column):
            parts = {
                f"{name}: {category}": (column == category).astype(float).where(column.notna())
                for category in common_categories(column)
            }
        for label, part in parts.items():
            mean, deviation = mean_and_deviation(tree, part)
            scores = (part.to_numpy(float)[tree.topology.order] - mean) / deviation
            columns[label] = _band_means(scores, starts)
    cells = np.column_stack(list(columns.values()))
    # Variables that are high in the same cluster stand together, which makes blocks of them.
    cluster_starts = np.unique(
        np.searchsorted(starts, tree.topology.starts[grouping.nodes], "right")
    )
    peaks = [np.nan_to_num(_band_means(band, cluster_starts - 1)).argmax() for band in cells.T]
    order, labels = np.argsort(peaks, kind="stable"), list(columns)
    return cells[:, order], [labels[index] for index in order]


def _band_means(scores: Floats, starts: Indices) -> Floats:
    present = ~np.isnan(scores)
    counts = np.add.reduceat(present.astype(float), starts)
    sums = np.add.reduceat(np.where(present, scores, 0), starts)
    return np.divide(sums, counts, out=np.full(len(starts), np.nan), where=counts > 0)


def _draw_side(side: Axes, strip: Axes, grouping: Grouping) -> None:
    """The tree on its side, and a strip of the clusters' colours and numbers."""
    topology = grouping.tree.topology
    n = topology.n_leaves
    outline = Outline.of(topology, n if n <= MOST_NAMED_LEAVES else COUNTED_BRANCHES)
    radii = topology.sizes[outline.tips] / 2
    middles = topology.starts[outline.tips] + radii
    draw_branches(side, grouping, outline, middles, radii, 1.1 if n <= 50 else 0.7, sideways=True)
    peak = float(topology.levels[topology.root]) or 1
    side.set(xlim=(1.02 * peak, -0.16 * peak), ylim=(n, 0))
    side.set_axis_off()

    numbers = grouping.numbers_of(evenly_spaced_leaves(grouping.tree, 4 * MOST_BANDS))
    colors = to_rgba_array(grouping.colors)[numbers, None]
    strip.imshow(colors, aspect="auto", interpolation="nearest", extent=(0, 1, n, 0))
    strip.set_axis_off()
    for number in np.flatnonzero(grouping.sizes >= 0.016 * n) + 1:
        middle = topology.starts[grouping.nodes[number - 1]] + grouping.sizes[number - 1] / 2
        style.write_on(strip, 0.5, middle, str(number), grouping.colors[number])
