"""New rows, checked and prepared as the tree's own were."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gpuhc.distances.metrics import Metric
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.keywords import keyword
from gpuhc.support.validation import as_numbers, is_sparse, on_host, rounding_slack
from gpuhc.tables.options import TableOptions
from gpuhc.tables.prepare import matrices
from gpuhc.tables.prepare.columns import read_number_column
from gpuhc.tables.prepare.new_rows import read_new_rows
from gpuhc.tables.prepare.points import prepare
from gpuhc.tables.prepare.prepared import PreparedTable
from gpuhc.tables.prepare.sources import as_source
from gpuhc.tables.read.table import Table

_CELLS = 1 << 20


def new_points(
    new: Any, prepared: PreparedTable, info: dict[str, Any], metric: Metric
) -> tuple[Any, HostArray]:
    """The points of the usable rows, and which rows those are, by the rule for missing values."""
    missing, encoding = info.get("missing", "drop"), prepared.encoding
    if encoding is None:
        points = matrices.to_host(_new_variables(new, prepared, info, metric))
    else:
        points = matrices.to_host(encoding.apply(read_new_rows(new, encoding)))
    for row in np.flatnonzero(matrices.flagged_rows(points, np.isinf))[:1]:
        raise ValueError(f"New row {row} has an infinite value. Correct it.")
    usable = ~matrices.flagged_rows(points, np.isnan)
    if missing == "error" and not usable.all():
        raise ValueError(
            f"New row {usable.argmin()} has a missing value, and the tree has "
            f"{keyword('missing', 'error')}. Fill it in, or leave the row out."
        )
    if missing == "pairwise" and not is_sparse(points):
        usable |= matrices.flagged_rows(points, np.isfinite)
    return matrices.take_rows(points, usable), usable


def new_distances(
    new: Any, prepared: PreparedTable, unlisted: float | None
) -> Iterator[tuple[int, HostArray]]:
    """Blocks of (new rows, leaves), each with its first row. A pair that is not listed is inf."""
    n, given = len(prepared.kept), _as_matrix(new, prepared.names)
    if len(given.shape) != 2 or given.shape[1] != n:
        raise ValueError(
            f"The tree was built on distances, so give each new row's distance to all {n:,} of "
            f"its rows, in their order. The shape here is {given.shape}."
        )
    if is_sparse(given) and unlisted is None and given.nnz < given.shape[0] * n:
        raise ValueError(
            f"Some of the new distances are missing, and the tree has no {keyword('unlisted')}."
        )
    step = _CELLS // n + 1
    for start in range(0, max(given.shape[0], 1), step):
        part = given[start : start + step]
        block = (part.toarray() if is_sparse(part) else on_host(part)).astype(np.float64)
        listed = np.full(block.shape, not is_sparse(part))
        if is_sparse(part):
            listed[part.tocoo().coords] = True
        distances = block if prepared.similarity is None else prepared.similarity - block
        slack = max(rounding_slack(prepared.similarity or 1.0, part.dtype), 1e-6)
        for row, column in np.argwhere(listed & ~(np.isfinite(block) & (distances > -slack)))[:1]:
            raise ValueError(
                f"The value at row {start + row}, column {column} is {block[row, column]}. "
                "Distances must be finite, and not negative."
            )
        yield start, np.where(listed, distances.clip(0), np.inf)


def _new_variables(new: Any, prepared: PreparedTable, info: dict[str, Any], metric: Metric) -> Any:
    """The columns of a table with the tree's rows. Each is scaled by itself, as the tree's were."""
    source = as_source(new)
    source = (
        source.reshape(-1, 1) if isinstance(source, np.ndarray) and source.ndim == 1 else source
    )
    dropped = info.get("dropped_rows", [])
    count = prepared.points.shape[1] + len(dropped)
    given = source.length if isinstance(source, Table) else source.shape[0]
    if given != count:
        raise ValueError(
            f"This tree clusters variables, so give new ones as the columns of a table with the "
            f"same {count:,} rows, in the same order. This one has {given:,}."
        )
    options = TableOptions(standardize=False, target="columns", missing="pairwise")
    found = prepare(source, metric, options).table
    logged, names = info.get("log", []), found.names or []
    is_logged = [name in logged or len(logged) == len(prepared.kept) for name in names]
    options = replace(
        options,
        standardize="robust" if info.get("scaling") == "robust" else prepared.standardized,
        log=[*np.flatnonzero(is_logged).tolist()] or None,
        missing="median" if info.get("missing") == "median" else "pairwise",
    )
    rows = matrices.take_rows(matrices.transpose(found.points), ~np.isin(range(count), dropped))
    return prepare(rows, metric, options).table.points


def _as_matrix(new: Any, names: list[str] | None) -> Any:
    """A table's columns are found by the names of the tree's rows, where it has them all."""
    from scipy import sparse

    if is_sparse(new):
        return sparse.csr_array(new)
    if isinstance(source := as_source(new), Table):
        has_names = names is not None and set(names) <= set(source.columns)
        columns = names if has_names and names else list(source.columns)
        return np.column_stack([read_number_column(source, name).values for name in columns])
    given = as_numbers(source, "The new distances")
    return given.reshape(1, -1) if len(given.shape) == 1 else given
