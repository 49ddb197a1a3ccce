"""Give rows to clusters: new rows by the linkage's own rule, and the dynamic cut's strays."""

from collections.abc import Callable
from functools import cache

import numpy as np

from gpuhc.distances.methods import Method
from gpuhc.kernels import rules
from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.cuts.dynamic import find_branches
from gpuhc.tree.cuts.flat import label_leaves
from gpuhc.tree.partition import LeafGroups, in_order_of_appearance
from gpuhc.tree.scores.moments import Moments
from gpuhc.tree.scores.pairs import Pairs
from gpuhc.tree.topology import Topology


class Linking:
    """The height at which a new row would join each cluster of a cut.

    Single and complete linkage take an extreme of its distances to the members. All others take a
    weighted mean, from which Ward, centroid and median subtract the cluster's own spread.
    """

    def __init__(
        self, topology: Topology, masses: HostArray, nodes: HostArray, method: Method
    ) -> None:
        self._topology, self._masses, self._nodes, self._method = topology, masses, nodes, method
        self._labels = label_leaves(topology, nodes)
        # Each node's part of its cluster.
        self._parts = masses / masses[nodes][self._labels[topology.first_leaves] - 1]
        if method.halves:
            depths = topology.depths
            below = depths - depths[nodes][self._labels[topology.first_leaves] - 1]
            self._parts = np.ldexp(1.0, -below.clip(0, 1100))
        self._members = members_under(topology, nodes, self._parts)
        self._power = 2 if method.squares else 1
        extreme = {rules.SINGLE: -1.0, rules.COMPLETE: 1.0}
        self._sign = extreme[method.rule] if method.uses_order_only else 0.0

    def nearest(self, pairs: Pairs, rows: HostArray) -> HostArray:
        """The cluster number of each of `rows`, which `pairs` holds after the tree's own."""
        means = _sums_of_powers(pairs, self._members, self._power)
        labels = np.empty(len(rows), np.int64)
        for part in pairs.reporting(pairs.parts(len(rows), self._members.n_groups)):
            if self._sign:
                found = pairs.extremes(rows[part], self._members, self._sign)
            else:
                found = means(rows[part])
            labels[part] = self._choose(found, pairs.unit)
        return labels

    def nearest_given(self, distances: HostArray) -> HostArray:
        """`nearest`, from the (rows, leaves) distances themselves."""
        leaves, starts, shares = self._members
        labels, step = np.empty(len(distances), np.int64), (1 << 20) // len(leaves) + 1
        unit = self._topology.top or 1.0
        for start in range(0, len(distances), step):
            block = distances[start : start + step, leaves].astype(np.float64) / unit
            fold = {-1.0: np.minimum, 1.0: np.maximum, 0.0: np.add}[self._sign]
            terms = block if self._sign else block**self._power * shares
            labels[start : start + step] = self._choose(
                fold.reduceat(terms, starts[:-1], 1).T, unit
            )
        return labels

    def _choose(self, found: HostArray, unit: float) -> HostArray:
        """`found` is (clusters, rows)."""
        if self._method.needs_euclidean:
            found = found - self._spreads(unit)[:, None]
        if self._method.rule == rules.WARD:
            masses = self._masses[self._nodes, None]
            found = found * (masses / (masses + 1))
        return found.argmin(axis=0) + 1

    def _spreads(self, unit: float) -> HostArray:
        """Each cluster's mean squared gap to its centre, which its merge heights add up to."""
        topology = self._topology
        inner = topology.n_leaves - len(self._nodes)
        children, merges = topology.children[:inner], topology.n_leaves + np.arange(inner)
        gaps = (topology.heights[merges] / unit) ** self._power
        if self._method.rule == rules.WARD:
            gaps *= (0.5 / self._masses[children]).sum(axis=1)
        left, right = self._parts[children].T
        added = gaps * left * right / np.maximum(left + right, np.finfo(float).tiny)
        return np.bincount(self._labels[topology.first_leaves[merges]] - 1, added, len(self._nodes))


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
        own = members_under(topology, np.array([node]), masses)
        company = np.maximum(masses[node] - np.minimum(own.shares, 1), np.finfo(float).tiny)
        return float((_sums_of_powers(pairs, own, 1)(own.leaves)[0] / company).max())

    found = find_branches(topology, scatter, min_size, deep_split, weights)
    nodes = np.array(sorted(found.clusters, key=topology.starts.__getitem__), np.int64)
    labels, starts = label_leaves(topology, nodes), topology.starts[nodes]
    for strays, fork in pairs.reporting(found.strays):
        first, stop = np.searchsorted(starts, (topology.span(fork).start, topology.span(fork).stop))
        candidates = nodes[first:stop]
        sums = _sums_of_powers(pairs, members_under(topology, candidates, masses), 1)
        for part in pairs.parts(len(strays), len(candidates)):
            means = sums(strays[part]) / masses[candidates, None]
            best, gaps = means.argmin(axis=0), means.min(axis=0)
            taken = gaps * pairs.unit <= found.ceiling
            taken[~taken] = gaps[~taken] <= [radius(node) for node in candidates[best[~taken]]]
            labels[strays[part][taken]] = first + best[taken] + 1
    return in_order_of_appearance(labels)


def members_under(topology: Topology, nodes: HostArray, shares: HostArray) -> LeafGroups:
    """One group for each node. `shares` is indexed by node."""
    sizes = topology.sizes[nodes]
    starts = np.append(0, np.cumsum(sizes))
    leaves = topology.order[
        np.arange(starts[-1]) + np.repeat(topology.starts[nodes] - starts[:-1], sizes)
    ]
    return LeafGroups(leaves, starts, shares[leaves].astype(np.float64))


def _sums_of_powers(
    pairs: Pairs, members: LeafGroups, power: int
) -> Callable[[HostArray], HostArray]:
    """A function from rows to (groups, rows): the weighted sums of this power of the distances."""
    if pairs.coordinate_power == power:
        return Moments(pairs, members).sums
    return lambda rows: pairs.sums(rows, members)[power - 1]
