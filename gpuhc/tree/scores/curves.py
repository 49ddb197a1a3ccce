"""Silhouettes, sums of squares and medoids for a whole range of k, from one pass over the pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.cuts.flat import cut_nodes
from gpuhc.tree.scores.moments import Moments
from gpuhc.tree.scores.pairs import LeafGroups, Pairs
from gpuhc.tree.scores.silhouettes import Groups, climb, draw_sample
from gpuhc.tree.topology import Topology

# Sums of distances closer than this share are a tie, which the first row wins.
_TIE = 1e-10


class Widths(NamedTuple):
    """The silhouette widths of all leaves, or of a sample, at one k."""

    leaves: HostArray
    labels: HostArray
    widths: HostArray
    weights: HostArray  # the mass that each stands for
    sampled: int


@dataclass(frozen=True)
class Curves:
    leaves: HostArray
    weights: HostArray
    sampled: int
    # Indexed by k.
    silhouettes: HostArray
    within: HostArray  # times `unit`, this is the within-cluster sum of squares
    unit: float
    # Only for the k that were kept.
    widths: dict[int, HostArray]
    medoids: dict[int, HostArray]


def build_curves(
    pairs: Pairs,
    topology: Topology,
    masses: HostArray,
    kept: range,
    k_min: int,
    sample_size: int,
    power: int,
) -> Curves:
    """Climb from the last k of `kept` to `k_min`. A distance to the `power` counts as a square.

    With a `sample_size`, the scores come from a sample, unless a closed form is as quick.
    """
    top = kept[-1]
    groups = Groups.of(topology, top)
    everyone = members_of(topology, groups, topology.order, masses[topology.order])
    members = everyone
    few_groups = top == len(kept)
    if sample_size and not (few_groups and pairs.coordinate_power == 1):
        members = members_of(topology, groups, *draw_sample(topology, masses, groups, sample_size))
    leaves, _, shares = members
    sampled = len(leaves) if len(leaves) < topology.n_leaves else 0
    itself = own_mass(masses[leaves], shares)
    # A full pass over Euclidean pairs brings the sums of squares with it.
    closed = pairs.coordinate_power == 1 or (pairs.coordinate_power == 2 and sampled)
    moments = Moments(pairs, everyone) if closed else None

    silhouettes, within = np.zeros((2, top + 1))
    widths, totals = np.empty((2, len(kept), len(leaves)))
    for part, sums in _sums(pairs, members, moments, few_groups):
        for rung in climb(topology, masses, groups, leaves[part], itself[part], sums, k_min):
            silhouettes[rung.k] += (shares[part] * rung.widths).sum() / masses[topology.root]
            if moments is None:
                squares = shares[part] * rung.totals[power - 1] / masses[rung.nodes]
                within[rung.k] += squares.sum() / 2
            if rung.k in kept:
                place = rung.k - kept[0], part
                widths[place], totals[place] = rung.widths, rung.totals[0]
    if moments is not None:
        within[top] = moments.scatters.sum()
        for k in range(top, k_min, -1):
            within[k - 1] = within[k] + moments.merge(*groups.joined_at(topology, k))
    medoids = {k: _medoids(topology, k, members, row) for k, row in zip(kept, totals, strict=True)}
    with np.errstate(over="ignore"):
        unit = float(np.float64(pairs.unit) ** power)
    by_k = dict(zip(kept, widths, strict=True))
    return Curves(leaves, shares, sampled, silhouettes, within, unit, by_k, medoids)


def widths_against_sample(
    pairs: Pairs, topology: Topology, masses: HostArray, k: int, sample_size: int
) -> tuple[HostArray, int]:
    """Every leaf's width, from its distances to a sample of each cluster, and the sample's size."""
    groups = Groups.of(topology, k)
    sample = members_of(topology, groups, *draw_sample(topology, masses, groups, sample_size))
    leaves, widths = np.arange(topology.n_leaves), np.empty(topology.n_leaves)
    itself = np.zeros(topology.n_leaves)
    itself[sample.leaves] = own_mass(masses[sample.leaves], sample.shares)
    for part in pairs.reporting(pairs.parts(len(leaves), k)):
        sums = pairs.sums(leaves[part], sample)
        widths[part] = next(
            climb(topology, masses, groups, leaves[part], itself[part], sums, k)
        ).widths
    return widths, len(sample.leaves) % topology.n_leaves


def members_of(
    topology: Topology, groups: Groups, leaves: HostArray, shares: HostArray
) -> LeafGroups:
    """Leaves by group. Within one they go by number, which is how their data lie in memory."""
    owners = groups.holding(topology.starts[leaves])
    order = np.argsort(owners * topology.n_leaves + leaves)
    starts = np.searchsorted(owners[order], np.arange(len(groups.nodes) + 1))
    return LeafGroups(leaves[order], starts, shares[order].astype(np.float64))


def own_mass(weights: HostArray, shares: HostArray) -> HostArray:
    """What a leaf stands for, less its other copies: those are its neighbours at distance 0."""
    return np.maximum(shares - np.maximum(weights - 1, 0), np.minimum(weights, 1))


def _sums(
    pairs: Pairs, members: LeafGroups, moments: Moments | None, few_groups: bool
) -> Iterator[tuple[slice, HostArray]]:
    """The sums from each member to each group, for as many members at a time as there is room."""
    count = len(members.leaves)
    cells = count * members.n_groups
    if moments is not None and pairs.coordinate_power == 1:
        for part in pairs.reporting(pairs.parts(count, members.n_groups)):
            yield part, moments.sums(members.leaves[part])[None]
    elif cells <= pairs.cells or (few_groups and pairs.has_room(cells)):
        yield slice(None), pairs.sums_within(members)
    else:
        for part in pairs.reporting(pairs.parts(count, members.n_groups)):
            yield part, pairs.sums(members.leaves[part], members)


def _medoids(topology: Topology, k: int, members: LeafGroups, totals: HostArray) -> HostArray:
    """By cluster number, the leaf with the least total."""
    nodes = cut_nodes(topology, k)
    from_left = np.argsort(topology.starts[nodes])
    # A group's first member lies in the same cluster as the rest of it.
    group_starts = topology.starts[members.leaves[members.starts[:-1]]]
    firsts = members.starts[np.searchsorted(group_starts, topology.starts[nodes[from_left]])]
    least = np.repeat(np.minimum.reduceat(totals, firsts), np.diff(firsts, append=len(totals)))
    tied = np.where(totals <= least * (1 + _TIE), members.leaves, topology.n_leaves)
    medoids = np.empty(k, np.int64)
    medoids[from_left] = np.minimum.reduceat(tied, firsts)
    return medoids
