"""The top of a tree, which is all that a picture has room for. Its cost does not depend on n."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from gpuhc.tree.topology import Topology
from gpuhc.views.grouping import Indices


@dataclass(frozen=True)
class Outline:
    """The last merges of a tree. What they join and do not open is a tip: a leaf or a branch."""

    # (2 tips - 1,) the tips from left to right, then the merges in the order in which they happen.
    nodes: Indices
    # (tips - 1, 2) each merge's left and right side, as indices into `nodes`.
    children: Indices

    @classmethod
    def of(cls, topology: Topology, most_tips: int) -> Outline:
        n = topology.n_leaves
        merges = np.arange(2 * n - min(most_tips, n), 2 * n - 1)
        if len(merges) == 0:
            return cls(np.array([topology.root]), np.empty((0, 2), np.int64))
        sides = topology.children[merges - n]
        tips = sides[sides < merges[0]]
        nodes = np.concatenate([tips[np.argsort(topology.starts[tips])], merges])
        by_id = np.argsort(nodes)
        return cls(nodes, by_id[np.searchsorted(nodes[by_id], sides)])

    @property
    def tips(self) -> Indices:
        return self.nodes[: len(self.children) + 1]

    def place(self, tip_positions: npt.ArrayLike) -> npt.NDArray[np.float64]:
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
