"""Tables with a row for each pair of things: listed distances, and the edges of a graph."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
from scipy import sparse

from gpuhc.distances.listed import fold_pairs
from gpuhc.support.errors import InputError, Row
from gpuhc.support.keywords import keyword
from gpuhc.support.validation import is_sparse, on_host
from gpuhc.tables.prepare.columns import read_number_column
from gpuhc.tables.prepare.identifiers import is_text
from gpuhc.tables.prepare.matrices import Floats
from gpuhc.tables.prepare.roles import Roles
from gpuhc.tables.prepare.selection import NOT_CHOSEN, Selection
from gpuhc.tables.prepare.similarities import as_distances
from gpuhc.tables.prepare.sources import as_source
from gpuhc.tables.read.cells import cell_text, quoted
from gpuhc.tables.read.frames import array_table
from gpuhc.tables.read.headings import names_a_distance, names_a_pair
from gpuhc.tables.read.table import Table, series_text

Indices = npt.NDArray[np.integer[Any]]
_LONGEST_LOOK = 10_000  # rows


def looks_like_pairs(table: Table) -> bool:
    """Whether two columns of names, drawn from one set, stand before a value."""
    if len(table.columns) < 3:
        return False
    first, second, third = list(table.columns)[:3]
    if is_text(table, third):
        return False
    if names_a_pair(*map(table.header, (first, second, third))):
        return True
    if not (is_text(table, first) and is_text(table, second)):
        return False
    if len(table.columns) == 3 and names_a_distance(table.header(third)):
        return True
    left, right = (table.columns[name][:_LONGEST_LOOK].tolist() for name in (first, second))
    if len(set(zip(left, right, strict=True))) < 0.9 * len(left):
        return False  # two categories
    shared = len({*left} & {*right}) / min(len({*left}), len({*right}))
    if table.headers is None:
        return shared > 0 or len(table.columns) == 3
    return shared >= 1 / 4 and len(table.columns) == 3


def select_pairs(table: Table, roles: Roles, similarity: float | None) -> Selection:
    """(name, name, value) as a sparse matrix with each pair once, above the diagonal."""
    columns = list(table.columns)[:3] if roles.columns is None else roles.columns
    if len(columns) != 3:
        raise ValueError(
            f"For a table of pairs, {keyword('columns')} takes three: two names and their value."
        )
    ends, names = _factorized(table, columns[:2], in_order=roles.names is None)
    if roles.names is not None:
        ends, names = _positions(table, ends, names, roles.names)[ends], roles.names

    def describe(pair: int) -> str:
        return f"{table.place(pair)} ({quoted(names[end] for end in ends[pair])})"

    values = read_number_column(table, columns[2]).values
    items = Selection(
        sparse.coo_array((len(names), len(names))),
        [],
        lambda item: quoted([names[item]]),
        names=names,
        unused={name: NOT_CHOSEN for name in table.columns if name not in columns},
        notes=[*table.notes, f"Read {quoted(columns)} as two names and their value."],
    )
    return _upper_triangle(ends[:, 0], ends[:, 1], values, similarity, items, describe)


def select_sparse(matrix: Any, similarity: float | None) -> Selection:
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"A sparse matrix of distances must be square, but this one is {matrix.shape}. "
            "For rows of measurements, choose another metric."
        )
    listed = matrix.tocoo()

    def describe(pair: int) -> str:
        return f"row {listed.row[pair]}, column {listed.col[pair]} (counting from 0)"

    items = Selection(matrix, [], "row {}".format)
    return _upper_triangle(listed.row, listed.col, listed.data, similarity, items, describe)


def read_connectivity(graph: Any, names: list[str] | None, kept: npt.NDArray[np.bool_]) -> Any:
    """A sparse graph by leaf, from a matrix by item or from pairs of names."""
    count = len(kept)
    if isinstance(graph, str | os.PathLike) and not str(graph).endswith(".npy"):
        is_parquet = str(graph).lower().endswith((".parquet", ".pq"))
        graph = as_source(graph, header=None if is_parquet else False)
    elif not is_sparse(graph):
        graph = as_source(graph)
    if (
        not isinstance(graph, Table)
        and graph.shape[1:] == (2,) != (count,)
        and not is_sparse(graph)
    ):
        graph = array_table(on_host(graph))
    if isinstance(graph, Table):
        graph = _edges(graph, names or list(map(str, range(count))))
    if graph.shape != (count, count):
        raise ValueError(
            f"{keyword('connectivity')} has the shape {graph.shape}, but there are {count:,} items "
            "to cluster. Give a row and a column for each, or pairs of their names."
        )
    graph = sparse.csr_array(graph if is_sparse(graph) else on_host(graph))
    return graph if kept.all() else graph[kept][:, kept]


def _edges(table: Table, names: list[str]) -> Any:
    columns = list(table.columns)[:2]
    if len(columns) < 2:
        raise ValueError(f"{keyword('connectivity')} needs two columns of names, and has one.")
    top = {cell_text(table.columns[name][:1].tolist()[0]) for name in columns if table.length}
    if table.headers is None and table.row_numbers is not None and top.isdisjoint(names):
        table = replace(  # without its header
            table,
            columns={name: table.text(name)[1:] for name in columns},
            length=table.length - 1,
            row_numbers=table.row_numbers[1:],
        )
    try:
        ends, found = _factorized(table, columns, in_order=False)
        ends = _positions(table, ends, found, names)[ends]
    except ValueError as error:
        raise ValueError(f"{keyword('connectivity')}: {error}") from None
    return sparse.coo_array((np.ones(len(ends), bool), ends.T), (len(names), len(names)))


def _factorized(table: Table, columns: list[str], *, in_order: bool) -> tuple[Indices, list[str]]:
    """(pairs, 2) positions among the names, which are as first seen, or if numbers `in_order`."""
    cells = [table.columns[name] for name in columns]
    are_numbers = all(column.dtype.kind in "iuf" for column in cells)
    if are_numbers:
        both = np.column_stack([table.typed(name).to_numpy() for name in columns])
    else:
        both = np.column_stack([table.text(name).astype(object) for name in columns])
    codes, found = pd.factorize(both.ravel())
    names = series_text(pd.Series(found)).tolist()
    names = [name.removesuffix(".0") for name in names] if are_numbers else names
    is_absent = (codes < 0) | (codes == (names.index("") if "" in names else -1))
    for cell in np.flatnonzero(is_absent)[:1].tolist():
        raise ValueError(f"A name is missing in {table.place(cell // 2)}. Fill it in.")
    if in_order and all(map(str.isdecimal, names)):
        order = sorted(range(len(names)), key=lambda code: (len(names[code]), names[code]))
        codes, names = np.argsort(order)[codes], [names[code] for code in order]
    return codes.reshape(-1, 2), names


def _positions(table: Table, ends: Indices, found: list[str], names: list[str]) -> Indices:
    """Where each name that was found stands among the given ones."""
    position: dict[str, int] = {}
    for place, name in enumerate(names):
        position[name] = -2 if name in position else place
    places = np.array([position.get(name, -1) for name in found], np.int64)
    for pair, side in np.argwhere(places[ends] < 0)[:1].tolist():
        code = ends[pair, side]
        problem = "names several items" if places[code] == -2 else "is not among the names"
        raise ValueError(
            f"In {table.place(pair)}, {quoted([found[code]])} {problem} ({quoted(names, 3)}). "
            f"Correct it, or choose the names with {keyword('label')}."
        )
    return places


def _upper_triangle(
    first: Indices,
    second: Indices,
    values: Floats,
    similarity: float | None,
    items: Selection,
    describe: Callable[[int], str],
) -> Selection:
    """`items`, whose matrix so far has only its shape, with the pairs as that matrix."""
    distances = as_distances(values, similarity, describe)
    if similarity is not None:
        distances[first == second] = 0  # aligners give a sequence a little less than the greatest
    try:
        matrix, unequal = fold_pairs(items.matrix.shape[0], first, second, distances)
    except InputError as error:
        row, column = (part.position for part in error.args if isinstance(part, Row))
        where = describe(np.flatnonzero((first == row) & (second == column))[-1])
        raise ValueError(f"See {where}. {error.worded(items.place, items.place)}") from None
    pairs = "1 pair is" if unequal == 1 else f"{unequal:,} pairs are"
    averaged = [f"{pairs} listed both ways with unequal values, which were averaged."] * (
        unequal > 0
    )
    return replace(items, matrix=matrix, notes=items.notes + averaged)
