"""Rows that arrive after the tree was built, read as the tree's own rows were."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuhc.tables.prepare.columns import read_categories, read_number_column, recode
from gpuhc.tables.prepare.encoding import RANK, Encoding
from gpuhc.tables.prepare.sources import as_source
from gpuhc.tables.read.cells import quoted
from gpuhc.tables.read.table import Table, find_columns, frame_table


def read_new_rows(new: Any, encoding: Encoding) -> Any:
    """A matrix of the encoding's variables, in their own units."""
    if hasattr(new, "to_frame") and set(encoding.variables) <= set(
        map(str, getattr(new, "index", ()))
    ):
        new = new.to_frame().T  # one row of a data frame
    source = as_source(new)
    width = len(encoding.variables)
    if not isinstance(source, Table):
        matrix = source.reshape(-1, 1) if source.ndim == 1 and width == 1 else source
        matrix = matrix.reshape(1, -1) if matrix.ndim == 1 else matrix
        if matrix.ndim != 2 or matrix.shape[1] != width:
            raise ValueError(
                f"The new rows have the shape {source.shape}, but the tree was built on "
                f"{width:,} columns: {quoted(encoding.variables)}. Give those, in that order."
            )
        if not encoding.categories:
            return matrix
        source = frame_table(dict(zip(encoding.variables, matrix.T, strict=True)))

    names = list(source.columns)
    by_position = source.headers is None or all(
        name == f"V{position}" for position, name in enumerate(encoding.variables, 1)
    )
    if not (by_position and len(names) == width):
        names = find_columns(encoding.variables, names)
    raw = np.empty((source.length, width))
    for position, (variable, name) in enumerate(zip(encoding.variables, names, strict=True)):
        if variable not in encoding.categories:
            raw[:, position] = read_number_column(source, name).values
            continue
        known = {category: code for code, category in enumerate(encoding.categories[variable])}
        column = read_categories(source, name)
        unseen = [category for category in column.categories if category not in known]
        if unseen and encoding.kinds[position] == RANK:
            raise ValueError(
                f"Column {quoted([name])} has {quoted(unseen)}, with no place in the order "
                f"{quoted(known)}. Use those categories."
            )
        # An unseen category differs from every known one.
        raw[:, position] = recode(column, [known.get(c, len(known)) for c in column.categories])
    return raw
