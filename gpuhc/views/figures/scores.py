"""Curves for choosing k, beside the silhouette plot of one k."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.ticker import MaxNLocator

from gpuhc.views.colors import INK, MUTED, TRUNK
from gpuhc.views.figures import style
from gpuhc.views.grouping import Grouping, counted, item_word, leaf_name, shortened
from gpuhc.views.score_words import sample_words, score_text, suggestions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_STEPS = 300
MOST_NAMED_BARS = 50
MOST_CLUSTERS = 30
PLOT_POINTS = 380


def plot_scores(grouping: Grouping, k_max: int) -> Figure:
    """Silhouette, elbow and merge heights for k = 2…k_max, and every silhouette of the cut."""
    tree = grouping.tree
    if tree.topology.n_leaves < 2:
        raise ValueError(f"A tree of one {item_word(tree)} has no scores. Cluster at least two.")
    scores = tree.scores(k_max)
    best = suggestions(tree, k_max)
    figure = style.new_figure(10.5, 7)
    axes = figure.subplot_mosaic([[rule, "widths"] for rule in ("silhouette", "elbow", "gap")])
    sample = sample_words(tree, scores.attrs["sampled"])
    curves = (
        ("silhouette", "silhouette", "Mean silhouette", "suggested", sample),
        ("elbow", "within_ss", "Within-cluster sum of squares", "elbow", sample),
        ("gap", "height", "Height of the merge undone", "longest gap", ""),
    )
    for rule, column, title, finding, note in curves:
        _draw_curve(
            axes[rule], scores[column], best[rule], grouping.k if grouping.cut.is_plain else 0
        )
        found = f"{finding} at k = {best[rule]}" if best[rule] > 1 else ""
        style.heading(axes[rule], title, _sentence(found, note), size=10)
    axes["gap"].set_xlabel("Number of clusters, k")
    _draw_widths(figure, axes["widths"], grouping)
    return figure


def _sentence(*parts: str) -> str:
    text = ", ".join(part for part in parts if part)
    return text[:1].upper() + text[1:]


def _draw_curve(ax: Axes, scores: pd.Series, best: int, chosen: int) -> None:
    style.tidy(ax, "bottom", grid="y")
    scores = scores.where(np.isfinite(scores))
    ax.plot(scores.index, scores.to_numpy(), "o-", color=TRUNK, linewidth=1.3, markersize=3.5)
    if chosen in scores.index:
        ax.axvline(chosen, color=INK, linewidth=0.8, linestyle=(0, (5, 3)))
    if best in scores.index:
        ax.plot(best, scores[best], "o", color=INK, markersize=8, markeredgecolor="white")
    ax.xaxis.set_major_locator(MaxNLocator(20, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.set_xlim(scores.index[0] - 0.5, scores.index[-1] + 0.5)
    ax.margins(y=0.12)
    ax.tick_params(axis="y", length=0)


def _draw_widths(figure: Figure, ax: Axes, grouping: Grouping) -> None:
    tree = grouping.tree
    title = f"Silhouettes in {counted(grouping.k, 'cluster')}"
    if grouping.k < 2:
        style.heading(ax, title, "One cluster has no silhouettes.", size=10)
        ax.set_axis_off()
        return
    found = grouping.cut.widths
    codes = grouping.largest(MOST_CLUSTERS)
    named = len(found.leaves) <= MOST_NAMED_BARS
    # Lengths down the plot are in points, so that names and numbers never overlap.
    shares = np.ones(len(found.leaves)) if named else found.weights
    thickness = shares * PLOT_POINTS / shares[np.isin(found.labels, codes)].sum()
    gap, top = 4, 0.0
    beside = {"xycoords": ax.get_yaxis_transform()}
    for code in np.intersect1d(codes, found.labels).tolist():
        inside = np.flatnonzero(found.labels == code)
        inside = inside[np.argsort(-found.widths[inside], kind="stable")]
        widths, ends = found.widths[inside], np.cumsum(thickness[inside])
        room = max(ends[-1], 13)
        start = top + (room - ends[-1]) / 2
        color = grouping.colors[code]
        if named:
            middles = start + ends - ends[0] / 2
            ax.barh(middles, widths, 0.8 * ends[0], color=color)
            options = {"ha": "right", "va": "center", "fontsize": min(8, 0.9 * ends[0])}
            for leaf, middle in zip(found.leaves[inside], middles, strict=True):
                name = shortened(leaf_name(tree, leaf), 20)
                style.write(ax, 0, middle, name, (-4, 0), color=MUTED, **options, **beside)
        else:
            steps = np.unique(np.linspace(0, len(inside) - 1, MOST_STEPS).round().astype(int))
            bounds = start + np.append(0, ends[steps])
            ax.stairs(widths[steps], bounds, orientation="horizontal", fill=True, color=color)
        style.badge(ax, 1, top + room / 2, grouping, code, offset=(12, 0), fontsize=7.5, **beside)
        mean = score_text(np.average(widths, weights=found.weights[inside]))
        style.write(ax, 1, top + room / 2, mean, (24, 0), va="center", **beside)
        top += room + gap
    figure.set_figheight(max(figure.get_figheight(), 1.2 + top / style.POINTS_PER_INCH))

    overall = np.average(found.widths, weights=found.weights)
    ax.axvline(overall, color=INK, linewidth=0.8, linestyle=(0, (5, 3)))
    ax.axvline(0, color=MUTED, linewidth=0.7)
    ax.set(ylim=(top, -gap), xlim=(min(0, found.widths.min() - 0.03), 1), yticks=[])
    ax.set_xlabel("Silhouette width")
    style.tidy(ax, "bottom", grid="x")
    left_out = f"the {len(codes)} largest clusters" if len(codes) < grouping.k else ""
    if grouping.cut.left_out:
        left_out += f"{', ' * bool(left_out)}{grouping.cut.left_out:,} in no cluster"
    note = _sentence(f"mean {score_text(overall)}", sample_words(tree, found.sampled), left_out)
    style.heading(ax, title, note, size=10)
