"""Rounds, a block to each row, and the sequential walk on a stored matrix."""

import math
from functools import cache
from typing import Any

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cuda.compiler import cuda, device_function, kernel
from gpuhc.kernels.jit import shared
from gpuhc.kernels.matrix import catch_up, close_row, combine_rows
from gpuhc.kernels.rules import NOBODY, nearer, update
from gpuhc.kernels.walk import MERGES, Ledger, commit_merge, next_move, record_scan

# Loads that a thread has under way at once. With one, a lone block would only wait for memory.
_BATCH = 4
_FAN = 4


@device_function
def _first_minimum(
    place: int, least: float, places: DeviceArray, values: DeviceArray
) -> tuple[int, float]:
    """Reduce the threads' own minima through shared memory. Only thread 0 gets the result."""
    lane, width = cuda.threadIdx.x, len(places)
    while width > 1:
        if lane < width:
            places[lane], values[lane] = place, least
        cuda.syncthreads()
        narrower = (width + _FAN - 1) // _FAN
        for turn in range(1, _FAN):
            other = np.uint64(lane + turn * narrower)
            is_mine = lane < narrower and other < width
            if is_mine and nearer(values[other], places[other], least, place):
                place, least = places[other], values[other]
        width = narrower
    return place, least


@device_function
def _scan(row: DeviceArray, lanes: int) -> tuple[int, float]:
    """The first minimum of this thread's share of the row."""
    values = cuda.local.array(_BATCH, np.float64)
    place, least, first = NOBODY, math.inf, cuda.threadIdx.x
    while first < len(row):
        for turn in range(_BATCH):
            at = first + turn * lanes
            values[turn] = row[np.uint64(at)] if at < len(row) else math.inf
        for turn in range(_BATCH):
            if values[turn] < least:
                place, least = first + turn * lanes, values[turn]
        first += _BATCH * lanes
    return place, least


@cache
def make_update_rows(lanes: int) -> Any:
    def update_rows(matrix: DeviceArray, ledger: Ledger, slots: DeviceArray, scan: bool) -> None:
        places = cuda.shared.array(lanes, np.int32)
        values = cuda.shared.array(lanes, np.float64)
        lane, item = cuda.threadIdx.x, cuda.blockIdx.x
        slot = slots[item]
        catch_up(matrix, ledger, slot, True, lane, lanes)
        cuda.syncthreads()
        if lane == 0:
            ledger.synced[slot] = ledger.counters[MERGES]
        if scan:
            place, least = _scan(matrix[slot], lanes)
            place, least = _first_minimum(place, least, places, values)
            if lane == 0:
                record_scan(ledger, False, slot, place, least)

    return kernel(update_rows, lanes)


@cache
def make_merge_rows(rule: int, lanes: int) -> Any:
    def merge_rows(matrix: DeviceArray, ledger: Ledger) -> None:
        lane, merge = cuda.threadIdx.x, ledger.counters[MERGES] + cuda.blockIdx.x
        combine_rows(rule, matrix, ledger, merge, lane, lanes)
        cuda.syncthreads()
        close_row(rule, matrix, ledger, merge, lane, lanes)

    return kernel(merge_rows, lanes)


@shared
def _entry(matrix: DeviceArray, slot: int, synced: int, other: int, born: int) -> float:
    """What `catch_up` would leave in matrix[slot, other]."""
    if born == NOBODY:
        return math.inf
    row, column = (other, slot) if born > synced else (slot, other)
    return matrix[np.uint64(row), np.uint64(column)]


