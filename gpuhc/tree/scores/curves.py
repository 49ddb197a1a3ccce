"""Silhouettes, sums of squares and medoids for a whole range of k, from one pass over the pairs."""

from dataclasses import dataclass

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.partition import FEW_CLUSTERS, LeafGroups
from gpuhc.tree.scores.medoids import least_of_each
from gpuhc.tree.scores.moments import Moments
from gpuhc.tree.scores.pairs import Pairs
from gpuhc.tree.scores.sampling import own_mass, sample_of
from gpuhc.tree.scores.silhouettes import Groups, climb
from gpuhc.tree.scores.widths import sums_to_groups
from gpuhc.tree.topology import Topology


@dataclass(frozen=True)
class Curves:
    leaves: HostArray
    weights: HostArray
    sampled: int
    # Indexed by k.
    silhouettes: HostArray
    within: HostArray  # times `unit`, this is the within-cluster sum of squares
    unit: float
    # Only where the clusters are few. The medoids are by node, and only where nothing is sampled.
    widths: dict[int, HostArray]
    medoids: dict[int, int]


def build_curves(
    pairs: Pairs,
    topology: Topology,
    masses: HostArray,
    top: int,
    sample_size: int,
    power: int,
) -> Curves:
    """Climb from `top` clusters to one. A distance to the `power` counts as a square.

    With a `sample_size`, the scores come from a sample, unless a closed form is as quick.
    """
    groups = Groups.of(topology, top)
    everyone = groups.in_leaf_order(topology, masses).by_number()
    members = everyone
    few_groups = top <= FEW_CLUSTERS
    kept = range(1, top + 1 if few_groups else 1)
    if sample_size and not (few_groups and pairs.coordinate_power == 1):
        members = sample_of(groups.in_leaf_order(topology, masses), sample_size)
    leaves, _, shares = members
    sampled = len(leaves) if len(leaves) < topology.n_leaves else 0
    itself = own_mass(masses[leaves], shares)
    # A full pass over Euclidean pairs brings the sums of squares with it.
    closed = pairs.coordinate_power == 1 or (pairs.coordinate_power == 2 and sampled)
    moments = Moments(pairs, everyone) if closed else None

    silhouettes, within = np.zeros((2, top + 1))
    widths, totals = np.empty((2, len(kept), len(leaves)))
    for part, sums in sums_to_groups(pairs, members, moments, few_groups):
        for rung in climb(topology, masses, groups, leaves[part], itself[part], sums):
            silhouettes[rung.k] += (shares[part] * rung.widths).sum() / masses[topology.root]
            if moments is None:
                squares = shares[part] * rung.totals[power - 1] / masses[rung.nodes]
                within[rung.k] += squares.sum() / 2
            if rung.k in kept:
                place = rung.k - kept[0], part
                widths[place], totals[place] = rung.widths, rung.totals[0]
    if moments is not None:
        within[top] = moments.scatters.sum()
        for k in range(top, 1, -1):
            within[k - 1] = within[k] + moments.merge(*groups.joined_at(topology, k))
    medoids: dict[int, int] = {}
    for k, row in zip(kept, totals, strict=True) if not sampled else ():
        medoids |= _medoids(topology, k, members, row)
    with np.errstate(over="ignore"):
        unit = float(np.float64(pairs.unit) ** power)
    by_k = dict(zip(kept, widths, strict=True))
    return Curves(leaves, shares, sampled, silhouettes, within, unit, by_k, medoids)


def _medoids(topology: Topology, k: int, members: LeafGroups, totals: HostArray) -> dict[int, int]:
    """By the top node of each of k clusters, the leaf with the least total."""
    cut = Groups.of(topology, k)
    leaves = least_of_each(members._replace(starts=cut.bounds), totals)
    return dict(zip(cut.nodes.tolist(), leaves.tolist(), strict=True))
