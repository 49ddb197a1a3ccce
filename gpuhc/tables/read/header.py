"""Where a table starts, and whether its first row is a header."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from gpuhc.support.keywords import keyword
from gpuhc.tables.read.cells import Number, as_text, is_missing, is_vector, quoted, read_number
from gpuhc.tables.read.grid import Grid
from gpuhc.tables.read.headings import heads_names

Flags = npt.NDArray[np.bool_]

TOP_ROWS = 60  # a header is looked for among these
_TOP_COLUMNS = 200
_YEARS = range(1800, 2201)


class Top:
    """The first rows that are not blank, with each cell classed as a number, a word or neither."""

    def __init__(self, grid: Grid, rows: npt.NDArray[np.int64]) -> None:
        self.grid = grid
        self.rows = rows[:TOP_ROWS]
        texts = [as_text(grid.cells[row, :_TOP_COLUMNS]).tolist() for row in self.rows]
        self.cells = np.array(texts, object)
        parsed = [[_read(text) for text in row] for row in texts]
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
        comment = np.array([text.startswith("# ") for text in self.cells[:, 0]])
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
                f"If it names the columns, use {keyword('header', True)}."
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
        """For a first row that is not simply words above numbers."""
        texts, below = self.cells[row], self.cells[row + 1 :]
        if not self.numeric.any():
            # A category comes up again further down its column, and a header does not.
            return 2 * (below == texts).any(axis=0)[texts != ""].sum() <= (texts != "").sum()
        if not len(below):
            return False
        if self._has_numbers_for_names(row):
            notes.append(
                f"Took row {self.rows[row] + 1} for the header, although it holds numbers. "
                f"If it is data, use {keyword('header', False)}."
            )
            return True
        words, numbers = self.word[row, self.numeric].sum(), self.number[row, self.numeric].sum()
        if words > numbers:
            return True
        if words or self._has_heading_in_corner(row) or self._is_unlike_the_data(row):
            raise ValueError(
                f"Row {self.rows[row] + 1} ({quoted(texts[texts != ''])}) could be the header or "
                f"data. Say which with {keyword('header', True)} or {keyword('header', False)}."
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
        is_series = (np.diff(names) > 0).all() or (names % 1 == 0).all()
        if is_series and self._has_heading_in_corner(row):
            return True
        if np.isin(names, _YEARS).all() and (self.word[row].any() or (np.diff(names) > 0).all()):
            return not np.isin(data, _YEARS).all(axis=1).any()
        # pandas names columns 0, 1, 2, ... and writes every float with a decimal mark.
        counts = texts[columns].tolist() == [str(number) for number in range(names.size)]
        return counts and len(below) > 3 and not any(map(str.isdigit, below[:, columns].flat))

    def _has_heading_in_corner(self, row: int) -> bool:
        """`gene` or `id` above names, which a row called "Store" among such words is not."""
        corner, *names = map(heads_names, self.cells[row:, 0])
        has_digits = any(map(str.isdigit, self.cells[row, 0]))
        return corner and not has_digits and not any(names)

    def _is_unlike_the_data(self, row: int) -> bool:
        """Hours, doses or wavelengths are in order, or round, where the rows below are not."""
        values = self.values[row:, self.numeric]
        count, is_named = values.shape[1], self.word[row].any()
        side = min(values.shape)
        if count < 2 or ((values[0, :side] == values[:side, 0]).all() and values[0, 0] in (0, 1)):
            return False  # the first row of a matrix of distances rises by design
        steps = np.diff(values, axis=1)
        moves = (steps != 0).any(axis=1)
        ordered = moves & ((steps >= 0).all(axis=1) | (steps <= 0).all(axis=1))
        if not is_named:
            return bool(count >= 6 and ordered[0] and not ordered[1:].any())
        even = moves & np.isclose(steps, steps[:, :1], rtol=1e-6, atol=0).all(axis=1)
        decimals = np.array(
            [max(map(_decimals, texts)) for texts in self.cells[row:, self.numeric]]
        )
        is_rounder = moves[0] and decimals[0] < decimals[1:].min()
        signs = (
            count >= 4 and ordered[0] and ordered[1:].mean() <= 1 / 2,
            count >= 3 and even[0] and even[1:].mean() <= 1 / 2,
            count >= 3 and is_rounder and (ordered[0] or decimals[0] == 0),
            (count >= 3 or is_rounder) and ordered[0] and self._has_odd_name(row),
        )
        return any(signs)

    def _has_odd_name(self, row: int) -> bool:
        """Whether only its name is in lower case, or only its name lacks a digit."""
        names = self.cells[row:, self.word[row].argmax()].tolist()
        traits = [(name.islower(), not any(map(str.isdigit, name))) for name in names]
        return any(first and not any(rest) for first, *rest in zip(*traits, strict=True))

    def _refuse_split_decimals(self, start: int, comment: Flags) -> None:
        if not start or self.reach != 1 or comment[start - 1] or self.grid.separator is None:
            return
        above = self.rows[start - 1]
        if above + 1 == self.rows[start] and self.grid.lengths[above] == 1:
            raise ValueError(
                f"Row {above + 1} has one cell and the rows below it have two. If the file is one "
                f"column with decimal commas, use {keyword('separator', ';')}. If that row is a "
                f"title, use {keyword('skip_rows', str(above + 1))}."
            )


def _read(text: str) -> Number | None:
    return Number(0.0, 0.0, "") if is_vector(text) else read_number(text)


def _plain_value(number: Number | None) -> float:
    value = number and (number.with_comma if number.with_point is None else number.with_point)
    return np.nan if value is None or abs(value) > 1e300 else value  # differences stay finite


def _decimals(text: str) -> int:
    return len(text.replace(",", ".").partition(".")[2])
