"""Lower bounds on each point's mean Euclidean distance to the points of its cluster."""

from collections.abc import Iterable

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.partition import LeafGroups
from gpuhc.tree.scores.pairs import Pairs

# Rows at a time. That also limits the length of a sum in float32.
_BLOCK = 1024
# Up to so many points for each column, all pairs cost less than the moments do.
_PAIRED = 3
_EIGENVALUE_ROWS = 6  # for each column, from which an eigenvalue saves more than it costs
_EPSILON = float(np.finfo(np.float32).eps)
# What underflow in float32 can do to a square, among points that are scaled to about 1.
_UNDERFLOW = 1e-30


class Cloud:
    """One cluster's points, around a centre of their own. Bounds are in the pairs' unit."""

    def __init__(self, pairs: Pairs, group: LeafGroups) -> None:
        self._take, self._leaves = pairs.coordinates, group.leaves
        self._shares = group.shares / group.shares.sum()
        count, self._width = len(group.leaves), pairs.source.columns
        step = max(min(_BLOCK, pairs.cells // self._width), 1)
        self._parts = [slice(start, start + step) for start in range(0, count, step)]
        some = self._take(group.leaves[:: count // 16 + 1])
        self._center = np.sort(some, axis=0)[len(some) // 2]
        self._size = float(np.abs(some - self._center).max()) or 1.0
        self._fits = pairs.has_room(count * (self._width + count * self._is_few) // 4)

    def bounds(self) -> HostArray:
        """Within rounding of the truth for few points, and about 1% below it in many columns."""
        with np.errstate(all="ignore"):
            found = self._by_pairs() if self._is_few and self._fits else self._by_moments()
        # Where float32 overflows, nothing is ruled out.
        return np.nan_to_num(found, nan=0, posinf=0) * self._size

    def plane_bounds(self, places: HostArray, asked: HostArray) -> HostArray:
        """For `asked`: the mean distance is convex, so it lies above its tangents at `places`."""
        from scipy.spatial.distance import cdist

        anchors = self._centered(places)
        # Slopes toward points this close would cancel. A mean without them is still a bound.
        too_close = 1e-6 * np.linalg.norm(anchors, axis=1, keepdims=True)
        slopes, heights = np.zeros_like(anchors), np.zeros(len(places))
        for part in self._parts:
            points, shares = self._centered(part), self._shares[part]
            gaps = cdist(anchors, points)
            apart = gaps > too_close
            pulls = np.divide(shares, gaps, out=np.zeros_like(gaps), where=apart)
            slopes += anchors * pulls.sum(axis=1, keepdims=True) - pulls @ points
            heights += (gaps * apart) @ shares
        heights -= np.einsum("ij,ij->i", slopes, anchors)
        planes = [
            (self._centered(run) @ slopes.T + heights).max(axis=1) for run in self._runs(asked)
        ]
        return np.concatenate(planes)

    def distinct(self, places: HostArray) -> HostArray:
        """Of ascending `places`, the first of those that two random projections cannot part."""
        axes = np.random.default_rng(0).standard_normal((2, self._width))
        runs = self._runs(places)
        marks = [np.einsum("ij,kj->ik", self._centered(run), axes, order="C") for run in runs]
        return places[np.unique(np.concatenate(marks).view(np.complex128), return_index=True)[1]]

    def _runs(self, places: HostArray) -> list[HostArray]:
        return [places[part] for part in self._parts if part.start < len(places)]

    @property
    def _is_few(self) -> bool:
        return len(self._leaves) <= min(_PAIRED * self._width, 2 * _BLOCK)

    def _by_pairs(self) -> HostArray:
        points = np.vstack([self._rounded(part) for part in self._parts])
        gaps = points @ points.T
        halves = gaps.diagonal() * np.float32(0.5 - (self._width + 8) * _EPSILON) - _UNDERFLOW
        np.subtract(halves, gaps, out=gaps)
        gaps += halves[:, None]
        np.sqrt(gaps.clip(0, out=gaps), out=gaps)
        means = gaps @ self._shares.astype(np.float32)
        return means.astype(np.float64) * (np.sqrt(2) * (1 - (len(points) + 8) * _EPSILON))

    def _by_moments(self) -> HostArray:
        """For the squared distances s, Hölder's inequality gives E√s ≥ (Es)^1.5 / √(Es²)."""
        held = [self._rounded(part) for part in self._parts] if self._fits else None

        def blocks() -> Iterable[tuple[HostArray, slice]]:
            return zip(held or map(self._rounded, self._parts), self._parts, strict=True)

        squares, products = np.empty(len(self._leaves)), np.zeros((self._width, self._width))
        mean_and_skew = np.zeros((2, self._width))
        for points, part in blocks():
            shares = self._shares[part]
            squares[part] = np.einsum("ij,ij->i", points, points)
            mean_and_skew += np.array([shares, shares * squares[part]], np.float32) @ points
            weighed = points * np.sqrt(shares, dtype=np.float32)[:, None]
            products += weighed.T @ weighed
        scatter, kurtosis = self._shares @ squares, self._shares @ squares**2
        rounding, vectors = 2 * (_BLOCK + 2 * self._width) * _EPSILON, mean_and_skew.T
        to_mean, to_skew = np.vstack(
            [points @ vectors.astype(np.float32) for points, _ in blocks()]
        ).T
        first, slack = squares + scatter - 2 * to_mean, rounding * (squares + scatter) + _UNDERFLOW
        second = (squares * (squares + 2 * scatter) + kurtosis) * (1 + 2 * rounding) + _UNDERFLOW
        second -= 4 * (squares * to_mean + to_skew)

        def bound(quadratic_forms: HostArray) -> HostArray:
            return (first - slack).clip(0) ** 1.5 / np.sqrt(second + 4 * quadratic_forms)

        # The largest eigenvalue limits every form, so that few need to be computed.
        is_worth = len(squares) > _EIGENVALUE_ROWS * self._width and np.isfinite(products).all()
        forms = squares * (np.linalg.eigvalsh(products)[-1] if is_worth else scatter)
        open_, products = bound(forms) ** 2 <= (first + slack).min(), products.astype(np.float32)
        for points, part in blocks():
            points = points[open_[part]]
            forms[part][open_[part]] = np.einsum("ij,ij->i", points @ products, points)
        return bound(forms)

    def _centered(self, places: HostArray | slice) -> HostArray:
        points = self._take(self._leaves[places])
        points -= self._center
        return points

    def _rounded(self, part: slice) -> HostArray:
        points = self._centered(part)
        return np.multiply(points, 1 / self._size, out=np.empty(points.shape, np.float32))
