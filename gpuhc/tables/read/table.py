"""Named columns, from a file or from a data frame, as the user wrote them."""

from __future__ import annotations

import difflib
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from gpuhc.tables.read.cells import TEXT, Cells, quoted


@dataclass(frozen=True)
class Table:
    # As typed: may be empty or repeated. None where the file has no header.
    headers: list[str] | None
    # By a name that is never empty or repeated. Cells of text, or a pandas Series.
    columns: dict[str, Any]
    length: int
    # A data frame's own row labels, unless they only count from 0.
    index: pd.Index | None = None
    # Where each row stands in its file, as a spreadsheet numbers it.
    row_numbers: npt.NDArray[np.int64] | None = None
    decimal: str | None = "."
    notes: list[str] = field(default_factory=list)

    def text(self, name: str) -> Cells:
        column = self.columns[name]
        return column if isinstance(column, np.ndarray) else series_text(column)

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
    texts = np.array([str(value).strip() for value in series.tolist()], TEXT)
    if not isinstance(series, pd.MultiIndex):
        texts[np.asarray(series.isna())] = ""
    return texts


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


def find_columns(wanted: Iterable[object], names: list[str]) -> list[str]:
    """Look columns up by name, then by name in any case and spacing, then by position from 0."""

    def loosely(name: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", name).casefold().split())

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


def is_frame(data: object) -> bool:
    library = type(data).__module__.partition(".")[0]
    return isinstance(data, pd.DataFrame | pd.Series | dict) or library in ("polars", "pyarrow")


def to_pandas(data: Any) -> pd.DataFrame:
    library = type(data).__module__.partition(".")[0]
    if library == "pyarrow":
        return pd.DataFrame(data.to_pandas())
    if library != "polars":
        return pd.DataFrame(data)
    # Polars' own to_pandas would need PyArrow.
    frame = data.to_frame() if hasattr(data, "to_frame") else data.lazy().collect()
    columns = {}
    for series in frame:
        kind = type(series.dtype).__name__
        if kind == "Enum":
            levels = series.dtype.categories.to_list()
            columns[series.name] = pd.Categorical(series.to_list(), levels, ordered=True)
        elif kind == "Categorical":
            columns[series.name] = pd.Categorical(series.to_list())
        elif kind == "Boolean":
            columns[series.name] = pd.array(series.to_list(), "boolean")
        elif series.dtype.is_nested():
            columns[series.name] = pd.Series(series.to_list())
        else:
            columns[series.name] = series.to_numpy()
    return pd.DataFrame(columns)


def frame_table(data: Any) -> Table:
    frame = to_pandas(data)
    headers = [str(header) for header in frame.columns]
    columns = dict(zip(column_names(headers), (series for _, series in frame.items()), strict=True))
    numbered = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    return Table(headers, columns, len(frame), index=None if numbered else frame.index)
