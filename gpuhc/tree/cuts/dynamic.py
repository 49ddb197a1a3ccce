"""The first stage of the dynamic hybrid cut: clusters from the shape of the branches.

The method is that of Langfelder, Zhang and Horvath, "Defining clusters from a hierarchical
cluster tree" (Bioinformatics, 2008). A branch is a cluster if it is big enough, if its core is
tight, and if it joins the rest well above the scatter of that core.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.cuts.flat import check_count, cut_nodes
from gpuhc.tree.topology import Topology

# By deep_split: the most that a core may scatter, as a share of the range of the heights.
_MAX_SCATTER = (0.64, 0.73, 0.82, 0.91, 0.95)


@dataclass
class Branches:
    """The clusters, and the leaves that the second stage may still hand to one of them."""

    ceiling: float  # No merge above this height counts.
    clusters: list[int] = field(default_factory=list)
    # (leaves, the node of the branch that they joined, whose clusters are their candidates)
    strays: list[tuple[HostArray, int]] = field(default_factory=list)


def find_branches(
    topology: Topology,
    scatter: Callable[[HostArray], float],
    min_size: int,
    deep_split: int,
    weights: HostArray | None = None,
) -> Branches:
    """`scatter` gives the mean distance between some leaves."""
    min_size = check_count("min_size", min_size, 1)
    share = _MAX_SCATTER[check_count("deep_split", deep_split, 0, len(_MAX_SCATTER) - 1)]
    n, masses = topology.n_leaves, topology.masses(weights)
    lightest = masses.min()
    levels = topology.levels[n:] if n > topology.n_parts else topology.levels
    levels = levels[np.isfinite(levels)]
    floor = float(np.quantile(levels, 0.05, method="nearest"))
    reach = 0.99 * (float(levels.max()) - floor)
    max_scatter, min_gap = floor + share * reach, 0.75 * (1 - share) * reach
    found = Branches(ceiling=floor + reach)

    # With the heavier child first, a branch lists its leaves in the order in which they joined,
    # and keeps its start as it grows. So the start identifies it.
    grown = Topology(
        topology.flipped(masses[topology.children[:, 0]] < masses[topology.children[:, 1]])
    )
    core_starts: dict[int, int] = {}  # Where that differs from the branch's own start.
    forks: dict[int, int] = {}  # For a branch that holds clusters, the last merge that parted some.

    def stands(node: int, joins_at: float) -> bool:
        """Whether the branch holds clusters, or is one."""
        run = grown.span(node)
        if run.start in forks:
            return True
        core_mass = int(min_size / 2 + 1 + math.sqrt(max(masses[node] - min_size / 2 - 1, 0)))
        size, skipped = run.stop - run.start, core_starts.get(run.start, run.start) - run.start
        steps = np.arange(min(math.ceil(core_mass / lightest), size))
        core = grown.order[run.start + (skipped + steps) % size]
        spread = scatter(core[np.cumsum(masses[core]) - masses[core] < core_mass])
        return spread <= max_scatter and joins_at - spread >= min_gap

    def close(node: int) -> None:
        run = grown.span(node)
        if run.start not in forks:
            found.clusters.append(node)
            return
        fork = forks.pop(run.start)
        inner = grown.span(fork)
        leaves = np.r_[grown.order[run.start : inner.start], grown.order[inner.stop : run.stop]]
        if len(leaves):
            found.strays.append((leaves, fork))

    # A branch below min_size is absorbed whatever its topology, so only these merges need a look.
    both_big = (masses[grown.children] >= min_size).all(axis=1)
    for row in np.flatnonzero(both_big & (topology.levels[n:] <= found.ceiling)).tolist():
        heavy, light = grown.children[row].tolist()
        level = topology.levels[n + row]
        start, light_start = int(grown.starts[heavy]), int(grown.starts[light])
        if level <= floor or not stands(light, level):
            continue
        if stands(heavy, level):
            close(heavy)
            close(light)
            forks[start] = n + row
        elif light_start in forks:
            forks[start] = forks.pop(light_start)
        else:
            core_starts[start] = core_starts.get(light_start, light_start)

    for node in cut_nodes(
        topology, height=found.ceiling, min_size=min_size, weights=weights
    ).tolist():
        if stands(node, found.ceiling):
            close(node)
    return found
