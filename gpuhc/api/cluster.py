"""`cluster`: from a table or a file to a Tree."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gpuhc.api.tree import Tree
from gpuhc.distances.methods import Method, find_method
from gpuhc.distances.metrics import Metric, find_metric
from gpuhc.engine.build import build_linkage
from gpuhc.engine.constraints import Constraints
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.errors import InputError
from gpuhc.support.keywords import keyword
from gpuhc.support.settings import Settings
from gpuhc.tables.options import ColumnKeys, TableOptions, key_list
from gpuhc.tables.prepare.pairs import read_connectivity
from gpuhc.tables.prepare.points import Preparation, prepare
from gpuhc.tables.prepare.sources import as_source
from gpuhc.tables.read.cells import quoted
from gpuhc.tree.ordering import check_size

_ROOTS = {
    "gower": "the root of the Gower distance",
    "abs_correlation": "the root of 2 × (1 − |r|)",
}


class MissingRowsWarning(UserWarning):
    """Rows with missing values were left out of the tree."""


def cluster(
    data: Any,
    method: str | None = None,
    metric: str | Callable[..., float] | None = None,
    *,
    standardize: bool | str | None = None,
    target: str = "rows",
    columns: ColumnKeys | None = None,
    label: Any = None,
    categories: ColumnKeys | None = None,
    annotate: Any = None,
    log: ColumnKeys | None = None,
    missing: str = "drop",
    similarity: float | None = None,
    unlisted: float | None = None,
    max_height: float | None = None,
    connectivity: Any = None,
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
        CSV, TSV, Excel, Parquet or .npy file. With metric="precomputed", a matrix of distances,
        a sparse one, or a table of (name, name, distance).
    method, metric
        As for `linkage`. The default is Ward on Euclidean distances; average linkage with any
        other metric; and average linkage on 1 − Pearson correlation for target="columns".
        Ward also takes cosine and the correlations, on the unit rows, and Gower, on its root.
    standardize
        True scales each column to mean 0 and sample standard deviation 1, and "robust" to median
        0 and interquartile range 1. The default is True for Euclidean, Manhattan and their
        family, except on rows of unit length.
    target
        "rows", or "columns" to cluster the variables.
    columns, categories, log
        The variables to use, those that hold categories, and those to take as log(1 + x).
        Each is a name or a position from 0, or a list of them. log=True takes all numbers.
    label
        The column that names the rows, a list of names, or a text file with a name on each line.
    annotate
        Columns to keep with the tree and show beside it, which are not clustered; or a data frame
        or dict of such columns. No other unused column is kept.
    missing
        "drop" leaves incomplete rows in no cluster and warns, "pairwise" compares two rows on the
        columns that both have, "median" fills the gaps, and "error" refuses.
    similarity
        The given values are similarities, and this is the greatest: a distance is this − value.
    unlisted
        The distance of each pair that a sparse matrix or a table of pairs leaves out.
    max_height
        Stop before the first merge above this. The clusters that are left join at infinity.
    connectivity
        Only clusters with an edge between them may merge. A sparse matrix by input row, or a
        table or file of pairs of names.
    sample_weight
        A weight per input row, or the name of the column that holds them.
    optimal_ordering, p, backend, threads, memory_limit, progress
        As for `linkage`.
    separator, decimal, header, skip_rows, encoding, sheet
        How to read a file, where the file itself leaves that open.
    """
    options = TableOptions(
        standardize=standardize,
        target=target,
        columns=key_list(columns),
        label=label,
        categories=key_list(categories),
        annotate=annotate,
        log=key_list(log),
        missing=missing,
        sample_weight=sample_weight,
        similarity=similarity,
        unlisted=unlisted,
    )
    constraints = Constraints(max_height=max_height, unlisted=unlisted)
    if metric is None:
        by_target = "euclidean" if target == "rows" else "pearson"
        metric = by_target if similarity is None else "precomputed"
    distance = find_metric(metric, p)
    rule = _choose_method(method, distance, target)
    _check_combination(distance, options, constraints)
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
    prepared = prepare(source, distance, options)
    del source  # a file's text can be larger than all that the tree needs
    table, facts = prepared.table, prepared.facts
    if missing == "pairwise" and facts["missing_cells"]:
        distance = find_metric(metric, p, pairwise=True)
    if connectivity is not None:
        graph = read_connectivity(connectivity, table.names, table.kept)
        constraints = replace(constraints, connectivity=graph)
    if optimal_ordering:
        check_size(int(table.kept.sum()))
    if facts["dropped_rows"]:
        warnings.warn(
            f"Left out {len(facts['dropped_rows']):,} of the rows for missing values in "
            f"{quoted(facts['missing_cells'])}. They are listed in tree.info['dropped_rows'].",
            MissingRowsWarning,
            stacklevel=2,
        )

    linkage, how = _build(prepared, rule, distance, settings, constraints)
    info = {
        "method": rule.name,
        "metric": distance.name,
        "target": target,
        "missing": missing,
        **facts,
        **_asked_for(options, constraints),
        **how,
        "notes": facts["notes"] + how.get("notes", []),
    }
    if distance.for_method(rule).is_root:
        info["built_on"] = _ROOTS.get(distance.name, f"the unit {target}")
        info["notes"].append(
            f"The {rule.name} method works on {info['built_on']}, so its heights are not "
            f"{distance.name} distances."
        )
    tree = Tree(linkage, table, info, distance, rule, settings, prepared.weights)
    return tree.reorder() if optimal_ordering else tree


