"""`cluster`: from a table or a file to a Tree."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gpuhc.api.tree import Tree
from gpuhc.distances.methods import Method, find_method
from gpuhc.distances.metrics import Metric, find_metric
from gpuhc.engine.build import build_linkage
from gpuhc.support.settings import Settings
from gpuhc.support.validation import RowError
from gpuhc.tables.prepare.fitting import takes_categories
from gpuhc.tables.prepare.points import prepare
from gpuhc.tables.prepare.sources import as_source
from gpuhc.tables.read.cells import quoted
from gpuhc.tree.ordering import check_size

ColumnKey = str | int


class MissingRowsWarning(UserWarning):
    """Rows with missing values were left out of the tree."""


def cluster(
    data: Any,
    method: str | None = None,
    metric: str | Callable[..., float] | None = None,
    *,
    standardize: bool | None = None,
    target: str = "rows",
    columns: ColumnKey | Iterable[ColumnKey] | None = None,
    label: ColumnKey | None = None,
    categories: ColumnKey | Iterable[ColumnKey] | None = None,
    missing: str = "drop",
    optimal_ordering: bool = False,
    p: float | None = None,
    sample_weight: Any = None,
    backend: Any = "auto",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    progress: Any = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: str | Iterable[int] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Tree:
    """Cluster the rows, or the variables, of an array, a data frame or a file.

    Parameters
    ----------
    data
        A NumPy, SciPy sparse, CuPy or PyTorch array, a pandas or Polars frame, or the path of a
        CSV, TSV, Excel, Parquet or .npy file.
    method, metric
        As for `linkage`. The default is Ward on Euclidean distances; average linkage with any
        other metric; and average linkage on 1 − Pearson correlation for target="columns".
    standardize
        Scale each column to mean 0 and sample standard deviation 1. The default does so for
        Euclidean, Manhattan and their family.
    target
        "rows", or "columns" to cluster the variables.
    columns, label, categories
        The variables to use, the column that names the rows, and columns of numbers that are
        category codes. Each is a name or a position from 0.
    missing
        "drop" leaves incomplete rows in no cluster and warns, "pairwise" compares two rows on the
        columns that both have, and "error" refuses.
    sample_weight
        A weight per input row, or the name of the column that holds them.
    optimal_ordering, p, backend, threads, memory_limit, progress
        As for `linkage`.
    separator, decimal, header, skip_rows, encoding, sheet
        How to read a file, where the file itself leaves that open.
    """
    _check_choice("target", target, ("rows", "columns"))
    _check_choice("missing", missing, ("drop", "pairwise", "error"))
    _check_choice("standardize", standardize, (None, True, False))
    if metric is None:
        metric = "euclidean" if target == "rows" else "pearson"
    distance = find_metric(metric, p)
    rule = _choose_method(method, distance, target)
    _check_combination(distance, target, standardize, columns)
    settings = Settings(backend, threads, memory_limit, progress)

    source = as_source(
        data,
        separator=separator,
        decimal=decimal,
        header=header,
        skip_rows=skip_rows,
        encoding=encoding,
        sheet=sheet,
    )
    prepared = prepare(
        source,
        distance,
        standardize=distance.standardize if standardize is None else bool(standardize),
        target=target,
        columns=None if columns is None else _as_list(columns),
        label=label,
        categories=[] if categories is None else _as_list(categories),
        missing=missing,
        sample_weight=sample_weight,
    )
    table = prepared.table
    if missing == "pairwise" and prepared.missing_cells:
        distance = find_metric(metric, p, pairwise=True)
    leaves = int(table.kept.sum())
    if optimal_ordering:
        check_size(leaves)
    if prepared.dropped_rows:
        warnings.warn(
            f"Left out {len(prepared.dropped_rows):,} of the rows for missing values in "
            f"{quoted(prepared.missing_cells)}. They are listed in tree.info['dropped_rows'].",
            MissingRowsWarning,
            stacklevel=2,
        )

    if leaves == 1:
        linkage = np.empty((0, 4))
        how = {"backend": "cpu", "route": "none", "reason": "one row has no merges", "seconds": 0.0}
    else:
        try:
            linkage, how = build_linkage(table.points, rule, distance, prepared.weights, settings)
        except ValueError as error:
            if distance.function is not None and not isinstance(error, RowError):
                raise  # the user's own
            raise ValueError(prepared.in_users_terms(str(error))) from None
    info = {
        "method": rule.name,
        "metric": distance.name,
        "target": target,
        "standardized": table.standardized,
        "missing": missing,
        "columns": prepared.columns,
        "label": table.label if target == "rows" else None,
        "unused_columns": table.unused_columns,
        "constant_columns": table.constant_columns,
        "missing_cells": prepared.missing_cells,
        "dropped_rows": prepared.dropped_rows,
        "notes": prepared.notes,
        **how,
    }
    tree = Tree(linkage, table, info, distance, rule, settings, prepared.weights)
    return tree.reorder() if optimal_ordering else tree


def _as_list(keys: Any) -> list[object]:
    return [keys] if isinstance(keys, str | int | np.integer) else list(keys)


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name}= is one of {', '.join(map(repr, choices))}, not {value!r}.")


def _choose_method(name: str | None, metric: Metric, target: str) -> Method:
    if name is None:
        name = "ward" if metric.suits_ward and target == "rows" else "average"
    method = find_method(name)
    if target == "columns" and method.name.lower().startswith("ward"):
        raise ValueError(
            "Ward cannot cluster variables: it minimizes the variance of points in Euclidean "
            "space, and variables are compared by how they vary together. "
            'Use method="average" or method="complete".'
        )
    return method


def _check_combination(
    metric: Metric, target: str, standardize: bool | None, columns: object
) -> None:
    if metric.name == "precomputed" and (target == "columns" or columns is not None):
        raise ValueError(
            "A matrix of distances has no variables to choose or to cluster. "
            'Leave out columns= and target="columns".'
        )
    if standardize and (takes_categories(metric) or metric.name in ("precomputed", "haversine")):
        raise ValueError(
            f"Standardizing would destroy the meaning of {metric.name} distances. "
            "Leave out standardize=True."
        )
