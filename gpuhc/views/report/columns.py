"""The columns of the Data section: cells as they were typed, and the order of their values."""

from __future__ import annotations

import warnings
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuhc.support.output import make_way
from gpuhc.tables.read.cells import TEXT, read_numbers
from gpuhc.tables.read.table import series_text
from gpuhc.tree.clustering import Clustering
from gpuhc.tree.cut import Cut
from gpuhc.views.grouping import item_word
from gpuhc.views.report.encoding import Parts, indices
from gpuhc.views.report.rows import HeldRows
from gpuhc.views.variables import describing_values, strongest_variables

MOST_COLUMNS = 80
_ADDED = ("cluster", "title")


class Columns(NamedTuple):
    # In the input's order. The names' column has no part, as the page holds them anyway.
    described: list[dict[str, Any]]
    omitted: int


def add_columns(parts: Parts, tree: Clustering, cut: Cut, rows: HeldRows, room: int) -> Columns:
    """As many as fit: annotations and weights first, then the variables that differ most."""
    table, limit = tree.prepared, parts.size + room
    values = describing_values(tree)
    headers = dict(table.kept_columns()) if table.target == "rows" else {}
    if table.annotations is not None:
        headers |= {name: name for name in table.annotations if name not in headers}
    name_column = table.label if table.label in headers else None
    variables = set() if table.values is None else set(map(str, table.values.columns))
    wanted = [name for name in headers if name not in variables and name != name_column]
    if values is not None:
        strongest = strongest_variables(cut, MOST_COLUMNS).index
        wanted += [name for name in map(str, strongest) if name != name_column]
    else:
        headers = {name: header for name, header in headers.items() if name not in variables}

    found: dict[str | None, dict[str, Any]] = {}
    for name in wanted[:MOST_COLUMNS]:
        cells = table.cells(rows.items, [name])[name].tolist()
        is_number, ranks = _order(cells, _values(tree, name, rows, values))
        part = f"column-{len(found)}"
        if not parts.add(part, {"cells": cells, "ranks": ranks}, limit - parts.size):
            break
        found[name] = {"name": headers[name], "key": name, "part": part, "isNumber": is_number}

    found[name_column] = {"name": headers.get(name_column or "", table.label or item_word(tree))}
    described = [found[name] for name in [None, *headers] if name in found]
    if tree.sample_weight is not None and weight_column(tree) is None:
        weights = np.where(rows.leaves >= 0, tree.sample_weight[rows.leaves], np.nan)
        parts.add("weights", {"cells": series_text(pd.Series(weights)).tolist()})
        described.append({"name": "weight", "part": "weights", "isNumber": True})
    for column, name in zip(
        described, make_way([c["name"] for c in described], _ADDED), strict=True
    ):
        column["name"] = name
    return Columns(described, len(headers.keys() - found.keys()))


def weight_column(tree: Clustering) -> str | None:
    """The one kept column that neither names, annotates nor is clustered."""
    table = tree.prepared
    frames = (frame for frame in (table.values, table.annotations) if frame is not None)
    others = {table.label, *(str(name) for frame in frames for name in frame.columns)}
    return next((name for name in table.kept_columns() if name not in others), None)


def name_ranks(tree: Clustering, rows: HeldRows) -> list[int | None] | None:
    """For names that are all numbers or dates."""
    names = tree.prepared.names
    if names is None:
        return None
    return _text_ranks(pd.Series([names[item] for item in rows.items.tolist()], dtype=object))


def _values(tree: Clustering, name: str, rows: HeldRows, values: pd.DataFrame | None) -> pd.Series:
    """What the cells were read as. A row that was left out has only its annotations."""
    annotations = tree.prepared.annotations
    if annotations is not None and name in annotations:
        return annotations[name].iloc[rows.items]
    column = (
        values[name] if values is not None and name in values else pd.Series(tree.sample_weight)
    )
    return column.iloc[rows.leaves].where(rows.leaves >= 0)


def _order(cells: list[str], values: pd.Series) -> tuple[bool, list[int | None] | None]:
    """Whether the cells are numbers, and their ranks where the text does not tell their order."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        if values.cat.ordered:
            return False, indices(values.cat.codes)
        return False, _text_ranks(pd.Series(cells, dtype=object))
    read = values.to_numpy(float)
    known = ~np.isnan(read)
    with suppress(ValueError):
        plain = np.array([float(cell or "nan") for cell in cells])
        # Past 15 digits, the page's numbers would lose the last ones.
        if np.allclose(plain[known], read[known], 1e-6, 0) and not (abs(plain) > 1e15).any():
            return True, None
    # A row that was left out has only its text, to be read with the decimal mark of the others.
    readings = (read_numbers(np.array(cells, TEXT), decimal).values for decimal in ".,")
    fits = (found for found in readings if np.allclose(found[known], read[known], 1e-6, 0))
    return True, _text_ranks(pd.Series(cells, dtype=object)) or _ranks(pd.Series(next(fits, read)))


def _text_ranks(cells: pd.Series) -> list[int | None] | None:
    """The ranks of text that is all whole numbers, or all dates in one format."""
    cells = cells.where(cells != "")
    with suppress(ValueError):
        return _ranks(cells.map(int, na_action="ignore"))
    for day_first in (False, True):
        with suppress(ValueError, UserWarning), warnings.catch_warnings():
            # Where it finds no format, pandas warns and then guesses at each cell.
            warnings.filterwarnings("error", "Could not infer format")
            warnings.filterwarnings("ignore", "Parsing dates")
            return _ranks(pd.to_datetime(cells, dayfirst=day_first, utc=True))
    return None


def _ranks(values: pd.Series) -> list[int | None]:
    return indices(pd.factorize(values, sort=True)[0])
