"""Distances as PHYLIP and Mash write them: a count, then a name and half a matrix's row."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import takewhile
from typing import Any

import numpy as np
import numpy.typing as npt

from gpuhc.tables.read.cells import Cells, as_text, read_number, read_numbers
from gpuhc.tables.read.grid import Grid
from gpuhc.tables.read.table import Table, column_names

_FEWEST_ROWS = 3
_LONGEST_NAME = 4  # words


def find_triangle(
    grid: Grid, rows: npt.NDArray[np.int64], counts: npt.NDArray[np.int64], decimal: str | None
) -> Table | None:
    """The square table, with its other half empty, if each row has one value more or one fewer.

    `counts` has the number of filled cells in each of the `rows`.
    """
    top = " ".join(map(str, _filled(grid, rows[:1])))
    side = int(top) if top.isdecimal() and len(top) < 10 else 0
    sizes = side * (side + 1) // 2, side * (side + _LONGEST_NAME)
    is_counted = 1 < side < len(rows) and sizes[0] <= counts[1:].sum() <= sizes[1]
    is_counted = is_counted and counts[1:].max() > 1
    if is_counted:
        rows = rows[1:]
    elif len(rows) < _FEWEST_ROWS or set(np.diff(counts).tolist()) not in ({1}, {-1}):
        return None
    starts = np.flatnonzero([_is_word(_filled(grid, [row])[0]) for row in rows])
    # PHYLIP wraps a long row over several lines.
    has_words = len(starts) == (side if is_counted else len(rows)) and starts[0] == 0
    entries = np.split(rows, starts[1:] if has_words else len(rows))
    if is_counted and len(entries) != side:
        return None

    def split(place: int) -> tuple[str, list[object]]:
        cells = _filled(grid, entries[place])
        words = len(list(takewhile(_is_word, cells))) if has_words else int(is_counted)
        return " ".join(map(str, cells[:words])) or str(place + 1), cells[words:]

    side = len(entries)
    lengths = [len(split(place)[1]) for place in range(side)]
    steps = set(np.diff(lengths).tolist())
    if not (set(lengths) == {side} or (steps in ({1}, {-1}) and min(lengths) <= 1)):
        return None
    is_upper, decimal = steps == {-1}, decimal or grid.decimal or "."
    square = np.full((side, side + 1), "", grid.cells.dtype)
    for place in range(side):
        square[place, 0], values = split(place)
        start = 1 + (side - len(values)) * is_upper
        square[place, start : start + len(values)] = values
    if read_numbers(square[0 if is_upper else -1, 1:], decimal).unreadable.any():
        return None  # a title above a header
    if not (has_words or is_counted):
        square = _with_diagonal(square, is_upper=is_upper, decimal=decimal)
    headers = ["name", *as_text(square[:, 0]).tolist()]
    columns = dict(zip(column_names(headers), square.T, strict=True))
    numbers = np.array([entry[0] + 1 for entry in entries])
    numbers = (
        np.pad(numbers, (0, 1) if is_upper else (1, 0), "edge") if len(square) > side else numbers
    )
    return Table(headers, columns, len(square), row_numbers=numbers, decimal=decimal)


def _filled(grid: Grid, rows: Iterable[Any]) -> list[object]:
    return [cell for row in rows for cell in grid.cells[row].tolist() if cell != ""]


def _is_word(cell: object) -> bool:
    number = read_number(str(cell))
    return number is None or number.unit != ""


def _with_diagonal(square: Cells, *, is_upper: bool, decimal: str) -> Cells:
    """A triangle with no names and no diagonal leaves out its empty row."""
    side, diagonal = len(square), read_numbers(square[:, 1:].diagonal(), decimal).values
    if (diagonal == diagonal[0]).all() and diagonal[0] in (0, 1, 100):
        return square
    larger = np.full((side + 1, side + 2), "", square.dtype)
    larger[:, 0] = [str(number) for number in range(1, side + 2)]
    top, left = (0, 2) if is_upper else (1, 1)
    larger[top : top + side, left : left + side] = square[:, 1:]
    return larger
