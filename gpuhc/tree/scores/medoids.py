"""Each cluster's medoid: the leaf with the least total distance to the rest of it.

Only pairs within a cluster count, and a closed form or a bound spares most of those.
"""

from collections.abc import Iterator

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.partition import LeafGroups
from gpuhc.tree.scores.moments import Moments
from gpuhc.tree.scores.pairs import Pairs
from gpuhc.tree.scores.sampling import sample_of

# Sums of distances closer than this share are a tie, which the first row wins.
_TIE = 1e-10
# The pairs that a cut may take by default: so many in all, or so many for each leaf.
MOST_PAIRS = (20_000**2, 4_000)
# Past that, members are ranked against a sample of their cluster, and the best few decided in full.
_SAMPLE, _SHORTLIST = 500, 100
# A bound is worth its cost for a cluster with more leaves than these: in all, and for each column.
BOUNDED = (500, 3)
_BATCH = 32
# Up to so many columns, a tangent plane rules out more than the moments do.
_PLANE_COLUMNS = 32
# What rounding may add to a lower bound, as a share of it.
_SLACK = 1e-8


def find_medoids(pairs: Pairs, groups: LeafGroups, exact: bool) -> HostArray:
    """(groups, 2): the medoid, and 1 where it is only the best of a shortlist."""
    counts, owners = groups.counts, groups.owners
    shortlisted = np.zeros(groups.n_groups, np.bool_)
    totals = np.zeros(len(groups.leaves))
    if pairs.coordinate_power == 1:
        several = counts > 1
        totals[several[owners]] = _squared_totals(pairs, groups.only(np.flatnonzero(several)))
        return np.column_stack([least_of_each(groups, totals), shortlisted])

    bounded = counts > max(BOUNDED[0], BOUNDED[1] * pairs.source.columns)
    bounded &= pairs.coordinate_power == 2
    allowed = np.inf if exact else max(MOST_PAIRS[0], MOST_PAIRS[1] * len(groups.leaves))
    by_size = np.argsort(np.where(bounded, 0, counts), kind="stable")
    shortlisted[by_size] = np.cumsum(np.where(bounded, 0, counts**2)[by_size]) > allowed
    direct = ~bounded & ~shortlisted
    totals[direct[owners]] = pairs.sums_inside(groups.only(np.flatnonzero(direct)))
    for place in pairs.reporting(np.flatnonzero(~direct).tolist()):
        group, run = groups.only(np.array([place])), slice(*groups.starts[place : place + 2])
        if bounded[place]:
            totals[run], shortlisted[place] = _bounded_totals(pairs, group, allowed)
        else:
            totals[run] = _shortlisted_totals(pairs, group)
    return np.column_stack([least_of_each(groups, totals), shortlisted])


def least_of_each(groups: LeafGroups, totals: HostArray) -> HostArray:
    least = np.minimum.reduceat(totals, groups.starts[:-1])[groups.owners]
    tied = np.where(totals <= least * (1 + _TIE), groups.leaves, groups.leaves.max())
    return np.minimum.reduceat(tied, groups.starts[:-1])


def _squared_totals(pairs: Pairs, groups: LeafGroups) -> HostArray:
    if not groups.n_groups:
        return np.empty(0)
    moments, owners = Moments(pairs, groups), groups.owners
    return moments.masses[owners] * moments.own_squares + moments.scatters[owners]


def _shortlisted_totals(pairs: Pairs, group: LeafGroups) -> HostArray:
    estimates = pairs.sums(group.leaves, sample_of(group, _SAMPLE))[0, 0]
    best = np.argsort(estimates, kind="stable")[:_SHORTLIST]
    totals = np.full(len(estimates), np.inf)
    totals[best] = pairs.sums(group.leaves[best], group)[0, 0]
    return totals


