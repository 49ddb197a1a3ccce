"""What one column holds: numbers, categories, true and false, or something else."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gpuhc.support.keywords import keyword
from gpuhc.tables.prepare.encoding import CATEGORY, FLAG, NUMBER, RANK, Floats
from gpuhc.tables.read.cells import (
    MISSING_CATEGORY,
    TEXT,
    Cells,
    NumberColumn,
    cell_text,
    quoted,
    read_number,
    read_numbers,
)
from gpuhc.tables.read.table import Table

DATE, WORDS = "date", "words"
_FLAGS = {"false": 0.0, "true": 1.0}


@dataclass(frozen=True)
class Column:
    kind: str
    # Numbers, 0/1 flags or positions in `categories`; NaN where missing. Empty for WORDS.
    values: Floats = field(default_factory=lambda: np.empty(0))
    categories: list[str] = field(default_factory=list)
    unit: str = ""
    # What is wrong with the first cell that is not a number, among numbers.
    fault: str = ""

    def series(self) -> pd.Series:
        if self.kind not in (CATEGORY, RANK):
            return pd.Series(self.values, dtype=np.float64)
        codes = np.nan_to_num(self.values, nan=-1).astype(np.int64)
        return pd.Series(pd.Categorical.from_codes(codes, self.categories, self.kind == RANK))


def inspect_column(table: Table, name: str, *, numbers_in_text: bool = True) -> Column:
    """Text that is mostly numbers is a column of numbers. Other text is left unread, as WORDS."""
    cells = table.columns[name]
    if cells.dtype != TEXT:
        series = table.typed(name).infer_objects()
        if (column := _typed_column(series, name)) is not None:
            return column
        if pd.api.types.infer_dtype(series) == "string":
            cells = table.text(name)
        else:
            cells, numbers_in_text = series.to_numpy(object, copy=True, na_value=""), True
    sample = [cell_text(cell) for cell in table.sample(name)]
    if sample and {text.lower() for text in sample} <= _FLAGS.keys():
        column = read_categories(table, name)
        flags = [_FLAGS.get(category.lower()) for category in column.categories]
        return column if None in flags else Column(FLAG, recode(column, flags))
    if numbers_in_text and (not sample or any(map(read_number, sample))):
        numbers = read_numbers(cells, table.decimal)
        if numbers.mostly_numbers:
            return _number_column(table, name, cells, numbers)
    return Column(WORDS)


def finish_column(table: Table, name: str, column: Column) -> Column:
    """An inspected column, for use as a variable."""
    if column.fault:
        raise ValueError(column.fault)
    return read_categories(table, name) if column.kind == WORDS else column


def read_number_column(table: Table, name: str) -> Column:
    """A column that must be numbers, whatever it looks like."""
    column = inspect_column(table, name)
    if column.kind in (CATEGORY, RANK, WORDS):
        cells = table.text(name)
        column = _number_column(table, name, cells, read_numbers(cells, table.decimal))
    return finish_column(table, name, column)


def read_categories(table: Table, name: str) -> Column:
    codes, texts = pd.factorize(table.text(name).astype(object))
    # In a data frame only a real missing value is missing: "NA" can be North America.
    missing = {""} if isinstance(table.columns[name], pd.Series) else MISSING_CATEGORY
    texts = [_composed(text) for text in texts]
    categories = sorted(set(texts) - missing)
    position = {category: code for code, category in enumerate(categories)}
    values = np.array([position.get(text, np.nan) for text in texts], np.float64)[codes]
    return Column(CATEGORY, values, categories)


def recode(column: Column, new_values: Sequence[float | None]) -> Floats:
    """Replace each category by its entry in `new_values`."""
    codes = np.nan_to_num(column.values, nan=-1).astype(np.int64)
    return np.array([*new_values, np.nan], np.float64)[codes]


def _typed_column(series: pd.Series, name: str) -> Column | None:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        categories = [_composed(str(level).strip()) for level in series.cat.categories]
        kind = RANK if series.cat.ordered else CATEGORY
        return Column(kind, np.where(codes < 0, np.nan, codes), categories)
    if dtype.kind == "c":
        raise TypeError(f"Column {quoted([name])} is complex. Give its parts as two columns.")
    if dtype.kind in "mM":
        origin = pd.Timestamp(0, tz=series.dt.tz) if dtype.kind == "M" else pd.Timedelta(0)
        return Column(DATE, (series - origin).dt.total_seconds().to_numpy(float))
    if dtype.kind not in "biuf":
        return None
    # Narrow numbers stay narrow, as a wide table of them is large.
    own = getattr(dtype, "numpy_dtype", dtype)
    is_narrow = isinstance(own, np.dtype) and dtype.kind != "b" and own.itemsize < 8
    if is_narrow and dtype.kind != "f" and not series.hasnans:
        return Column(NUMBER, series.to_numpy(own))
    values = series.to_numpy(own if is_narrow and dtype.kind == "f" else float, na_value=np.nan)
    return Column(FLAG if dtype.kind == "b" else NUMBER, values)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _number_column(table: Table, name: str, cells: Cells, numbers: NumberColumn) -> Column:
    unreadable = np.flatnonzero(numbers.unreadable)
    if not unreadable.size:
        return Column(NUMBER, numbers.values, unit=numbers.unit)
    row = int(unreadable[0])
    text = cell_text(cells[row])
    where = f"In {table.place(row)}, column {quoted([name])}, {quoted([text])}"
    number = read_number(text)
    if number and number.unit != numbers.unit:
        expected = f"are in {numbers.unit!r}" if numbers.unit else "are plain numbers"
        problem = f"{where} is unlike the other cells, which {expected}. Correct it"
    elif number and table.decimal is None:
        fault = (
            f"{where} could have a decimal mark or a thousands separator. Name the decimal mark "
            f"with {keyword('decimal', '.')} or {keyword('decimal', ',')}."
        )
        return Column(NUMBER, numbers.values, fault=fault)
    elif number:
        problem = f"{where} is not a number if {table.decimal!r} is the decimal mark. Correct it"
    else:
        problem = f"{where} is not a number. Correct it"
    if unreadable.size > 1:
        problem += f" and {unreadable.size - 1:,} more in that column"
    if table.row_numbers is not None and isinstance(table.columns[name], np.ndarray):
        problem += (
            ", or, if the row is not data (units, a title or a total), leave it out with "
            + keyword("skip_rows", str(table.row_numbers[row]))
        )
    fault = (
        f"{problem}. If the column holds names or categories, say so with {keyword('label')} or "
        f"{keyword('categories')}."
    )
    return Column(NUMBER, numbers.values, fault=fault)
