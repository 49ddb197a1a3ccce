"""The levels of the outline: the clusters of a cut, and coarser and finer topics around them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpuhc.tree.clustering import Clustering
from gpuhc.tree.cut import Cut
from gpuhc.tree.cuts import flat
from gpuhc.tree.partition import Partition
from gpuhc.views.grouping import Grouping
from gpuhc.views.outline import Indices
from gpuhc.views.report.encoding import indices
from gpuhc.views.report.palette import Palette
from gpuhc.views.report.rows import HeldRows
from gpuhc.views.report.stops import MOST_STOPS

TOPIC_COUNTS = (10, 100, 1_000)
# The fewest rows that a level's topics have on average.
_TOPIC_ROWS = 12
# A level is worth opening if it has so many times the groups of the one above.
_FINER = 2.5
# Past so many leaves, a cluster that is not the report's own is thinned to about so many members.
_MOST_EXACT, _THINNED = 20_000, 400


def topic_cuts(tree: Clustering) -> list[Cut]:
    """Coarsest first. Branches of a tenth of the mean size or less are too small for topics."""
    topology, weights = tree.topology, tree.sample_weight
    found: list[Cut] = []
    total = tree.scoring.masses[topology.root]
    for count in TOPIC_COUNTS:
        if count * _TOPIC_ROWS > topology.n_leaves:
            break
        min_size = max(int(total / count / 10), 2)
        fewest, most = flat.most_clusters(topology, min_size, weights)
        k = max(min(count, most), fewest)
        if k >= max(2, _FINER * found[-1].k if found else 0) and k <= _FINER * count:
            level = tree.describe(k, min_size=min_size)
            found += [level] * (2 * level.left_out < topology.n_leaves)
    return found


def outline_of(cut: Cut, topics: list[Cut]) -> list[Cut]:
    """A long list of clusters goes under topics, if those keep every cluster whole."""
    coarser = [
        level
        for level in topics
        if cut.k > max(MOST_STOPS, _FINER * level.k) and _keeps_whole(level, cut)
    ]
    finer = [level for level in topics if level.k >= min(_FINER * cut.k, TOPIC_COUNTS[-1]) > cut.k]
    return [*coarser, cut, *finer]


class Typical(NamedTuple):
    # A leaf for each cluster.
    leaves: Indices
    are_medoids: bool


def typical_leaves(tree: Clustering, cut: Cut, is_own: bool) -> Typical:
    """The medoids, or in a large tree's other cuts those of evenly spaced members."""
    # With neither names nor traits, the titles need the true medoids anyway.
    can_thin = cut.leaves.are_named or cut.leaves.has_traits
    if is_own or not can_thin or tree.topology.n_leaves <= _MOST_EXACT:
        return Typical(cut.medoids, cut.profile.exact_medoids)
    members = cut.partition.members
    ranks = np.arange(len(members.leaves)) - members.starts[members.owners]
    kept = members.leaves[ranks % -(-members.counts // _THINNED)[members.owners] == 0]
    codes = np.zeros_like(cut.codes)
    codes[kept] = cut.codes[kept]
    thinned = Partition(tree.topology, codes, tree.sample_weight)
    return Typical(tree.scoring.medoids(thinned, None)[:, 0], len(kept) == len(ranks))


class Level:
    """The groups of a cut that have a row on the page, which gives them codes of its own."""

    def __init__(self, grouping: Grouping, typical: Typical, rows: HeldRows) -> None:
        self.grouping, self.typical, self._rows = grouping, typical, rows
        by_row = rows.pick(grouping.cut.codes, 0)
        self._shown = np.unique(by_row[by_row > 0])
        # By the cut's code, the page's.
        self.codes = np.zeros(grouping.k + 1, np.int64)
        self.codes[self._shown] = np.arange(1, len(self._shown) + 1)
        self._by_row = self.codes[by_row]

    @property
    def is_whole(self) -> bool:
        return len(self._shown) == self.grouping.k

    def part(self, palette: Palette) -> dict[str, Any]:
        cut, rows, places = self.grouping.cut, self._rows, self._shown - 1
        medoids, shown_numbers = self.typical.leaves[places], cut.numbers[places]
        names = cut.leaves.names_of(medoids)
        medoid_rows = rows.places[medoids]
        titles = cut.titles_of(self._shown)
        colors = self.grouping.colors
        return self._membership() | {
            "leftOut": cut.left_out,
            "numbers": None
            if shown_numbers.max(initial=0) == len(places)
            else shown_numbers.tolist(),
            "sizes": cut.counts[places].tolist(),
            "medoids": indices(medoid_rows),
            "titles": [
                None if title == name and row >= 0 else title
                for title, name, row in zip(titles, names, medoid_rows.tolist(), strict=True)
            ],
            "colors": palette.places(colors[code] for code in self._shown.tolist()),
        }

    def _membership(self) -> dict[str, Any]:
        """Most cuts lie above the drawn tips, and need no entry for each row."""
        clustered = self._rows.tips >= 0
        tips, codes = self._rows.tips[clustered], self._by_row[clustered]
        by_tip = np.zeros(tips.max() + 1, np.int64)
        by_tip[tips] = codes
        if np.array_equal(by_tip[tips], codes):
            return {"byTip": by_tip.tolist()}
        return {"byRow": self._by_row.tolist()}


def _keeps_whole(level: Cut, cut: Cut) -> bool:
    topic_of = np.zeros(cut.k + 1, np.int64)
    topic_of[cut.codes] = level.codes
    return bool(((topic_of[cut.codes] == level.codes) | (cut.codes == 0)).all())
