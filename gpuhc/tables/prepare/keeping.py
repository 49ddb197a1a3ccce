"""The only cells of a user's table that stay with a tree: those it was asked to use or show."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpuhc.support.keywords import keyword
from gpuhc.tables.prepare.prepared import PreparedTable
from gpuhc.tables.prepare.roles import Roles, read_annotations
from gpuhc.tables.read.cells import cell_text
from gpuhc.tables.read.table import Table

# Past these, the spelling of plain numbers is not worth a second copy of them.
_MOST_TYPED_CELLS, _MOST_TYPED_COLUMNS = 1_000_000, 200
_PLAIN = re.compile(r"-?(0|[1-9]\d{0,14})([.,]\d+)?([eE][+-]?\d+)?")


def with_kept_columns(prepared: PreparedTable, source: Any, roles: Roles) -> PreparedTable:
    """With its annotations, and the headers and the spelling of the columns that it uses."""
    table = source if isinstance(source, Table) else None
    if prepared.target == "columns":
        if roles.annotated:
            raise ValueError(
                f"The tree is of variables, which a column cannot annotate. In Python, give "
                f"{keyword('annotate')} a dict or a data frame with a row for each variable."
            )
        table = None
    annotations = read_annotations(table, roles, len(prepared.kept))
    headers, typed = {}, {}
    if table is not None and table.length == len(prepared.kept):
        encoding = prepared.encoding
        variables = set() if encoding is None or prepared.embedded else set(encoding.variables)
        beside = {roles.weight, *roles.annotated}
        kept = {*variables, *beside, prepared.label}
        headers = {name: table.header(name) or name for name in table.columns if name in kept}
        if prepared.label in headers and table.headers is not None:
            headers[prepared.label] = table.header(prepared.label)
        is_small = len(variables) <= min(_MOST_TYPED_COLUMNS, _MOST_TYPED_CELLS // table.length)
        spelled = beside | {n for n in variables if is_small or _is_formatted(table, n)}
        typed = {name: _as_typed(table, name) for name in headers if name in spelled}
    if (given := roles.annotations) is not None:
        typed = {name: _as_typed(given, name) for name in given.columns} | typed
    as_typed = pd.DataFrame(typed) if typed else None
    return replace(prepared, annotations=annotations, headers=headers, as_typed=as_typed)


def _is_formatted(table: Table, name: str) -> bool:
    """Whether its values would not bring back its cells: 007, $1,021, TRUE or 19 digits."""
    dtype = table.columns[name].dtype
    if dtype.kind == "f" or len(table.columns) > _MOST_TYPED_COLUMNS:
        return False
    grouping = "." if table.decimal == "," else ","
    texts = map(cell_text, table.sample(name))
    return not all(_PLAIN.fullmatch(text) and grouping not in text for text in texts)


def _as_typed(table: Table, name: str) -> pd.Series:
    column = table.columns[name]
    if isinstance(column, pd.Series) and column.dtype in (np.dtype(float), np.dtype(np.int64)):
        return pd.Series(column.to_numpy(copy=True))
    return pd.Series(table.text(name).tolist(), dtype=object)
