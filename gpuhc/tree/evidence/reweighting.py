"""The distances of many samples of the variables at once, as one matrix product.

A sample only weighs each variable by how often it was drawn, so a sum over the variables is the
product of those weights with each pair's terms.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuhc.distances.methods import Method
from gpuhc.distances.metrics import Metric
from gpuhc.kernels.arrays import HostArray

# Beyond this, a batch has too few draws to share the cost of its terms.
_MOST_ROWS = 400
_TERM_CELLS = 1 << 19
# Below this share of its square, a row's variance in a sample is rounding.
_FLAT = 1e-12


@dataclass(frozen=True)
class Reweighting:
    # (rows, variables), scaled so that no square overflows or vanishes.
    points: HostArray
    # The metric's name if it compares directions, and else None.
    angle: str | None
    roots: bool

    @classmethod
    def of(cls, points: Any, metric: Metric, method: Method) -> Reweighting | None:
        """None where the product does not apply, or does not pay."""
        is_angle = metric.name in ("cosine", "correlation", "abs_correlation")
        is_sum = metric.is_plain and metric.formula.is_squared
        is_small = isinstance(points, np.ndarray) and len(points) <= _MOST_ROWS
        if not (is_small and (is_angle or is_sum)) or metric.pairwise:
            return None
        points = points.astype(np.float64, order="C")
        if is_angle and metric.name != "cosine":
            points -= points.mean(axis=1, keepdims=True)
        largest = np.abs(points).max(axis=1 if is_angle else None, keepdims=True)
        roots = metric.euclidean or method.needs_euclidean
        return cls(
            np.ldexp(points, -np.frexp(largest)[1]), metric.name if is_angle else None, roots
        )

    def distances(self, weights: HostArray) -> HostArray:
        """A condensed matrix, up to a factor, for each row of weights that defines one."""
        points, sums = self.points, self._pair_sums(weights)
        if self.angle is not None:
            first, second = np.triu_indices(len(points), 1)
            spreads = squares = weights @ np.square(points).T
            if self.angle != "cosine":
                totals = weights @ points.T / np.sqrt(weights.sum(axis=1, keepdims=True))
                sums -= totals[:, first] * totals[:, second]
                spreads = squares - np.square(totals)
            defined = (spreads > _FLAT * squares).all(axis=1)
            lengths = np.sqrt(spreads[defined])
            cosines = sums[defined] / (lengths[:, first] * lengths[:, second])
            sums = np.maximum(1 - (np.abs(cosines) if "abs" in self.angle else cosines), 0)
        return np.sqrt(sums) if self.roots else sums

    def _pair_sums(self, weights: HostArray) -> HostArray:
        """(samples, pairs): weighted sums of products for an angle, and else of squared gaps."""
        count, width = self.points.shape
        pairs = count * (count - 1) // 2
        step = min(max(_TERM_CELLS // pairs, 64), width)
        sums, room = np.zeros((len(weights), pairs)), np.empty((pairs, step))
        combine = np.subtract if self.angle is None else np.multiply
        for start in range(0, width, step):
            part = self.points[:, start : start + step]
            terms, end = room[:, : part.shape[1]], 0
            for row in range(1, count):
                combine(part[row:], part[row - 1], out=terms[end : (end := end + count - row)])
            if self.angle is None:
                np.square(terms, out=terms)
            sums += weights[:, start : start + step] @ terms.T
        return sums
