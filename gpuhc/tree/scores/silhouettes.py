"""Silhouette widths for a whole range of k, from each row's sums of distances to the finest cut."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.cuts.flat import cut_nodes
from gpuhc.tree.partition import LeafGroups
from gpuhc.tree.scores.widths import width
from gpuhc.tree.topology import Topology


@dataclass(frozen=True)
class Groups:
    """A cut with its clusters from left to right: group g is order[bounds[g] : bounds[g + 1]]."""

    nodes: HostArray
    bounds: HostArray

    @classmethod
    def of(cls, topology: Topology, k: int) -> "Groups":
        nodes = cut_nodes(topology, k)
        nodes = nodes[np.argsort(topology.starts[nodes])]
        return cls(nodes, np.append(topology.starts[nodes], topology.n_leaves))

    def in_leaf_order(self, topology: Topology, masses: HostArray) -> LeafGroups:
        return LeafGroups(topology.order, self.bounds, masses[topology.order].astype(np.float64))

    def holding(self, positions: HostArray) -> HostArray:
        return np.searchsorted(self.bounds, positions, "right") - 1

    def joined_at(self, topology: Topology, k: int) -> HostArray:
        """The leftmost group of each of the two clusters whose merge leaves k - 1."""
        return self.holding(topology.starts[topology.children[topology.n_leaves - k]])


@dataclass(frozen=True)
class Rung:
    """What some rows have at one k."""

    k: int
    nodes: HostArray  # The row's cluster.
    totals: HostArray  # (powers, rows): the sums over that cluster.
    widths: HostArray


def climb(
    topology: Topology,
    masses: HostArray,
    groups: Groups,
    leaves: HostArray,
    itself: HostArray,
    sums: HostArray,
) -> Iterator[Rung]:
    """Merge the groups one at a time, down to one cluster.

    `sums` is (powers, groups, leaves), with the plain distances first, and is used up. `itself`
    is the part of its cluster's mass that is no company for a leaf. A merged cluster takes over
    the slot of its left child.
    """
    slot_nodes = groups.nodes.copy()
    slot_masses = masses[slot_nodes].astype(np.float64)
    living = np.ones(len(slot_nodes), np.bool_)
    rows = np.arange(len(leaves))
    own = groups.holding(topology.starts[leaves])
    nearest, apart = np.zeros(len(leaves), np.int64), np.zeros(len(leaves))
    stale = rows
    for k in range(len(slot_nodes), 0, -1):
        slots = np.flatnonzero(living)
        means = sums[0][np.ix_(slots, stale)] / slot_masses[slots, None]
        means[slots[:, None] == own[stale]] = np.inf
        nearest[stale], apart[stale] = slots[means.argmin(axis=0)], means.min(axis=0)

        totals = sums[:, own, rows]
        widths = width(totals[0], slot_masses[own] - itself, apart)
        yield Rung(k, slot_nodes[own], totals, widths if k > 1 else np.full(len(rows), np.nan))

        if k > 1:
            node = topology.root + 2 - k
            left, right = groups.joined_at(topology, k)
            sums[:, left] += sums[:, right]
            slot_nodes[left], slot_masses[left], living[right] = node, masses[node], False
            own[own == right] = left
            # A merged cluster's mean lies between its parts', so it unseats no other neighbour.
            stale = np.flatnonzero((nearest == left) | (nearest == right))
