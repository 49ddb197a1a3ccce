"""Named columns, from a file or from a data frame, as the user wrote them."""

from __future__ import annotations

import difflib
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from gpuhc.tables.read.cells import TEXT, Cells, as_text, cell_text, is_missing, quoted

LIST_TYPES = (list, tuple, np.ndarray)
_SAMPLE_ROWS = 100


@dataclass(frozen=True)
class Table:
    # As typed: may be empty or repeated. None where the file has no header.
    headers: list[str] | None
    # By a name that is never empty or repeated. A file's cells, or a pandas Series.
    columns: dict[str, Any]
    length: int
    # A data frame's own row labels, unless they only count from 0.
    index: pd.Index | None = None
    # Where each row stands in its file, as a spreadsheet numbers it.
    row_numbers: npt.NDArray[np.int64] | None = None
    decimal: str | None = "."
    notes: list[str] = field(default_factory=list)
    # Where a file's numbers were read straight into float64: the same table as text.
    reread: Callable[[], Table] | None = None

    def text(self, name: str) -> Cells:
        column = self.columns[name]
        if self.reread is not None and column.dtype != TEXT:
            return self.reread().text(name)
        return as_text(column) if isinstance(column, np.ndarray) else series_text(column)

    def typed(self, name: str) -> pd.Series:
        """With the types that a workbook or a frame gave its cells. An empty cell is missing."""
        column = self.columns[name]
        if isinstance(column, pd.Series) or column.dtype == float:
            return pd.Series(column, copy=False).reset_index(drop=True)
        cells = column.astype(object)
        cells[cells == ""] = None
        return pd.Series(cells, dtype=object).infer_objects()

    def sample(self, name: str) -> list[Any]:
        """Some cells from all along a column that are not missing, to tell its kind by."""
        column = self.columns[name]
        for step in (self.length // _SAMPLE_ROWS | 1, 1):
            part = column.iloc[::step].dropna() if isinstance(column, pd.Series) else column[::step]
            present = (c for c in part.tolist() if not (isinstance(c, str) and is_missing(c)))
            if cells := list(islice(present, 2 * _SAMPLE_ROWS)):
                break
        return cells

    def is_untyped(self, name: str) -> bool:
        """Whether only its cells can tell what it holds."""
        return self.columns[name].dtype.kind in "OTU"

    def is_vectors(self, name: str) -> bool:
        """Whether its cells are lists or arrays."""
        return self.is_untyped(name) and any(
            isinstance(cell, LIST_TYPES) for cell in self.sample(name)[:1]
        )

    def header(self, name: str) -> str:
        """As typed, or "" where there is none."""
        return self._headers.get(name, "")

    @cached_property
    def _headers(self) -> dict[str, str]:
        return dict(zip(self.columns, self.headers or (), strict=False))

    def place(self, row: int) -> str:
        """A row, in the words that let the user find it."""
        if self.row_numbers is not None:
            return f"row {self.row_numbers[row]}"
        if self.index is not None:
            return f"row {quoted([self.index[row]])}"
        return array_place(row)


def array_place(row: int) -> str:
    return f"row {row} (counting from 0)"


def series_text(series: pd.Series | pd.Index) -> Cells:
    if str(series.dtype).lower() in ("float16", "float32"):
        # In its own type, a value keeps the few digits that it was typed with.
        values = list(series.to_numpy(str(series.dtype).lower(), na_value=np.nan))
    else:
        values = series.tolist()
    texts = [cell_text(v) if type(v) is np.ndarray else str(v).strip() for v in values]
    if not isinstance(series, pd.MultiIndex):
        for row in np.flatnonzero(series.isna()).tolist():
            texts[row] = ""
    return np.array(texts, TEXT)


def column_names(headers: Iterable[str]) -> list[str]:
    """V1, V2, ... for columns with no header, as in R, and 'a (2)' for a repeated one."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for position, header in enumerate(headers, 1):
        name = stem = " ".join(header.split()) or f"V{position}"
        while name in names:
            repeats[stem] += 1
            name = f"{stem} ({repeats[stem] + 1})"
        names[name] = None
    return list(names)


def loosely(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_columns(wanted: Iterable[object], names: list[str]) -> list[str]:
    """Look columns up by name, then by name in any case and spacing, then by position from 0."""
    exact = set(names)
    loose = {loosely(name): name for name in reversed(names)}
    found = []
    for key in wanted:
        if str(key) in exact:
            found.append(str(key))
        elif loosely(str(key)) in loose:
            found.append(loose[loosely(str(key))])
        elif isinstance(key, int | np.integer) and -len(names) <= key < len(names):
            found.append(names[key])
        else:
            close = difflib.get_close_matches(str(key)[:100], [name[:100] for name in names], 1)
            hint = f" Did you mean {quoted(close)}?" if close else ""
            raise ValueError(
                f"There is no column {quoted([key])}.{hint} The columns are {quoted(names, 20)}."
            )
    return list(dict.fromkeys(found))