def _build(
    prepared: Preparation,
    method: Method,
    metric: Metric,
    settings: Settings,
    constraints: Constraints,
) -> tuple[HostArray, dict[str, Any]]:
    table, weights = prepared.table, prepared.weights
    if table.kept.sum() == 1:
        how = {"backend": "cpu", "route": "none", "reason": "one row has no merges", "seconds": 0.0}
        return np.empty((0, 4)), how
    try:
        return build_linkage(
            table.points, method, metric.for_method(method), weights, settings, constraints
        )
    except InputError as error:
        raise prepared.in_users_terms(error) from None


def _asked_for(options: TableOptions, constraints: Constraints) -> dict[str, Any]:
    numbers = {
        "similarity": options.similarity,
        "unlisted": constraints.unlisted,
        "max_height": constraints.max_height,
    }
    asked: dict[str, Any] = {name: float(n) for name, n in numbers.items() if n is not None}
    return asked | ({} if constraints.connectivity is None else {"connectivity": True})


def _choose_method(name: str | None, metric: Metric, target: str) -> Method:
    if name is None:
        is_ward = metric.suits_ward and not metric.is_given and target == "rows"
        name = "ward" if is_ward else "average"
    method = find_method(name)
    if not metric.goes_with(method):
        ward = "ward, " * (metric.under_root is not None)
        raise ValueError(
            f"{method.name} linkage is not defined for {metric.name} distances. Use {ward}"
            f"{keyword('method', 'average')} or {keyword('method', 'complete')}."
        )
    return method


def _check_combination(metric: Metric, options: TableOptions, constraints: Constraints) -> None:
    def refuse(problem: str, **values: object) -> None:
        for name, value in values.items():
            if value is not None:
                raise ValueError(f"{keyword(name)} {problem}.")

    if metric.is_given:
        refuse(
            "is for variables, and given distances have none. Leave it out",
            target=None if options.target == "rows" else options.target,
            categories=options.categories if options.annotate is None else None,
            log=options.log,
            missing=options.missing if options.missing == "median" else None,
        )
    else:
        given = f"is for given distances. Use {keyword('metric', 'precomputed')} with it"
        refuse(given, similarity=options.similarity, unlisted=constraints.unlisted)
    if options.standardize and (metric.takes_categories or metric.is_given or metric.on_globe):
        raise ValueError(
            f"Standardizing would destroy the meaning of {metric.name} distances. "
            f"Leave out {keyword('standardize', options.standardize)}."
        )
    if metric.on_globe:
        refuse("would move places on the globe. Leave it out", log=options.log)
    if metric.name == "haversine" and np.pi < constraints.ceiling < np.inf:
        raise ValueError(
            f"Haversine distances are in radians, so none is above π, let alone "
            f"{constraints.ceiling:g}. For kilometres, use {keyword('metric', 'km')}."
        )
