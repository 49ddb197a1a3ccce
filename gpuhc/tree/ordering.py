"""The leaf order with the least sum of distances between neighbours.

This is the recurrence of Bar-Joseph, Gifford and Jaakkola (2001) in its O(n³) form. Everything
here is indexed by position in the tree's present leaf order, where a node's leaves are one run.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.tree.min_plus import min_plus
from gpuhc.tree.topology import Topology

MAX_LEAVES = 20_000
# Rows of one task: enough to reuse what it reads, and few enough that Ctrl-C is prompt.
_BAND = 32

# Pairs of runs: a path through a node that has one end in the first has the other in the second.
Ends = list[tuple[slice, slice]]
Each = Callable[[Callable[[Any], Any], Sequence[Any]], None]


def check_size(n_leaves: int) -> None:
    if n_leaves > MAX_LEAVES:
        raise ValueError(
            f"The optimal order of {n_leaves:,} leaves takes {n_leaves**3 / 3:.0e} steps and "
            f"{bytes_needed(n_leaves) / 1e9:,.0f} GB, so the limit is {MAX_LEAVES:,} leaves. "
            "Keep the default order, or order a sample."
        )


def bytes_needed(n_leaves: int) -> int:
    """The distances, the costs, and a quarter as much for tracing the best path back."""
    return 18 * n_leaves**2


def order_optimally(topology: Topology, distances: HostArray, each: Each) -> HostArray:
    """Return the linkage matrix with its children swapped into the optimal order.

    `distances` is (n, n), with its rows and columns in `topology.order`. `each` does tasks,
    maybe at once.
    """
    n = topology.n_leaves
    # costs[u, w]: the shortest path from u to w through all leaves of their lowest common node.
    costs = np.full((n, n), np.inf)
    np.fill_diagonal(costs, 0)
    for pair in topology.children.tolist():
        # The larger child lies along the rows of the matrices, where the kernel vectorises.
        small, large = sorted(pair, key=topology.sizes.__getitem__)
        bands = [
            (slice(start, min(start + _BAND, outer.stop)), inner)
            for outer, inner in _ends(topology, small)
            for start in range(outer.start, outer.stop, _BAND)
        ]
        join = partial(_join, costs, distances, topology.span(large), _ends(topology, large))
        if len(bands) > 2:
            each(join, bands)
        else:
            for band in bands:
                join(band)
    return topology.flipped(_trace_back(topology, costs, distances))


def _ends(topology: Topology, node: int) -> Ends:
    if node < topology.n_leaves:
        return [(topology.span(node), topology.span(node))]
    left, right = map(topology.span, topology.children[node - topology.n_leaves])
    return [(left, right), (right, left)]


def _join(
    costs: HostArray,
    distances: HostArray,
    large: slice,
    large_ends: Ends,
    band: tuple[slice, slice],
) -> None:
    """Find the costs from some leaves of the smaller child to every leaf of the larger."""
    rows, exits = band
    to_entry = np.empty_like(costs[rows])  # Through the smaller child, and one step across.
    to_entry[:, large] = np.inf
    min_plus(costs[rows], distances, to_entry, exits.start, exits.stop, large.start, large.stop)
    for entries, ends in large_ends:
        min_plus(to_entry, costs, costs[rows], entries.start, entries.stop, ends.start, ends.stop)
    costs[large, rows] = costs[rows, large].T


def _trace_back(topology: Topology, costs: HostArray, distances: HostArray) -> HostArray:
    """Follow the best path from the root down, and mark the merges that it crosses backwards."""
    n = topology.n_leaves
    flips = np.zeros(n - 1, np.bool_)
    if n == 1:
        return flips
    left, right = _ends(topology, topology.root)[0]
    pending = [(topology.root, *_least(costs[left, right], left, right))]
    while pending:
        node, first, last = pending.pop()
        if node < n:
            continue
        flips[node - n] = first > last
        head, tail = topology.children[node - n, :: -1 if first > last else 1]
        exits, entries = _other_ends(topology, head, first), _other_ends(topology, tail, last)
        totals = distances[exits, entries] + costs[first, exits, None]
        totals += costs[last, entries]
        leave, enter = _least(totals, exits, entries)
        pending += [(head, first, leave), (tail, enter, last)]
    return flips


def _other_ends(topology: Topology, node: int, end: int) -> slice:
    return next(other for run, other in _ends(topology, node) if run.start <= end < run.stop)


def _least(block: HostArray, rows: slice, columns: slice) -> tuple[int, int]:
    row, column = divmod(int(block.argmin()), block.shape[1])
    return rows.start + row, columns.start + column
