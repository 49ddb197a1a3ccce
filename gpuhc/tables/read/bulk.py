"""A shortcut for a large text file that is regular: pandas reads its numbers, and makes no text.

The file's two ends decide the layout, by the usual rules. Any surprise leaves it to the usual way.
"""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from gpuhc.tables.read import limits
from gpuhc.tables.read.cells import MISSING_CATEGORY, TEXT
from gpuhc.tables.read.grid import Grid
from gpuhc.tables.read.headings import names_things
from gpuhc.tables.read.table import Table
from gpuhc.tables.read.totals import is_called_total

FEWEST_BYTES = 8_000_000
_HEAD_LINES, _TAIL_LINES = 100, 3
# Before 3.1, pandas rounds a number correctly only when asked to.
_EXACT = {"float_precision": "round_trip"} if np.lib.NumpyVersion(pd.__version__) < "3.1.0" else {}


def read_in_bulk(content: bytes, read: Callable[[bytes], tuple[Grid, Table]]) -> Table | None:
    """`read` is the usual way. It reads the whole file only if a number is wanted as typed."""
    lines = content.count(b"\n") + (not content.endswith(b"\n"))
    if len(content) < FEWEST_BYTES or lines <= _HEAD_LINES + _TAIL_LINES:
        return None
    stream, start = io.BytesIO(content), len(content) - 1
    for _ in range(_TAIL_LINES):
        start = content.rindex(b"\n", 0, start)
    try:
        head = b"".join(stream.readline() for _ in range(_HEAD_LINES))
        grid, ends = read(head + content[start + 1 :])
        if not _is_regular(grid, ends):
            return None
        first = _HEAD_LINES + _TAIL_LINES - ends.length
        limits.check_shape(lines - first, len(ends.columns))
        limits.check_room_for_cells((lines - first) * len(ends.columns))
        frame = _parse(content, grid, ends, first)
    except ValueError:
        return None
    numbers = frame.select_dtypes(float)
    if frame.shape != (lines - first, len(ends.columns)) or numbers.isna().all(axis=1).any():
        return None  # a cell over several lines, or a blank row
    columns = {
        name: column.to_numpy() if position in numbers else _stripped(column)
        for name, (position, column) in zip(ends.columns, frame.items(), strict=True)
    }
    return replace(
        ends,
        columns=columns,
        length=len(frame),
        row_numbers=np.arange(first, lines) + 1,
        reread=cache(lambda: read(content)[1]),
    )


def _is_regular(grid: Grid, ends: Table) -> bool:
    """Whether full rows of data run to the very end, where no total stands."""
    rows = np.arange(_HEAD_LINES + _TAIL_LINES)[-ends.length :]
    last = [column[-1] for column in list(ends.columns.values())[:2]]
    return bool(
        ends.decimal is not None
        and ends.row_numbers is not None
        and np.array_equal(ends.row_numbers, rows + 1)
        and (grid.lengths[rows] == len(ends.columns)).all()
        and last[0] != ""
        and not any(map(is_called_total, last))
    )


def _parse(content: bytes, grid: Grid, ends: Table, first: int) -> pd.DataFrame:
    types = [float if _is_measured(ends, name) else object for name in ends.columns]
    return pd.read_csv(
        io.BytesIO(content),
        sep=grid.separator,
        decimal=ends.decimal,
        header=None,
        skiprows=first,
        dtype=dict(enumerate(types)),
        na_values={at: MISSING_CATEGORY for at, kind in enumerate(types) if kind is float},
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        **_EXACT,
    )


def _is_measured(ends: Table, name: str) -> bool:
    """Whether it starts with plain numbers that are unlike codes."""
    texts = [text for text in ends.columns[name].tolist() if text not in MISSING_CATEGORY]
    if all(map(str.isdigit, texts)):
        is_padded = any(len(text) > 15 or (text[0] == "0" and text != "0") for text in texts)
        return bool(texts) and not (is_padded or names_things(ends.header(name)))
    plain = re.compile(rf"[+-]?(\d*+[{ends.decimal}])?\d++([eE][+-]?\d+)?")
    return all(map(plain.fullmatch, texts))


def _stripped(column: pd.Series) -> Any:
    return np.array(list(map(str.strip, column.fillna("").tolist())), TEXT)
