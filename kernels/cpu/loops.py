"""Run a shared per-item or per-cell function over a range."""

from functools import cache
from typing import Any

from gpuhc.kernels.jit import Kernel, lean_jit


@cache
def make_for_each(item: Kernel) -> Kernel:
    def for_each(start: int, stop: int, arguments: tuple[Any, ...]) -> None:
        for index in range(max(start, 0), stop):
            item(index, *arguments)

    return lean_jit(for_each, reorder_sums=True)


@cache
def make_for_cells(cell: Kernel) -> Kernel:
    def for_cells(rows: int, columns: int, arguments: tuple[Any, ...]) -> None:
        for row in range(rows):
            for column in range(columns):
                cell(row, column, *arguments)

    return lean_jit(for_cells, reorder_sums=True)


@cache
def make_for_rows(add_lane: Kernel, finish: Kernel) -> Kernel:
    def for_rows(start: int, stop: int, arguments: tuple[Any, ...]) -> None:
        for index in range(max(start, 0), stop):
            finish(index, add_lane(index, 0, 1, *arguments), *arguments)

    return lean_jit(for_rows, reorder_sums=True)
