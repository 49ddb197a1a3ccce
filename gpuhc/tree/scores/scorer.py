"""One tree's scores: when to sample, and what to keep so that nothing is computed twice."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from gpuhc.distances.metrics import Metric
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.settings import Settings
from gpuhc.tree.cuts.flat import cut_nodes, label_leaves
from gpuhc.tree.scores.coordinates import AXES, Map, principal_coordinates
from gpuhc.tree.scores.cophenetic import correlate
from gpuhc.tree.scores.curves import Curves, Widths, build_curves, widths_against_sample
from gpuhc.tree.scores.pairs import Pairs, open_pairs
from gpuhc.tree.scores.silhouettes import Groups, draw_sample
from gpuhc.tree.topology import Topology

K_MAX = 20
# The most leaves that are scored exactly by default, and the size of the sample beyond that.
SCORES = (20_000, 10_000)
# The same where every leaf is compared with the sample. A map's solver takes several passes.
WIDTHS = (20_000, 2_000)
MAP = (5_000, 1_000)
# One pass serves every k up to one of these.
_TOPS = (K_MAX, 50)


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
        self._topology, self._points, self._metric, self._settings = (
            topology,
            points,
            metric,
            settings,
        )
        self.masses = topology.masses(weights)
        self._curves: dict[tuple[int, int], Curves] = {}
        self._latest: tuple[tuple[int, int, int], Curves] | None = None
        self._fits: dict[int, Score] = {}
        self._maps: dict[int, Map] = {}

    def open(self, task: str | None) -> AbstractContextManager[Pairs]:
        return open_pairs(self._points(), self._metric, self._settings, task)

    def curves(self, k: int, k_min: int, exact: bool | None = None) -> Curves:
        """Scores from k down to `k_min` or further, with the widths and the medoids at k."""
        size = self._sample_size(SCORES, exact)
        top = min(next((top for top in _TOPS if k <= top), k), self._topology.n_leaves)
        if top <= _TOPS[-1]:
            if (top, size) not in self._curves:
                self._curves[top, size] = self._climb(range(1, top + 1), 1, size)
            return self._curves[top, size]
        latest = self._latest
        if latest is None or latest[0] != (k, k_min, size):
            latest = self._latest = (k, k_min, size), self._climb(range(k, k + 1), k_min, size)
        return latest[1]

    def widths(self, k: int, exact: bool | None = None) -> Widths:
        curves = self.curves(k, k, exact)
        labels = label_leaves(self._topology, cut_nodes(self._topology, k))[curves.leaves]
        return Widths(curves.leaves, labels, curves.widths[k], curves.weights, curves.sampled)

    def all_widths(self, k: int, exact: bool | None) -> tuple[HostArray, int]:
        """A width for every leaf, and the size of the sample that they are measured against."""
        if size := self._sample_size(WIDTHS, exact):
            with self.open("Scoring") as pairs:
                if pairs.coordinate_power != 1:
                    return widths_against_sample(pairs, self._topology, self.masses, k, size)
        curves = self.curves(k, k, exact=True)
        widths = np.empty(self._topology.n_leaves)
        widths[curves.leaves] = curves.widths[k]
        return widths, 0

    def cophenetic_correlation(self, exact: bool | None) -> Score:
        topology, size = self._topology, self._sample_size(SCORES, exact)
        if topology.levels[topology.root] == 0:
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
        if exact not in (None, True, False):
            raise ValueError(f"exact= is True, False or None, not {exact!r}.")
        most, size = limits
        return 0 if exact or self._topology.n_leaves <= (most if exact is None else size) else size

    def _sample(self, size: int) -> tuple[HostArray, HostArray] | None:
        """Drawn by cluster, so that a few far outliers are not left to chance."""
        if not size:
            return None
        groups = Groups.of(self._topology, min(K_MAX, self._topology.n_leaves))
        return draw_sample(self._topology, self.masses, groups, size)

    def _climb(self, kept: range, k_min: int, size: int) -> Curves:
        if self._topology.n_leaves == 1:
            leaves, nothing = np.zeros(1, np.int64), np.full(2, np.nan)
            by_k = {1: nothing[:1]}, {1: leaves}
            return Curves(leaves, self.masses, 0, nothing, np.zeros(2), 1.0, *by_k)
        power = 1 if self._metric.squared_euclidean else 2
        with self.open("Scoring") as pairs:
            return build_curves(pairs, self._topology, self.masses, kept, k_min, size, power)
