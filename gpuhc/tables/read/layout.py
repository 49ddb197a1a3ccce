"""Which rows of a grid are the header and the data, and which stand round them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from gpuhc.tables.read.cells import (
    Cells,
    Number,
    decimal_mark,
    is_missing,
    quoted,
    read_number,
    row_list,
)
from gpuhc.tables.read.grid import Grid
from gpuhc.tables.read.table import Table, column_names
from gpuhc.tables.read.totals import ends_in_totals

Rows = npt.NDArray[np.int64]
Flags = npt.NDArray[np.bool_]

_TOP_ROWS = 60  # a header is looked for among these
_TOP_COLUMNS = 200
_YEARS = range(1800, 2201)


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

    notes = list(grid.notes)
    rows = _without_footnotes(grid, rows, filled, blank, notes)
    top = _Top(grid, rows)
    has_header, first = top.find_first_row(header, notes)
    if first:
        _note_left_out(notes, "above the table", cells, rows[:first])
    header_row = int(rows[first]) if has_header else None
    rows = rows[first + has_header :]
    if not rows.size:
        raise ValueError("The file has a header but no rows of data.")

    headers = _fit_header(grid, header_row, rows, filled, notes)
    used = [c for c, any_filled in enumerate(filled[rows].any(axis=0)) if any_filled or headers[c]]
    body = cells[rows[0] : rows[-1] + 1]
    if len(body) > len(rows):
        body = cells[rows]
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


class _Top:
    """The first rows that are not blank, with each cell classed as a number, a word or neither."""

    def __init__(self, grid: Grid, rows: Rows) -> None:
        self.grid = grid
        self.rows = rows[:_TOP_ROWS]
        self.cells = grid.cells[self.rows, :_TOP_COLUMNS]
        texts = self.cells.tolist()
        parsed = [[read_number(text) for text in row] for row in texts]
        self.values = np.array([[_plain_value(number) for number in row] for row in parsed])
        # The lower half is taken to be data, and shows what the columns hold.
        lower = slice(len(texts) // 2, None)
        # Above plain numbers, 100m is a name.
        units = [{n.unit for n in column if n} for column in zip(*parsed[lower], strict=True)]
        self.number = np.array(
            [
                [n is not None and n.unit in usual for n, usual in zip(row, units, strict=True)]
                for row in parsed
            ]
        )
        self.word = ~self.number & ~np.array([[is_missing(text) for text in row] for row in texts])
        numbers = self.number[lower].sum(axis=0)
        self.numeric = (numbers > 0) & (numbers >= self.word[lower].sum(axis=0))
        usual = np.flatnonzero((self.cells[lower] != "").mean(axis=0) >= 0.5)
        self.reach = int(usual[-1]) if usual.size else 0

    def find_first_row(self, header: bool | None, notes: list[str]) -> tuple[bool, int]:
        """Whether the table has a header, and which of the rows it starts at."""
        filled = self.cells != ""
        # numpy.savetxt writes its header as a comment, with one cell for each column.
        comment = np.strings.startswith(self.cells[:, 0], "# ")
        comment &= filled.sum(axis=1) != max(self.reach + 1, 2)
        comment |= (self.cells[:, 0] == "#") & (self.grid.separator == " ")
        wide = filled[:, self.reach :].any(axis=1) | self._is_one_short(filled)
        start = int(np.argmax(wide & ~comment))

        # Of several rows of words, such as a title, group names and units, the fullest one.
        stop = start
        while stop < len(self.rows) - 1 and self._is_words(stop):
            stop += 1
        if stop > start and header is not False:
            gaps = np.diff(self.rows, prepend=-1) > 1
            rows = range(start, stop)
            return True, max(rows, key=lambda row: (len({*self.cells[row]} - {""}), gaps[row]))
        if header or (header is None and self._is_header(start, notes)):
            return True, start

        # With no header, a short row of numbers is data with missing cells.
        while start and self.number[start - 1, self.numeric].any():
            start -= 1
        if header is None:
            self._refuse_split_decimals(start, comment)
            notes.append(
                f"Found no header, so row {self.rows[start] + 1} is data. "
                "If it names the columns, use header=True."
            )
        return False, start

    def _is_one_short(self, filled: Flags) -> Flags:
        """R's write.table leaves out the header of the row names."""
        if self.reach < 2 or self.grid.separator is None:
            return np.zeros(len(filled), bool)
        one_short = filled[:, : self.reach].all(axis=1) & (
            self.grid.lengths[self.rows] == self.reach
        )
        # Directly above a full row of words, it is a title.
        return one_short & [*(not self._is_words(row) for row in range(1, len(filled))), False]

    def _is_words(self, row: int) -> bool:
        return self.word[row, self.numeric].any() and not self.number[row, self.numeric].any()

    def _is_header(self, row: int, notes: list[str]) -> bool:
        texts, below = self.cells[row], self.cells[row + 1 :]
        if not self.numeric.any():
            # A category comes up again further down its column, and a header does not.
            return 2 * (below == texts).any(axis=0)[texts != ""].sum() <= (texts != "").sum()
        if not len(below):
            return False
        if self._has_numbers_for_names(row):
            notes.append(
                f"Took row {self.rows[row] + 1} for the header, although it holds numbers. "
                "If it is data, use header=False."
            )
            return True
        words, numbers = self.word[row, self.numeric].sum(), self.number[row, self.numeric].sum()
        if words > numbers:
            return True
        if words or self._is_series(row):
            raise ValueError(
                f"Row {self.rows[row] + 1} ({quoted(texts[texts != ''])}) could be the header or "
                "data. Say which with header=True or header=False."
            )
        return False

    def _has_numbers_for_names(self, row: int) -> bool:
        texts, below = self.cells[row], self.cells[row + 1 :]
        columns = self.numeric & self.number[row]
        names, data = self.values[row, columns], self.values[row + 1 :, columns]
        if texts[0] == "" and (below[:, 0] != "").all():  # the empty corner above row names
            first = self.values[row + 1 :, 0]
            same_names = (texts[1 : len(below) + 1] == below[: len(texts) - 1, 0]).all()
            return bool(not self.numeric[0] or same_names or (np.diff(first) == 1).all())
        if names.size < 2:
            return False
        if self.word[row].any() and np.isin(names, _YEARS).all():
            return not np.isin(data, _YEARS).all(axis=1).any()
        # pandas names columns 0, 1, 2, ... and writes every float with a decimal mark.
        counts = texts[columns].tolist() == [str(number) for number in range(names.size)]
        return counts and len(below) > 3 and not np.strings.isdigit(below[:, columns]).any()

    def _is_series(self, row: int) -> bool:
        """Wavelengths or hours beside a word, where no row below is like them."""
        steps = np.diff(self.values[row:, self.numeric], axis=1)
        if steps.shape[1] < 2 or not self.word[row].any():
            return False
        even = (steps[:, 0] != 0) & np.isclose(steps, steps[:, :1], rtol=1e-6, atol=0).all(axis=1)
        rising = (steps > 0).all(axis=1)
        whole = np.strings.isdigit(self.cells[row:, self.numeric]).all(axis=1)
        # A few numbers can rise by chance.
        signs = [even, *([whole] * bool(rising[0])), *([rising] * (steps.shape[1] >= 6))]
        return any(sign[0] and not sign[1:].any() for sign in signs)

    def _refuse_split_decimals(self, start: int, comment: Flags) -> None:
        if not start or self.reach != 1 or comment[start - 1] or self.grid.separator is None:
            return
        above = self.rows[start - 1]
        if above + 1 == self.rows[start] and self.grid.lengths[above] == 1:
            raise ValueError(
                f"Row {above + 1} has one cell and the rows below it have two. If the file is one "
                'column with decimal commas, use separator=";". If that row is a title, use '
                f'skip_rows="{above + 1}".'
            )


