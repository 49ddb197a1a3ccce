"""The stored matrix, whose columns are never written.

A merge rewrites one row and goes on the ledger's log, so a pair's distance lives in the row of
the younger cluster. Before a row is read it catches up with the log. `lane` of `lanes` shares
each loop among a GPU block's threads; the CPU is lane 0 of 1.
"""

import math

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import shared
from gpuhc.kernels.rules import update
from gpuhc.kernels.walk import MERGES, Ledger


@shared
def catch_up(
    matrix: DeviceArray, ledger: Ledger, slot: int, copy: bool, lane: int, lanes: int
) -> None:
    catch_up_to(matrix, ledger, slot, ledger.counters[MERGES], copy, lane, lanes)


@shared
def catch_up_to(
    matrix: DeviceArray, ledger: Ledger, slot: int, stop: int, copy: bool, lane: int, lanes: int
) -> None:
    """Blank out the clusters merged away since the row was last read, and fetch the new ones.

    Without `copy` the new ones are blanked too, which leaves only older clusters to scan.
    """
    row = np.uint64(slot)
    for merge in range(ledger.synced[row] + lane, stop, lanes):
        matrix[row, np.uint64(ledger.gone[np.uint64(merge)])] = math.inf
        kept = np.uint64(ledger.kept[np.uint64(merge)])
        if ledger.born[kept] == merge + 1:
            matrix[row, kept] = matrix[kept, row] if copy else math.inf


@shared
def combine_rows(
    rule: int, matrix: DeviceArray, ledger: Ledger, merge: int, lane: int, lanes: int
) -> None:
    kept, gone, sizes = ledger.kept[merge], ledger.gone[merge], ledger.sizes
    row, other = matrix[kept], matrix[gone]
    height, kept_size, gone_size = ledger.heights[merge], sizes[kept], sizes[gone]
    for turn in range((len(row) - lane + lanes - 1) // lanes):
        at = np.uint64(lane + turn * lanes)
        row[at] = update(rule, row[at], other[at], height, kept_size, gone_size, sizes[at])


@shared
def close_row(
    rule: int, matrix: DeviceArray, ledger: Ledger, merge: int, lane: int, lanes: int
) -> None:
    """Bring a combined row up to date with the earlier merges of its own round."""
    row, sizes = matrix[ledger.kept[merge]], ledger.sizes
    size = sizes[ledger.kept[merge]] + sizes[ledger.gone[merge]]
    for earlier in range(ledger.counters[MERGES] + lane, merge + 1, lanes):
        kept, gone = np.uint64(ledger.kept[earlier]), np.uint64(ledger.gone[earlier])
        height = ledger.heights[earlier]
        value = update(rule, row[kept], row[gone], height, sizes[kept], sizes[gone], size)
        row[kept] = value if earlier < merge else math.inf
        row[gone] = math.inf


# Two passes of `for_cells` make a smaller matrix of the clusters that are left.


@shared
def gather_cell(
    row: int,
    column: int,
    matrix: DeviceArray,
    rows: DeviceArray,
    slots: DeviceArray,
    out: DeviceArray,
) -> None:
    out[row, column] = matrix[np.uint64(rows[row]), np.uint64(slots[column])]


@shared
def mirror_current(
    row: int,
    column: int,
    out: DeviceArray,
    top: int,
    left: int,
    born: DeviceArray,
    synced: DeviceArray,
) -> None:
    """Of a pair's two cells, one has caught up with both clusters."""
    a, b = np.uint64(top + row), np.uint64(left + column)
    if a <= b:
        value = out[a, b] if born[b] <= synced[a] else out[b, a]
        out[a, b] = out[b, a] = value if a < b else math.inf
