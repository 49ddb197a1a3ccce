"""What sets the clusters apart: a radar of their means, η², and box plots or shares."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from gpuhc.views.colors import FAINT, INK, MUTED, TRUNK
from gpuhc.views.figures import legends, style
from gpuhc.views.grouping import Grouping, counted, item_word, leaf_name, shortened
from gpuhc.views.outline import Indices
from gpuhc.views.variables import (
    MOST_DEVIATIONS,
    box_limits,
    category_shares,
    describing_values,
    is_categorical,
    mean_and_deviation,
    standard_means,
    strongest_variables,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_CLUSTERS = 12
MOST_BARS = 20
MOST_SPOKES = 13
MOST_PANELS = 8
PANELS_PER_ROW = 4


def plot_profile(grouping: Grouping) -> Figure:
    """Describe the clusters by the variables that separate them most.

    Where there are no variables to describe them by, show their sizes and typical members.
    """
    tree, codes = grouping.tree, grouping.largest(MOST_CLUSTERS)
    values = describing_values(tree)
    if values is None:
        return _plot_sizes(grouping, grouping.largest(legends.MOST_IN_LEGEND))
    strength = strongest_variables(grouping.cut, MOST_BARS)
    profile = grouping.cut.profile.of(codes)
    panels = list(strength.index[:MOST_PANELS])
    rows = -(-len(panels) // PANELS_PER_ROW)
    figure = style.new_figure(10.5, 4.6 + 2.1 * rows)
    grid = figure.add_gridspec(2, 1, height_ratios=[4.4, 2.1 * rows])

    spokes = [name for name in strength.index if not is_categorical(values[name])][:MOST_SPOKES]
    upper, lower = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    if len(spokes) >= 3:
        halves = upper.add_gridspec(1, 2, width_ratios=[1.4, 1])
        left, right = upper.add_subfigure(halves[0]), upper.add_subfigure(halves[1])
        scales = {name: mean_and_deviation(tree, values[name]) for name in spokes}
        means = standard_means(profile, scales).set_axis(codes)
        _draw_radar(left.subplots(), grouping, means)
        _draw_strength(right.subplots(), strength)
    else:
        _draw_strength(upper.subplots(), strength)

    cells = lower.add_gridspec(rows, -(-len(panels) // rows))
    for index, name in enumerate(panels):
        ax = lower.add_subplot(cells[index])
        if is_categorical(values[name]):
            _draw_shares(ax, grouping, category_shares(profile, name).set_axis(codes))
        else:
            _draw_boxes(ax, grouping, codes, profile.quartiles[name])
        ax.set_xticks(range(len(codes)), [grouping.number(code) for code in codes])
        ax.set_xlim(-0.6, len(codes) - 0.4)
        ax.tick_params(length=0)
        style.heading(ax, shortened(name, 26), size=9)
    note = "By cluster. Boxes span the middle half, and whiskers the range (▲ where it goes on)."
    if any(is_categorical(values[name]) for name in panels):
        note += " Percentages are of a cluster's rows."
    if len(codes) < grouping.k:
        note += f" Shown are the {len(codes)} largest of {grouping.k:,} clusters."
    lower.supxlabel(note, fontsize=8.5, color=MUTED)
    legends.cluster_legend(figure, grouping, codes)
    return figure


def _draw_radar(ax: Axes, grouping: Grouping, means: pd.DataFrame) -> None:
    reach = float(np.clip(np.ceil(2 * means.abs().max().max()) / 2, 0.5, MOST_DEVIATIONS))
    angles = np.linspace(0, 2 * np.pi, means.shape[1] + 1)
    directions = np.array([np.sin(angles), np.cos(angles)])

    def corners(scores: Any) -> Any:
        # The lowest score keeps off the centre, where every spoke would look alike.
        return directions * (scores / reach + 1.3) / 2.3

    ax.set(xlim=(-1.7, 1.7), ylim=(-1.15, 1.22), aspect="equal", anchor="N")
    ax.set_axis_off()
    step = 1.0 if reach > 1 else 0.5
    for ring in step * np.arange(-(reach // step), reach // step + 1):
        ax.plot(*corners(ring), color=TRUNK if ring == 0 else FAINT, linewidth=0.8, zorder=0)
        text = f"{ring:+g}".replace("-", "−") if ring else "mean"
        halo = [withStroke(linewidth=2, foreground="white")]
        style.write(
            ax, 0, corners(ring)[1, 0], text, (3, 1), color=MUTED, fontsize=7, path_effects=halo
        )
    for (across, up), name in zip(directions.T, means.columns, strict=False):
        ax.plot([0, across], [0, up], color=FAINT, linewidth=0.8, zorder=0)
        align = "center" if abs(across) < 0.1 else "left" if across > 0 else "right"
        offset = (6 * across, 15 if up == 1 else 9 * up)
        style.write(ax, across, up, shortened(name, 22), offset, ha=align, va="center")
    for code, row in means.clip(-reach, reach).iterrows():
        color, outline = grouping.colors[code], corners(np.append(row, row.iloc[0]))
        ax.plot(*outline, "o-", color=color, linewidth=1.5, markersize=3)
        if len(means) <= 5:
            ax.fill(*outline, color=color, alpha=0.08, linewidth=0)
    note = "In standard deviations from the overall mean"
    if (means.abs() > reach).any(axis=None):
        note += f", drawn up to ±{reach:g}"
    style.heading(ax, "Cluster means", note, 10)


def _draw_strength(ax: Axes, strength: pd.Series) -> None:
    bars = ax.barh(range(len(strength)), strength.to_numpy(), height=0.62, color=TRUNK)
    ax.bar_label(bars, fmt="%.2f", padding=3, fontsize=8, color=MUTED)
    names = [shortened(name, 26) for name in strength.index]
    ax.set_yticks(range(len(names)), names, **style.as_typed())
    ax.set(xlim=(0, 1.1), ylim=(max(len(names), 10) - 0.4, -0.6), xticks=[])
    style.tidy(ax)
    ax.tick_params(length=0, labelcolor=INK)
    style.heading(ax, "What separates the clusters", "η², the share of variation explained", 10)


def _draw_boxes(ax: Axes, grouping: Grouping, codes: Indices, quartiles: pd.Series) -> None:
    style.tidy(ax, "bottom", grid="y")
    table = quartiles.to_numpy().reshape(-1, 5)
    bottom, top = box_limits(table)
    low, first, median, third, high = np.clip(table, bottom, top).T
    colors = [grouping.colors[code] for code in codes]
    x = np.arange(len(codes))
    ax.set_ylim(bottom - 0.05 * (top - bottom), top + 0.05 * (top - bottom))
    for beyond, end, marker in ((table[:, 0] < bottom, bottom, "v"), (table[:, 4] > top, top, "^")):
        for position in np.flatnonzero(beyond):
            ax.plot(position, end, marker, color=colors[position], markersize=3)
    ax.vlines(np.tile(x, 2), [*low, *third], [*first, *high], colors * 2, linewidth=1)
    tints = [to_rgba(color, 0.35) for color in colors]
    ax.bar(x, third - first, 0.6, first, color=tints, edgecolor=colors, linewidth=1)
    ax.hlines(median, x - 0.3, x + 0.3, colors, linewidth=2.2)
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def _draw_shares(ax: Axes, grouping: Grouping, shares: pd.DataFrame) -> None:
    """One line of bars per category, each as long as its share of the cluster."""
    style.tidy(ax, "bottom")
    colors = [grouping.colors[code] for code in shares.index]
    x = np.arange(len(shares))
    for line, share in enumerate(shares.to_numpy().T):
        ax.barh(np.full(len(x), line), 0.86, 0.7, x - 0.43, color=FAINT, alpha=0.5)
        tints = [to_rgba(color, 0.6) for color in colors]
        ax.barh(np.full(len(x), line), 0.86 * share, 0.7, x - 0.43, color=tints)
        if len(x) <= 6:
            for position in np.flatnonzero(share > 0).tolist():
                text = f"{share[position]:.0%}"
                style.write(ax, position, line, text, ha="center", va="center", fontsize=6.5)
    names = [shortened(category, 14) for category in shares.columns]
    ax.set_yticks(range(len(names)), names, **style.as_typed())
    ax.set_ylim(len(names) - 0.4, -0.6)


def _plot_sizes(grouping: Grouping, codes: Indices) -> Figure:
    tree, cut = grouping.tree, grouping.cut
    figure = style.new_figure(8.5, 1.3 + 0.42 * len(codes))
    ax = figure.subplots()
    sizes, titles = grouping.sizes[codes - 1], cut.titles_of(codes)
    ax.barh(range(len(codes)), sizes, 0.6, color=[grouping.colors[code] for code in codes])
    for line, (code, size, title) in enumerate(zip(codes.tolist(), sizes, titles, strict=True)):
        style.badge(ax, 0, line, grouping, code, offset=(-13, 0))
        style.write(ax, size, line, shortened(title, 60), (5, 2), fontsize=8.5, fontweight="bold")
        medoid = shortened(leaf_name(tree, cut.medoids[code - 1]), 56)
        text = f"{counted(size, item_word(tree))}, such as {medoid}"
        style.write(ax, size, line, text, (5, -1), va="top", color=MUTED)
    ax.set(xlim=(0, 2.5 * sizes.max()), ylim=(len(codes) - 0.5, -0.5), xticks=[], yticks=[])
    style.tidy(ax)
    note = "Titles, sizes and medoids" + f" of the {len(codes)} largest" * (len(codes) < cut.k)
    style.heading(ax, grouping.headline, note)
    return figure
