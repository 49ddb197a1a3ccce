"""The scaling and the category codes that a metric needs, worked out from the rows at hand."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuhc.support.validation import is_sparse
from gpuhc.tables.prepare import matrices
from gpuhc.tables.prepare.columns import read_column
from gpuhc.tables.prepare.encoding import CATEGORY, FLAG, INDICATORS, NUMBER, RANK, Encoding, Floats
from gpuhc.tables.prepare.selection import Selection, stack
from gpuhc.tables.read import limits
from gpuhc.tables.read.cells import quoted
from gpuhc.tables.read.table import frame_table, to_pandas

if TYPE_CHECKING:
    from gpuhc.distances.metrics import Metric


def takes_categories(metric: Metric) -> bool:
    return metric.categorical or metric.binary


def encode_for_metric(frame: Any, metric: Metric) -> Floats:
    """Every column of a data frame as numbers for gower, matching or jaccard. NaN stays NaN."""
    frame = to_pandas(frame)
    if metric.name != "gower" and set(frame.dtypes) == {np.dtype(bool)}:
        return frame.to_numpy()  # flags as they are get packed into words
    table = frame_table(frame)
    columns = {name: read_column(table, name, numbers_in_text=False) for name in table.columns}
    selection = stack(columns, table)
    if np.isinf(selection.matrix).any():
        row, column = np.argwhere(np.isinf(selection.matrix))[0]
        raise ValueError(
            f"The value in {table.place(row)}, column {quoted([selection.variables[column]])} "
            "is infinite. Correct it."
        )
    return np.ascontiguousarray(
        fit_encoding(selection, metric, False, None).apply(selection.matrix)
    )


def fit_encoding(
    selection: Selection, metric: Metric, standardize: bool, weights: Floats | None
) -> Encoding:
    matrix, kinds = selection.matrix, selection.kinds
    center, scale = np.zeros(matrix.shape[1]), np.ones(matrix.shape[1])
    if metric.name == "gower":
        center, scale = _gower_scaling(matrix, np.array(kinds or NUMBER))
    elif standardize:
        low, high = matrices.column_ranges(matrix)
        center, scale = matrices.mean_and_deviation(matrix, weights, low, high)
        scale[matrices.constant_columns(low, high) | (scale == 0)] = np.inf
        if is_sparse(matrix):
            # Centring would fill every cell, and moves no row relative to another.
            center[:] = 0
    elif metric.name == "haversine":
        if selection.variables[0].lower().startswith(("lon", "lng")):
            raise ValueError(
                f"Haversine takes the latitude first, not {quoted(selection.variables[:1])}. "
                "Put the two in that order with columns=."
            )
        scale[:] = 180 / np.pi if _are_degrees(matrix) else 1
    elif metric.binary:
        kinds = [INDICATORS if kind in (CATEGORY, RANK) else kind for kind in kinds]
        for name, categories in selection.categories.items():
            if len(categories) > limits.MAX_INDICATOR_CATEGORIES:
                raise ValueError(
                    f"Column {quoted([name])} has {len(categories):,} categories, past the limit "
                    f"of {limits.MAX_INDICATOR_CATEGORIES:,} for {metric.name}. Leave it out, or "
                    'use metric="matching".'
                )
    return Encoding(selection.variables, center, scale, selection.categories, kinds)


def encoding_notes(selection: Selection, metric: Metric, encoding: Encoding) -> list[str]:
    """What a user could not tell from the metric's name alone."""
    if metric.name == "haversine":
        unit = "radians" if (encoding.scale == 1).all() else "degrees"
        return [f"Read the two columns as latitude and longitude in {unit}."]
    if not metric.binary or not isinstance(selection.matrix, np.ndarray):
        return []
    low, high = matrices.column_ranges(selection.matrix)
    beyond = [selection.variables[c] for c in np.flatnonzero((low < 0) | (high > 1))]
    if counts := [name for name in beyond if name not in selection.categories]:
        return [
            f"In {quoted(counts)}, every number but 0 counts as present. "
            "If the numbers are category codes, name those columns with categories=."
        ]
    return []


def _are_degrees(matrix: Any) -> bool:
    """Whether these are latitudes and longitudes that cannot be radians."""
    if matrix.shape[1] != 2:
        return False
    largest = np.abs(matrices.column_ranges(matrix)).max(axis=0)
    return bool((largest > [np.pi / 2 + 1e-6, 2 * np.pi + 1e-6]).any() and largest[0] <= 90)


def _gower_scaling(matrix: Any, kinds: Any) -> tuple[Floats, Floats]:
    """Numbers and ranks to 0...1, flags to -1 and 1, and category codes as they are."""
    low, high = matrices.column_ranges(matrix)
    spread = np.where(high > low, high - low, np.inf)
    special = [kinds == CATEGORY, kinds == FLAG]
    return (
        np.select(special, [0.0, 0.5], np.where(high >= low, low, 0.0)),
        np.select(special, [1.0, 0.5], spread),
    )
