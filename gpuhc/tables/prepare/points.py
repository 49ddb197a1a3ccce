"""From a user's data to the points that get clustered."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gpuhc.distances.metrics import Metric
from gpuhc.support.errors import InputError
from gpuhc.support.keywords import keyword
from gpuhc.support.validation import is_sparse
from gpuhc.tables.options import TableOptions
from gpuhc.tables.prepare import distances, gaps, matrices, statistics, watching
from gpuhc.tables.prepare.columns import Column, read_number_column
from gpuhc.tables.prepare.encoding import NUMBER, Encoding, Floats, spread_out
from gpuhc.tables.prepare.fitting import ROBUST, STANDARD, encoding_notes, fit_encoding
from gpuhc.tables.prepare.gaps import Flags
from gpuhc.tables.prepare.keeping import with_kept_columns
from gpuhc.tables.prepare.prepared import PreparedTable
from gpuhc.tables.prepare.roles import Roles, find_roles
from gpuhc.tables.prepare.selection import Selection, select
from gpuhc.tables.read.cells import quoted
from gpuhc.tables.read.frames import array_table
from gpuhc.tables.read.table import Table, array_place, column_names, find_columns

# From these many columns, unit rows and nameless numbers are taken for an embedding.
_FEWEST_UNIT_COLUMNS, _FEWEST_NAMELESS_COLUMNS = 16, 64
_NAMELESS = re.compile(r"(V|e|emb|embedding|dim)?[_ ]?\d+")


@dataclass(frozen=True)
class Preparation:
    table: PreparedTable
    weights: Floats | None  # per leaf
    # The user's words for a row and for a column of the points.
    describe_leaf: Callable[[int], str]
    describe_column: Callable[[int], str]
    # What was read, left out and changed, for the tree's `info`.
    facts: dict[str, Any] = field(default_factory=dict)

    def in_users_terms(self, error: InputError) -> ValueError:
        return ValueError(error.worded(self.describe_leaf, self.describe_column))


def prepare(source: Any, metric: Metric, options: TableOptions) -> Preparation:
    """`source` is what `as_source` gives."""
    if not (source.length if isinstance(source, Table) else source.shape[0]):
        raise ValueError("The table has no rows. Give at least one.")
    roles = find_roles(options, _column_names(source, options))
    in_place = None
    if roles.needs_table and not isinstance(source, Table):
        if not isinstance(source, np.ndarray):
            raise ValueError(
                "Sparse and GPU arrays have no column of names, categories, weights or "
                f"annotations. Give {keyword('label')} a list, and {keyword('annotate')} a dict."
            )
        source = array_table(source)
    elif not (isinstance(source, Table) or (metric.is_given and is_sparse(source))):
        source = matrices.to_matrix(source)
        copy = watching.copy_if_small(source)
        source, in_place = copy, source if copy is source else None

    weights = options.sample_weight
    if roles.weight is not None:
        if options.target == "columns":
            raise ValueError("A column of weights needs a table whose rows are clustered.")
        weights = read_number_column(source, roles.weight).values
    prepare_items = _prepare_distances if metric.is_given else _prepare_measurements
    preparation = prepare_items(source, roles, metric, options, weights)
    table = with_kept_columns(preparation.table, source, roles)
    facts = {
        "standardized": table.standardized,
        "scaling": None,
        "log": [],
        "embeddings": table.embedded,
        "columns": [],
        "label": table.label if options.target == "rows" else None,
        "annotations": [] if table.annotations is None else list(table.annotations.columns),
        "unused_columns": table.unused_columns,
        "constant_columns": table.constant_columns,
        "missing_cells": {},
        "dropped_rows": [],
        **preparation.facts,
    }
    table = table if in_place is None else watching.watched(table, in_place)
    return replace(preparation, table=table, facts=facts)


def _column_names(source: Any, options: TableOptions) -> list[str]:
    if isinstance(source, Table):
        return list(source.columns)
    keys = options.columns, options.label, options.categories, options.annotate
    if all(key is None for key in keys) and not isinstance(options.sample_weight, str):
        return []
    return _numbered(source.shape[1] if source.ndim == 2 else 1)


def _numbered(count: int) -> list[str]:
    return [f"V{position}" for position in range(1, count + 1)]


def _prepare_distances(
    source: Any, roles: Roles, _: Metric, options: TableOptions, weights: Any
) -> Preparation:
    selection = distances.select_distances(source, roles, options)
    kept = np.ones(distances.count_points(selection.matrix), bool)
    if (names := roles.names_of(len(kept), "rows")) is not None:
        selection.names, selection.label = names, None
    table = PreparedTable(
        selection.matrix,
        selection.names,
        kept,
        None,
        None,
        unused_columns=selection.unused,
        label=selection.label,
        similarity=options.similarity,
    )
    return Preparation(
        table,
        _weights(weights, kept, selection.place),
        selection.describe_row,
        lambda leaf: f"column {quoted([selection.names[leaf]]) if selection.names else leaf}",
        {"notes": selection.notes},
    )


def _prepare_measurements(
    source: Any, roles: Roles, metric: Metric, options: TableOptions, weights: Any
) -> Preparation:
    of_rows = options.target == "rows"
    if roles.columns is None and not metric.takes_categories:
        distances.refuse_pairs(source)
    if isinstance(source, Table):
        selection = select(source, roles, metric, of_rows=of_rows)
    else:
        selection = _select_from_matrix(source, roles.columns)
    if roles.columns is None and (metric.standardize or metric.euclidean or not of_rows):
        distances.refuse_distances(selection)
    if of_rows and roles.names is not None:
        selection.names = roles.names_of(selection.matrix.shape[0], "rows")
        selection.label = "name" if "name" not in getattr(source, "columns", ()) else None

    kept, missing_cells = gaps.rows_to_keep(selection, options.missing)
    logged = _logged_variables(selection, options.log)
    present = replace(selection, matrix=matrices.take_rows(selection.matrix, kept))
    weights_by_row = _weights(weights, kept, selection.place) if of_rows else None
    is_unit = of_rows and not selection.categories and statistics.has_unit_rows(present.matrix)
    scaling, notes = _scaling(metric, options, is_unit)
    encoding = fit_encoding(
        present, metric, scaling, weights_by_row, log=logged, fills=options.missing == "median"
    )
    table = PreparedTable(
        encoding.apply(present.matrix),
        selection.names,
        kept,
        _values(present) if of_rows else None,
        encoding,
        standardized=scaling is not None,
        unused_columns=selection.unused,
        constant_columns=[selection.variables[c] for c in np.flatnonzero(np.isinf(encoding.scale))],
        label=selection.label,
        embedded=of_rows and is_embedding(encoding, is_unit),
    )
    facts = {
        "scaling": scaling,
        "log": replace(encoding, variables=logged).columns(),
        "columns": encoding.columns(),
        "missing_cells": missing_cells,
        "dropped_rows": np.flatnonzero(~kept).tolist(),
        "notes": [*selection.notes, *notes, *encoding_notes(present, metric, encoding)],
    }
    rows, owners = np.flatnonzero(kept), encoding.owners()

    def describe_row(leaf: int) -> str:
        return selection.describe_row(int(rows[leaf]))

    def describe_variable(column: int) -> str:
        return f"column {quoted([selection.variables[owners[column]]])}"

    if of_rows:
        return Preparation(table, weights_by_row, describe_row, describe_variable, facts)
    table = _of_variables(table, present, roles)
    weights = _weights(weights, table.kept, describe_variable)
    return Preparation(table, weights, describe_variable, describe_row, facts)


def _of_variables(table: PreparedTable, present: Selection, roles: Roles) -> PreparedTable:
    """The same table, turned so that its variables are the items."""
    names = table.names or [str(row) for row in range(len(table.kept))]
    turned = replace(
        present,
        matrix=present.matrix.T,
        variables=column_names(names[row] for row in np.flatnonzero(table.kept)),
    )
    return replace(
        table,
        points=matrices.transpose(table.points),
        names=roles.names_of(len(present.variables), "variables") or present.variables,
        kept=np.ones(len(present.variables), bool),
        values=_values(turned),
        encoding=None,
        target="columns",
        label="variable",
    )


def _select_from_matrix(matrix: Any, columns: list[str] | None) -> Selection:
    if matrix.ndim == 1:
        if len(matrix) > 1 and distances.points_in_condensed(len(matrix)):
            raise ValueError(
                f"These {len(matrix):,} numbers could be condensed distances or one variable. Use "
                f"{keyword('metric', 'precomputed')} for distances, or reshape(-1, 1) for a "
                "variable."
            )
        matrix = matrix.reshape(-1, 1)
    if columns is not None:
        matrix = matrix[:, [int(name[1:]) - 1 for name in columns]]
    if not matrix.shape[1]:
        raise ValueError("There are no columns to cluster. Give at least one.")
    return Selection(matrix, columns or _numbered(matrix.shape[1]), array_place)


def _scaling(metric: Metric, options: TableOptions, is_unit: bool) -> tuple[str | None, list[str]]:
    if options.standardize is not None:
        return (
            ROBUST if options.standardize == ROBUST else STANDARD if options.standardize else None,
            [],
        )
    if metric.standardize and is_unit:
        return None, ["The rows have unit length, so the columns were not standardized."]
    return STANDARD if metric.standardize else None, []


def _logged_variables(selection: Selection, log: list[object] | None) -> list[str]:
    if not log:
        return []
    kinds = zip(
        selection.variables, selection.kinds or [NUMBER] * len(selection.variables), strict=True
    )
    numbers = [name for name, kind in kinds if kind == NUMBER]
    logged = numbers
    if log[0] is not True:
        known = [*selection.variables, *selection.vectors, *selection.unused]
        logged = spread_out(find_columns(log, known), selection.vectors)
    if others := [name for name in logged if name not in {*numbers}]:
        raise ValueError(
            f"{keyword('log')} takes columns of numbers that are clustered, and "
            f"{quoted(others)} is not one."
        )
    gaps.check_logarithms(
        selection.matrix, np.isin(selection.variables, logged), selection.describe_cell
    )
    return logged


def is_embedding(encoding: Encoding, is_unit: bool) -> bool:
    width = len(encoding.variables)
    if width == sum(encoding.vectors.values()) or (is_unit and width >= _FEWEST_UNIT_COLUMNS):
        return True
    return width >= _FEWEST_NAMELESS_COLUMNS and all(map(_NAMELESS.fullmatch, encoding.variables))


def _weights(sample_weight: Any, kept: Flags, place: Callable[[int], str]) -> Floats | None:
    if sample_weight is None:
        return None
    weights = np.asarray(matrices.to_host(matrices.to_matrix(sample_weight)))
    if weights.shape != kept.shape or weights.dtype.kind not in "biuf":
        raise ValueError(
            f"{keyword('sample_weight')} needs one number for each of the {len(kept):,} items."
        )
    if (bad := kept & ~(np.isfinite(weights) & (weights > 0))).any():
        row = int(bad.argmax())
        raise ValueError(f"The weight of {place(row)} is {weights[row]}. Give one above 0.")
    return weights[kept].astype(np.float64)


def _values(selection: Selection) -> pd.DataFrame | None:
    matrix = selection.matrix
    if not isinstance(matrix, np.ndarray):
        return None
    numbers = matrix.view(np.uint8) if matrix.dtype == bool else matrix
    frame = pd.DataFrame(numbers, columns=selection.variables, copy=False)
    if not selection.categories:
        return frame
    columns: dict[str, Any] = dict(frame.items())
    for name, kind in zip(selection.variables, selection.kinds, strict=True):
        if name in selection.categories:
            codes = columns[name].to_numpy()
            columns[name] = Column(kind, codes, selection.categories[name]).series()
    return pd.DataFrame(columns)
