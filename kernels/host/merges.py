"""Bookkeeping on raw merges: (kept slot, gone slot, height)."""

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.formulas import finish
from gpuhc.kernels.jit import jit, lean_jit, shared


@shared
def find_leader(leaders: HostArray, slot: int) -> int:
    while leaders[slot] != slot:
        leaders[slot] = leaders[leaders[slot]]
        slot = leaders[slot]
    return slot


@lean_jit
def find_parts(first: HostArray, second: HostArray, leaders: HostArray) -> None:
    """Afterwards only the first member of each cluster leads itself."""
    for merge in range(len(first)):
        a, b = find_leader(leaders, first[merge]), find_leader(leaders, second[merge])
        leaders[max(a, b)] = min(a, b)


@jit
def match_hashes(hashes: HostArray, number: int, tables: int, twins: HostArray) -> int:
    """Point each row of one table at the first row with its hash, and count the repeats."""
    rows, count, size, repeats = np.empty(len(hashes) + 1, np.int32), 0, 2, 0
    for row in range(len(hashes)):
        rows[count] = row
        count += (np.int64(hashes[row] & np.uint64(0xFFFF)) * tables) >> 16 == number
    while size < 2 * count:
        size *= 2
    table, mask = np.empty(size, np.int32), np.uint64(size - 1)
    for slot in range(size):
        table[slot] = -1
    for index in range(count):
        row = rows[index]
        place = (hashes[row] >> np.uint64(32)) & mask
        while table[place] >= 0 and hashes[table[place]] != hashes[row]:
            place = (place + np.uint64(1)) & mask
        if table[place] < 0:
            table[place] = row
        twins[row] = table[place]
        repeats += twins[row] != row
    return repeats


@lean_jit
def add_sizes(kept: HostArray, gone: HostArray, sizes: HostArray) -> None:
    """Leaves 0 in the slots that are gone."""
    for merge in range(len(kept)):
        sizes[kept[merge]] += sizes[gone[merge]]
        sizes[gone[merge]] = 0.0


@lean_jit
def finish_all(ending: int, values: HostArray) -> None:
    """Leaves inf, which marks the end of a list."""
    for index in range(len(values) if ending else 0):
        if values[index] < np.inf:
            values[index] = finish(ending, values[index])
