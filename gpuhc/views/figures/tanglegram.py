"""Two trees face to face, with a line between each row's two places."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.collections import LineCollection

from gpuhc.views.colors import INK, MUTED
from gpuhc.views.figures import branches, style
from gpuhc.views.grouping import Grouping, conditions, counted, item_word, leaf_name, shortened
from gpuhc.views.outline import Outline
from gpuhc.views.score_words import sample_words, score_text
from gpuhc.views.untangling import correlate_trees, count_crossings, matching_leaves, untangled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from gpuhc.tree.clustering import Clustering
    from gpuhc.views.outline import Indices

MOST_ROWS = 120


def plot_tanglegram(grouping: Grouping, other: Clustering) -> Figure:
    """The first tree's clusters colour both trees, so grey on the right is where they differ."""
    trees, word = (grouping.tree, other), item_word(other)
    first, second = grouping.tree.topology, other.topology
    shared = matching_leaves(*trees)
    # Evenly along the first tree, so that each of its branches has its share.
    along, count = np.argsort(first.starts[shared[0]]), shared.shape[1]
    steps = min(count, MOST_ROWS)
    drawn = shared[:, along[((np.arange(steps) + 0.5) * count / steps).astype(np.int64)]]
    outlines = [Outline.through(first, drawn[0]), Outline.through(second, drawn[1])]
    # For each tip of the first tree, the same row's tip in the second.
    partners = outlines[1].tips_of(second, drawn[1])
    places = untangled(outlines[0].children, outlines[1].children, partners)

    names = [shortened(leaf_name(grouping.tree, leaf), 32) for leaf in drawn[0]]
    inches = max(2.5, min(0.2 * steps, max(7, 0.115 * steps)))
    size = min(9, 0.85 * inches * style.POINTS_PER_INCH / steps)
    figure = style.new_figure(8 + 2 * style.text_inches(names, size), inches + 1.6)
    left, middle, right = figure.subplots(1, 3, width_ratios=[3, 1.8, 3])
    codes = grouping.cut.codes[drawn[0]]
    by_tip = np.arange(steps), np.argsort(partners)
    for ax, tree, outline, place, tips in zip(
        (left, right), trees, outlines, places, by_tip, strict=True
    ):
        _draw_tree(
            ax, tree, outline, place, [grouping.colors[c] for c in _codes(outline, codes[tips])]
        )
        ax.yaxis.set_ticks_position("right" if ax is left else "left")
        style.name_ticks(ax.yaxis, place, [names[tip] for tip in tips], size)
    left.invert_xaxis()

    ends = np.column_stack([places[0], places[1][partners]])
    across = np.linspace(0, 1, 25)
    curves = ends[:, :1] + np.diff(ends) * (3 - 2 * across) * across**2
    lines = [np.column_stack([across, curve]) for curve in curves]
    colors = branches.cluster_rgba(grouping, codes)
    middle.add_collection(LineCollection(lines, colors=colors, linewidths=1.1, alpha=0.85))
    middle.set(xlim=(0, 1), ylim=left.get_ylim())
    middle.set_axis_off()

    correlation = correlate_trees(first, second, shared)
    sample = sample_words(other, correlation.sampled)
    title = f"Two trees of {counted(count, word)}: cophenetic correlation {score_text(correlation)}"
    figure.suptitle(title + f" ({sample})" * bool(sample), fontsize=11.5, weight="bold", color=INK)
    notes = [f"Shown are {counted(steps, word)}, evenly spaced along the left tree."] * (
        steps < count
    )
    notes.append(f"{counted(count_crossings(*ends.T), 'crossing')} after untangling.")
    notes += [f"Colours are the left tree's {grouping.k:,} clusters."] * (grouping.k > 1)
    figure.supxlabel(" ".join(notes), fontsize=8.5, color=MUTED)
    return figure


def _codes(outline: Outline, by_tip: Indices) -> list[int]:
    """By merge, the cluster that all of its tips are in, or 0."""
    codes = by_tip.tolist()
    for left, right in outline.children.tolist():
        codes.append(codes[left] if codes[left] == codes[right] else 0)
    return codes[len(by_tip) :]


def _draw_tree(
    ax: Axes, tree: Clustering, outline: Outline, places: Indices, colors: list[str]
) -> None:
    branches.draw_links(ax, tree.topology, outline, places.astype(float), colors, 1.1, True)
    peak = branches.peak_height(tree.topology, outline)
    ax.set(xlim=(0, 1.02 * peak), ylim=(len(places) - 0.4, -0.6), xlabel="Height")
    style.tidy(ax, "bottom")
    ax.set_title(
        conditions(tree).replace(", ", ",\n", 1), fontsize=9, color=INK, **style.as_typed()
    )
