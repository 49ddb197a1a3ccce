"""Distances as PHYLIP and Mash write them: a count, then a name and half a matrix's row."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from gpuhc.tables.read.cells import Cells, as_text, read_number, read_numbers
from gpuhc.tables.read.grid import Grid
from gpuhc.tables.read.table import Table, column_names

_FEWEST_ROWS = 3


def find_triangle(
    grid: Grid, rows: npt.NDArray[np.int64], is_filled: npt.NDArray[np.bool_], decimal: str | None
) -> Table | None:
    """The square table, with its other half empty, if each row has one cell more or one fewer."""
    counts = is_filled.sum(axis=1)[rows]

    def filled(row: int) -> list[object]:
        return [cell for cell in grid.cells[row].tolist() if cell != ""]

    is_counted = list(map(str, filled(rows[0]))) == [str(len(rows) - 1)]
    if is_counted and counts[1:].max(initial=0) >= len(rows) - 1:
        rows, counts = rows[1:], counts[1:]
    elif len(rows) < _FEWEST_ROWS:
        return None
    else:
        is_counted = False
    steps = set(np.diff(counts).tolist())
    is_square = is_counted and steps == {0} and counts[0] == len(rows) + 1
    if steps not in ({1}, {-1}) and not is_square:
        return None
    is_named = is_counted or all(read_number(str(filled(row)[0])) is None for row in rows)
    side, fewest = len(rows), counts.min() - is_named
    if fewest > 1 and not is_square:
        return None

    square = np.full((side, side + 1), "", grid.cells.dtype)
    for place, row in enumerate(rows):
        cells = filled(row)
        square[place, 0] = cells.pop(0) if is_named else str(place + 1)
        start = side - len(cells) if steps == {-1} else 0
        square[place, 1 + start : 1 + start + len(cells)] = cells
    decimal = decimal or grid.decimal or "."
    if read_numbers(square[0 if steps == {-1} else -1, 1:], decimal).unreadable.any():
        return None  # a title above a header
    if not is_named:
        square = _with_diagonal(square, is_upper=steps == {-1}, decimal=decimal)
    headers = ["name", *as_text(square[:, 0]).tolist()]
    columns = dict(zip(column_names(headers), square.T, strict=True))
    row_numbers = np.resize(rows + 1, len(square))
    return Table(headers, columns, len(square), row_numbers=row_numbers, decimal=decimal)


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
