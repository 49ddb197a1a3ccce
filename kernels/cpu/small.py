"""A small tree in two calls, put together from the kernels that large ones use."""

import math
from functools import cache

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cpu.matrix import scan_row, walk_matrix
from gpuhc.kernels.cpu.tiles import PANEL_POINTS, PANEL_VARIABLES, fill_by_steps
from gpuhc.kernels.formulas import finish
from gpuhc.kernels.jit import Kernel, lean_jit, shared
from gpuhc.kernels.walk import Ledger, start_tournament

# Values within this factor of 1 need no scaling, even squared.
_ORDINARY = 1e50
# Scratch: rows of n floats beyond the matrix, and of n integers.
FLOAT_ROWS, INTEGER_ROWS = 3, 9
PANEL_SHAPE = (PANEL_VARIABLES + 1, PANEL_POINTS)


@shared
def _is_ordinary(value: float) -> bool:
    return (value == 0.0) | ((value > 1.0 / _ORDINARY) & (value < _ORDINARY))


@cache
def make_fill(step: Kernel) -> Kernel:
    def fill(
        points: DeviceArray,
        ending: int,
        panel: DeviceArray,
        floats: DeviceArray,
        integers: DeviceArray,
    ) -> bool:
        """Return False, and leave the job to the general path, for any unusual value."""
        ordinary, slots = True, integers[0]
        for row in range(len(points)):
            slots[row] = row
            for column in range(points.shape[1]):
                ordinary &= _is_ordinary(abs(points[row, column]))
        fill_by_steps(step, points, slots, slots, ending, panel, floats)
        return ordinary

    return lean_jit(fill)


@lean_jit
def unfold(condensed: DeviceArray, squares: bool, floats: DeviceArray) -> bool:
    ordinary, count, start = True, floats.shape[1], 0
    for row in range(count):
        values, later = condensed[start : start + count - row - 1], floats[row, row + 1 :]
        for place in range(len(values)):
            value = values[place]
            ordinary &= _is_ordinary(value)
            later[place] = value * value if squares else abs(value)
        for column in range(row):
            floats[row, column] = floats[column, row]
        start += len(values)
    return ordinary


@cache
def make_link(rule: int) -> Kernel:
    def link(
        floats: DeviceArray,
        integers: DeviceArray,
        counters: DeviceArray,
        ending: int,
        out: DeviceArray,
    ) -> None:
        """The closest pair merges each time, so the merges need no sorting."""
        count = floats.shape[1]
        born, synced, checked, nearest = integers[0], integers[1], integers[2], integers[3]
        kept, gone, nodes = integers[4], integers[5], integers[6]
        sizes, distances, heights = floats[count], floats[count + 1], floats[count + 2]
        order = integers[7:].reshape(-1)
        ledger = Ledger(
            sizes, born, synced, checked, nearest, distances, kept, gone, heights, order, counters
        )
        for slot in range(count):
            born[slot], synced[slot], sizes[slot], nodes[slot] = 0, 0, 1.0, slot
            floats[slot, slot] = math.inf
            scan_row(floats, ledger, False, slot)
        start_tournament(0, ledger)
        walk_matrix(rule, floats[:count], ledger, True, count * count * count)
        for slot in range(count):
            sizes[slot] = 1.0
        for merge in range(count - 1):
            a, b = np.uint32(kept[merge]), np.uint32(gone[merge])
            sizes[a] += sizes[b]
            out[merge, 0], out[merge, 1] = min(nodes[a], nodes[b]), max(nodes[a], nodes[b])
            out[merge, 2], out[merge, 3] = finish(ending, heights[merge]), sizes[a]
            nodes[a] = count + merge

    return lean_jit(link)
