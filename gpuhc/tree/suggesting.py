"""Which cut to make when the user names none.

Splitting off a few far rows earns the best silhouette, and finds no groups. So such cuts are
passed over, and if need be the small branches are set aside.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.cuts import flat
from gpuhc.tree.scores.scorer import K_MAX, Scorer
from gpuhc.tree.topology import Topology

# A cluster with this share of the clustered rows is nearly all of them.
DOMINANT = 0.9
# The shares of the rows below which a branch is set aside, tried in turn.
_SMALL_SHARES = (0.01, 0.02, 0.05)
# Beside a dominant cluster, another is a group and not outliers if it has this share and so many
# rows, if the cut has the strong silhouette, and if no more even cut has the reasonable one.
_MINORITY = (0.02, 5)
_STRONG, _REASONABLE = 0.7, 0.5


class Candidate(NamedTuple):
    k: int
    silhouette: float
    masses: HostArray

    @property
    def is_even(self) -> bool:
        return bool(self.masses.max() < DOMINANT * self.masses.sum())


class Suggester:
    def __init__(
        self, topology: Topology, weights: HostArray | None, scorer: Scorer, exact: bool | None
    ) -> None:
        self._topology, self._weights, self._scorer, self._exact = topology, weights, scorer, exact
        self._total = float(scorer.masses[topology.root])

    def best_k(self, ks: range) -> int:
        """The k with the best silhouette, among those that do more than peel if there are any."""
        candidates = self._plain(ks)
        return (self._choose(candidates) or _highest(candidates)).k

    def default_rule(self, ks: range) -> dict[str, Any]:
        """Keywords for `cut`."""
        plain = self._plain(ks) if ks[0] <= K_MAX else []
        if plain and self._choose(plain) is (best := _highest(plain)):
            return {"k": best.k}
        if not plain and self._candidate(ks[0], math.nan).is_even:
            return {"k": ks[0]}
        for min_size in sorted({small_size(self._total, share) for share in _SMALL_SHARES}):
            # A row that is set aside counts as a width of 0, or shedding rows would pay.
            sized = [
                self._candidate(k, (found.weights @ found.widths) / self._total, min_size)
                for k, found in self._scorer.sized_widths(min_size, self._exact).items()
                if k in ks
            ]
            if best_sized := self._choose(sized):
                sheds = best_sized.masses.sum() < self._total * (1 - 1e-12)
                return {"k": best_sized.k} | ({"min_size": min_size} if sheds else {})
        if best_plain := self._choose(plain):
            return {"k": best_plain.k}
        return {"k": self._topology.n_parts}

    def _plain(self, ks: range) -> list[Candidate]:
        silhouettes = self._scorer.curves(ks[-1], self._exact).silhouettes
        return [self._candidate(k, silhouettes[k]) for k in ks]

    def _candidate(self, k: int, silhouette: float, min_size: int | None = None) -> Candidate:
        nodes = flat.cut_nodes(self._topology, k, min_size=min_size, weights=self._weights)
        return Candidate(k, silhouette, self._scorer.masses[nodes])

    def _choose(self, candidates: list[Candidate]) -> Candidate | None:
        even = [candidate for candidate in candidates if candidate.is_even]
        if even and _highest(even).silhouette > _REASONABLE:
            return _highest(even)
        least = max(_MINORITY[0] * self._total, _MINORITY[1])
        distinct = [
            candidate
            for candidate in candidates
            if candidate.silhouette > _STRONG and np.sort(candidate.masses)[-2] >= least
        ]
        return _highest(distinct or even) if distinct or even else None


def small_size(total: float, share: float = _SMALL_SHARES[0]) -> int:
    """The `min_size` that sets outliers aside, among rows of this total weight."""
    return max(round(share * total), 2)


def _highest(candidates: list[Candidate]) -> Candidate:
    return max(candidates, key=lambda candidate: candidate.silhouette)
