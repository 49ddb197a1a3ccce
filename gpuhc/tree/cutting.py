"""From a rule or from labels to a `Cut`, within what the tree can give."""

import math
from collections.abc import Callable, Hashable
from hashlib import sha256
from numbers import Real
from typing import Any

import numpy as np

from gpuhc.distances.metrics import EARTH_RADIUS, Metric
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.keywords import keyword
from gpuhc.tree.cut import Cut
from gpuhc.tree.cuts import flat
from gpuhc.tree.cuts.labels import Labels
from gpuhc.tree.describing.leaves import Leaves
from gpuhc.tree.dynamic_cut import dynamic_labels
from gpuhc.tree.partition import Partition
from gpuhc.tree.scores.scorer import CutScores, Scorer
from gpuhc.tree.topology import Topology

DYNAMIC_MIN_SIZE = 20
# The latest cuts are kept with their scores: at most so many, with about so many leaves in all.
_KEPT_CUTS, _KEPT_LEAVES = 64, 8_000_000


class Cutter:
    """A rule is a dict of `describe`'s keywords. `max_height` is where the tree's merges end."""

    def __init__(
        self,
        topology: Topology,
        weights: HostArray | None,
        leaves: Leaves,
        scorer: Scorer,
        metric: Metric,
        max_height: float | None,
    ) -> None:
        self._topology, self._weights, self._leaves = topology, weights, leaves
        self._scorer, self._metric, self.max_height = scorer, metric, max_height
        self._kept: dict[Hashable, Cut] = {}

    def by_rule(self, rule: dict[str, Any], exact: bool | None) -> Cut:
        def make() -> Cut:
            if rule.get("dynamic"):
                partition = Partition(self._topology, self._dynamic_codes(rule), self._weights)
            else:
                partition = Partition.of_nodes(self._topology, self._nodes(rule), self._weights)
            plain = {name: np.asarray(value).item() for name, value in rule.items()}
            shared = rule.keys() == {"k", "min_size"} and not partition.is_plain
            scores = CutScores(self._scorer, partition, exact, rule["min_size"] if shared else None)
            return Cut(self._leaves, scores, plain)

        return self._keep((repr(sorted(rule.items())), exact), make)

    def by_labels(
        self, labels: Labels, exact: bool | None, rule: dict[str, Any] | None = None
    ) -> Cut:
        """`rule` is how they were made, where that is known."""

        def make() -> Cut:
            partition = Partition(self._topology, labels.codes, self._weights)
            scores = CutScores(self._scorer, partition, exact)
            cut = Cut(self._leaves, scores, rule or {}, labels.numbers)
            if not rule and cut.is_plain and cut.k >= self._topology.n_parts:
                return self.by_rule({"k": cut.k}, exact)
            return cut

        digest = sha256(labels.codes.tobytes() + labels.numbers.tobytes()).digest()
        cut = self._keep((digest, repr(rule), exact), make)
        return cut.with_titles(labels.titles) if labels.titles else cut

    def natural_height(self, k_max: int) -> float | None:
        """Where the tree stops, or where listed pairs end and leave more than `k_max` clusters."""
        unlisted, levels = self._metric.unlisted, self._topology.levels
        if self.max_height is not None or not unlisted:
            return self.max_height
        are_listed = ~np.isclose(levels, unlisted, rtol=1e-9, atol=0)
        if (~are_listed).sum() < k_max:
            return None
        return float(levels[are_listed & (levels < unlisted)].max())

    def _nodes(self, rule: dict[str, Any]) -> HostArray:
        topology, limit = self._topology, self.max_height
        k, height = rule.get("k"), rule.get("height")
        nodes = flat.cut_nodes(topology, **rule, weights=self._weights)
        if isinstance(height, Real):
            check_height(float(height), self._metric)
        if limit is None:
            return nodes
        again = f"Build it again with a greater {keyword('max_height')}, or with none."
        if height is not None and height > limit:
            raise ValueError(
                f"The tree stops at {keyword('max_height', limit)}, so it cannot be cut at "
                f"{height:g}. {again}"
            )
        if k is not None and np.isinf(topology.levels[nodes]).any():
            raise ValueError(
                f"The tree stops at {keyword('max_height', limit)}, where {topology.n_parts:,} "
                f"clusters are left, so it cannot be cut into {k:,}. {again}"
            )
        return nodes

    def _dynamic_codes(self, rule: dict[str, Any]) -> HostArray:
        with self._scorer.open("Cutting") as pairs:
            shape = rule["min_size"], rule["deep_split"]
            return dynamic_labels(pairs, self._topology, self._weights, *shape)

    def _keep(self, key: Hashable, make: Callable[[], Cut]) -> Cut:
        kept = self._kept.pop(key, None)
        cut = self._kept[key] = kept or make()
        room = min(_KEPT_CUTS, _KEPT_LEAVES // self._topology.n_leaves + 2)
        for old in list(self._kept)[:-room]:
            self._kept.pop(old, None)
        return cut


def make_rule(
    k: Any, height: Any, min_size: Any, max_size: Any, dynamic: bool, deep_split: Any
) -> dict[str, Any]:
    """The keywords that were given."""
    named = {"k": k, "height": height, "min_size": min_size, "max_size": max_size}
    rule = {name: value for name, value in named.items() if value is not None}
    if not dynamic:
        return rule
    for name in sorted(rule.keys() - {"min_size"}):
        raise ValueError(
            f"A dynamic cut finds the clusters and their heights. Leave out {keyword(name)}."
        )
    return {"dynamic": True, "min_size": DYNAMIC_MIN_SIZE, "deep_split": deep_split} | rule


def check_height(height: float, metric: Metric, name: str = "height") -> None:
    """No two places are more than π radians apart, so a greater height was meant in kilometres."""
    if metric.name == "haversine" and math.pi < height < math.inf:
        raise ValueError(
            f"Haversine distances are in radians, and at most π, but {keyword(name)} is "
            f"{height:g}. For kilometres use {keyword('metric', 'km')}; "
            f"{height:g} km is {height / EARTH_RADIUS:.6g} radians."
        )
