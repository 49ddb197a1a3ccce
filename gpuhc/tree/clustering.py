"""A linkage matrix with its data: cuts, scores and profiles by input row."""

from __future__ import annotations

import warnings
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from gpuhc.distances.methods import Method
from gpuhc.distances.metrics import Metric
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.settings import Settings
from gpuhc.tables.prepare.prepared import PreparedTable
from gpuhc.tree import assigning, export, leaf_order, predicting
from gpuhc.tree.cuts import choosing, flat
from gpuhc.tree.scores.profile import Profile
from gpuhc.tree.scores.scorer import K_MAX, Score, Scorer
from gpuhc.tree.scores.variables import Variables
from gpuhc.tree.topology import Topology


class Clustering:
    """All of `Tree` that computes. Views draw from this, and `Tree` adds them."""

    def __init__(
        self,
        linkage: HostArray,
        table: PreparedTable,
        info: dict[str, Any],
        metric: Metric,
        method: Method,
        settings: Settings,
        sample_weight: HostArray | None = None,
    ) -> None:
        self.linkage, self.table, self.info = linkage, table, info
        self.prepared = table
        self.metric, self.method, self.settings = metric.weighted(sample_weight), method, settings
        self.sample_weight = sample_weight
        self._profiles: dict[tuple[int, bool | None], Profile] = {}

    @cached_property
    def topology(self) -> Topology:
        return Topology(self.linkage)

    @cached_property
    def rows(self) -> HostArray:
        return np.flatnonzero(self.table.kept)

    @cached_property
    def names(self) -> list[str]:
        """Each leaf's name, which is its row's number where the input has no names."""
        return _names(self.table, self.rows)

    @cached_property
    def scoring(self) -> Scorer:
        table = self.table
        return Scorer(
            self.topology, self.sample_weight, lambda: table.points, self.metric, self.settings
        )

    def cut(
        self,
        k: int | None = None,
        *,
        height: float | None = None,
        min_size: int | None = None,
        max_size: int | None = None,
    ) -> HostArray:
        """A label for each row: 1 to k in order of first appearance, or 0 for no cluster.

        `k` undoes the last k - 1 merges. `height` keeps the merges up to and at that height.
        A cluster above `max_size` is split further. Rows in a branch below `min_size` get 0, and
        such a branch does not count toward `k`. `min_size` alone gives as many clusters as it can.
        """
        limits = {"min_size": min_size, "max_size": max_size}
        nodes = flat.cut_nodes(
            self.topology, k, height=height, weights=self.sample_weight, **limits
        )
        return self._by_row(flat.label_leaves(self.topology, nodes), 0)

    def dynamic_cut(self, min_size: int = 20, deep_split: int = 2) -> HostArray:
        """Labels from the shape of the branches. A `deep_split` of 0 gives few, and 4 many."""
        with self.scoring.open("Cutting") as pairs:
            weights = self.sample_weight
            labels = assigning.dynamic_labels(pairs, self.topology, weights, min_size, deep_split)
        return self._by_row(labels, 0)

    def scores(self, k_max: int = K_MAX, *, exact: bool | None = None) -> pd.DataFrame:
        """By k from 2: `height`, `gap`, `silhouette` and `within_ss`.

        `height` is that of the merge that leaves k - 1 clusters, and `gap` the stretch below it
        over which k stand. `attrs["sampled"]` is the size of the sample, or 0.
        """
        last = self._last_k(k_max)
        curves, (bottoms, tops) = (
            self.scoring.curves(last, 1, exact),
            flat.stretches(self.topology, last),
        )
        within = curves.within[2 : last + 1]
        columns = {
            "height": tops,
            "gap": tops - bottoms,
            "silhouette": curves.silhouettes[2 : last + 1],
            "within_ss": np.multiply(within, curves.unit, out=within.copy(), where=within > 0),
        }
        scores = pd.DataFrame(columns, pd.RangeIndex(2, last + 1, name="k"))
        if curves.sampled:
            scores.columns.name = f"sample of {curves.sampled:,}"
        scores.attrs["sampled"] = curves.sampled
        return scores

    def suggest_k(
        self, by: str = "silhouette", k_max: int = K_MAX, *, exact: bool | None = None
    ) -> int:
        """The k with the best "silhouette", the longest "gap", or the "elbow" of `within_ss`.

        It is 1 only where no two rows differ.
        """
        if by not in ("silhouette", "gap", "elbow"):
            raise ValueError(f"by= is 'silhouette', 'gap' or 'elbow', not {by!r}.")
        last = self._last_k(k_max)
        if self.topology.levels[self.topology.root] == 0:
            return 1
        if by == "gap":
            bottoms, tops = flat.stretches(self.topology, last)
            return int(np.argmax(tops - bottoms)) + 2
        curves = self.scoring.curves(last, 1, exact)
        if by == "elbow":
            return choosing.elbow(curves.within[1 : last + 1])
        return int(np.argmax(curves.silhouettes[2 : last + 1])) + 2

    def silhouettes(self, k: int, *, exact: bool | None = None) -> HostArray:
        """Each row's width, from -1 to 1. A row that is alone in its cluster has 0."""
        k = flat.check_count("k", k, 1, self.topology.n_leaves)
        if k == 1:
            raise ValueError("One cluster has no silhouettes. Give a k of at least 2.")
        widths, sampled = self.scoring.all_widths(k, exact)
        _warn_of_sample("silhouettes", sampled, exact)
        return self._by_row(widths, np.nan)

    def cophenetic_correlation(self, *, exact: bool | None = None) -> Score:
        """How well the heights match the distances: a float, whose `sampled` is 0 if exact."""
        return self.scoring.cophenetic_correlation(exact)

    def coefficient(self) -> float:
        """The agglomerative coefficient, or for diana the divisive one, as R's `cluster` has it."""
        return choosing.coefficient(self.topology, self.sample_weight)

    def profile(self, k: int, *, exact: bool | None = None) -> Profile:
        """`sizes`, `means`, `quartiles`, `shares`, `medoids`, `silhouettes` and `eta_squared`."""
        k, table, rows = flat.check_count("k", k, 1, self.topology.n_leaves), self.table, self.rows
        profile = self._profiles.get((k, exact)) or Profile(
            self.topology,
            k,
            self._variables,
            self.scoring,
            lambda leaves: _names(table, rows[leaves]),
            exact,
        )
        return self._profiles.setdefault((k, exact), profile) if k <= K_MAX else profile

    def coordinates(self, *, exact: bool | None = None) -> HostArray:
        """Each row's two principal coordinates, as R's `cmdscale` gives them up to sign."""
        found = self.scoring.map(exact)
        _warn_of_sample("axes", found.sampled, exact)
        return self._by_row(found.points.copy(), np.nan)

    def predict(self, new: Any, k: int) -> HostArray:
        """For each new row, the cluster of `cut(k)` that the linkage would join it to first.

        `new` has the tree's columns, in their original units. For a tree of precomputed distances
        it holds each new row's distance to every row of the tree.
        """
        nodes = flat.cut_nodes(self.topology, flat.check_count("k", k, 1, self.topology.n_leaves))
        linking = assigning.Linking(self.topology, self.scoring.masses, nodes, self.method)
        missing = self.info.get("missing", "drop")
        return predicting.predict(new, linking, self.table, self.metric, missing, self.settings)

    def reorder(self) -> Self:
        """The same tree, turned so that the distances between neighbours have the least sum."""
        linkage = leaf_order.reorder(self.linkage, self.table.points, self.metric, self.settings)
        how = self.metric, self.method, self.settings, self.sample_weight
        return type(self)(linkage, self.table, dict(self.info), *how)

    def to_newick(self) -> str:
        return export.newick(self.topology, self.names)

    def to_hclust(self) -> dict[str, Any]:
        """R's `merge`, `height`, `order`, `labels`, `method` and `dist.method`."""
        return export.hclust(self.topology, self.names, self.method.name, self.metric.name)

    def to_json(self) -> str:
        """Flat lists, in which leaf i is node i and merge j is node n + j."""
        return export.json_text(self.topology, self.names, self.rows, self.info)

    def __repr__(self) -> str:
        leaves = "variables" if self.table.target == "columns" else "rows"
        how = f"{self.method.name} linkage, {self.metric.name} distances"
        return f"<Tree of {len(self.rows):,} {leaves}: {how}>"

    @cached_property
    def _variables(self) -> Variables:
        return Variables(self.topology, self.table.values, self.sample_weight)

    def _last_k(self, k_max: int) -> int:
        return min(flat.check_count("k_max", k_max, 2), self.topology.n_leaves)

    def _by_row(self, by_leaf: HostArray, absent: float) -> HostArray:
        kept = self.table.kept
        if len(by_leaf) == len(kept):
            return by_leaf
        out = np.full((len(kept), *by_leaf.shape[1:]), absent, by_leaf.dtype)
        out[kept] = by_leaf
        return out


def _names(table: PreparedTable, rows: HostArray) -> list[str]:
    return list(map(str if table.names is None else table.names.__getitem__, rows.tolist()))


def _warn_of_sample(what: str, sampled: int, exact: bool | None) -> None:
    """A bare array cannot carry the mark itself."""
    if sampled and exact is None:
        message = (
            f"These {what} are measured against a sample of {sampled:,} rows. "
            "Pass exact=True to use all rows, or exact=False to accept the sample."
        )
        warnings.warn(message, stacklevel=3)
