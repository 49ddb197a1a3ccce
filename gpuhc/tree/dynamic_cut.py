"""The dynamic hybrid cut, whose second stage hands strays to the clusters of the first."""

from functools import cache

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.cuts.dynamic import find_branches
from gpuhc.tree.cuts.flat import label_leaves
from gpuhc.tree.partition import LeafGroups, in_order_of_appearance
from gpuhc.tree.scores.moments import sums_of_powers
from gpuhc.tree.scores.pairs import Pairs
from gpuhc.tree.topology import Topology


def dynamic_labels(
    pairs: Pairs, topology: Topology, weights: HostArray | None, min_size: int, deep_split: int
) -> HostArray:
    """Both stages of the dynamic hybrid cut.

    A stray goes to the cluster of its own branch that is nearest on average, if it lies no farther
    from it than the cut's ceiling, or than the cluster's outermost member.
    """
    masses = topology.masses(weights)

    def scatter(leaves: HostArray) -> float:
        first, second = (leaves[side] for side in np.triu_indices(len(leaves), 1))
        mass, shares = masses[leaves].sum(), masses[first] * masses[second]
        count = (mass**2 - (masses[leaves] * np.minimum(masses[leaves], 1)).sum()) / 2
        total = (pairs.between(first, second) * shares).sum() if len(first) else 0.0
        return float(total / count * pairs.unit) if total else 0.0

    @cache
    def radius(node: int) -> float:
        own = _members_under(topology, np.array([node]), masses)
        company = np.maximum(masses[node] - np.minimum(own.shares, 1), np.finfo(float).tiny)
        return float((sums_of_powers(pairs, own, 1)(own.leaves)[0] / company).max())

    found = find_branches(topology, scatter, min_size, deep_split, weights)
    nodes = np.array(sorted(found.clusters, key=topology.starts.__getitem__), np.int64)
    labels, starts = label_leaves(topology, nodes), topology.starts[nodes]
    for strays, fork in pairs.reporting(found.strays):
        first, stop = np.searchsorted(starts, (topology.span(fork).start, topology.span(fork).stop))
        candidates = nodes[first:stop]
        sums = sums_of_powers(pairs, _members_under(topology, candidates, masses), 1)
        for part in pairs.parts(len(strays), len(candidates)):
            means = sums(strays[part]) / masses[candidates, None]
            best, gaps = means.argmin(axis=0), means.min(axis=0)
            taken = gaps * pairs.unit <= found.ceiling
            taken[~taken] = gaps[~taken] <= [radius(node) for node in candidates[best[~taken]]]
            labels[strays[part][taken]] = first + best[taken] + 1
    return in_order_of_appearance(labels)


def _members_under(topology: Topology, nodes: HostArray, shares: HostArray) -> LeafGroups:
    """One group for each node. `shares` is indexed by node."""
    sizes = topology.sizes[nodes]
    starts = np.append(0, np.cumsum(sizes))
    leaves = topology.order[
        np.arange(starts[-1]) + np.repeat(topology.starts[nodes] - starts[:-1], sizes)
    ]
    return LeafGroups(leaves, starts, shares[leaves].astype(np.float64))
