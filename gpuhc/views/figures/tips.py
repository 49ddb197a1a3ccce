"""Which leaves or branches a dendrogram has room for, and how it says so."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpuhc.tree.cuts.flat import check_count
from gpuhc.views.figures import branches, legends
from gpuhc.views.grouping import Grouping, counted, item_word
from gpuhc.views.outline import Floats, Indices, Outline

MOST_NAMED_LEAVES = 200
COUNTED_BRANCHES = 60
THINNED_LEAVES = 500
# Of more clusters than there is room for: how many are shown, and how many members of each.
LARGEST_CLUSTERS, MEMBERS = 16, 5


class Tips(NamedTuple):
    outline: Outline
    # The codes of the clusters that the legend lists.
    listed: Indices
    note: str = ""
    # The tips' places among all the leaves, where they are too close together for labels.
    places: Floats | None = None


def choose_tips(grouping: Grouping, max_leaves: int | None) -> Tips:
    topology, word, k = grouping.tree.topology, item_word(grouping.tree), grouping.k
    listed = np.arange(1, k + 1 if k <= legends.MOST_IN_LEGEND else 0)
    count = min(max(COUNTED_BRANCHES, 2 * k), MOST_NAMED_LEAVES)
    if max_leaves is not None:
        count = check_count("max_leaves", max_leaves, 1)
    if topology.n_leaves <= (max_leaves or MOST_NAMED_LEAVES):
        return Tips(Outline.of(topology, topology.n_leaves), listed)
    if max_leaves is None and k > MOST_NAMED_LEAVES and grouping.cut.nodes is not None:
        return _largest_clusters(grouping, grouping.cut.nodes)

    outline = Outline.of(topology, count)
    in_one = grouping.codes_of(outline.tips) > 0
    reaches = topology.sizes[outline.tips][in_one].sum() == grouping.sizes.sum()
    if max_leaves is not None or (reaches and in_one.mean() >= 0.7):
        note = f"The top {count:,} branches, with their numbers of {word}s."
        if not in_one.all():
            note += f" Grey ones hold several clusters{' or none' * bool(grouping.cut.left_out)}."
        return Tips(outline, listed, note)
    outline, places = branches.thinned(topology, THINNED_LEAVES)
    note = f"Drawn through {counted(THINNED_LEAVES, word)}, evenly spaced along the tree."
    return Tips(outline, listed, note * (len(places) < topology.n_leaves), places)


def _largest_clusters(grouping: Grouping, nodes: Indices) -> Tips:
    topology, codes = grouping.tree.topology, grouping.largest(LARGEST_CLUSTERS)
    starts, sizes = topology.starts[nodes[codes - 1], None], grouping.sizes[codes - 1, None]
    places = starts + np.rint((sizes - 1) * np.linspace(0, 1, MEMBERS)).astype(np.int64)
    members = counted(MEMBERS, item_word(grouping.tree))
    note = f"Shown are the {len(codes)} largest clusters, with up to {members} of each."
    return Tips(Outline.through(topology, topology.order[np.unique(places)]), codes, note)