def _bounded_totals(pairs: Pairs, group: LeafGroups, allowed: float) -> tuple[HostArray, bool]:
    """Totals of Euclidean distances, inf for a leaf that a bound rules out. True if cut short."""
    cloud, count = _Cloud(pairs, group), len(group.leaves)
    bounds, totals = cloud.moment_bounds(), np.full(count, np.inf)
    waiting, batch, spent = cloud.distinct(), _BATCH, 0
    while len(waiting) and spent < allowed:
        waiting = waiting[np.argsort(bounds[waiting], kind="stable")]
        chosen, waiting = waiting[:batch], waiting[batch:]
        totals[chosen] = pairs.sums(group.leaves[chosen], group)[0, 0]
        if pairs.source.columns <= _PLANE_COLUMNS:
            bounds = np.maximum(bounds, cloud.plane_bounds(chosen[:_BATCH]))
        waiting = waiting[bounds[waiting] <= totals.min() / cloud.mass * (1 + _SLACK)]
        spent, batch = spent + len(chosen) * count, min(2 * batch, 32 * _BATCH)
    return totals, bool(len(waiting))


class _Cloud:
    """One cluster's points around their mean, and lower bounds on each one's mean distance."""

    def __init__(self, pairs: Pairs, group: LeafGroups) -> None:
        self.mass = group.shares.sum()
        self._take, self._leaves = pairs.coordinates, group.leaves
        self._shares = group.shares / self.mass
        self._origin = self._take(group.leaves[:1])[0]
        self._width = len(self._origin)
        self._parts = pairs.parts(len(group.leaves), max(self._width, _BATCH))
        self._mean = np.zeros(self._width)
        self._mean = sum(shares @ points for points, shares in self._blocks())

    def moment_bounds(self) -> HostArray:
        """For the squared distances s, Hölder's inequality gives E√s ≥ (Es)^1.5 / √(Es²)."""
        covariance, skew = np.zeros((self._width, self._width)), np.zeros(self._width)
        scatter = kurtosis = 0.0
        for points, shares in self._blocks():
            squares = np.einsum("ij,ij->i", points, points)
            scatter, kurtosis = scatter + shares @ squares, kurtosis + shares @ squares**2
            skew += (shares * squares) @ points
            points *= np.sqrt(shares)[:, None]
            covariance += points.T @ points
        bounds = []
        for points, _ in self._blocks():
            squares = np.einsum("ij,ij->i", points, points)
            crossed = np.einsum("ij,ij->i", points @ covariance - skew, points)
            second = squares * (squares + 2 * scatter) + kurtosis + 4 * crossed
            # Where fourth powers vanish, nothing is ruled out.
            bounds.append((squares + scatter) ** 1.5 / np.sqrt(np.maximum(second, 1e-280)))
        return np.concatenate(bounds)

    def plane_bounds(self, places: HostArray) -> HostArray:
        """The mean distance is convex, so it lies above its tangent planes at these points."""
        from scipy.spatial.distance import cdist

        anchors = self._take(self._leaves[places]) - self._origin - self._mean
        # Slopes toward points this close would cancel. A mean without them is still a bound.
        too_close = 1e-6 * np.linalg.norm(anchors, axis=1, keepdims=True)
        slopes, heights = np.zeros_like(anchors), np.zeros(len(places))
        for points, shares in self._blocks():
            gaps = cdist(anchors, points)
            apart = gaps > too_close
            pulls = np.divide(shares, gaps, out=np.zeros_like(gaps), where=apart)
            slopes += anchors * pulls.sum(axis=1, keepdims=True) - pulls @ points
            heights += (gaps * apart) @ shares
        heights -= np.einsum("ij,ij->i", slopes, anchors)
        planes = ((points @ slopes.T + heights).max(axis=1) for points, _ in self._blocks())
        return np.concatenate(list(planes))

    def distinct(self) -> HostArray:
        """The first of each set of points that two random projections cannot tell apart."""
        axes = np.random.default_rng(0).standard_normal((2, self._width))
        marks = [np.einsum("ij,kj->ik", points, axes, order="C") for points, _ in self._blocks()]
        return np.unique(np.concatenate(marks).view(np.complex128), return_index=True)[1]

    def _blocks(self) -> Iterator[tuple[HostArray, HostArray]]:
        for part in self._parts:
            points = self._take(self._leaves[part])
            points -= self._origin
            points -= self._mean
            yield points, self._shares[part]
