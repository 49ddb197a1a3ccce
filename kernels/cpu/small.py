"""A batch of small trees in two calls. A new user waits for these to compile, so they are short."""

import math
from functools import cache

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import Kernel, lean_jit, shared
from gpuhc.kernels.small import (
    ORDINARY_DISTANCE,
    ORDINARY_VALUE,
    Batch,
    absorb,
    as_working,
    is_ordinary,
    record_merge,
    row_start,
)

# A pass folds this many variables into the totals of two rows, in whole vectors of points.
VARIABLES, LANES = 4, 8


@cache
def make_fill(step: Kernel) -> Kernel:
    def fill(
        batch: Batch, points: DeviceArray, roots: bool, panel: DeviceArray, totals: DeviceArray
    ) -> None:
        """Scratch: `panel` holds a tree's points as columns, padded with 0; `totals` two rows."""
        for tree in range(len(batch.starts) - 1):
            first, place = batch.starts[tree, 0], batch.starts[tree, 1]
            count = batch.starts[tree + 1, 0] - first
            for row in range(count):
                for column in range(points.shape[1]):
                    panel[column, row] = value = points[first + row, column]
                    if not is_ordinary(abs(value), ORDINARY_VALUE):
                        batch.sizes[first + row] = 0.0
            for row in range(0, count - 1, 2):
                left, width = np.uint64(row), (count - row + LANES - 1) // LANES * LANES
                for top in range(0, len(panel), VARIABLES):
                    p0, p1, p2, p3 = panel[top], panel[top + 1], panel[top + 2], panel[top + 3]
                    a0, a1, a2, a3 = p0[row], p1[row], p2[row], p3[row]
                    b0, b1, b2, b3 = p0[row + 1], p1[row + 1], p2[row + 1], p3[row + 1]
                    for lane in range(width):
                        at = left + np.uint64(lane)
                        c0, c1, c2, c3 = p0[at], p1[at], p2[at], p3[at]
                        upper = step(step(totals[0, lane] if top else 0.0, a0, c0), a1, c1)
                        lower = step(step(totals[1, lane] if top else 0.0, b0, c0), b1, c1)
                        totals[0, lane] = step(step(upper, a2, c2), a3, c3)
                        totals[1, lane] = step(step(lower, b2, c2), b3, c3)
                for which in range(2):
                    for lane in range(count - row - which - 1):
                        value = totals[which, np.uint64(lane + which + 1)]
                        batch.distances[np.uint64(place + lane)] = (
                            math.sqrt(value) if roots else value
                        )
                    place += count - row - which - 1

    return lean_jit(fill)


@cache
def make_wide_fill(step: Kernel) -> Kernel:
    def wide_fill(batch: Batch, points: DeviceArray, roots: bool) -> None:
        """Vectors run along the rows, and two rows against four keep their totals in registers."""
        for tree in range(len(batch.starts) - 1):
            first, stop = batch.starts[tree, 0], batch.starts[tree + 1, 0]
            rows, distances = points[first:stop], batch.distances[batch.starts[tree, 1] :]
            last = len(rows) - 1
            for row in range(len(rows)):
                ordinary = True
                for column in range(rows.shape[1]):
                    ordinary &= is_ordinary(abs(rows[row, column]), ORDINARY_VALUE)
                batch.sizes[first + row] *= ordinary
            for left in range(1, len(rows), 4):
                c0, c1 = rows[left], rows[min(left + 1, last)]
                c2, c3 = rows[min(left + 2, last)], rows[min(left + 3, last)]
                for top in range(0, min(left + 3, last), 2):
                    a, b = rows[top], rows[top + 1]
                    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
                    for at in range(rows.shape[1]):
                        a0, b0 = step(a0, a[at], c0[at]), step(b0, b[at], c0[at])
                        a1, b1 = step(a1, a[at], c1[at]), step(b1, b[at], c1[at])
                        a2, b2 = step(a2, a[at], c2[at]), step(b2, b[at], c2[at])
                        a3, b3 = step(a3, a[at], c3[at]), step(b3, b[at], c3[at])
                    for cell, total in enumerate((a0, a1, a2, a3, b0, b1, b2, b3)):
                        row, other = top + (cell >> 2), left + (cell & 3)
                        if row < other <= last:
                            place = np.uint64(row_start(len(rows), row) + other)
                            distances[place] = math.sqrt(total) if roots else total

    return lean_jit(wide_fill, reorder_sums=True)


@shared
def _first_minimum(bits: DeviceArray, start: int, stop: int) -> int:
    """Floats that are not negative order as their bits do, and an integer minimum vectorises."""
    least = bits[start]
    for place in range(stop - start):
        least = min(least, bits[np.uint64(start + place)])
    while bits[np.uint64(start)] != least:
        start += 1
    return start


@cache
def make_link(rule: int) -> Kernel:
    def link(batch: Batch, squares: bool) -> None:
        """A tree with an unusual value is left out."""
        for tree in range(len(batch.starts) - 1):
            first, stop = batch.starts[tree, 0], batch.starts[tree + 1, 0]
            distances, count = batch.distances[batch.starts[tree, 1] :], stop - first
            sizes, bounds = batch.sizes[first:stop], batch.bounds[first:stop]
            nearest, nodes = batch.slots[0, first:stop], batch.slots[1, first:stop]
            alive, ordinary = batch.slots[2, first:stop], True
            for row in range(count):
                # A bound that no distance equals has the row scanned.
                bounds[row], nearest[row], nodes[row], alive[row] = -1.0, row + 1, row, row
                size, start = sizes[row], row_start(count, row) + row + 1
                ordinary &= size > 0.0
                for later in range(count - row - 1):
                    at, other = np.uint64(start + later), sizes[np.uint64(row + 1 + later)]
                    ordinary &= is_ordinary(distances[at], ORDINARY_DISTANCE)
                    distances[at] = as_working(rule, distances[at], squares, size, other)
            bits, bound_bits = distances.view(np.int64), bounds.view(np.int64)
            merge = kept = 0
            while ordinary and merge < count - 1:
                if bounds[kept + 1] < 0.0 and kept + 2 < count and bounds[kept] >= 0.0:
                    kept += 1
                else:
                    kept = _first_minimum(bound_bits, 0, count - 1)
                start, gone = row_start(count, kept), np.int64(nearest[kept])
                if distances[start + gone] == bounds[kept]:
                    place = count - merge - 1
                    other = alive[place]
                    while other != gone:  # The later rows move up, over the one that is gone.
                        place -= 1
                        alive[np.uint64(place)], other = other, alive[np.uint64(place)]
                    for place in range(count - merge - 1):
                        other = alive[place]
                        if other != kept:
                            absorb(rule, distances, sizes, bounds, nearest, kept, gone, other)
                    record_merge(batch.linkage[first:], nodes, merge, kept, gone, bounds[kept])
                    sizes[kept] += sizes[gone]
                    distances[start + gone] = bounds[gone] = math.inf
                    merge += 1
                place = _first_minimum(bits, start + kept + 1, start + count)
                bounds[kept], nearest[kept] = distances[place], place - start

    return lean_jit(link)
