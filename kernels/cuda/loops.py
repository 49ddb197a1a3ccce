"""Run a shared per-item or per-cell function, one thread each."""

from functools import cache
from typing import Any

import numpy as np

from gpuhc.kernels.cuda.compiler import cuda, kernel
from gpuhc.kernels.jit import Kernel


@cache
def make_for_each(item: Kernel) -> Any:
    def for_each(count: int, arguments: tuple[Any, ...]) -> None:
        index = cuda.grid(1)
        if 0 <= index < count:
            item(index, *arguments)

    return kernel(for_each)


@cache
def make_for_cells(cell: Kernel) -> Any:
    def for_cells(rows: int, columns: int, arguments: tuple[Any, ...]) -> None:
        # Columns on x, so that a warp reads neighbours. The grid may be shorter than the rows.
        column, first_row = cuda.grid(2)
        if 0 <= column < columns:
            for row in range(max(first_row, 0), rows, cuda.gridDim.y * cuda.blockDim.y):
                cell(row, column, *arguments)

    return kernel(for_cells)


@cache
def make_for_rows(add_lane: Kernel, finish: Kernel, lanes: int, rows: int) -> Any:
    """A block takes `rows` items, each with `lanes` threads that read its row side by side."""

    def for_rows(count: int, arguments: tuple[Any, ...]) -> None:
        totals = cuda.shared.array((rows, lanes), np.float64)
        lane, row = cuda.threadIdx.x, cuda.threadIdx.y
        index = cuda.blockIdx.x * rows + row
        totals[row, lane] = add_lane(index, lane, lanes, *arguments) if 0 <= index < count else 0.0
        cuda.syncthreads()
        if lane == 0 and 0 <= index < count:
            total = 0.0
            for other in range(lanes):
                total += totals[row, other]
            finish(index, total, *arguments)

    return kernel(for_rows, lanes * rows)
