"""Silhouette widths for a whole range of k, from each row's sums of distances to the finest cut."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.cuts.flat import cut_nodes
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
    k_min: int,
) -> Iterator[Rung]:
    """Merge the groups one at a time, down to `k_min` clusters.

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
    for k in range(len(slot_nodes), k_min - 1, -1):
        slots = np.flatnonzero(living)
        means = sums[0][np.ix_(slots, stale)] / slot_masses[slots, None]
        means[slots[:, None] == own[stale]] = np.inf
        nearest[stale], apart[stale] = slots[means.argmin(axis=0)], means.min(axis=0)

        totals = sums[:, own, rows]
        company = slot_masses[own] - itself
        with np.errstate(invalid="ignore", divide="ignore"):
            within = totals[0] / company
            widths = (apart - within) / np.maximum(apart, within)
        widths[(company <= 0) | (apart == within)] = 0
        yield Rung(k, slot_nodes[own], totals, widths if k > 1 else np.full(len(rows), np.nan))

        if k > k_min:
            node = topology.root + 2 - k
            left, right = groups.joined_at(topology, k)
            sums[:, left] += sums[:, right]
            slot_nodes[left], slot_masses[left], living[right] = node, masses[node], False
            own[own == right] = left
            # A merged cluster's mean lies between its parts', so it unseats no other neighbour.
            stale = np.flatnonzero((nearest == left) | (nearest == right))


def draw_sample(
    topology: Topology, masses: HostArray, groups: Groups, size: int
) -> tuple[HostArray, HostArray]:
    """About `size` seeded leaves in leaf order, and the mass that each stands for.

    They are spread evenly over each group's mass, and a small group gets more than its share.
    """
    weights, group_masses = masses[topology.order].astype(np.float64), masses[groups.nodes]
    least = max(size // (2 * len(groups.nodes)), 2)
    counts = np.maximum(size * (group_masses / masses[topology.root]), least).astype(np.int64)
    whole = counts >= np.diff(groups.bounds)
    shares = np.where(np.repeat(whole, np.diff(groups.bounds)), weights, 0.0)
    counts[whole] = 0
    group = np.repeat(np.arange(len(counts)), counts)
    rank = np.arange(len(group)) - (np.cumsum(counts) - counts)[group]
    strides, passed = group_masses[group] / counts[group], np.cumsum(weights)
    first, stop = groups.bounds[group], groups.bounds[group + 1]
    marks = (rank + np.random.default_rng(0).random(len(group))) * strides
    drawn = np.searchsorted(passed, marks + passed[first] - weights[first], "right")
    np.add.at(shares, drawn.clip(first, stop - 1), strides)
    positions = np.flatnonzero(shares)
    return topology.order[positions], shares[positions]
