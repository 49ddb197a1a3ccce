"""New rows, checked and put beside the tree's own."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpuhc.distances.metrics import Metric
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.settings import Settings
from gpuhc.support.validation import RowError, as_numbers, on_host
from gpuhc.tables.prepare import matrices
from gpuhc.tables.prepare.new_rows import read_new_rows
from gpuhc.tables.prepare.prepared import PreparedTable
from gpuhc.tree.assigning import Linking
from gpuhc.tree.scores.pairs import open_pairs


def predict(
    new: Any,
    linking: Linking,
    table: PreparedTable,
    metric: Metric,
    missing: str,
    settings: Settings,
) -> HostArray:
    if metric.name == "precomputed":
        return linking.nearest_given(_given_distances(new, len(table.kept)))
    if table.encoding is None:
        raise ValueError(
            "This tree clusters variables, so it has no cluster for a new row. "
            "To place new variables, add them to the table and cluster it again."
        )
    points = matrices.to_host(table.encoding.apply(read_new_rows(new, table.encoding)))
    usable = _usable_rows(points, missing)
    labels, rows = np.zeros(len(usable), np.int64), np.flatnonzero(usable)
    if not len(rows):
        return labels
    n = table.points.shape[0]
    both = _stacked(matrices.to_host(table.points), matrices.take_rows(points, usable))
    metric = replace(metric, pairwise=True) if missing == "pairwise" else metric
    try:
        with open_pairs(both, metric, settings, "Predicting", fitted_rows=n) as pairs:
            labels[rows] = linking.nearest(pairs, n + np.arange(len(rows)))
    except RowError as error:
        if error.row < n:
            raise ValueError(
                f"A new row has no distance to row {np.flatnonzero(table.kept)[error.row]} of the "
                "tree: they have too few values in common, or the metric is undefined on them."
            ) from None
        raise ValueError(f"New row {rows[error.row - n]} {error.problem}") from None
    return labels


def _given_distances(new: Any, n: int) -> HostArray:
    distances = np.atleast_2d(on_host(as_numbers(new, "The new distances")))
    if distances.ndim != 2 or distances.shape[1] != n:
        raise ValueError(
            f"The tree was built on distances, so give each new row's distance to all {n:,} of "
            f"its rows, in their order. The shape here is {distances.shape}."
        )
    for row, column in np.argwhere(~(np.isfinite(distances) & (distances > -1e-6)))[:1]:
        raise ValueError(
            f"The distance at row {row}, column {column} is {distances[row, column]}. "
            "Distances must be finite, and not negative."
        )
    return distances


def _usable_rows(points: Any, missing: str) -> HostArray:
    """New rows follow the tree's rule for missing values."""
    for row in np.flatnonzero(matrices.flagged_rows(points, np.isinf))[:1]:
        raise ValueError(f"New row {row} has an infinite value. Correct it.")
    incomplete = matrices.flagged_rows(points, np.isnan)
    if missing == "error" and incomplete.any():
        raise ValueError(
            f'New row {incomplete.argmax()} has a missing value, and the tree has missing="error". '
            "Fill it in, or leave the row out."
        )
    if missing == "pairwise" and not matrices.is_sparse(points):
        return ~incomplete | matrices.flagged_rows(points, np.isfinite)
    return ~incomplete


def _stacked(own: Any, new: Any) -> Any:
    if matrices.is_sparse(own):
        from scipy import sparse

        return sparse.vstack([own, sparse.csr_array(new)], format="csr")
    return np.vstack([own, new.toarray() if matrices.is_sparse(new) else new])
