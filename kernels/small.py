"""Many small trees, each merged by closest pairs on its own condensed matrix.

Each row keeps its nearest later row and a lower bound on that distance (Müllner 2011). The bound
is exact while the matrix still holds it at that place.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.formulas import finish
from gpuhc.kernels.jit import Kernel, shared
from gpuhc.kernels.rules import WARD, update

# Values within these factors of 1 need no scaling, even squared and weighted.
ORDINARY_VALUE, ORDINARY_DISTANCE = 1e40, 1e120


class Batch(NamedTuple):
    """Trees laid end to end."""

    starts: DeviceArray  # (trees + 1, 2) each tree's first row, and its first distance
    distances: DeviceArray
    sizes: DeviceArray  # (rows,) weights; 0 once merged away, and for a row with an unusual value
    bounds: DeviceArray  # (rows,)
    slots: DeviceArray  # (3, rows) each row's nearest and node, and the CPU's list of living rows
    linkage: DeviceArray  # (rows, 4) each tree has a row to spare


@shared
def is_ordinary(size: float, limit: float) -> bool:
    return (size == 0.0) | ((size > 1.0 / limit) & (size < limit))


@shared
def row_start(count: int, row: int) -> int:
    """Add a later row's number to get the pair's place."""
    return ((row * (2 * count - row - 3)) >> 1) - 1


@shared
def as_working(rule: int, value: float, squares: bool, size: float, other_size: float) -> float:
    value = value * value if squares else abs(value)
    return value * (2.0 * (size * other_size) / (size + other_size)) if rule == WARD else value


@shared
def absorb(
    rule: int,
    distances: DeviceArray,
    sizes: DeviceArray,
    bounds: DeviceArray,
    nearest: DeviceArray,
    kept: int,
    gone: int,
    other: int,
) -> None:
    """Bring a third cluster up to date with a merge."""
    count, third = len(sizes), np.uint64(other)
    to_kept = np.uint64(row_start(count, min(kept, other)) + max(kept, other))
    to_gone = np.uint64(row_start(count, min(gone, other)) + max(gone, other))
    near, far = distances[to_kept], distances[to_gone]
    value = update(rule, near, far, bounds[kept], sizes[kept], sizes[gone], sizes[third])
    distances[to_kept], distances[to_gone] = value, math.inf
    if value <= bounds[third] and other < kept and (value < bounds[third] or kept < nearest[third]):
        bounds[third], nearest[third] = value, kept


@shared
def record_merge(
    linkage: DeviceArray, nodes: DeviceArray, merge: int, kept: int, gone: int, height: float
) -> None:
    count, a, b = len(nodes), np.int64(nodes[kept]), np.int64(nodes[gone])
    members = 1.0 if a < count else linkage[a - count, 3]
    members += 1.0 if b < count else linkage[b - count, 3]
    linkage[merge, 0], linkage[merge, 1] = min(a, b), max(a, b)
    linkage[merge, 2], linkage[merge, 3] = height, members
    nodes[kept] = count + merge


@cache
def make_fill_cell(pair: Kernel) -> Kernel:
    @shared
    def fill_cell(
        tree: int, cell: int, batch: Batch, points: DeviceArray, ending: int, side: int
    ) -> None:
        """The diagonal's cells check their rows."""
        first, a, b = batch.starts[tree, 0], cell // side, cell % side
        count = batch.starts[tree + 1, 0] - first
        if a < b < count:
            value = finish(ending, pair(points[first + a], points[first + b], 0.0))
            batch.distances[batch.starts[tree, 1] + row_start(count, a) + b] = value
        elif a == b < count:
            for column in range(points.shape[1]):
                if not is_ordinary(abs(points[first + a, column]), ORDINARY_VALUE):
                    batch.sizes[first + a] = 0.0

    return fill_cell
