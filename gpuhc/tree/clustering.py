"""A linkage matrix with its data: cuts, scores and profiles by input row."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from gpuhc.distances.methods import Method
from gpuhc.distances.metrics import Metric
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.keywords import keyword
from gpuhc.support.settings import Settings
from gpuhc.tables.prepare.prepared import PreparedTable
from gpuhc.tree import export, leaf_order
from gpuhc.tree.cut import REASONS, Cut
from gpuhc.tree.cuts import choosing, flat
from gpuhc.tree.cuts.labels import is_array, read_labels, several_cuts
from gpuhc.tree.cutting import DYNAMIC_MIN_SIZE, Cutter, check_height, make_rule
from gpuhc.tree.describing.leaves import Leaves
from gpuhc.tree.describing.profile import Profile
from gpuhc.tree.evidence.gap import first_sufficient_k, gap_statistic
from gpuhc.tree.predict.placing import Placer
from gpuhc.tree.scores.scorer import K_MAX, Score, Scorer, check_exact
from gpuhc.tree.scores.table import gaps, score_table, scored_ks
from gpuhc.tree.suggesting import Suggester
from gpuhc.tree.topology import Topology


class Clustering:
    """All of `Tree` that computes. Views draw from this, and `Tree` adds them.

    Wherever a method takes `k`, it also takes a label for each row, or a `Cut`. Without one it
    uses the remembered cut, or else the suggested one.
    """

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
        self.linkage, self.prepared, self.info = linkage, table, info
        self.metric = replace(metric.weighted(sample_weight), unlisted=info.get("unlisted"))
        self.method, self.settings = method, settings
        self.sample_weight = sample_weight
        # What `remember` keeps, and `save` with it.
        self.remembered_rule: dict[str, Any] | None = None
        self.remembered_labels: HostArray | None = None
        self.remembered_titles: dict[int, str] = {}

    @cached_property
    def topology(self) -> Topology:
        return Topology(self.linkage)

    @property
    def rows(self) -> HostArray:
        return self._leaves.rows

    @cached_property
    def names(self) -> list[str]:
        """Each leaf's name, which is its row's number where the input has no names."""
        return self._leaves.names_of(np.arange(len(self.rows)))

    @property
    def has_embeddings(self) -> bool:
        return self.prepared.embedded

    @cached_property
    def scoring(self) -> Scorer:
        table = self.prepared
        return Scorer(
            self.topology, self.sample_weight, lambda: table.points, self.metric, self.settings
        )

    def cut(
        self,
        k: Any = None,
        *,
        height: float | None = None,
        min_size: int | None = None,
        max_size: int | None = None,
    ) -> HostArray:
        """A label for each row: 1 to k in order of first appearance, or 0 for no cluster.

        `k` undoes the last k - 1 merges, and a list of k gives a column for each. `height` keeps
        the merges up to and at that height. A cluster above `max_size` is split further. Rows in a
        branch below `min_size` get 0, and such a branch does not count toward `k`. `min_size` alone
        gives as many clusters as it can.
        """
        cuts, are_several = self._cuts(k, height=height, min_size=min_size, max_size=max_size)
        return np.column_stack([cut.labels for cut in cuts]) if are_several else cuts[0].labels

    def dynamic_cut(self, min_size: int = DYNAMIC_MIN_SIZE, deep_split: int = 2) -> HostArray:
        """Labels from the shape of the branches. A `deep_split` of 0 gives few, and 4 many."""
        return self.describe(dynamic=True, min_size=min_size, deep_split=deep_split).labels

    def describe(
        self,
        k: Any = None,
        *,
        height: float | None = None,
        min_size: int | None = None,
        max_size: int | None = None,
        dynamic: bool = False,
        deep_split: int = 2,
        by: str = "silhouette",
        titles: Mapping[int, str] | None = None,
        exact: bool | None = None,
    ) -> Cut:
        """One cut with its labels, profile, titles, how it was made, and cautions."""
        check_exact(exact)
        _check_rule_name(by)
        is_given = is_array(k) or isinstance(k, Cut)
        rule = make_rule(None if is_given else k, height, min_size, max_size, dynamic, deep_split)
        if is_given and rule:
            raise ValueError(f"Labels are a cut already. Leave out {keyword(next(iter(rule)))}.")
        if isinstance(k, Cut) and k.leaves is self._leaves and exact is None:
            return k if titles is None else k.with_titles(titles)
        if isinstance(k, Cut):
            cut = self.describe(k.labels, titles=k.own_titles, exact=exact)
        elif is_given:
            cut = self._cutter.by_labels(read_labels(k, self.prepared.kept), exact)
        elif rule:
            cut = self._cutter.by_rule(rule, exact)
        elif self.remembered_labels is None or by != "silhouette":
            cut = self.suggested_cut(by, exact=exact)
        else:
            cut = self._remembered_cut(exact)
        if self.remembered_labels is not None and np.array_equal(
            cut.labels, self.remembered_labels
        ):
            cut = cut if cut.rule else self._remembered_cut(exact).with_titles(cut.own_titles)
            cut = cut.with_titles(self.remembered_titles | cut.own_titles)
        return cut if titles is None else cut.with_titles(titles)

    def remember(self, k: Any = None, *, titles: Mapping[int, str] | None = None) -> None:
        """Make this cut and these titles the default of every method, also once it is saved."""
        cut = self.describe(k, titles=titles)
        self.remembered_rule = cut.rule | ({"by": cut.suggested_by} if cut.suggested else {})
        self.remembered_labels, self.remembered_titles = cut.labels, dict(cut.own_titles)

    def titles(self, k: Any = None, *, titles: Mapping[int, str] | None = None) -> dict[int, str]:
        """By cluster: the words that set it apart where rows are named by text, else its traits."""
        return self.describe(k, titles=titles).titles

    def table(self, k: Any = None, *, titles: Mapping[int, str] | None = None) -> pd.DataFrame:
        """By input row: `name`, `cluster`, `title`, and `representative`, true for the medoid.

        With a list of k, each has the last three columns, named as `cluster_10`.
        """
        cuts, are_several = self._cuts(k, titles=titles)
        if titles and len(cuts) > 1:
            raise ValueError(
                f"{keyword('titles')} names the clusters of one cut. For several, pass "
                "tree.describe(k, titles=...) in place of each k."
            )
        names = self.prepared.names or list(map(str, range(len(self.prepared.kept))))
        columns: dict[str, Any] = {"name": names}
        for cut in cuts:
            suffix = f"_{cut.k}" if are_several else ""
            if f"cluster{suffix}" in columns:
                raise ValueError(f"Two of the cuts have {cut.k:,} clusters. Leave one out.")
            columns |= {name + suffix: column for name, column in cut.columns().items()}
        return pd.DataFrame(columns)

    def scores(self, k_max: int = K_MAX, *, exact: bool | None = None) -> pd.DataFrame:
        """By k from 2: `height`, `gap`, `silhouette`, `within_ss` and `calinski_harabasz`.

        `height` is that of the merge that leaves k - 1 clusters, and `gap` the stretch below it
        over which k stand. `attrs["sampled"]` is the size of the sample, or 0.
        """
        ks = scored_ks(self.topology, k_max)
        return score_table(self.topology, self.sample_weight, self.scoring, ks, exact)

    def suggest_k(
        self, by: str = "silhouette", k_max: int = K_MAX, *, exact: bool | None = None
    ) -> int:
        """The k by "silhouette", "gap", "elbow", "calinski_harabasz" or "gap_statistic".

        The silhouette passes over cuts that only peel off outliers, if there are others. Only the
        gap statistic answers 1 for rows that differ.
        """
        _check_rule_name(by)
        ks = scored_ks(self.topology, k_max)
        if self.topology.top == 0:
            return self.topology.n_parts
        if by == "gap_statistic":
            return max(
                first_sufficient_k(gap_statistic(self, k_max, exact=exact)), self.topology.n_parts
            )
        if len(ks) == 1:
            return ks[0]
        if by == "silhouette":
            return self._suggester(exact).best_k(ks)
        if by == "gap":
            return ks[int(np.argmax(gaps(self.topology, ks)[1]))]
        if by == "elbow":
            within = self.scoring.curves(ks[-1], exact).within
            return self.topology.n_parts + choosing.elbow(within[self.topology.n_parts : ks.stop])
        return int(self.scores(k_max, exact=exact)[by].fillna(0).idxmax())

    def suggested_cut(
        self, by: str = "silhouette", k_max: int = K_MAX, *, exact: bool | None = None
    ) -> Cut:
        """The default cut of a tree that remembers none. It may set small branches aside."""
        if by == "silhouette" and (height := self._cutter.natural_height(k_max)) is not None:
            return self._cutter.by_rule({"height": height}, exact)
        if by == "silhouette" and self.topology.top > 0:
            rule = self._suggester(exact).default_rule(scored_ks(self.topology, k_max))
        else:
            rule = {"k": self.suggest_k(by, k_max, exact=exact)}
        return self._cutter.by_rule(rule, exact).as_suggested(by)

    def silhouettes(self, k: Any = None, *, exact: bool | None = None) -> HostArray:
        """Each row's width, from -1 to 1: 0 if it is alone in its cluster, NaN if it is in none."""
        cut = self.describe(k)
        if cut.k < 2:
            raise ValueError("One cluster has no silhouettes. Give a k of at least 2.")
        widths, sampled = self.scoring.all_widths(cut.partition, exact)
        _warn_of_sample("silhouettes", sampled, exact)
        return self._leaves.by_row(widths, np.nan)

    def cophenetic_correlation(self, *, exact: bool | None = None) -> Score:
        """How well the heights match the distances: a float, whose `sampled` is 0 if exact."""
        return self.scoring.cophenetic_correlation(exact)

    def coefficient(self) -> float:
        """The agglomerative coefficient, or for diana the divisive one, as R's `cluster` has it."""
        return choosing.coefficient(self.topology, self.sample_weight)

    def profile(self, k: Any = None, *, exact: bool | None = None) -> Profile:
        """`sizes`, `means`, `quartiles`, `shares`, `medoids`, `silhouettes` and `eta_squared`."""
        return self.describe(k, exact=exact).profile

    def coordinates(self, *, exact: bool | None = None) -> HostArray:
        """Each row's two principal coordinates, as R's `cmdscale` gives them up to sign."""
        found = self.scoring.map(exact)
        _warn_of_sample("axes", found.sampled, exact)
        return self._leaves.by_row(found.points, np.nan)

    def predict(
        self,
        new: Any,
        k: Any = None,
        *,
        by: str = "nearest",
        max_distance: float | None = None,
        return_distance: bool = False,
    ) -> Any:
        """For each new row, the cluster of the tree's nearest row, or 0 beyond `max_distance`.

        `new` has the tree's columns, in their original units. For a tree of precomputed distances
        it holds each new row's distance to every row of the tree. A list of k gives a column for
        each. `by="linkage"` takes the cluster that the linkage would join the row to first.
        `return_distance` also returns the distances to the nearest rows.
        """
        if by not in ("nearest", "linkage"):
            raise ValueError(f"{keyword('by')} is 'nearest' or 'linkage', not {by!r}.")
        if max_distance is not None:
            flat.check_distance("max_distance", max_distance)
            check_height(max_distance, self.metric, "max_distance")
        cuts, are_several = self._cuts(k)
        measure = return_distance or max_distance is not None
        partitions = [cut.partition for cut in cuts]
        codes, distances = self._placer.place(new, partitions, by == "linkage", measure)
        if max_distance is not None:
            codes[:, distances > max_distance] = 0
        columns = [cut.numbers_of(row) for cut, row in zip(cuts, codes, strict=True)]
        labels = np.column_stack(columns) if are_several else columns[0]
        return (labels, distances) if return_distance else labels

    def reorder(self) -> Self:
        """The same tree, turned so that the distances between neighbours have the least sum."""
        linkage = leaf_order.reorder(self.linkage, self.prepared.points, self.metric, self.settings)
        how = self.metric, self.method, self.settings, self.sample_weight
        turned = type(self)(linkage, self.prepared, dict(self.info), *how)
        vars(turned).update(
            {name: value for name, value in vars(self).items() if name.startswith("remembered_")}
        )
        return turned

    def to_newick(self) -> str:
        return export.newick(self.topology, self.names)

    def to_hclust(self) -> dict[str, Any]:
        """R's `merge`, `height`, `order`, `labels`, `method` and `dist.method`."""
        return export.hclust(self.topology, self.names, self.method.name, self.metric.name)

    def to_json(self) -> str:
        """Flat lists, in which leaf i is node i and merge j is node n + j."""
        return export.json_text(self.topology, self.names, self.rows, self.info)

    def __repr__(self) -> str:
        leaves = "variables" if self.prepared.target == "columns" else "rows"
        how = f"{self.method.name} linkage, {self.metric.name} distances"
        return f"<Tree of {len(self.rows):,} {leaves}: {how}>"

    @cached_property
    def _leaves(self) -> Leaves:
        return Leaves(self.prepared, self.metric, self.sample_weight)

    @cached_property
    def _cutter(self) -> Cutter:
        tree = self.topology, self.sample_weight, self._leaves, self.scoring
        return Cutter(*tree, self.metric, self.info.get("max_height"))

    @cached_property
    def _placer(self) -> Placer:
        return Placer(self.prepared, self.info, self.metric, self.method, self.settings)

    def _cuts(self, k: Any, **keywords: Any) -> tuple[list[Cut], bool]:
        """The cuts that `k` stands for, and whether it is a list of them."""
        several = several_cuts(k, len(self.prepared.kept))
        return [self.describe(one, **keywords) for one in several or [k]], several is not None

    def _suggester(self, exact: bool | None) -> Suggester:
        return Suggester(self.topology, self.sample_weight, self.scoring, exact)

    def _remembered_cut(self, exact: bool | None) -> Cut:
        rule = dict(self.remembered_rule or {})
        by = rule.pop("by", None)
        if rule and not rule.get("dynamic"):
            return self._cutter.by_rule(rule, exact).as_suggested(by)
        labels = read_labels(self.remembered_labels, self.prepared.kept)
        return self._cutter.by_labels(labels, exact, rule)


def _check_rule_name(by: str) -> None:
    if by not in REASONS:
        raise ValueError(f"{keyword('by')} is one of {', '.join(map(repr, REASONS))}, not {by!r}.")


def _warn_of_sample(what: str, sampled: int, exact: bool | None) -> None:
    """A bare array cannot carry the mark itself."""
    if sampled and exact is None:
        message = (
            f"These {what} are measured against a sample of {sampled:,} rows. "
            "Pass exact=True to use all rows, or exact=False to accept the sample."
        )
        warnings.warn(message, stacklevel=3)
