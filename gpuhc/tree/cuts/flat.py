"""Flat clusters from a tree. A cut is an array of nodes, in the order of their cluster numbers."""

import math
from numbers import Integral, Real

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.support.keywords import keyword
from gpuhc.tree.topology import Topology

# Heights are exact to this share of their value, so closer ones are a tie.
_TIE = 1e-9


def check_count(name: str, value: object, lowest: int, highest: float = math.inf) -> int:
    """Return a user's whole number, or say what is wrong with it."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if not lowest <= int(value) <= highest:
        allowed = f"at least {lowest}" if highest == math.inf else f"from {lowest} to {highest}"
        raise ValueError(f"{name} must be {allowed}, not {value}.")
    return int(value)


def check_distance(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not float(value) >= 0:
        raise ValueError(f"{name} must be 0 or more, not {value}.")
    return float(value)


def cut_nodes(
    topology: Topology,
    k: int | None = None,
    *,
    height: float | None = None,
    min_size: int | None = None,
    max_size: int | None = None,
    weights: HostArray | None = None,
) -> HostArray:
    """The top node of each cluster, in order of first appearance. `Tree.cut` states the rules."""
    if k is not None and height is not None:
        raise ValueError(f"Give either {keyword('k')} or {keyword('height')}, not both.")
    if k is None and height is None and min_size is None and max_size is None:
        raise ValueError("Say where to cut: give k, height, min_size or max_size.")
    if k is not None:
        k = check_count("k", k, 1, topology.n_leaves)
    if min_size is None and max_size is None:
        if k is None:
            return _tops(topology, _merges_above(topology, height))
        return _tops(topology, np.arange(topology.n_leaves - k, topology.n_leaves - 1))

    masses = topology.masses(weights)
    least = 0 if min_size is None else check_count("min_size", min_size, 1)
    big = masses >= least
    # Parts that never merged are no cluster together, whatever their sizes.
    undone = np.isinf(topology.levels[topology.n_leaves :])
    if max_size is not None:
        undone |= _oversized(topology, masses, check_count("max_size", max_size, max(least, 1)))
    if k is not None:
        _undo_until(topology, undone, big, k)
    elif height is not None:
        undone[_merges_above(topology, height)] = True
    elif max_size is None:
        undone |= _holds_two(topology, big)
    nodes = _tops(topology, np.flatnonzero(undone))
    return nodes[big[nodes]]


def most_clusters(topology: Topology, min_size: int, weights: HostArray | None) -> tuple[int, int]:
    """The least and the greatest k that a cut with this `min_size` can have."""
    undone = np.isinf(topology.levels[topology.n_leaves :])
    forced, _, counts = _counts_downward(topology, undone, topology.masses(weights) >= min_size)
    return forced, int(counts.max(initial=forced))


def label_leaves(topology: Topology, nodes: HostArray) -> HostArray:
    """Number each leaf after its place in `nodes`, from 1; a leaf under none of them gets 0."""
    numbers = np.arange(1, len(nodes) + 1)
    steps = np.zeros(topology.n_leaves + 1, np.int64)
    steps[topology.starts[nodes]] = numbers
    steps[topology.starts[nodes] + topology.sizes[nodes]] -= numbers
    return np.cumsum(steps, out=steps)[topology.starts[: topology.n_leaves]]


def stretches(topology: Topology, k_max: int) -> tuple[HostArray, HostArray]:
    """The heights between which exactly k clusters stand, bottom and top, for k = 2 to k_max."""
    downward = topology.levels[::-1]  # A leaf's level, 0, follows that of the first merge.
    return downward[1:k_max], downward[: k_max - 1]


def cut_height(topology: Topology, k: int) -> float:
    """Where to draw the line that leaves k clusters."""
    if check_count("k", k, 1, topology.n_leaves) <= topology.n_parts:
        return topology.top * 1.02
    bottoms, tops = stretches(topology, k)
    return float(bottoms[-1] / 2 + tops[-1] / 2)


def falls_in_inversion(topology: Topology, k: int) -> bool:
    """Whether a merge that the cut undoes is lower than one that it keeps."""
    lowest_undone, highest_kept = _heights_around(topology, k)
    return lowest_undone < highest_kept * (1 - _TIE)


def falls_in_tie(topology: Topology, k: int) -> bool:
    """Whether the lowest merge that the cut undoes is as high as the highest that it keeps."""
    return math.isclose(*_heights_around(topology, k), rel_tol=_TIE)


def _heights_around(topology: Topology, k: int) -> tuple[float, float]:
    heights = topology.heights[topology.n_leaves :]
    kept = topology.n_leaves - check_count("k", k, 1, topology.n_leaves)
    return float(heights[kept:].min(initial=np.inf)), float(heights[:kept].max(initial=-np.inf))


def _merges_above(topology: Topology, height: object) -> HostArray:
    return np.flatnonzero(topology.levels[topology.n_leaves :] > check_distance("height", height))


def _tops(topology: Topology, undone: HostArray) -> HostArray:
    """The nodes left without a parent by undoing these rows, which include their own ancestors."""
    if not len(undone):
        return np.array([topology.root])
    nodes = topology.children[undone].ravel()
    nodes = nodes[~np.isin(nodes, undone + topology.n_leaves)]
    return nodes[np.argsort(topology.first_leaves[nodes])]


def _oversized(topology: Topology, masses: HostArray, max_size: int) -> HostArray:
    heaviest = masses[: topology.n_leaves].max()
    if heaviest > max_size:
        raise ValueError(
            f"One row alone has the weight {heaviest:g}, which is above "
            f"{keyword('max_size', max_size)}. Raise that."
        )
    return masses[topology.n_leaves :] > max_size


def _counts_downward(
    topology: Topology, undone: HostArray, big: HostArray
) -> tuple[int, HostArray, HostArray]:
    """The big clusters that `undone` leaves; the other merges, last first; the count after each."""
    gains = big[topology.children].sum(axis=1) - big[topology.n_leaves :]  # -1, 0 or 1
    forced, downward = int(big[topology.root] + gains[undone].sum()), np.flatnonzero(~undone)[::-1]
    return forced, downward, forced + np.cumsum(gains[downward])


def _undo_until(topology: Topology, undone: HostArray, big: HostArray, k: int) -> None:
    """Undo further merges from the top, until k clusters are big enough."""
    forced, downward, counts = _counts_downward(topology, undone, big)
    if forced > k:
        by_size = np.count_nonzero(undone) >= topology.n_parts
        limit = keyword("max_size" if by_size else "min_size")
        cause = f"{limit} splits this tree into" if by_size else "This tree's separate parts make"
        raise ValueError(
            f"{cause} {forced} clusters, which is more than {keyword('k', k)}. "
            f"Raise {keyword('k')} or {limit}."
        )
    if forced == k:
        return
    most = counts.max(initial=forced)
    if most < k:
        raise ValueError(
            f"No cut of this tree has {k} clusters of that size; the most is {most}. "
            f"Lower {keyword('k')} or {keyword('min_size')}."
        )
    undone[downward[: np.argmax(counts == k) + 1]] = True


def _holds_two(topology: Topology, big: HostArray) -> HostArray:
    """Mark the merges with two separate big branches somewhere below them."""
    # Each merge owns the boundary between its children, and its subtree those within its run.
    junctions = np.zeros(topology.n_leaves, np.int64)
    junctions[topology.starts[topology.children[:, 1]]] = big[topology.children].all(axis=1)
    running = np.cumsum(junctions)
    starts, sizes = topology.starts[topology.n_leaves :], topology.sizes[topology.n_leaves :]
    return running[starts + sizes - 1] > running[starts]
