"""The only cells of a user's table that stay with a tree: those it was asked to use or show."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpuhc.support.keywords import keyword
from gpuhc.tables.prepare.prepared import PreparedTable
from gpuhc.tables.prepare.roles import Roles, read_annotations
from gpuhc.tables.read.table import Table

# Past these, a variable's spelling is not worth a second copy of it.
_MOST_TYPED_CELLS, _MOST_TYPED_COLUMNS = 1_000_000, 200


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
        spelled = beside | variables if is_small else beside
        typed = {name: _as_typed(table, name) for name in headers if name in spelled}
    if (given := roles.annotations) is not None:
        typed = {name: _as_typed(given, name) for name in given.columns} | typed
    as_typed = pd.DataFrame(typed) if typed else None
    return replace(prepared, annotations=annotations, headers=headers, as_typed=as_typed)


def _as_typed(table: Table, name: str) -> pd.Series:
    column = table.columns[name]
    if isinstance(column, pd.Series) and column.dtype in (np.dtype(float), np.dtype(np.int64)):
        return pd.Series(column.to_numpy(copy=True))
    return pd.Series(table.text(name).tolist(), dtype=object)
