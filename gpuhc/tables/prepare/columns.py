"""What one column holds: numbers, categories, true and false, or something else."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gpuhc.tables.prepare.encoding import CATEGORY, FLAG, NUMBER, RANK, Floats
from gpuhc.tables.read.cells import (
    MISSING_CATEGORY,
    Cells,
    NumberColumn,
    quoted,
    read_number,
    read_numbers,
)
from gpuhc.tables.read.table import Table

DATE = "date"
_FLAGS = {"false": 0.0, "true": 1.0}


@dataclass(frozen=True)
class Column:
    kind: str
    values: Floats  # numbers, 0/1 flags or positions in `categories`; NaN where missing
    categories: list[str] = field(default_factory=list)
    unit: str = ""

    def series(self) -> pd.Series:
        if self.kind not in (CATEGORY, RANK):
            return pd.Series(self.values)
        codes = np.nan_to_num(self.values, nan=-1).astype(np.int64)
        return pd.Series(pd.Categorical.from_codes(codes, self.categories, self.kind == RANK))


def read_column(table: Table, name: str, *, numbers_in_text: bool = True) -> Column:
    """Text that is mostly numbers is a number column, and its other cells are errors."""
    series = table.columns[name]
    if isinstance(series, pd.Series):
        series = series.infer_objects()
        if isinstance(series.dtype, pd.CategoricalDtype):
            codes = series.cat.codes.to_numpy()
            categories = [_composed(str(level).strip()) for level in series.cat.categories]
            kind = RANK if series.cat.ordered else CATEGORY
            return Column(kind, np.where(codes < 0, np.nan, codes), categories)
        if series.dtype.kind == "c":
            raise TypeError(f"Column {quoted([name])} is complex. Give its parts as two columns.")
        if series.dtype.kind in "mM":
            origin = (
                pd.Timestamp(0, tz=series.dt.tz) if series.dtype.kind == "M" else pd.Timedelta(0)
            )
            return Column(DATE, (series - origin).dt.total_seconds().to_numpy(float))
        if series.dtype.kind in "biuf":
            kind = FLAG if series.dtype.kind == "b" else NUMBER
            return Column(kind, series.to_numpy(np.float64, na_value=np.nan))
        numbers_in_text |= pd.api.types.infer_dtype(series) != "string"

    cells = table.text(name)
    if numbers_in_text and (numbers := read_numbers(cells, table.decimal)).mostly_numbers:
        return _checked(table, name, cells, numbers)
    column = read_categories(table, name)
    flags = [_FLAGS.get(category.lower()) for category in column.categories]
    return column if None in flags else Column(FLAG, recode(column, flags))


def read_number_column(table: Table, name: str) -> Column:
    """A column that must be numbers, whatever it looks like."""
    column = read_column(table, name)
    if column.kind not in (CATEGORY, RANK):
        return column
    cells = table.text(name)
    return _checked(table, name, cells, read_numbers(cells, table.decimal))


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


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _checked(table: Table, name: str, cells: Cells, numbers: NumberColumn) -> Column:
    unreadable = np.flatnonzero(numbers.unreadable)
    if not unreadable.size:
        return Column(NUMBER, numbers.values, unit=numbers.unit)
    row = int(unreadable[0])
    where = f"In {table.place(row)}, column {quoted([name])}, {quoted([cells[row]])}"
    number = read_number(cells[row])
    if number and number.unit != numbers.unit:
        expected = f"are in {numbers.unit!r}" if numbers.unit else "are plain numbers"
        problem = f"{where} is unlike the other cells, which {expected}. Correct it"
    elif number and table.decimal is None:
        raise ValueError(
            f"{where} could have a decimal mark or a thousands separator. "
            'Name the decimal mark with decimal="." or decimal=",".'
        )
    elif number:
        problem = f"{where} is not a number if {table.decimal!r} is the decimal mark. Correct it"
    else:
        problem = f"{where} is not a number. Correct it"
    if unreadable.size > 1:
        problem += f" and {unreadable.size - 1:,} more in that column"
    if table.row_numbers is not None and isinstance(table.columns[name], np.ndarray):
        problem += (
            ", or, if the row is not data (units, a title or a total), leave it out with "
            f'skip_rows="{table.row_numbers[row]}"'
        )
    raise ValueError(
        f"{problem}. If the column holds names or categories, say so with label= or categories=."
    )