def _plain_value(number: Number | None) -> float:
    value = number and (number.with_point if number.with_comma is None else number.with_comma)
    return np.nan if value is None or abs(value) > 1e300 else value  # differences stay finite


def _without_footnotes(
    grid: Grid, rows: Rows, filled: Flags, blank: Flags, notes: list[str]
) -> Rows:
    """Drop the last rows if each is one cell of words, set apart from a wider table."""
    counts = filled[rows].sum(axis=1)
    wider = np.flatnonzero(counts > 1)
    if not wider.size:
        return rows
    end = int(wider[-1]) + 1
    while end < len(rows):
        row = rows[end]
        text = grid.cells[row, filled[row]][0]
        apart = blank[row - 1] or grid.lengths[row] == 1
        if apart and read_number(text) is None and not is_missing(text):
            break
        end += 1
    footnotes = rows[end:]
    if not footnotes.size or footnotes.size > _TOP_ROWS:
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
        if (np.diff(lengths) == -1).all() or (np.diff(lengths) == 1).all():
            return headers  # a triangle of distances
    else:
        headers = grid.cells[header_row].tolist()
        usual, width = width, int(grid.lengths[header_row])
        if usual == width + 1 and filled[rows, width].any():
            names = grid.cells[rows, 0].tolist()
            if (lengths == usual).all() and len(set(names)) == len(names):
                notes.append("The header is one cell short, so the first column names the rows.")
                headers, width = ["", *headers[:-1]], usual

    too_long = rows[filled[rows, width:].any(axis=1)]
    if too_long.size:
        row = too_long[0]
        raise ValueError(
            f"Row {row + 1} has {grid.lengths[row]:,} cells where the table has {width:,} columns. "
            f"Put quotation marks round a cell that contains {grid.separator!r}, or name the "
            'right separator, such as separator=";".'
        )
    needed = max((c + 1 for c, header in enumerate(headers) if header), default=width)
    short = rows[lengths < needed] + 1
    if short.size and header_row is not None:
        notes.append(f"Cells are missing from the end of {row_list(short)}.")
    return headers


def _note_left_out(notes: list[str], where: str, cells: Cells, rows: Rows) -> None:
    first = cells[rows[0]]
    notes.append(f"Left out {row_list(rows + 1)} {where} ({quoted(first[first != ''][:1])}).")