@device_function
def _make_move(
    rule: int,
    matrix: DeviceArray,
    ledger: Ledger,
    slot: int,
    gone: int,
    greedy: bool,
    lane: int,
    lanes: int,
) -> tuple[int, float]:
    """Catch up, combine and scan this thread's share of a row, in one pass with no barrier.

    It goes by each cluster's age, because the reads of a replayed log would wait on each other.
    """
    born = cuda.local.array(_BATCH, np.int32)
    entries = cuda.local.array((_BATCH, 3), np.float64)
    count, sizes, merging = len(matrix), ledger.sizes, gone >= 0
    partner, copy = gone if merging else slot, merging or not greedy
    synced, partner_synced = ledger.synced[slot], ledger.synced[partner]
    height, size, partner_size = (
        ledger.heights[ledger.counters[MERGES]],
        sizes[slot],
        sizes[partner],
    )
    place, least, first = NOBODY, math.inf, lane
    while first < count:
        for turn in range(_BATCH):
            at = first + turn * lanes
            is_third = (at < count) & (at != slot) & (at != partner)
            born[turn] = ledger.born[np.uint64(at)] if is_third else NOBODY
        for turn in range(_BATCH):
            at = first + turn * lanes
            age = born[turn] if copy or born[turn] <= synced else NOBODY
            entries[turn, 0] = _entry(matrix, slot, synced, at, age)
            age = age if merging else NOBODY
            entries[turn, 1] = _entry(matrix, partner, partner_synced, at, age)
            entries[turn, 2] = sizes[np.uint64(at)] if age != NOBODY else 1.0
        for turn in range(_BATCH):
            at, value = first + turn * lanes, entries[turn, 0]
            if merging and born[turn] != NOBODY:
                to_partner, third_size = entries[turn, 1], entries[turn, 2]
                value = update(rule, value, to_partner, height, size, partner_size, third_size)
            if at < count and (merging or (copy and born[turn] > synced)):
                matrix[np.uint64(slot), np.uint64(at)] = value
            if value < least:
                place, least = at, value
        first += _BATCH * lanes
    return place, least


@shared
def _begin_move(ledger: Ledger, greedy: bool, move: DeviceArray) -> None:
    """`move` gets the slot to scan, or NOBODY at the end, and the slot that it absorbs first."""
    move[0] = NOBODY
    if ledger.counters[MERGES] < len(ledger.born) - 1:
        move[0], move[1] = next_move(ledger, greedy)


@shared
def _end_move(ledger: Ledger, greedy: bool, slot: int, gone: int, place: int, least: float) -> None:
    if gone >= 0:
        commit_merge(ledger, greedy)
    elif not greedy:
        ledger.synced[slot] = ledger.counters[MERGES]
    record_scan(ledger, greedy, slot, place, least)


@cache
def make_walk(rule: int, lanes: int) -> Any:
    """Many moves in one block, for rows that are too short to pay for two launches each."""

    def walk(matrix: DeviceArray, ledger: Ledger, greedy: bool, moves: int) -> None:
        places = cuda.shared.array(lanes, np.int32)
        values = cuda.shared.array(lanes, np.float64)
        move = cuda.shared.array(2, np.int32)
        lane = cuda.threadIdx.x
        for _ in range(moves):
            if lane == 0:
                _begin_move(ledger, greedy, move)
            cuda.syncthreads()
            slot, gone = move[0], move[1]
            if slot == NOBODY:
                break
            place, least = _make_move(rule, matrix, ledger, slot, gone, greedy, lane, lanes)
            place, least = _first_minimum(place, least, places, values)
            if lane == 0:
                _end_move(ledger, greedy, slot, gone, place, least)

    return kernel(walk, lanes)


@cache
def make_spread_move(rule: int, lanes: int) -> Any:
    """One move over many blocks, each of which leaves its own minimum."""

    def spread_move(
        matrix: DeviceArray,
        ledger: Ledger,
        greedy: bool,
        move: DeviceArray,
        nearest: DeviceArray,
        minima: DeviceArray,
    ) -> None:
        places = cuda.shared.array(lanes, np.int32)
        values = cuda.shared.array(lanes, np.float64)
        if move[0] != NOBODY:
            share = cuda.grid(1), cuda.gridsize(1)
            place, least = _make_move(rule, matrix, ledger, move[0], move[1], greedy, *share)
            place, least = _first_minimum(place, least, places, values)
            if cuda.threadIdx.x == 0:
                nearest[cuda.blockIdx.x], minima[cuda.blockIdx.x] = place, least

    return kernel(spread_move, lanes)


@shared
def turn_moves(
    _: int,
    ledger: Ledger,
    greedy: bool,
    move: DeviceArray,
    nearest: DeviceArray,
    minima: DeviceArray,
    goes_on: bool,
) -> None:
    """End the move that the blocks have made, if any, and begin the next."""
    if move[0] != NOBODY:
        place, least = nearest[0], minima[0]
        for block in range(1, len(minima)):
            if nearer(minima[block], nearest[block], least, place):
                place, least = nearest[block], minima[block]
        _end_move(ledger, greedy, move[0], move[1], place, least)
    if goes_on:
        _begin_move(ledger, greedy, move)
