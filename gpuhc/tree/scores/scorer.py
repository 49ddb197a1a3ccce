"""One tree's scores: when to sample, and what to keep so that nothing is computed twice."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from gpuhc.distances.metrics import Metric
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.settings import Settings
from gpuhc.tree.cuts.flat import cut_nodes, most_clusters
from gpuhc.tree.partition import FEW_CLUSTERS, LeafGroups, Partition
from gpuhc.tree.scores.coordinates import AXES, Map, principal_coordinates
from gpuhc.tree.scores.cophenetic import correlate
from gpuhc.tree.scores.curves import Curves, build_curves
from gpuhc.tree.scores.medoids import find_medoids
from gpuhc.tree.scores.pairs import Pairs, open_pairs
from gpuhc.tree.scores.sampling import draw_sample, sample_counts
from gpuhc.tree.scores.silhouettes import Groups
from gpuhc.tree.scores.widths import Widths, widths_against_sample, widths_of_few, widths_of_many
from gpuhc.tree.topology import Topology

K_MAX = 20
# The most leaves that are scored exactly by default, and the size of the sample beyond that.
SCORES = (20_000, 10_000)
# The same where every leaf is compared with the sample. A map's solver takes several passes.
WIDTHS = (20_000, 2_000)
MAP = (5_000, 1_000)
# The prepared rows are kept from one score to the next if they take no more than this.
_KEPT_BYTES = 1 << 29
# One pass serves every k up to one of these.
_TOPS = (K_MAX, FEW_CLUSTERS)


class Score(float):
    """A number, with the size of the sample that it comes from: 0 if it is exact."""

    sampled: int

    def __new__(cls, value: float, sampled: int = 0) -> "Score":
        score = super().__new__(cls, value)
        score.sampled = sampled
        return score

    def __repr__(self) -> str:
        mark = f" (from a sample of {self.sampled:,})" if self.sampled else ""
        return super().__repr__() + mark


def check_exact(exact: object) -> None:
    if exact not in (None, True, False):
        raise ValueError(f"exact= is True, False or None, not {exact!r}.")


class Scorer:
    """`exact` is True, False for a sample, or None to decide by the number of leaves."""

    def __init__(
        self,
        topology: Topology,
        weights: HostArray | None,
        points: Callable[[], Any],
        metric: Metric,
        settings: Settings,
    ) -> None:
        self._topology, self._weights, self._points = topology, weights, points
        self._metric, self._settings = metric, settings
        self.masses = topology.masses(weights)
        # The power of a distance that counts as a square.
        self._power = 1 if metric.squared_euclidean else 2
        self._earlier: Pairs | None = None
        self._curves: dict[tuple[int, int], Curves] = {}
        self._sized: dict[tuple[int, int], dict[int, Widths]] = {}
        # By node, for default and for exact medoids.
        self._medoids: tuple[dict[int, HostArray], dict[int, HostArray]] = {}, {}
        self._fits: dict[int, Score] = {}
        self._maps: dict[int, Map] = {}

    @contextmanager
    def open(self, task: str | None) -> Iterator[Pairs]:
        points, how = self._points(), (self._metric, self._settings, task)
        with open_pairs(points, *how, earlier=self._earlier) as pairs:
            is_local = pairs.device.is_host and pairs.call.workers is None
            if is_local and pairs.source.held_bytes <= _KEPT_BYTES:
                self._earlier = pairs
            yield pairs

    def curves(self, k: int, exact: bool | None = None) -> Curves:
        """Scores of the plain cuts into 1 to k clusters, or more."""
        size = self._sample_size(SCORES, exact)
        top = min(next((top for top in _TOPS if k <= top), k), self._topology.n_leaves)
        if top == 1:
            return Curves(
                np.zeros(1, np.int64), self.masses, 0, np.zeros(2), np.zeros(2), 1.0, {}, {}
            )
        if (top, size) not in self._curves:
            with self.open("Scoring") as pairs:
                curves = build_curves(pairs, self._topology, self.masses, top, size, self._power)
            self._curves[top, size] = curves
            for kept in self._medoids:
                kept |= {node: np.array([leaf, 0]) for node, leaf in curves.medoids.items()}
        return self._curves[top, size]

    def widths(self, partition: Partition, exact: bool | None = None) -> Widths:
        """The widths of all clustered leaves, or of a sample."""
        k, size = partition.k, self._sample_size(SCORES, exact)
        if k < 2:
            leaves, _, shares = partition.members
            return Widths(leaves, partition.codes[leaves], np.full(len(leaves), np.nan), shares, 0)
        if k > FEW_CLUSTERS:
            return self.many_clusters(partition, exact)[0]
        if partition.is_plain:
            found = self.curves(k, exact)
            labels = partition.codes[found.leaves]
            return Widths(found.leaves, labels, found.widths[k], found.weights, found.sampled)
        with self.open("Scoring") as pairs:
            size = 0 if pairs.coordinate_power == 1 else size
            return widths_of_few(pairs, [partition], self.masses, size)[0]

    def many_clusters(
        self, partition: Partition, exact: bool | None
    ) -> tuple[Widths, float, float]:
        """The widths, and the sum of squares within the clusters with its unit."""
        use_sample = bool(self._sample_size(SCORES, exact))
        with self.open("Scoring") as pairs:
            found, within = widths_of_many(pairs, partition, self.masses, use_sample, self._power)
        with np.errstate(over="ignore"):
            return found, within, float(np.float64(pairs.unit) ** self._power)

    def sized_widths(self, min_size: int, exact: bool | None) -> dict[int, Widths]:
        """By k up to `K_MAX`, for the cuts that set the branches below `min_size` aside."""
        key, topology = (min_size, self._sample_size(SCORES, exact)), self._topology
        if key not in self._sized:
            fewest, most = most_clusters(topology, min_size, self._weights)
            counts = range(max(fewest, 2), min(most, K_MAX) + 1)
            cuts = (
                cut_nodes(topology, k, min_size=min_size, weights=self._weights) for k in counts
            )
            partitions = [Partition.of_nodes(topology, nodes, self._weights) for nodes in cuts]
            found = []
            if partitions:
                with self.open("Scoring") as pairs:
                    found = widths_of_few(pairs, partitions, self.masses, key[1])
            self._sized[key] = dict(zip(counts, found, strict=True))
        return self._sized[key]

    def all_widths(self, partition: Partition, exact: bool | None) -> tuple[HostArray, int]:
        """A width for every leaf, and the size of the sample that they are measured against."""
        found = None
        if size := self._sample_size(WIDTHS, exact):
            with self.open("Scoring") as pairs:
                if pairs.coordinate_power != 1 or partition.k > FEW_CLUSTERS:
                    found = widths_against_sample(pairs, partition, self.masses, size)
        found = found or self.widths(partition, exact=True)
        widths = np.full(self._topology.n_leaves, np.nan)
        widths[found.leaves] = found.widths
        return widths, found.sampled

    def medoids(self, partition: Partition, exact: bool | None) -> HostArray:
        """(clusters, 2): the medoid, and 1 where it is only the best of a shortlist."""

        def find(groups: LeafGroups) -> HostArray:
            if len(groups.leaves) == groups.n_groups:
                return np.column_stack([groups.leaves, np.zeros_like(groups.leaves)])
            with self.open("Finding medoids") as pairs:
                return find_medoids(pairs, groups, bool(exact))

        return partition.by_cluster(find, self._medoids[bool(exact)])

    def cophenetic_correlation(self, exact: bool | None) -> Score:
        topology, size = self._topology, self._sample_size(SCORES, exact)
        if not 0 < topology.levels[topology.root] < math.inf:
            return Score(math.nan)
        if size not in self._fits:
            leaves, shares = self._sample(size) or (topology.order, self.masses[topology.order])
            with self.open("Scoring") as pairs:
                value = correlate(pairs, topology, leaves, shares, self.masses[leaves])
            self._fits[size] = Score(value, len(leaves) % topology.n_leaves)
        return self._fits[size]

    def map(self, exact: bool | None = None) -> Map:
        n, size = self._topology.n_leaves, self._sample_size(MAP, exact)
        if n == 1:
            return Map(np.zeros((1, AXES)), np.zeros(AXES), 0)
        if size not in self._maps:
            with self.open(None) as pairs:
                sample = None if pairs.coordinate_power == 2 else self._sample(size)
                self._maps[size] = principal_coordinates(pairs, self.masses[:n], sample)
        return self._maps[size]

    def distances(self, leaves: HostArray) -> HostArray:
        """The square matrix of distances among a few leaves."""
        if self._topology.n_leaves == 1:
            return np.zeros((len(leaves), len(leaves)))
        with self.open("Computing distances") as pairs:
            return pairs.matrix(np.asarray(leaves)) * pairs.unit

    def _sample_size(self, limits: tuple[int, int], exact: bool | None) -> int:
        check_exact(exact)
        most, size = limits
        return 0 if exact or self._topology.n_leaves <= (most if exact is None else size) else size

    def _sample(self, size: int) -> tuple[HostArray, HostArray] | None:
        """Drawn by cluster, so that a few far outliers are not left to chance."""
        if not size:
            return None
        groups = Groups.of(self._topology, min(K_MAX, self._topology.n_leaves))
        members = groups.in_leaf_order(self._topology, self.masses)
        leaves, _, shares = draw_sample(members, sample_counts(members, size))
        return leaves, shares


class CutScores:
    """The scores of one cut, each made on first use."""

    def __init__(
        self, scorer: Scorer, partition: Partition, exact: bool | None, min_size: int | None = None
    ) -> None:
        """With `min_size`, the cut is one of `Scorer.sized_widths`, which share their pass."""
        self._scorer, self.partition, self._exact, self._min_size = (
            scorer,
            partition,
            exact,
            min_size,
        )

    @cached_property
    def widths(self) -> Widths:
        if self._min_size and 2 <= self.partition.k <= K_MAX:
            return self._scorer.sized_widths(self._min_size, self._exact)[self.partition.k]
        return self._scorer.widths(self.partition, self._exact)

    @property
    def medoids(self) -> HostArray:
        return self._medoids[:, 0]

    @property
    def exact_medoids(self) -> bool:
        return not self._medoids[:, 1].any()

    @cached_property
    def _medoids(self) -> HostArray:
        return self._scorer.medoids(self.partition, self._exact)
