"""Rows that arrive after the tree was built, read as the tree's own rows were."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuhc.tables.prepare.columns import Column, read_categories, read_number_column, recode
from gpuhc.tables.prepare.encoding import NUMBER, RANK, Encoding
from gpuhc.tables.prepare.gaps import check_logarithms
from gpuhc.tables.prepare.matrices import to_matrix
from gpuhc.tables.prepare.selection import stack
from gpuhc.tables.prepare.sources import as_source
from gpuhc.tables.prepare.vectors import holds_vectors, read_vectors
from gpuhc.tables.read.cells import quoted
from gpuhc.tables.read.frames import frame_table
from gpuhc.tables.read.table import Table, array_place, find_columns


def read_new_rows(new: Any, encoding: Encoding) -> Any:
    """A matrix of the encoding's variables, in their own units."""
    source = as_source(_as_rows(new, encoding))
    if not isinstance(source, Table):
        source = _as_matrix(to_matrix(source), encoding)
        if encoding.categories:
            source = frame_table(dict(zip(encoding.variables, source.T, strict=True)))
    place = source.place if isinstance(source, Table) else array_place
    matrix = _from_table(source, encoding) if isinstance(source, Table) else source

    def describe(row: int, variable: int) -> str:
        return f"new {place(row)}, column {quoted([encoding.variables[variable]])}"

    if encoding.log:
        check_logarithms(matrix, encoding.is_logged(), describe)
    return matrix


def _as_rows(new: Any, encoding: Encoding) -> Any:
    """One row of a data frame, or a dict of single values, as a table."""
    if isinstance(new, dict) and new:
        ranks = (np.ndim(value) - (name in encoding.vectors) for name, value in new.items())
        return [new] if max(ranks) <= 0 else new
    is_row = hasattr(new, "to_frame") and {*encoding.columns()} <= {
        *map(str, getattr(new, "index", ()))
    }
    return new.to_frame().T if is_row else new


def _as_matrix(source: Any, encoding: Encoding) -> Any:
    width = len(encoding.variables)
    matrix = source.reshape((-1, 1) if width == 1 else (1, -1)) if source.ndim == 1 else source
    if matrix.shape[1] != width:
        raise ValueError(
            f"The new rows have the shape {source.shape}, but the tree was built on "
            f"{width:,} columns: {quoted(encoding.columns())}. Give those, in that order."
        )
    return matrix


def _from_table(table: Table, encoding: Encoding) -> Any:
    names, wanted = list(table.columns), encoding.columns()
    is_nameless = all(name == f"V{position}" for position, name in enumerate(wanted, 1))
    if is_nameless or (len(wanted) == 1 and encoding.vectors and wanted[0] not in names):
        found = [name for name in names if holds_vectors(table, name, expects_bits=False)]
        if len(found) == 1:
            return read_vectors(table, found[0], len(encoding.variables))
    if not ((table.headers is None or is_nameless) and len(names) == len(wanted)):
        names = find_columns(wanted, names)
    columns = {}
    for variable, name in zip(wanted, names, strict=True):
        if variable in encoding.vectors:
            column = Column(NUMBER, read_vectors(table, name, encoding.vectors[variable]))
        elif variable in encoding.categories:
            column = _coded(table, name, variable, encoding)
        else:
            column = read_number_column(table, name)
        columns[variable] = column
    return stack(columns, table).matrix


def _coded(table: Table, name: str, variable: str, encoding: Encoding) -> Column:
    known = encoding.categories[variable]
    # A blank turns a frame's codes into floats, and a spreadsheet writes True as TRUE.
    codes = {_as_code(category): code for code, category in enumerate(known)}
    codes |= {category: code for code, category in enumerate(known)}
    column = read_categories(table, name)
    # An unseen category differs from every known one.
    found = [codes.get(c, codes.get(_as_code(c), len(known))) for c in column.categories]
    if len(known) in found and encoding.kinds[encoding.variables.index(variable)] == RANK:
        unseen = column.categories[found.index(len(known))]
        raise ValueError(
            f"Column {quoted([name])} has {quoted([unseen])}, with no place in the order "
            f"{quoted(known)}. Use those categories."
        )
    return Column(NUMBER, recode(column, found))


def _as_code(category: str) -> str:
    return (
        category.lower() if category.lower() in ("true", "false") else category.removesuffix(".0")
    )
