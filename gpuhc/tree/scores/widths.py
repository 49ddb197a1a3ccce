"""Silhouette widths of any labels. A leaf in no cluster has none, and is no one's neighbour."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.partition import FEW_CLUSTERS, LeafGroups, Partition
from gpuhc.tree.scores.moments import Moments
from gpuhc.tree.scores.pairs import Pairs
from gpuhc.tree.scores.sampling import draw_sample, own_mass, sample_counts, sample_of

# Among many clusters, so many leaves are scored: where means shortlist the neighbours, and else.
_SCORED_LEAVES = (5_000, 1_000)
# With more clusters than that: the draws for each of the largest, and for all the rest.
_DRAWS_FOR_LARGE, _DRAWS_FOR_REST = 4, 300
# The clusters that are measured for a sampled leaf, of those nearest by the root mean square.
_NEIGHBORS = 3


class Widths(NamedTuple):
    """The silhouette widths of all clustered leaves, or of a sample."""

    leaves: HostArray
    labels: HostArray
    widths: HostArray
    weights: HostArray  # the mass that each stands for
    sampled: int

    @property
    def mean(self) -> float:
        return float(np.average(self.widths, weights=self.weights))


def width(own_total: HostArray, company: HostArray, apart: HostArray) -> HostArray:
    """From the sum of distances to the rest of the cluster, its mass, and the next one's mean."""
    with np.errstate(invalid="ignore", divide="ignore"):
        within = own_total / company
        widths = (apart - within) / np.maximum(apart, within)
    widths[(company <= 0) | (apart == within)] = 0
    return widths


