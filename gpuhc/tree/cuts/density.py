"""HDBSCAN's flat clusters, from a single-linkage tree under mutual reachability."""

from dataclasses import dataclass

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.tree import density
from gpuhc.tree.topology import Topology

NOISE = -1


@dataclass(frozen=True)
class DensityCut:
    min_size: int
    # Only for the choice by excess of mass.
    max_size: float
    # Take the condensed tree's leaves, in place of the most stable clusters.
    takes_leaves: bool
    # Splits at a distance below this do not count.
    epsilon: float
    allows_root: bool

    def label(self, topology: Topology) -> tuple[HostArray, HostArray]:
        """Each leaf's cluster from 0, or NOISE, and how firmly it belongs there, from 0 to 1."""
        tree = _condensed(topology, self.min_size)
        homes, exits = tree.homes[: topology.n_leaves], tree.exits[: topology.n_leaves]
        tops = self._chosen_tops(tree)
        owners, is_chosen = tops[homes], tops == np.arange(len(tops))
        if is_chosen[0]:  # The root would hold everything, so its thin edge is noise.
            owners[exits < (1 / self.epsilon if self.epsilon else tree.deaths[0])] = NOISE
        is_member, deaths = owners != NOISE, tree.deaths[owners]
        is_partial = is_member & (exits < deaths)
        strengths = np.divide(exits, deaths, out=is_member.astype(np.float64), where=is_partial)
        return np.where(is_member, is_chosen.cumsum()[owners] - 1, NOISE), strengths

    def _chosen_tops(self, tree: density.Condensed) -> HostArray:
        """The chosen cluster at or above each one."""
        flags = np.ones(len(tree.parents), np.bool_)
        if self.takes_leaves:
            flags[tree.parents] = False
        else:
            density.choose_by_mass(tree, float(self.max_size), np.zeros(len(flags)), flags)
        flags[0] &= self.allows_root
        tops = _tops(tree, flags)
        if not self.epsilon or flags[0]:
            return tops
        # A cluster that was born too close gives way to its nearest ancestor that was not.
        with np.errstate(divide="ignore"):
            born_at = 1 / tree.births
        chosen = np.flatnonzero(tops == np.arange(len(tops)))
        close = chosen[born_at[chosen] < self.epsilon]
        is_bound = born_at <= self.epsilon
        if not self.allows_root:
            is_bound[tree.parents == 0] = False
        # The first bound cluster on a path is a child of the one that stands in.
        firsts = _tops(tree, is_bound)[close]
        flags[tree.parents[firsts[firsts >= 0]]] = True
        return _tops(tree, flags)


def _condensed(topology: Topology, min_size: int) -> density.Condensed:
    nodes, most = topology.root + 1, 2 * topology.n_leaves // min_size + 1
    by_node = np.empty(nodes, np.int32), np.empty(nodes)
    tree = density.Condensed(*by_node, *np.zeros((2, most), np.int32), *np.zeros((3, most)))
    shape, queue = (topology.children, topology.heights, topology.sizes), np.empty(nodes, np.int32)
    count = density.condense(*shape, int(min_size), queue, tree)
    return density.Condensed(*by_node, *(part[:count] for part in tree[2:]))


def _tops(tree: density.Condensed, flags: HostArray) -> HostArray:
    tops = np.empty(len(flags), np.int32)
    density.find_tops(tree.parents, flags, tops)
    return tops
