"""A data frame of pandas, Polars or PyArrow, or a dict of columns, as a table."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from gpuhc.tables.read.table import Table, column_names


def is_frame(data: object) -> bool:
    library = type(data).__module__.partition(".")[0]
    return isinstance(data, pd.DataFrame | pd.Series | dict) or library in ("polars", "pyarrow")


def to_pandas(data: Any) -> pd.DataFrame:
    library = type(data).__module__.partition(".")[0]
    if library == "pyarrow":
        return pd.DataFrame(data.to_pandas())
    if isinstance(data, dict):
        return pd.DataFrame({name: _as_column(values) for name, values in data.items()})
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
        elif kind == "Struct" or (series.dtype.is_integer() and series.has_nulls()):
            columns[series.name] = pd.array(series.to_list())
        else:
            columns[series.name] = _as_column(series.to_numpy())
    return pd.DataFrame(columns)


def frame_table(data: Any) -> Table:
    frame = to_pandas(data)
    headers = [str(header) for header in frame.columns]
    columns = dict(zip(column_names(headers), (series for _, series in frame.items()), strict=True))
    numbered = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    return Table(headers, columns, len(frame), index=None if numbered else frame.index)


def array_table(array: Any) -> Table:
    """An array's columns, which have no header."""
    columns = array.reshape(len(array), -1).T
    named = {f"V{position}": pd.Series(column) for position, column in enumerate(columns, 1)}
    return Table(None, named, len(array))


def _as_column(values: Any) -> Any:
    """The rows of a matrix are the cells of one column."""
    is_matrix = isinstance(values, np.ndarray) and values.ndim == 2
    return pd.Series(list(values), dtype=object) if is_matrix else values
