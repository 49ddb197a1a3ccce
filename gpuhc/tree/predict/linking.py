"""The cluster that the linkage's own rule would join a new row to first."""

import numpy as np

from gpuhc.distances.methods import Method
from gpuhc.kernels import rules
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.keywords import keyword
from gpuhc.tree.partition import Partition
from gpuhc.tree.scores.moments import sums_of_powers
from gpuhc.tree.scores.pairs import Pairs


class Linking:
    """The height at which a new row would join each cluster of a cut.

    Single and complete linkage take an extreme of its distances to the members. All others take a
    weighted mean, from which Ward, centroid and median subtract the cluster's own spread.
    """

    def __init__(self, partition: Partition, method: Method) -> None:
        self._partition, self._method = partition, method
        self._topology = topology = partition.topology
        self._masses = topology.masses(partition.weights)
        # Each node's cluster, and its part of that. They mean nothing for a node above the cut.
        self._places = places = partition.codes[topology.first_leaves] - 1
        self._parts = self._masses / partition.masses[places]
        if method.halves:
            if partition.nodes is None:
                raise ValueError(
                    f"{method.name.capitalize()} linkage weighs a cluster's rows by its merges, "
                    f"and these clusters are not whole branches. Use {keyword('by', 'nearest')}."
                )
            below = topology.depths - topology.depths[partition.nodes][places]
            self._parts = np.ldexp(1.0, -below.clip(0, 1100))
        leaves = partition.members.leaves
        self._members = partition.members._replace(shares=self._parts[leaves])
        self._power = 2 if method.squares else 1
        extreme = {rules.SINGLE: -1.0, rules.COMPLETE: 1.0}
        self._sign = extreme[method.rule] if method.uses_order_only else 0.0
        self._unit = topology.top or 1.0
        self._spreads = np.zeros(partition.k)
        self.needs_own_pairs = method.needs_euclidean
        nodes = partition.nodes
        if (
            method.needs_euclidean
            and nodes is not None
            and np.isfinite(topology.levels[nodes]).all()
        ):
            self._spreads, self.needs_own_pairs = self._spreads_by_merges(nodes), False

    def measure_spreads(self, pairs: Pairs) -> None:
        """Where `needs_own_pairs`: half the mean, over a cluster's pairs, of the squared gap."""
        for place in range(self._partition.k):
            own = self._members.only(np.array([place]))
            means = sums_of_powers(pairs, own, self._power)(own.leaves)[0]
            self._spreads[place] = own.shares @ means / 2 * (pairs.unit / self._unit) ** self._power

    def nearest(self, pairs: Pairs, rows: HostArray) -> HostArray:
        """The cluster code of each of `rows`, which `pairs` holds after the tree's own."""
        means = sums_of_powers(pairs, self._members, self._power)
        codes = np.empty(len(rows), np.int64)
        for part in pairs.reporting(pairs.parts(len(rows), self._members.n_groups)):
            if self._sign:
                found = pairs.extremes(rows[part], self._members, self._sign)
            else:
                found = means(rows[part])
            codes[part] = self._choose(found, pairs.unit)
        return codes

    def nearest_given(self, distances: HostArray) -> HostArray:
        """`nearest`, from the (rows, leaves) distances themselves."""
        leaves, starts, shares = self._members
        block = distances[:, leaves] / self._unit
        fold = {-1.0: np.minimum, 1.0: np.maximum, 0.0: np.add}[self._sign]
        terms = block if self._sign else block**self._power * shares
        return self._choose(fold.reduceat(terms, starts[:-1], 1).T, self._unit)

    def _choose(self, found: HostArray, unit: float) -> HostArray:
        """`found` is (clusters, rows)."""
        if self._method.needs_euclidean and self._spreads.any():
            found = found - self._spreads[:, None] * (self._unit / unit) ** self._power
        if self._method.rule == rules.WARD:
            masses = self._partition.masses[:, None]
            found = found * (masses / (masses + 1))
        return found.argmin(axis=0) + 1

    def _spreads_by_merges(self, nodes: HostArray) -> HostArray:
        """Each cluster's mean squared gap to its centre, which its merge heights add up to."""
        topology, places = self._topology, self._places
        is_inner = (places >= 0) & (np.arange(len(places)) <= nodes[places])
        merges = np.flatnonzero(is_inner[topology.n_leaves :]) + topology.n_leaves
        children = topology.children[merges - topology.n_leaves]
        gaps = (topology.heights[merges] / self._unit) ** self._power
        if self._method.rule == rules.WARD:
            gaps *= (0.5 / self._masses[children]).sum(axis=1)
        left, right = self._parts[children].T
        added = gaps * left * right / np.maximum(left + right, np.finfo(float).tiny)
        return np.bincount(places[merges], added, len(nodes))
