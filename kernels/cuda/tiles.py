"""Tiles of distances between points."""

import math
from functools import cache
from typing import Any

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cuda.compiler import cuda, kernel
from gpuhc.kernels.formulas import finish
from gpuhc.kernels.jit import Kernel, shared


@cache
def make_step_tile(step: Kernel, side: int, span: int) -> Any:
    """A block is side x side threads, `side` a power of two, each with span x span totals."""
    reach = side * span
    padded = reach + 1  # so that the staging stores fall in different banks

    def step_tile(
        points: DeviceArray, rows: DeviceArray, columns: DeviceArray, ending: int, out: DeviceArray
    ) -> None:
        staged_rows = cuda.shared.array((side, padded), np.float64)
        staged_columns = cuda.shared.array((side, padded), np.float64)
        totals = cuda.local.array((span, span), np.float64)
        across = cuda.local.array(span, np.float64)
        x, y = cuda.threadIdx.x & (side - 1), cuda.threadIdx.y & (side - 1)
        top, left = cuda.blockIdx.y * reach, cuda.blockIdx.x * reach
        variables = points.shape[1]
        for a in range(span):
            for b in range(span):
                totals[a, b] = 0.0
        for first in range(0, variables, side):
            variable = np.uint64(first + x)
            for a in range(span):
                local = y + a * side
                row_value = column_value = 0.0
                if first + x < variables and top + local < len(rows):
                    point = np.uint64(rows[np.uint64(top + local)])
                    row_value = np.float64(points[point, variable])
                if first + x < variables and left + local < len(columns):
                    point = np.uint64(columns[np.uint64(left + local)])
                    column_value = np.float64(points[point, variable])
                staged_rows[x, local], staged_columns[x, local] = row_value, column_value
            cuda.syncthreads()
            for staged in range(min(side, variables - first)):
                for b in range(span):
                    across[b] = staged_columns[staged, x + b * side]
                for a in range(span):
                    down = staged_rows[staged, y + a * side]
                    for b in range(span):
                        totals[a, b] = step(totals[a, b], down, across[b])
            cuda.syncthreads()
        for a in range(span):
            for b in range(span):
                row, column = top + y + a * side, left + x + b * side
                if row < len(rows) and column < len(columns):
                    out[np.uint64(row), np.uint64(column)] = finish(ending, totals[a, b])

    return kernel(step_tile, side * side)


@cache
def make_pair_cell(pair: Kernel) -> Kernel:
    @shared
    def pair_cell(
        row: int,
        column: int,
        points: DeviceArray,
        rows: DeviceArray,
        transposed: DeviceArray,
        parameter: float,
        ending: int,
        out: DeviceArray,
    ) -> None:
        """A warp shares its row's point, and reads the columns' points side by side."""
        out[row, column] = finish(ending, pair(points[rows[row]], transposed[:, column], parameter))

    return pair_cell


@shared
def fold_rows(
    group: int,
    column: int,
    tile: DeviceArray,
    starts: DeviceArray,
    shares: DeviceArray,
    largest: bool,
    out: DeviceArray,
) -> None:
    total = -math.inf if largest else 0.0
    for row in range(starts[group], starts[group + 1]):
        value = tile[np.uint64(row), column]
        total = max(total, value) if largest else total + shares[np.uint64(row)] * value
    out[group, column] = total


@shared
def fold_columns(
    row: int,
    group: int,
    tile: DeviceArray,
    starts: DeviceArray,
    shares: DeviceArray,
    largest: bool,
    out: DeviceArray,
    top: int,
    left: int,
) -> None:
    total = out[top + row, left + group]
    for column in range(starts[group], starts[group + 1]):
        value = tile[row, np.uint64(column)]
        total = max(total, value) if largest else total + shares[np.uint64(column)] * value
    out[top + row, left + group] = total