def sums_to_groups(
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


def widths_of_few(
    pairs: Pairs, partitions: Sequence[Partition], masses: HostArray, sample_size: int
) -> list[Widths]:
    """Several partitions in one pass, from the sums to the groups that none of them splits."""
    from scipy import sparse

    topology, codes = partitions[0].topology, np.zeros_like(partitions[0].codes)
    for partition in partitions:
        codes = codes * (partition.k + 1) + partition.codes
        codes = np.cumsum(np.append(0, np.bincount(codes)[1:] > 0))[codes]
    atoms = Partition(topology, codes, partitions[0].weights)
    members = sample_of(atoms.grouped(topology.order), sample_size)
    leaves, starts, shares = members
    itself, widths = own_mass(masses[leaves], shares), np.empty((len(partitions), len(leaves)))
    moments = Moments(pairs, members) if pairs.coordinate_power == 1 else None
    for part, sums in sums_to_groups(pairs, members, moments, few_groups=True):
        for partition, out in zip(partitions, widths, strict=True):
            cells = partition.codes[leaves[starts[:-1]]], np.arange(atoms.k)
            totals = sparse.csr_array((np.ones(atoms.k), cells))[1:] @ sums[0]
            own = partition.codes[leaves[part]] - 1, np.arange(totals.shape[1])
            means = totals / partition.masses[:, None]
            means[own] = np.inf
            company = partition.masses[own[0]] - itself[part]
            out[part] = width(totals[own], company, means.min(axis=0))
    sampled = len(leaves) if len(leaves) < atoms.counts.sum() else 0
    found = []
    for partition, row in zip(partitions, widths, strict=True):
        labels = partition.codes[leaves]
        kept = labels > 0
        found.append(Widths(leaves[kept], labels[kept], row[kept], shares[kept], sampled))
    return found


def widths_of_many(
    pairs: Pairs, partition: Partition, masses: HostArray, use_sample: bool, power: int
) -> tuple[Widths, float]:
    """The widths of all leaves, or of a sample whose size does not grow with the clusters.

    Also gives the sum of squares within the clusters, where a distance to the `power` is a square.
    """
    members = partition.members
    by_means = use_sample and pairs.coordinate_power > 0 and 4 * partition.k < len(members.leaves)
    size = _SCORED_LEAVES[not by_means]
    leaves, _, shares = _scored_leaves(partition, size) if use_sample else members
    places = partition.codes[leaves] - 1
    company = partition.masses[places] - np.minimum(masses[leaves], 1)
    needed, widths = np.flatnonzero(company > 0), np.zeros(len(leaves))
    if by_means:
        moments = Moments(pairs, members)
        own, apart = _own_and_shortlisted(pairs, leaves[needed], places[needed], members, moments)
        within = moments.scatters.sum()
    else:
        totals, apart = _own_and_nearest(pairs, leaves[needed], places[needed], members)
        own, within = totals[0], (shares / partition.masses[places])[needed] @ totals[power - 1] / 2
    widths[needed] = width(own, company[needed], apart)
    sampled = len(needed) if by_means or len(leaves) < len(members.leaves) else 0
    return Widths(leaves, places + 1, widths, shares, sampled), float(within)


def widths_against_sample(
    pairs: Pairs, partition: Partition, masses: HostArray, sample_size: int
) -> Widths:
    """Every leaf's width, from its distances to a sample of each cluster."""
    sample = sample_of(partition.grouped(partition.topology.order), sample_size)
    leaves, _, shares = partition.members
    places, itself = partition.codes[leaves] - 1, np.zeros(len(partition.codes))
    itself[sample.leaves] = own_mass(masses[sample.leaves], sample.shares)
    company = partition.masses[places] - itself[leaves]
    needed, widths = np.flatnonzero(company > 0), np.zeros(len(leaves))
    totals, apart = _own_and_nearest(pairs, leaves[needed], places[needed], sample)
    widths[needed] = width(totals[0], company[needed], apart)
    return Widths(leaves, places + 1, widths, shares, len(sample.leaves) % len(leaves))


def _scored_leaves(partition: Partition, size: int) -> LeafGroups:
    groups = partition.grouped(partition.topology.order)
    if partition.k <= size:
        return draw_sample(groups, sample_counts(groups, size))
    # A leaf that is alone costs nothing, so all of those are taken, as the last stratum.
    alone = (partition.counts == 1) & (partition.masses <= 1)
    n_alone = int(alone.sum())
    groups = groups.only(np.lexsort((-partition.masses, alone)))
    large = min(FEW_CLUSTERS, partition.k - n_alone)
    bounds = groups.starts[[*range(large + 1), partition.k - n_alone, partition.k]]
    counts = np.array([_DRAWS_FOR_LARGE] * large + [_DRAWS_FOR_REST, n_alone])
    return draw_sample(groups._replace(starts=bounds), counts)


def _own_and_shortlisted(
    pairs: Pairs, leaves: HostArray, places: HostArray, groups: LeafGroups, moments: Moments
) -> tuple[HostArray, HostArray]:
    """Each leaf's sum to the group at its place, and its least mean to the likeliest others."""
    count = min(_NEIGHBORS if pairs.coordinate_power == 2 else 1, groups.n_groups - 1)
    asked = np.column_stack([places, moments.nearest(leaves, places, count)])
    totals, order = np.empty(asked.size), np.argsort(asked, axis=None, kind="stable")

    def work(cells: HostArray) -> None:
        group, rows = asked.flat[cells[:1]], leaves[cells // (count + 1)]
        if pairs.coordinate_power == 1:
            totals[cells] = moments.sums_to(rows, group)[0]
        else:
            totals[cells] = pairs.sums_to(rows, groups.only(group))

    runs = np.split(order, np.flatnonzero(np.diff(asked.flat[order])) + 1)
    pairs.call.each(work, runs if asked.size else [])
    sums = totals.reshape(asked.shape)
    return sums[:, 0], (sums / moments.masses[asked])[:, 1:].min(axis=1)


def _own_and_nearest(
    pairs: Pairs, leaves: HostArray, places: HostArray, groups: LeafGroups
) -> tuple[HostArray, HostArray]:
    """Each leaf's two sums to the group at its place, and its least mean to any other."""
    totals, apart = np.zeros((2, len(leaves))), np.full(len(leaves), np.inf)
    masses, everyone = groups.masses, np.arange(groups.n_groups)
    side = min(groups.n_groups, max(int(pairs.cells**0.5), pairs.cells // max(len(leaves), 1)))
    steps = [
        (np.arange(len(leaves))[part], everyone[start : start + side])
        for part in pairs.parts(len(leaves), side)
        for start in range(0, groups.n_groups, side)
    ]
    for rows, run in pairs.reporting(steps):
        sums = pairs.sums(leaves[rows], groups.only(run))
        at_home = np.flatnonzero((places[rows] >= run[0]) & (places[rows] <= run[-1]))
        homes = places[rows[at_home]] - run[0]
        totals[:, rows[at_home]] = sums[:, homes, at_home]
        sums[0, homes, at_home] = np.inf
        sums[0] /= masses[run, None]
        apart[rows] = np.minimum(apart[rows], sums[0].min(axis=0))
    return totals, apart
