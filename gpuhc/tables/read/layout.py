"""Which rows of a grid are the header and the data, and which stand round them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from gpuhc.support.keywords import keyword
from gpuhc.tables.read.cells import (
    Cells,
    as_text,
    decimal_mark,
    is_missing,
    quoted,
    read_number,
    row_list,
)
from gpuhc.tables.read.grid import Grid
from gpuhc.tables.read.header import TOP_ROWS, Top
from gpuhc.tables.read.table import Table, column_names
from gpuhc.tables.read.totals import ends_in_totals
from gpuhc.tables.read.triangles import find_triangle

Rows = npt.NDArray[np.int64]
Flags = npt.NDArray[np.bool_]


def find_table(
    grid: Grid, *, header: bool | None, skip_rows: Sequence[range], decimal: str | None
) -> Table:
    cells = grid.cells
    filled = cells != ""
    wanted = np.ones(len(cells), bool)
    for span in skip_rows:
        wanted[span.start - 1 : span.stop - 1] = False
    blank = ~filled.any(axis=1)
    rows = np.flatnonzero(wanted & ~blank)
    if not rows.size:
        raise ValueError("The file has no rows of data.")

    counts = filled.sum(axis=1)[rows]
    if not header and (triangle := find_triangle(grid, rows, counts, decimal)):
        return triangle

    notes = list(grid.notes)
    rows = _without_footnotes(grid, rows, counts, blank, notes)
    top = Top(grid, rows)
    has_header, first = top.find_first_row(header, notes)
    if first:
        _note_left_out(notes, "above the table", cells, rows[:first])
    header_row = int(rows[first]) if has_header else None
    rows = rows[first + has_header :]
    if not rows.size:
        raise ValueError("The file has a header but no rows of data.")

    headers = _fit_header(grid, header_row, rows, filled, notes)
    used = [c for c, any_filled in enumerate(filled[rows].any(axis=0)) if any_filled or headers[c]]
    body = _take_rows(cells, rows)
    decimal = decimal or grid.decimal
    if decimal is None and grid.separator is not None:
        decimal = decimal_mark(body, comma_is_likely=grid.separator == ";")
    if decimal == ",":
        notes.append("Read the comma as the decimal mark.")
    if ends_in_totals(body, used[:2], top.numeric, decimal, rows + 1, notes):
        _note_left_out(notes, "as totals", cells, rows[-1:])
        body, rows = body[:-1], rows[:-1]
    if inner_blanks := int(blank[rows[0] : rows[-1]].sum()):
        notes.append(f"Skipped {inner_blanks:,} blank row{'s' * (inner_blanks > 1)}.")

    headers = [headers[c] for c in used]
    columns = {name: body[:, c] for name, c in zip(column_names(headers), used, strict=True)}
    return Table(
        headers if has_header else None,
        columns,
        len(rows),
        row_numbers=rows + 1,
        decimal=decimal,
        notes=notes,
    )


def _take_rows(cells: Cells, rows: Rows) -> Cells:
    is_unbroken = rows[-1] - rows[0] + 1 == len(rows)
    return cells[rows[0] : rows[-1] + 1] if is_unbroken else cells[rows]


def _first_text(cells: Cells, row: int) -> str:
    return next(filter(None, as_text(cells[row]).tolist()))


def _without_footnotes(
    grid: Grid, rows: Rows, counts: Rows, blank: Flags, notes: list[str]
) -> Rows:
    """Drop the last rows if each is one cell of words, set apart from a wider table."""
    wider = np.flatnonzero(counts > 1)
    if not wider.size:
        return rows
    end = int(wider[-1]) + 1
    while end < len(rows):
        row = rows[end]
        text = _first_text(grid.cells, row)
        apart = blank[row - 1] or grid.lengths[row] == 1
        if apart and read_number(text) is None and not is_missing(text):
            break
        end += 1
    footnotes = rows[end:]
    if not footnotes.size or footnotes.size > TOP_ROWS:
        return rows
    _note_left_out(notes, "below the table", grid.cells, footnotes)
    return rows[:end]


def _fit_header(
    grid: Grid, header_row: int | None, rows: Rows, filled: Flags, notes: list[str]
) -> list[str]:
    """One header per column of the grid. Rows of another length are refused or reported."""
    lengths = grid.lengths[rows]
    width = int(np.bincount(lengths).argmax())
    if header_row is None:
        headers = [""] * grid.cells.shape[1]
    else:
        headers = as_text(grid.cells[header_row]).tolist()
        usual, width = width, int(grid.lengths[header_row])
        if usual == width + 1 and filled[rows, width].any():
            names = _take_rows(grid.cells, rows)[:, 0].tolist()
            if (lengths == usual).all() and len(set(names)) == len(names):
                notes.append("The header is one cell short, so the first column names the rows.")
                headers, width = ["", *headers[:-1]], usual

    too_long = rows[filled[rows, width:].any(axis=1)]
    if too_long.size:
        row = too_long[0]
        raise ValueError(
            f"Row {row + 1} has {grid.lengths[row]:,} cells where the table has {width:,} columns. "
            f"Put quotation marks round a cell that contains {grid.separator!r}, or name the "
            f"right separator, such as {keyword('separator', ';')}."
        )
    needed = max((c + 1 for c, header in enumerate(headers) if header), default=width)
    short = rows[lengths < needed] + 1
    if short.size and header_row is not None:
        notes.append(f"Cells are missing from the end of {row_list(short)}.")
    return headers


def _note_left_out(notes: list[str], where: str, cells: Cells, rows: Rows) -> None:
    first = quoted([_first_text(cells, rows[0])])
    notes.append(f"Left out {row_list(rows + 1)} {where} ({first}).")
