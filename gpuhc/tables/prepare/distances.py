"""A matrix of distances with names, as metric="precomputed" takes it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import sparse

from gpuhc.tables.prepare.columns import read_number_column
from gpuhc.tables.prepare.selection import Selection, find_label, row_names, stack
from gpuhc.tables.read.cells import quoted
from gpuhc.tables.read.table import Table, array_place, find_columns


def points_in_condensed(length: int) -> int | None:
    """How many points have `length` pairs, if any number has."""
    count = (1 + math.isqrt(1 + 8 * length)) // 2
    return count if count * (count - 1) // 2 == length else None


def count_points(distances: Any) -> int:
    if sparse.issparse(distances):
        raise TypeError("Distances must be dense: a sparse matrix leaves most of them unsaid.")
    if distances.ndim == 2 and distances.shape[0] == distances.shape[1]:
        return int(distances.shape[0])
    if distances.ndim == 1 and (count := points_in_condensed(len(distances))):
        return count
    raise ValueError(
        f'metric="precomputed" needs a square or condensed matrix, but the numbers have the shape '
        f"{tuple(distances.shape)}. For rows of measurements, choose another metric."
    )


def select_distances(source: Any, label: object | None) -> Selection:
    if not isinstance(source, Table):
        return Selection(source, [], array_place)
    table, names = source, list(source.columns)
    if label is not None:
        label = find_columns([label], names)[0]
    elif len(names) == table.length + 1:
        label = names[0]
    elif len(names) != table.length:
        label = find_label(table, names, takes_categories=False)
    names = [name for name in names if name != label]
    count_points(np.broadcast_to(0.0, (table.length, len(names))))

    headers = [h for h, n in zip(table.headers or (), table.columns, strict=False) if n != label]
    rows = row_names(table, label) if label is not None or table.index is not None else None
    notes = list(table.notes)
    if rows and headers and rows != headers:
        if sorted(rows) == sorted(headers) and len(set(rows)) == len(rows):
            by_header = dict(zip(headers, names, strict=True))
            names = [by_header[row] for row in rows]
        else:
            notes.append("The columns are named differently from the rows; took them in order.")

    selection = stack({name: read_number_column(table, name) for name in names}, table)
    selection.matrix = _completed(selection)
    selection.names, selection.label = rows or headers or row_names(table, None), label
    selection.notes = notes
    return selection


def _completed(selection: Selection) -> Any:
    """Fill an empty diagonal, and an empty cell from its mirror image: tables often give half."""
    matrix = np.where(np.isnan(selection.matrix), selection.matrix.T, selection.matrix)
    np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal(), nan=0.0))
    for problem, bad in (("missing", np.isnan(matrix)), ("negative", _negative(matrix))):
        if bad.any():
            row, column = np.unravel_index(bad.argmax(), bad.shape)
            raise ValueError(
                f"The distance in {selection.place(int(row))}, column "
                f"{quoted([selection.variables[column]])} is {problem}. "
                "Give every pair a distance of 0 or more."
            )
    return matrix


def _negative(matrix: Any) -> Any:
    # Far past rounding, which the check of the whole matrix allows for.
    return matrix < -1e-3 * np.nanmax(abs(matrix))


def is_half_of_distances(selection: Selection) -> bool:
    """A square table with one triangle left empty, and the other full."""
    rows, columns = selection.matrix.shape
    if rows < 3 or selection.names is None or columns not in (rows, rows - 1):
        return False
    below = selection.matrix[np.tril_indices(rows, -1, columns)]
    above = selection.matrix[np.triu_indices(rows, 1, columns)]
    return any(
        np.isnan(empty).all() and (full >= 0).all()
        for empty, full in ((below, above), (above, below))
    )
