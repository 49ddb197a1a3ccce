"""As much of a tree as a picture has room for: its top, or its branches down to some leaves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from gpuhc.tree.topology import Topology

Indices = npt.NDArray[np.int64]
Floats = npt.NDArray[np.float64]

# Parts that never merge are joined this far up, as a multiple of the highest real merge.
_ABOVE_ALL = 1.12


@dataclass(frozen=True)
class Outline:
    """Some merges of a tree. What they join and do not open is a tip: a leaf or a branch."""

    # (2 tips - 1,) the tips from left to right, then the merges in the order in which they happen.
    nodes: Indices
    # (tips - 1, 2) each merge's left and right side, as indices into `nodes`.
    children: Indices

    @classmethod
    def of(cls, topology: Topology, most_tips: int) -> Outline:
        """The last merges. Its cost does not depend on the number of leaves."""
        n = topology.n_leaves
        merges = np.arange(2 * n - min(most_tips, n), 2 * n - 1)
        if len(merges) == 0:
            return cls(np.array([topology.root]), np.empty((0, 2), np.int64))
        sides = topology.children[merges - n]
        tips = sides[sides < merges[0]]
        nodes = np.concatenate([tips[np.argsort(topology.starts[tips])], merges])
        by_id = np.argsort(nodes)
        return cls(nodes, by_id[np.searchsorted(nodes[by_id], sides)])

    @classmethod
    def through(cls, topology: Topology, leaves: Indices) -> Outline:
        """The tree thinned to some leaves, with the merges at which they meet."""
        tips = leaves[np.argsort(topology.starts[leaves])]
        merges = meetings(topology, topology.starts[tips])
        count, children = len(tips), []
        # A run of joined tips is known at both of its ends, by its other end and its top.
        other_ends, tops = list(range(count)), list(range(count))
        for gap in np.argsort(merges).tolist():
            first, last = other_ends[gap], other_ends[gap + 1]
            children.append((tops[gap], tops[gap + 1]))
            other_ends[first], other_ends[last] = last, first
            tops[first] = tops[last] = count + len(children) - 1
        nodes = np.concatenate([tips, np.sort(merges)])
        return cls(nodes, np.array(children, np.int64).reshape(-1, 2))

    @property
    def tips(self) -> Indices:
        return self.nodes[: len(self.children) + 1]

    def place(self, tip_positions: npt.ArrayLike) -> Floats:
        """The position of every node, given those of the tips: midway between its two sides."""
        positions = np.asarray(tip_positions, float).tolist()
        for left, right in self.children.tolist():
            positions.append((positions[left] + positions[right]) / 2)
        return np.array(positions)

    def tips_of(self, topology: Topology, leaves: Indices) -> Indices:
        """The index of the tip that holds each leaf."""
        return (
            np.searchsorted(topology.starts[self.tips], topology.starts[leaves], side="right") - 1
        )

    def sample(self, topology: Topology, count: int) -> Indices:
        """At most `count` leaves: one of each tip, so that no branch is missed, then any others.

        The sample is seeded, and every prefix of it is a sample of the same kind.
        """
        random = np.random.default_rng(0)
        tips = random.permutation(self.tips)
        one_each = topology.order[topology.starts[tips] + random.integers(topology.sizes[tips])]
        others = random.choice(topology.n_leaves, min(count, topology.n_leaves), replace=False)
        return np.concatenate([one_each, others[~np.isin(others, one_each)]])[:count]


def meetings(topology: Topology, positions: Indices) -> Indices:
    """The node at which each of some ascending places in the leaf order meets the next."""
    n = topology.n_leaves
    between = np.empty(n - 1, np.int64)
    between[topology.starts[topology.children[:, 1]] - 1] = np.arange(n, 2 * n - 1)
    return np.maximum.reduceat(between[: positions[-1]], positions[:-1])


def drawn_heights(topology: Topology, nodes: Indices) -> Floats:
    """The nodes' heights, with one just above the others in place of infinity."""
    heights = topology.heights[nodes]
    return np.where(np.isinf(heights), _ABOVE_ALL * (topology.top or 1.0), heights)


def evenly_spaced_leaves(topology: Topology, count: int) -> Indices:
    """At most `count` leaves, from left to right, each standing for an equal stretch."""
    n = topology.n_leaves
    count = min(count, n)
    return topology.order[((np.arange(count) + 0.5) * n / count).astype(np.int64)]
