"""A batch of small trees, a block to each."""

import math
from functools import cache
from typing import Any

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cuda.compiler import cuda, device_function, kernel
from gpuhc.kernels.rules import NOBODY, nearer
from gpuhc.kernels.small import (
    ORDINARY_DISTANCE,
    Batch,
    absorb,
    as_working,
    is_ordinary,
    record_merge,
    row_start,
)


@device_function
def _first_minimum(
    values: DeviceArray, start: int, stop: int, places: DeviceArray, minima: DeviceArray
) -> int:
    """Counted from `start`, for every thread. It begins with a barrier."""
    lane, place, least = cuda.threadIdx.x, NOBODY, math.inf
    cuda.syncthreads()
    for at in range(lane, stop - start, len(places)):
        if nearer(values[start + at], at, least, place):
            place, least = at, values[start + at]
    places[lane], minima[lane] = place, least
    cuda.syncthreads()
    for other in range(len(places)):
        if nearer(minima[other], places[other], least, place):
            place, least = places[other], minima[other]
    return place


@cache
def make_link(rule: int, lanes: int) -> Any:
    def link(batch: Batch, squares: bool) -> None:
        """A tree with an unusual value is left out."""
        places = cuda.shared.array(lanes, np.int32)
        minima = cuda.shared.array(lanes, np.float64)
        lane, tree = cuda.threadIdx.x, cuda.blockIdx.x
        first, stop = batch.starts[tree, 0], batch.starts[tree + 1, 0]
        distances, count = batch.distances[batch.starts[tree, 1] :], stop - first
        sizes, bounds = batch.sizes[first:stop], batch.bounds[first:stop]
        nearest, nodes = batch.slots[0, first:stop], batch.slots[1, first:stop]
        ordinary = True
        for row in range(lane, count, lanes):
            bounds[row], nearest[row], nodes[row] = -1.0, row + 1, row
            ordinary &= sizes[row] > 0.0
            for earlier in range(row):
                at = row_start(count, earlier) + row
                ordinary &= is_ordinary(distances[at], ORDINARY_DISTANCE)
                distances[at] = as_working(rule, distances[at], squares, sizes[earlier], sizes[row])
        places[lane] = ordinary
        cuda.syncthreads()
        for other in range(lanes):
            ordinary &= places[other] != 0
        merge = 0
        while ordinary and merge < count - 1:
            kept = np.int64(_first_minimum(bounds, 0, count - 1, places, minima))
            start, gone = row_start(count, kept), np.int64(nearest[kept])
            if distances[start + gone] == bounds[kept]:
                for other in range(lane, count, lanes):
                    if other != kept and other != gone and sizes[other] > 0.0:
                        absorb(rule, distances, sizes, bounds, nearest, kept, gone, other)
                cuda.syncthreads()
                if lane == 0:
                    record_merge(batch.linkage[first:], nodes, merge, kept, gone, bounds[kept])
                    sizes[kept], sizes[gone] = sizes[kept] + sizes[gone], 0.0
                    distances[start + gone] = bounds[gone] = math.inf
                merge += 1
            gone = kept + 1
            gone += _first_minimum(distances, start + gone, start + count, places, minima)
            if lane == 0:
                bounds[kept], nearest[kept] = distances[start + gone], gone

    return kernel(link)  # Told the block size, ptxas spills to fit more blocks.
