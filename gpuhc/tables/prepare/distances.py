"""Given distances with their names, as metric="precomputed" takes them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpuhc.support.keywords import keyword
from gpuhc.support.validation import is_sparse, looks_like_distances
from gpuhc.tables.options import TableOptions
from gpuhc.tables.prepare import pairs
from gpuhc.tables.prepare.columns import read_number_column
from gpuhc.tables.prepare.identifiers import find_label, is_text
from gpuhc.tables.prepare.matrices import to_host
from gpuhc.tables.prepare.roles import Roles
from gpuhc.tables.prepare.selection import Selection, row_names, stack
from gpuhc.tables.prepare.similarities import as_distances
from gpuhc.tables.read.frames import array_table
from gpuhc.tables.read.headings import names_a_pair
from gpuhc.tables.read.table import Table, array_place


def points_in_condensed(length: int) -> int | None:
    """How many points have `length` pairs, if any number has."""
    count = (1 + math.isqrt(1 + 8 * length)) // 2
    return count if count * (count - 1) // 2 == length else None


def count_points(distances: Any) -> int:
    if distances.ndim == 2 and distances.shape[0] == distances.shape[1]:
        return int(distances.shape[0])
    if distances.ndim == 1 and (count := points_in_condensed(len(distances))):
        return count
    raise ValueError(
        f"{keyword('metric', 'precomputed')} needs a square or condensed matrix, or a table of "
        f"(name, name, distance), but the numbers have the shape {tuple(distances.shape)}. "
        "For rows of measurements, choose another metric."
    )


def select_distances(source: Any, roles: Roles, options: TableOptions) -> Selection:
    """A square, condensed or sparse matrix."""
    similarity, could_be_square = options.similarity, options.unlisted is None
    if is_sparse(source):
        return pairs.select_sparse(source, similarity)
    if (
        isinstance(source, np.ndarray)
        and source.shape[1:] == (3,)
        and not (could_be_square and len(source) == 3)
    ):
        source = array_table(source)
    if isinstance(source, Table) and _lists_pairs(source, roles, could_be_square):
        return pairs.select_pairs(source, roles, similarity)
    if roles.columns is not None:
        raise ValueError(
            f"A matrix of distances has no variables to choose. Leave out {keyword('columns')}."
        )
    is_table = isinstance(source, Table)
    selection = _from_table(source, roles) if is_table else Selection(source, [], array_place)
    given, count = selection.matrix, count_points(selection.matrix)

    def describe(place: int) -> str:
        if given.ndim == 1:
            return f"place {place} (counting from 0)"
        row, column = divmod(place, count)
        if is_table:
            return selection.describe_cell(row, column)
        return f"row {row}, column {column} (counting from 0)"

    if is_table:
        # Tables often give half of the matrix, and no diagonal.
        given = np.where(np.isnan(given), given.T, given).astype(np.float64, copy=False)
        np.fill_diagonal(given, np.nan_to_num(given.diagonal(), nan=similarity or 0.0))
        if (missing := np.isnan(given)).any():
            raise ValueError(
                f"The value in {describe(int(missing.argmax()))} is missing. Give every pair one, "
                f"or list the pairs as (name, name, value) and use {keyword('unlisted')}."
            )
    selection.matrix = as_distances(given, similarity, describe)
    if similarity is not None and given.ndim == 2:
        _check_likeness_to_self(to_host(given.diagonal()), similarity, describe)
        selection.matrix[np.diag_indices(count)] = 0
    return selection


def refuse_distances(selection: Selection) -> None:
    """Distances that were not called so would be clustered as if they were measurements."""
    if is_sparse(selection.matrix):
        return
    if looks_like_distances(_in_order_of_rows(selection)) or _is_half_of_distances(selection):
        raise _not_measurements("a square matrix of distances")


def refuse_pairs(source: Any) -> None:
    if isinstance(source, Table) and pairs.looks_like_pairs(source):
        raise _not_measurements("a list of pairs, as (name, name, distance)")


def _not_measurements(likeness: str) -> ValueError:
    return ValueError(
        f"The table looks like {likeness}. If it is, use {keyword('metric', 'precomputed')}. "
        f"If its rows are measurements, name the variables with {keyword('columns')}."
    )


def _lists_pairs(table: Table, roles: Roles, could_be_square: bool) -> bool:
    names = roles.columns or list(table.columns)
    if len(names) < 3 or roles.label or roles.annotated or roles.weight:
        return False
    if is_text(table, names[1]) or names_a_pair(*map(table.header, names[:3])):
        return True
    if could_be_square and (len(names) > 3 or table.length in (2, 3)):
        return False
    return all(
        is_text(table, name) or _are_whole(read_number_column(table, name).values)
        for name in names[:2]
    )


def _are_whole(values: Any) -> bool:
    return bool((np.floor(values) == values).all())


def _from_table(table: Table, roles: Roles) -> Selection:
    names, label = [name for name in table.columns if name not in roles.reserved], roles.label
    if label is None and len(names) == table.length + 1:
        label = names[0]
    elif label is None and len(names) != table.length:
        label = find_label(table, names)
    names = [name for name in names if name != label]
    count_points(np.broadcast_to(0.0, (table.length, len(names))))

    headers = [table.header(name) for name in names] if table.headers is not None else []
    rows = row_names(table, label) if label is not None or table.index is not None else None
    notes = list(table.notes)
    # R prints a triangle without its empty first row and last column.
    is_cut = bool(rows and len(rows) > 1 and rows != headers and rows[:-1] == headers[1:])
    if rows and headers and rows != headers and not is_cut:
        if sorted(rows) == sorted(headers) and len(set(rows)) == len(rows):
            by_header = dict(zip(headers, names, strict=True))
            names = [by_header[row] for row in rows]
        else:
            notes.append("The columns are named differently from the rows; took them in order.")

    selection = stack({name: read_number_column(table, name) for name in names}, table)
    selection.names, selection.label = rows or headers or row_names(table, None), label
    selection.notes = notes
    if rows and is_cut:
        square = np.pad(selection.matrix.astype(float), ((1, 0), (0, 1)), constant_values=np.nan)
        every = [headers[0], *rows]
        return Selection(square, every, lambda row: f"row {every[row]!r}", names=every, notes=notes)
    return selection


def _check_likeness_to_self(diagonal: Any, similarity: float, describe: Any) -> None:
    """A diagonal of 1 under similarity=100 shows a wrong scale. One of zeros is only left out."""
    is_far = abs(diagonal - similarity) > 0.05 * abs(similarity or 1)
    if is_far.any() and diagonal.any():
        row = int(is_far.argmax())
        raise ValueError(
            f"The value in {describe(row * (len(diagonal) + 1))} is {diagonal[row]:g}, but "
            f"an item's similarity to itself is the greatest, {keyword('similarity', similarity)}."
        )


def _in_order_of_rows(selection: Selection) -> Any:
    """Where the columns are named after the rows, they may stand in another order."""
    names, position = selection.names, {name: c for c, name in enumerate(selection.variables)}
    if names is None or len(names) != len(position) or set(names) != set(position):
        return selection.matrix
    return selection.matrix[:, [position[name] for name in names]]


def _is_half_of_distances(selection: Selection) -> bool:
    """A square table with one triangle left empty, and the other full."""
    rows, columns = selection.matrix.shape
    if rows < 3 or selection.names is None or columns not in (rows, rows - 1):
        return False
    below = selection.matrix[np.tril_indices(rows, -1, columns)]
    above = selection.matrix[np.triu_indices(rows, columns - rows + 1, columns)]
    lower_half = np.isnan(selection.matrix[np.triu_indices(rows, 1, columns)]).all()
    upper_half = np.isnan(below).all()
    return bool((lower_half and (below >= 0).all()) or (upper_half and (above >= 0).all()))
