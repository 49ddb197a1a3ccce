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
from gpuhc.kernels.means import Means, lane_gap, linkage_distance, mean_distance
from gpuhc.kernels.nearest import (
    WASTED,
    Lists,
    Side,
    admits,
    as_listed,
    audit,
    insert,
    reach_of,
    within_reach,
)

# A thread loads a square of this side before it tests any of it, to keep the memory busy.
PATCH = 4
_NO_REACH = np.float32(-math.inf)


@shared
def _describe(side: Side, position: int, is_query: bool, out: DeviceArray) -> int:
    """Write what the test of a pair needs from one side, and return its group."""
    at = np.uint64(position)
    out[0], out[1], reach = side.halves[at], side.inverses[at], side.reach[at]
    out[2] = reach if is_query and reach < -_NO_REACH else _NO_REACH
    return side.groups[at]


@device_function
def _note(counts: DeviceArray, notes: DeviceArray, line: int, place: int) -> None:
    # Once a query's notes overflow, the count no longer matters: spare the atomic.
    if counts[line] <= notes.shape[1]:
        noted = cuda.atomic.add(counts, line, 1)
        if noted < notes.shape[1]:
            notes[line, noted] = place


@cache
def make_note_candidates(shortlist: bool, real: type, lanes: int, band: int) -> Any:
    """A block takes PATCH x `lanes` columns, and `band` rows, a multiple of PATCH.

    Notes are by row of the tile, then by column.
    """

    def note_candidates(
        tile: DeviceArray,
        rows: Side,
        columns: Side,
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
            query = min(first_row + place, height - 1)
            row_groups[place] = _describe(rows, query, True, by_row[place])
        for b in range(PATCH):
            other = min(first + b * lanes, width - 1)
            column_groups[b] = _describe(columns, other, both, by_column[b])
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
                    query, other = np.uint64(down), np.uint64(across)
                    value = real(tile[query, other])
                    if admits(shortlist, rows, query, columns, other, value):
                        _note(counts, notes, down, across)
                    if both and admits(shortlist, columns, other, rows, query, value):
                        _note(counts, notes, height + across, down)
                    across += lanes

    return kernel(note_candidates)


@cache
def make_decide_candidates(shortlist: bool, real: type, lanes: int, is_wide: bool) -> Any:
    """With `is_wide`, the block's threads share each pair's columns, so that reads coalesce."""
    # An odd length, so that the sums of different pairs lie in different banks.
    parts_shape = (lanes, lanes + 1) if is_wide else (1, 1)

    def decide_candidates(
        tile: DeviceArray,
        rows: Side,
        columns: Side,
        lists: Lists,
        means: Means,
        counts: DeviceArray,
        notes: DeviceArray,
    ) -> None:
        """Leaves `counts` at zero for the next tile."""
        others = cuda.shared.array(lanes, np.int32)
        distances = cuda.shared.array(lanes, np.float64)
        parts = cuda.shared.array(parts_shape, np.float64)
        lane, block, height = cuda.threadIdx.x, cuda.blockIdx.x, tile.shape[0]
        count, is_row = counts[block], block < height
        mine, theirs = (rows, columns) if is_row else (columns, rows)
        query, wasted = block if is_row else block - height, 0
        overflowed = count > notes.shape[1] or mine.reach[query] == math.inf
        length = len(theirs.slots) if overflowed else count
        slot, line = mine.slots[query], mine.lines[query]
        for first in range(0, length, lanes):
            other, place, value = -1, 0, real(0)
            if first + lane < length:
                place = first + lane if overflowed else notes[block, first + lane]
                value = real(tile[query, place] if is_row else tile[place, query])
                if admits(shortlist, mine, query, theirs, place, value):
                    other = theirs.slots[place]
            others[lane] = other
            if not cuda.syncthreads_or(np.int32(other >= 0)):
                continue
            if is_wide:
                for index in range(lanes):
                    if others[index] >= 0:
                        parts[index, lane] = lane_gap(means, slot, others[index], lane, lanes)
                cuda.syncthreads()
            if other >= 0:
                total: float = np.float64(value)
                if is_wide:
                    total = 0.0
                    for index in range(lanes):
                        total += parts[lane, index]
                    traits = means.traits
                    total = linkage_distance(means.kind, total, traits[slot], traits[other])
                elif shortlist:
                    total = mean_distance(means, slot, other)
                if shortlist:
                    bound = mine.halves[query] + theirs.halves[place] - value
                    inverses = mine.inverses[query] + theirs.inverses[place]
                    wasted += audit(lists, total, bound, inverses, mine.reach[query])
                distances[lane] = as_listed(lists, total, slot, other)
            cuda.syncthreads()
            if lane == 0:
                for index in range(lanes):
                    if others[index] >= 0:
                        insert(
                            lists.found[line],
                            lists.distances[line],
                            others[index],
                            distances[index],
                        )
                mine.reach[query] = reach_of(lists, line)
            cuda.syncthreads()
        if wasted:
            cuda.atomic.add(lists.tallies, WASTED, wasted)
        if lane == 0 and count:
            counts[block] = 0

    return kernel(decide_candidates, lanes)
