"""Leaves in clusters. The clusters need not be branches, and some leaves may be in none."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.cuts.flat import label_leaves
from gpuhc.tree.topology import Topology

# Up to this many clusters, results are kept by branch, and one pass over the pairs serves all.
FEW_CLUSTERS = 50


class LeafGroups(NamedTuple):
    """Group g is leaves[starts[g] : starts[g + 1]], and `shares` weighs each leaf."""

    leaves: HostArray
    starts: HostArray
    shares: HostArray

    @property
    def n_groups(self) -> int:
        return len(self.starts) - 1

    @property
    def counts(self) -> HostArray:
        return np.diff(self.starts)

    @property
    def owners(self) -> HostArray:
        """The group of each of `leaves`."""
        return np.repeat(np.arange(self.n_groups), self.counts)

    @property
    def masses(self) -> HostArray:
        return np.bincount(self.owners, self.shares, self.n_groups)

    def only(self, groups: HostArray) -> "LeafGroups":
        """Some of the groups, in the order given."""
        counts = self.starts[groups + 1] - self.starts[groups]
        starts = np.append(0, np.cumsum(counts))
        places = np.arange(starts[-1]) + np.repeat(self.starts[groups] - starts[:-1], counts)
        return LeafGroups(self.leaves[places], starts, self.shares[places])

    def by_number(self) -> "LeafGroups":
        """With each group's leaves by number, which is how their data lie in memory."""
        order = np.argsort(self.owners * (self.leaves.max(initial=0) + 1) + self.leaves)
        return LeafGroups(self.leaves[order], self.starts, self.shares[order])


class Partition:
    """`codes` gives each leaf's cluster, from 1 to k with none missing, or 0 for no cluster."""

    def __init__(self, topology: Topology, codes: HostArray, weights: HostArray | None) -> None:
        self.topology, self.codes, self.weights = topology, codes, weights
        self.counts = np.bincount(codes)[1:]
        self.k, self.left_out = len(self.counts), len(codes) - int(self.counts.sum())

    @classmethod
    def of_nodes(
        cls, topology: Topology, nodes: HostArray, weights: HostArray | None
    ) -> "Partition":
        partition = cls(topology, label_leaves(topology, nodes), weights)
        partition.nodes = nodes
        return partition

    @cached_property
    def masses(self) -> HostArray:
        """Each cluster's total weight, which without weights is its number of leaves."""
        return self.counts if self.weights is None else np.bincount(self.codes, self.weights)[1:]

    @cached_property
    def members(self) -> LeafGroups:
        return self.grouped(np.arange(len(self.codes)))

    def grouped(self, leaves: HostArray) -> LeafGroups:
        """The clusters, each with its members in the order that they have in `leaves`."""
        codes = self.codes.astype(np.min_scalar_type(self.k))  # Short integers sort in linear time.
        leaves = leaves[np.argsort(codes[leaves], kind="stable")[self.left_out :]]
        shares = np.ones(len(leaves)) if self.weights is None else self.weights[leaves]
        return LeafGroups(leaves, np.append(0, np.cumsum(self.counts)), shares)

    @cached_property
    def nodes(self) -> HostArray | None:
        """Each cluster's top node, if every cluster is a whole branch."""
        topology = self.topology
        along = self.codes[topology.order]
        runs = np.flatnonzero((np.diff(along, prepend=0) != 0) & (along > 0))
        if len(runs) != self.k:
            return None
        run_sizes = np.zeros(topology.n_leaves, np.int64)
        run_sizes[runs] = self.counts[along[runs] - 1]
        nodes = np.flatnonzero(run_sizes[topology.starts] == topology.sizes)
        return nodes[np.argsort(along[topology.starts[nodes]])] if len(nodes) == self.k else None

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is the cut that undoes the last k - 1 merges, with that cut's numbers."""
        topology, nodes = self.topology, self.nodes
        if self.left_out or nodes is None or nodes.max() > topology.root + 1 - self.k:
            return False
        return bool((np.diff(topology.first_leaves[nodes]) > 0).all())

    def by_cluster(
        self,
        compute: Callable[[LeafGroups], HostArray],
        kept: dict[int, HostArray],
        places: HostArray | None = None,
    ) -> HostArray:
        """An entry from `compute` for each cluster, or for those at `places`, counted from 0.

        The cuts for k = 1 to 20 share 39 branches, so their entries are `kept` by node.
        """
        if self.nodes is None or not 0 < self.k <= FEW_CLUSTERS:
            return compute(self.members if places is None else self.members.only(places))
        places = np.arange(self.k) if places is None else places
        nodes = self.nodes[places].tolist()
        new = places[[node not in kept for node in nodes]]
        if len(new):
            kept.update(zip(self.nodes[new].tolist(), compute(self.members.only(new)), strict=True))
        return np.stack([kept[node] for node in nodes])


def in_order_of_appearance(labels: HostArray) -> HostArray:
    """Renumber from 1, in the order in which the labels first appear. Label 0 stays."""
    numbers, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
    used = np.flatnonzero(numbers)
    renumbered = np.zeros(len(numbers), np.int64)
    renumbered[used[np.argsort(firsts[used])]] = np.arange(1, len(used) + 1)
    return renumbered[places]
