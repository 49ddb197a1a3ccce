"""Rounds and the sequential walk on a stored matrix."""

from functools import cache

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.elementary import bits_of
from gpuhc.kernels.jit import Kernel, lean_jit, shared
from gpuhc.kernels.matrix import catch_up, catch_up_to, close_row, combine_rows
from gpuhc.kernels.walk import MERGES, Ledger, commit_merge, next_move, record_scan

_CHUNK = 256
_LOG_PART = 512


@shared
def _first_minimum(row: DeviceArray) -> int:
    # Floats that are not negative order as their bits do, and an integer minimum vectorises.
    least, place = bits_of(row[0]), 0
    for start in range(0, len(row), _CHUNK):
        chunk, lowest = row[start : start + _CHUNK], least
        for index in range(len(chunk)):
            lowest = min(lowest, bits_of(chunk[index]))
        if lowest < least:
            least, place = lowest, start
    if least < 0:  # Given distances may be negative.
        place = 0
        for index in range(len(row)):
            place = index if row[index] < row[place] else place
        return place
    while bits_of(row[place]) != least:
        place += 1
    return place


@shared
def scan_row(matrix: DeviceArray, ledger: Ledger, greedy: bool, slot: int) -> int:
    """Record a row's nearest slot, and return it."""
    nearest = _first_minimum(matrix[slot])
    record_scan(ledger, greedy, slot, nearest, matrix[slot, nearest])
    return nearest


@lean_jit
def update_rows(
    start: int,
    stop: int,
    matrix: DeviceArray,
    ledger: Ledger,
    slots: DeviceArray,
    scan: bool,
) -> None:
    """Catch rows up. With `scan`, record their nearest slots."""
    merges = ledger.counters[MERGES]
    # Rows that lie close together read the same pages, so they take the log a part at a time.
    for until in range(min(_LOG_PART, merges), merges + _LOG_PART, _LOG_PART):
        for slot in slots[start:stop]:
            catch_up_to(matrix, ledger, slot, min(until, merges), True, 0, 1)
            ledger.synced[slot] = max(ledger.synced[slot], min(until, merges))
    for item in range(start, stop if scan else start):
        scan_row(matrix, ledger, False, slots[item])


@cache
def make_merge_rows(rule: int) -> Kernel:
    def merge_rows(start: int, stop: int, matrix: DeviceArray, ledger: Ledger) -> None:
        for merge in range(ledger.counters[MERGES] + start, ledger.counters[MERGES] + stop):
            combine_rows(rule, matrix, ledger, merge, 0, 1)
            close_row(rule, matrix, ledger, merge, 0, 1)

    return lean_jit(merge_rows)


@shared
def walk_matrix(rule: int, matrix: DeviceArray, ledger: Ledger, greedy: bool, moves: int) -> None:
    for _ in range(moves):
        merge = ledger.counters[MERGES]
        if merge == len(matrix) - 1:
            break
        slot, gone = next_move(ledger, greedy)
        copy = gone >= 0 or not greedy
        catch_up(matrix, ledger, slot, copy, 0, 1)
        if gone >= 0:
            catch_up(matrix, ledger, gone, True, 0, 1)
            combine_rows(rule, matrix, ledger, merge, 0, 1)
            close_row(rule, matrix, ledger, merge, 0, 1)
            commit_merge(ledger, greedy)
        elif copy:
            ledger.synced[slot] = merge
        scan_row(matrix, ledger, greedy, slot)


@cache
def make_walk(rule: int) -> Kernel:
    def walk(matrix: DeviceArray, ledger: Ledger, greedy: bool, moves: int) -> None:
        walk_matrix(rule, matrix, ledger, greedy, moves)

    return lean_jit(walk)
