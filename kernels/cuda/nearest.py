"""Offer a tile's pairs to the neighbour lists, in two launches.

The first reads the tile once and notes, for each query, the few places within its reach. The
second gives each query a block that decides them. A query whose list is not yet full, or that has
more places than it can note, reads its whole row or column again.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cuda.compiler import cuda, device_function, kernel
from gpuhc.kernels.jit import shared
from gpuhc.kernels.means import Means
from gpuhc.kernels.nearest import Search, accept, admits, decide, within_reach

# A thread loads a square of this side before it tests any of it, to keep the memory busy.
PATCH = 4
_NO_REACH = np.float32(-math.inf)


@shared
def _describe(search: Search, position: int, is_query: bool, out: DeviceArray) -> int:
    """Write what the test of a pair needs from one side, and return its group."""
    at = np.uint64(position)
    out[0], out[1], reach = search.halves[at], search.inverses[at], search.reach[at]
    out[2] = reach if is_query and reach < -_NO_REACH else _NO_REACH
    return search.groups[at]


@device_function
def _note(counts: DeviceArray, notes: DeviceArray, line: int, place: int) -> None:
    # Once a query's notes overflow, the count no longer matters: spare the atomic.
    if counts[line] <= notes.shape[1]:
        noted = cuda.atomic.add(counts, line, 1)
        if noted < notes.shape[1]:
            notes[line, noted] = place


@cache
def make_note_candidates(shortlist: bool, lanes: int, band: int) -> Any:
    """A block takes PATCH x `lanes` columns, and `band` rows, a multiple of PATCH.

    Notes are by row of the tile, then by column.
    """
    real = np.float32 if shortlist else np.float64

    def note_candidates(
        tile: DeviceArray,
        search: Search,
        top: int,
        left: int,
        both: bool,
        counts: DeviceArray,
        notes: DeviceArray,
    ) -> None:
        # Each row's and each column's half, inverse and reach. Past the edge, the last one's.
        by_row = cuda.shared.array((band, 3), real)
        row_groups = cuda.shared.array(band, np.int32)
        by_column = cuda.local.array((PATCH, 3), real)
        column_groups = cuda.local.array(PATCH, np.int32)
        values = cuda.local.array((PATCH, PATCH), real)
        height, width = tile.shape
        lane = cuda.threadIdx.x & (lanes - 1)
        first_row, first = cuda.blockIdx.y * band, cuda.blockIdx.x * (PATCH * lanes) + lane
        for place in range(lane, band, lanes):
            query = top + min(first_row + place, height - 1)
            row_groups[place] = _describe(search, query, True, by_row[place])
        for b in range(PATCH):
            other = left + min(first + b * lanes, width - 1)
            column_groups[b] = _describe(search, other, both, by_column[b])
        cuda.syncthreads()
        for patch in range(band // PATCH):
            corner = first_row + patch * PATCH
            if corner >= height:
                break
            for a in range(PATCH):
                line = tile[np.uint64(min(corner + a, height - 1))]
                for b in range(PATCH):
                    column = first + b * lanes
                    values[a, b] = real(line[np.uint64(column)]) if column < width else real(0)
            hits = 0
            for a in range(PATCH):
                row, hit = np.uint64(patch * PATCH + a), False
                for b in range(PATCH):
                    hit |= (row_groups[row] != column_groups[b]) & within_reach(
                        shortlist,
                        values[a, b],
                        by_row[row, 0] + by_column[b, 0],
                        by_row[row, 1] + by_column[b, 1],
                        max(by_row[row, 2], by_column[b, 2]),
                    )
                hits |= (1 << a) * hit
            while hits:
                down = corner + cuda.ffs(hits) - 1
                hits &= hits - 1
                across = first
                while down < height and across < min(width, first + PATCH * lanes):
                    value = real(tile[np.uint64(down), np.uint64(across)])
                    query, other = np.uint64(top + down), np.uint64(left + across)
                    if admits(shortlist, search, query, other, value):
                        _note(counts, notes, down, across)
                    if both and admits(shortlist, search, other, query, value):
                        _note(counts, notes, height + across, down)
                    across += lanes

    return kernel(note_candidates)


@cache
def make_decide_candidates(shortlist: bool, lanes: int) -> Any:
    real = np.float32 if shortlist else np.float64

    def decide_candidates(
        tile: DeviceArray,
        search: Search,
        means: Means,
        top: int,
        left: int,
        counts: DeviceArray,
        notes: DeviceArray,
    ) -> None:
        """Leaves `counts` at zero for the next tile."""
        others = cuda.shared.array(lanes, np.int32)
        distances = cuda.shared.array(lanes, np.float64)
        lane, line, height = cuda.threadIdx.x, cuda.blockIdx.x, tile.shape[0]
        count, is_row = counts[line], line < height
        query = top + line if is_row else left + line - height
        overflowed = count > notes.shape[1] or search.reach[query] == math.inf
        length = (tile.shape[1] if is_row else height) if overflowed else count
        for first in range(0, length, lanes):
            other = -1
            if first + lane < length:
                place = first + lane if overflowed else notes[line, first + lane]
                value = real(tile[line, place] if is_row else tile[place, line - height])
                candidate = (left if is_row else top) + place
                if admits(shortlist, search, query, candidate, value):
                    other = candidate
                    distances[lane] = decide(shortlist, search, means, query, other, value)
            others[lane] = other
            if cuda.syncthreads_or(np.int32(other >= 0)):
                if lane == 0:
                    for index in range(lanes):
                        if others[index] >= 0:
                            accept(search, query, others[index], distances[index])
                cuda.syncthreads()
        if lane == 0 and count:
            counts[line] = 0

    return kernel(decide_candidates, lanes)
