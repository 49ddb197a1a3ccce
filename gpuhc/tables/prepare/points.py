"""From a user's data to the points that get clustered."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from gpuhc.distances.metrics import Metric
from gpuhc.support.validation import is_sparse, looks_like_distances
from gpuhc.tables.options import TableOptions, key_list
from gpuhc.tables.prepare import matrices
from gpuhc.tables.prepare.columns import read_column, read_number_column
from gpuhc.tables.prepare.distances import (
    count_points,
    is_half_of_distances,
    points_in_condensed,
    select_distances,
)
from gpuhc.tables.prepare.encoding import INDICATORS, RANK, Floats
from gpuhc.tables.prepare.fitting import encoding_notes, fit_encoding, takes_categories
from gpuhc.tables.prepare.prepared import PreparedTable
from gpuhc.tables.prepare.selection import Selection, select
from gpuhc.tables.read.cells import quoted
from gpuhc.tables.read.table import Table, array_place, column_names, find_columns, frame_table

Flags = npt.NDArray[np.bool_]
_LARGEST_COPY = 16 * 2**20  # bytes
_POSITION = re.compile(r"\b([Rr]ow|[Cc]olumn) (\d+)(?: \(counting from 0\))?")


@dataclass(frozen=True)
class Preparation:
    table: PreparedTable
    weights: Floats | None  # per leaf
    describe_leaf: Callable[[int], str]
    notes: list[str]
    columns: list[str] = field(default_factory=list)  # those that were used
    dropped_rows: list[int] = field(default_factory=list)  # positions in the input, from 0
    missing_cells: dict[str, int] = field(default_factory=dict)

    def in_users_terms(self, message: str) -> str:
        """Replace positions in the points by the rows and columns that the user knows."""
        table = self.table
        if table.target == "columns":
            columns = None if table.values is None else list(table.values.columns)
        elif table.encoding is None:
            columns = table.names
        else:
            columns = None if INDICATORS in table.encoding.kinds else self.columns

        def place(found: re.Match[str]) -> str:
            if found[1].lower() == "row":
                text = self.describe_leaf(int(found[2]))
            elif columns:
                word = "row" if table.target == "columns" else "column"
                text = f"{word} {quoted([columns[int(found[2])]])}"
            else:
                return found[0]
            return text if found[1].islower() else text[0].upper() + text[1:]

        return _POSITION.sub(place, message)


def prepare(source: Any, metric: Metric, options: TableOptions) -> Preparation:
    standardize = metric.standardize if options.standardize is None else bool(options.standardize)
    target, columns, label = options.target, options.columns, options.label
    categories, missing = options.categories or [], options.missing
    sample_weight = options.sample_weight
    annotated = []
    if options.annotate is not None:
        annotated = find_columns(key_list(options.annotate) or [], list(source.columns))
        whole, others = source, {n: c for n, c in source.columns.items() if n not in annotated}
        source = replace(source, columns=others, headers=list(others))
    if isinstance(source, np.ndarray) and (categories or label is not None):
        source = frame_table(source)
    if not (source.length if isinstance(source, Table) else source.shape[0]):
        raise ValueError("The table has no rows. Give at least one.")
    if type(source) is np.ndarray and source.nbytes <= _LARGEST_COPY:
        source = source.copy()  # the tree keeps its points, and the caller may reuse the array
    if not isinstance(source, Table) and (categories or label is not None):
        raise ValueError("label= and categories= need a data frame, a NumPy array or a file.")
    if metric.name == "precomputed":
        return _prepare_distances(source, label, sample_weight)

    weight_column = None
    if isinstance(sample_weight, str):
        if not isinstance(source, Table) or target == "columns":
            raise ValueError("A column of weights needs a table whose rows are clustered.")
        weight_column = find_columns([sample_weight], list(source.columns))[0]
        sample_weight = read_number_column(source, weight_column).values
    if isinstance(source, Table):
        selection = select(
            source,
            columns=columns,
            label=label,
            categories=categories,
            weights=weight_column,
            takes_categories=takes_categories(metric) and target == "rows",
        )
    else:
        selection = _select_from_matrix(source, columns)
    if columns is None and (metric.standardize or metric.euclidean or target == "columns"):
        _refuse_distances(selection)

    kept, missing_cells = _rows_to_keep(selection, missing)
    present = replace(selection, matrix=matrices.take_rows(selection.matrix, kept))
    if target == "rows":
        preparation = _prepare_rows(source, present, kept, metric, standardize, sample_weight)
    else:
        preparation = _prepare_columns(present, kept, metric, standardize, sample_weight)
    if annotated:
        notes = pd.DataFrame({name: read_column(whole, name).series() for name in annotated})
        preparation = replace(preparation, table=replace(preparation.table, annotations=notes))
    return replace(
        preparation,
        columns=selection.variables,
        dropped_rows=np.flatnonzero(~kept).tolist(),
        missing_cells=missing_cells,
    )


def _prepare_rows(
    source: Any,
    selection: Selection,
    kept: Flags,
    metric: Metric,
    standardize: bool,
    sample_weight: Any,
) -> Preparation:
    rows = np.flatnonzero(kept)
    weights = _weights(sample_weight, kept, selection.place)
    encoding = fit_encoding(selection, metric, standardize, weights)
    table = PreparedTable(
        encoding.apply(selection.matrix),
        selection.names,
        kept,
        _values(selection),
        encoding,
        standardized=standardize,
        unused_columns=selection.unused,
        constant_columns=[selection.variables[c] for c in np.flatnonzero(np.isinf(encoding.scale))],
        label=selection.label,
    )
    notes = [*selection.notes, *encoding_notes(selection, metric, encoding)]
    return Preparation(
        table, weights, lambda leaf: _describe_row(selection, int(rows[leaf])), notes
    )


def _prepare_columns(
    selection: Selection, kept: Flags, metric: Metric, standardize: bool, sample_weight: Any
) -> Preparation:
    def describe(leaf: int) -> str:
        return f"column {quoted([selection.variables[leaf]])}"

    every_variable = np.ones(len(selection.variables), bool)
    encoding = fit_encoding(replace(selection, kinds=[]), metric, standardize, None)
    names = selection.names or [str(row) for row in range(len(kept))]
    transposed = replace(
        selection,
        matrix=selection.matrix.T,
        variables=column_names(names[row] for row in np.flatnonzero(kept)),
        categories={},
    )
    table = PreparedTable(
        matrices.transpose(encoding.apply(selection.matrix)),
        selection.variables,
        every_variable,
        _values(transposed),
        None,
        target="columns",
        standardized=standardize,
        unused_columns=selection.unused,
        constant_columns=[selection.variables[c] for c in np.flatnonzero(np.isinf(encoding.scale))],
        label="variable",
    )
    return Preparation(
        table, _weights(sample_weight, every_variable, describe), describe, selection.notes
    )


def _prepare_distances(source: Any, label: object | None, sample_weight: Any) -> Preparation:
    selection = select_distances(source, label)
    kept = np.ones(count_points(selection.matrix), bool)
    table = PreparedTable(
        selection.matrix, selection.names, kept, None, None, label=selection.label
    )
    return Preparation(
        table,
        _weights(sample_weight, kept, selection.place),
        lambda leaf: _describe_row(selection, leaf),
        selection.notes,
    )


def _select_from_matrix(matrix: Any, columns: Sequence[object] | None) -> Selection:
    if matrix.ndim == 1:
        if len(matrix) > 1 and points_in_condensed(len(matrix)):
            raise ValueError(
                f"These {len(matrix):,} numbers could be condensed distances or one variable. "
                'Use metric="precomputed" for distances, or reshape(-1, 1) for a variable.'
            )
        matrix = matrix.reshape(-1, 1)
    names = [f"V{position}" for position in range(1, matrix.shape[1] + 1)]
    if columns is not None:
        names = find_columns(columns, names)
        matrix = matrix[:, [int(name[1:]) - 1 for name in names]]
    if not names:
        raise ValueError("There are no columns to cluster. Give at least one.")
    return Selection(matrix, names, array_place)


def _refuse_distances(selection: Selection) -> None:
    if is_sparse(selection.matrix):
        return
    if looks_like_distances(_in_order_of_rows(selection)) or is_half_of_distances(selection):
        raise ValueError(
            "The table looks like a square matrix of distances. If it is, use "
            'metric="precomputed". If its rows are measurements, name the variables with columns=.'
        )


def _in_order_of_rows(selection: Selection) -> Any:
    """Where the columns are named after the rows, they may stand in another order."""
    names, position = selection.names, {name: c for c, name in enumerate(selection.variables)}
    if names is None or len(names) != len(position) or set(names) != set(position):
        return selection.matrix
    return selection.matrix[:, [position[name] for name in names]]


def _rows_to_keep(selection: Selection, missing: str) -> tuple[Flags, dict[str, int]]:
    """The rows to cluster, and the count of missing cells in each column that has some."""
    matrix = selection.matrix

    def first_cell(rows: Flags, test: Any) -> str:
        row = int(rows.argmax())
        column = selection.variables[test(matrices.one_row(matrix, row)).argmax()]
        return f"{_describe_row(selection, row)}, column {quoted([column])}"

    incomplete = matrices.flagged_rows(matrix, lambda cells: ~np.isfinite(cells))
    if not incomplete.any():
        return ~incomplete, {}
    if (infinite := matrices.flagged_rows(matrix, np.isinf)).any():
        raise ValueError(
            f"The value in {first_cell(infinite, np.isinf)} is infinite. "
            "Correct it, or leave the cell empty to have it count as missing."
        )
    if missing == "error":
        raise ValueError(
            f"The value in {first_cell(incomplete, np.isnan)} is missing. Fill it in, or use "
            'missing="drop" to leave such rows out or missing="pairwise" to keep them.'
        )
    counts = matrices.missing_per_column(matrix)
    worst_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    missing_cells = {selection.variables[c]: int(counts[c]) for c in worst_first}
    if counts.max() == matrix.shape[0] or (missing == "drop" and incomplete.all()):
        raise ValueError(
            f"Every row has a missing value, most often in column {quoted(missing_cells, 1)}. "
            'Choose other columns with columns=, or use missing="pairwise".'
        )
    if missing == "drop":
        return ~incomplete, missing_cells
    if is_sparse(matrix):
        raise ValueError('Sparse rows cannot hold missing values. Use missing="drop".')
    # A row with no value at all has no distance to anything.
    return matrices.flagged_rows(matrix, np.isfinite), missing_cells


def _weights(sample_weight: Any, kept: Flags, place: Callable[[int], str]) -> Floats | None:
    if sample_weight is None:
        return None
    weights = np.asarray(matrices.to_host(matrices.to_matrix(sample_weight)))
    if weights.shape != kept.shape or weights.dtype.kind not in "biuf":
        raise ValueError(f"sample_weight= needs one number for each of the {len(kept):,} items.")
    if (bad := kept & ~(np.isfinite(weights) & (weights > 0))).any():
        row = int(bad.argmax())
        raise ValueError(f"The weight of {place(row)} is {weights[row]}. Give one above 0.")
    return weights[kept].astype(np.float64)


def _describe_row(selection: Selection, row: int) -> str:
    place = selection.place(row)
    if selection.label is None or selection.names is None:
        return place
    name = quoted([selection.names[row]])
    return place if place.endswith(name) else f"{place} ({name})"


def _values(selection: Selection) -> pd.DataFrame | None:
    if not isinstance(selection.matrix, np.ndarray):
        return None
    frame = pd.DataFrame(selection.matrix, columns=selection.variables, copy=False)
    if not selection.categories:
        return frame
    columns: dict[str, Any] = dict(frame.items())
    for name, kind in zip(selection.variables, selection.kinds, strict=True):
        if name in selection.categories:
            codes = np.nan_to_num(columns[name].to_numpy(), nan=-1).astype(np.int64)
            columns[name] = pd.Categorical.from_codes(
                codes, selection.categories[name], ordered=kind == RANK
            )
    return pd.DataFrame(columns)
