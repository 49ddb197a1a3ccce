"""Rows that sum up the others, and would come out as a cluster of their own."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from gpuhc.support.keywords import keyword
from gpuhc.tables.read.cells import Cells, read_numbers, row_list

_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|sum|mean|average|summe|gesamt|totale|totaal|итого|合計|合计):?", re.I
)
_FEW_ROWS = 6  # among these, one can be the sum of the rest by chance


def ends_in_totals(
    body: Cells,
    first_columns: list[int],
    numeric: npt.NDArray[np.bool_],
    decimal: str | None,
    row_numbers: npt.NDArray[np.int64],
    notes: list[str],
) -> bool:
    """Whether the last row is a total, and is called so or has no name. Others are noted."""
    called_total = np.zeros(len(body), bool)
    for column in first_columns:
        names = body[:, column].tolist()
        if totals := set(filter(is_called_total, names)):
            called_total |= [name in totals for name in names]
    filled = body[-1, : len(numeric)] != ""
    columns = np.flatnonzero(numeric & filled).tolist()

    def matches(column: int, *summaries: Callable[..., Any]) -> bool:
        return _ends_in(read_numbers(body[:, column], decimal).values, summaries)

    if called_total[-1]:
        is_total = any(matches(column, np.sum, np.mean) for column in columns)
        called_total[-1] = not is_total
    else:
        is_sum = bool(columns) and all(matches(column, np.sum) for column in columns)
        name = body[:, first_columns[0]]
        is_total = is_sum and name[-1] == "" and bool((name[:-1] != "").all())
        called_total[-1] = is_sum and not is_total and len(body) > _FEW_ROWS
    if (others := row_numbers[called_total]).size:
        notes.append(
            f"Clustered {row_list(others)} as data, although it looks like a total. "
            f"Leave rows out with {keyword('skip_rows', str(others[0]))}."
        )
    return is_total


def is_called_total(cell: object) -> bool:
    return isinstance(cell, str) and not cell[-1:].isdigit() and bool(_TOTAL.fullmatch(cell))


def _ends_in(values: npt.NDArray[np.float64], summaries: tuple[Callable[..., Any], ...]) -> bool:
    above = values[:-1][np.isfinite(values[:-1])]
    if above.size < 2 or above.min() == above.max():
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.isclose(values[-1], [f(above) for f in summaries], rtol=1e-3, atol=0).any())
