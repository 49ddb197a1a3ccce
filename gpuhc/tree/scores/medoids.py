"""Each cluster's medoid: the leaf with the least total distance to the rest of it.

Only pairs within a cluster count, and a closed form or a bound spares most of those.
"""

import numpy as np

from gpuhc.kernels import formulas
from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.partition import LeafGroups
from gpuhc.tree.scores.distance_bounds import Cloud
from gpuhc.tree.scores.moments import Moments
from gpuhc.tree.scores.pairs import Pairs
from gpuhc.tree.scores.sampling import sample_of

# Sums of distances closer than this share are a tie, which the first row wins.
_TIE = 1e-10
# The pairs that a cut may take by default: so many in all, or so many for each leaf.
MOST_PAIRS = (20_000**2, 4_000)
# Past that, members are ranked against a sample of their cluster, and the best few decided in full.
_SAMPLE, _SHORTLIST = 500, 100
# Bounds pay for a cluster with more leaves than these, in few columns and in many.
BOUNDED = (500, 32)
# In up to so many columns, tangent planes at so many points rule out more than the moments do.
_FEW_COLUMNS, _PLANES = 32, 16
_LARGEST_BATCH = 1024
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

    bounded = counts > BOUNDED[pairs.source.columns > _FEW_COLUMNS]
    bounded &= pairs.coordinate_power == 2
    by_columns = (counts > BOUNDED[0]) & _adds_absolute_gaps(pairs, counts.max())
    allowed = np.inf if exact else max(MOST_PAIRS[0], MOST_PAIRS[1] * len(groups.leaves))
    n_pairs = np.where(bounded | by_columns, 0, counts**2)
    by_size = np.argsort(n_pairs, kind="stable")
    shortlisted[by_size] = np.cumsum(n_pairs[by_size]) > allowed
    direct = ~(bounded | by_columns | shortlisted)
    totals[direct[owners]] = pairs.sums_inside(groups.only(np.flatnonzero(direct)))

    def work(place: int) -> None:
        group, run = groups.only(np.array([place])), slice(*groups.starts[place : place + 2])
        if bounded[place]:
            totals[run], shortlisted[place] = _bounded_totals(pairs, group, allowed)
        elif by_columns[place]:
            totals[run] = _totals_by_column(pairs, group)
        else:
            totals[run] = _shortlisted_totals(pairs, group)

    pairs.call.each(
        work, sorted(np.flatnonzero(~direct).tolist(), key=lambda place: -counts[place])
    )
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


def _adds_absolute_gaps(pairs: Pairs, count: int) -> bool:
    """Whether the distance is Manhattan's or Gower's on whole rows, and `count` of those fit."""
    formula = pairs.source.dense_formula
    is_sum = formula is not None and formula.step in (formulas.absolute_step, formulas.gower_step)
    return is_sum and pairs.has_room(count * pairs.source.columns // 4)


def _totals_by_column(pairs: Pairs, group: LeafGroups) -> HostArray:
    """In order of size, each value's sum of gaps to the others follows from its neighbour's."""
    formula, totals = pairs.source.dense_formula, np.zeros(len(group.leaves))
    is_gower = formula is not None and formula.step is formulas.gower_step
    for column in pairs.take(group.leaves).T:
        values, places = np.unique(column, return_inverse=True)
        masses = np.bincount(places, group.shares)
        if is_gower and values[-1] - values[0] > 1.5:  # Codes of categories, any two 1 apart.
            totals += (masses.sum() - masses)[places]
            continue
        steps = np.diff(values)
        below = np.cumsum(steps * np.cumsum(masses)[:-1])
        above = np.cumsum(steps[::-1] * np.cumsum(masses[::-1])[:-1])[::-1]
        totals += (np.append(0, below) + np.append(above, 0))[places]
    return totals


def _shortlisted_totals(pairs: Pairs, group: LeafGroups) -> HostArray:
    estimates = pairs.sums_to(group.leaves, sample_of(group, _SAMPLE))
    best = np.argsort(estimates, kind="stable")[:_SHORTLIST]
    totals = np.full(len(estimates), np.inf)
    totals[best] = pairs.sums_to(group.leaves[best], group)
    return totals


def _bounded_totals(pairs: Pairs, group: LeafGroups, allowed: float) -> tuple[HostArray, bool]:
    """Totals of Euclidean distances, inf for a leaf that a bound rules out. True if cut short."""
    cloud, count, mass = Cloud(pairs, group), len(group.leaves), group.shares.sum()
    bounds, totals = cloud.bounds(), np.full(count, np.inf)
    uses_planes = pairs.source.columns <= _FEW_COLUMNS
    are_distinct = False
    waiting, batch, spent = np.arange(count), _PLANES if uses_planes else 1, 0
    while len(waiting) and spent < allowed:
        if batch >= 4 * _PLANES and not are_distinct:  # Many as good are often copies of one row.
            waiting, are_distinct = cloud.distinct(np.sort(waiting)), True
        waiting, before = waiting[np.argsort(bounds[waiting], kind="stable")], len(waiting)
        if uses_planes:
            # Planes at points on all sides of the best close in on it from all sides.
            spread = np.unique(np.geomspace(1, before, _PLANES).astype(np.int64)) - 1
            waiting = np.append(waiting[spread], np.delete(waiting, spread))
        chosen, waiting = waiting[:batch], waiting[batch:]
        totals[chosen] = pairs.sums_to(group.leaves[chosen], group)
        limit = totals.min() / mass * (1 + _SLACK)
        waiting = waiting[bounds[waiting] <= limit]
        if uses_planes and len(waiting) > _PLANES:
            planes = cloud.plane_bounds(chosen[:_PLANES], waiting)
            bounds[waiting] = np.maximum(bounds[waiting], planes)
            waiting = waiting[bounds[waiting] <= limit]
        spent += len(chosen) * count
        if not uses_planes or 2 * len(waiting) > before:
            batch = min(4 * batch, _LARGEST_BATCH)
    return totals, bool(len(waiting))
