"""The filling, scaling and category codes that a metric needs, from the rows at hand."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from gpuhc.distances.metrics import Metric
from gpuhc.support.keywords import keyword
from gpuhc.support.validation import is_sparse
from gpuhc.tables.prepare import matrices, statistics
from gpuhc.tables.prepare.columns import Column, finish_column, inspect_column
from gpuhc.tables.prepare.encoding import CATEGORY, FLAG, INDICATORS, NUMBER, RANK, Encoding, Floats
from gpuhc.tables.prepare.selection import Selection, stack
from gpuhc.tables.prepare.vectors import holds_vectors, read_vectors
from gpuhc.tables.read import limits
from gpuhc.tables.read.cells import quoted
from gpuhc.tables.read.frames import frame_table, to_pandas

STANDARD, ROBUST = "standard", "robust"


def encode_for_metric(frame: Any, metric: Metric) -> Floats:
    """Every column of a data frame as numbers for gower, matching or jaccard. NaN stays NaN."""
    frame = to_pandas(frame)
    if metric.name != "gower" and set(frame.dtypes) == {np.dtype(bool)}:
        return frame.to_numpy()  # flags as they are get packed into words
    table = frame_table(frame)
    columns = {
        name: Column(NUMBER, read_vectors(table, name))
        if holds_vectors(table, name, expects_bits=metric.takes_bits)
        else finish_column(table, name, inspect_column(table, name, numbers_in_text=False))
        for name in table.columns
    }
    selection = stack(columns, table)
    for cell in np.argwhere(np.isinf(selection.matrix))[:1]:
        raise ValueError(f"The value in {selection.describe_cell(*cell)} is infinite. Correct it.")
    return np.ascontiguousarray(fit_encoding(selection, metric).apply(selection.matrix))


def fit_encoding(
    selection: Selection,
    metric: Metric,
    scaling: str | None = None,
    weights: Floats | None = None,
    *,
    log: list[str] | None = None,
    fills: bool = False,
) -> Encoding:
    width = selection.matrix.shape[1]
    kinds = _kinds(selection, metric)
    kind = np.array(kinds or [NUMBER] * width)
    if is_sparse(selection.matrix) and (fills or scaling == ROBUST):
        option = keyword("missing", "median") if fills else keyword("standardize", ROBUST)
        raise ValueError(f"The quartiles of sparse columns are mostly 0. Leave out {option}.")
    encoding = Encoding(
        selection.variables,
        np.zeros(width),
        np.ones(width),
        selection.categories,
        kinds,
        log or [],
        statistics.typical_values(selection.matrix, weights, kind == NUMBER) if fills else None,
        selection.vectors,
    )
    if metric.name == "haversine" and _are_degrees(selection.matrix):
        return replace(encoding, scale=np.full(width, 180 / np.pi))
    if metric.name != "gower" and scaling is None:
        return encoding
    matrix = encoding.before_scaling(selection.matrix)
    if metric.name == "gower":
        center, scale = _gower_scaling(matrix, kind)
    else:
        center, scale = _standardizing(matrix, weights, scaling == ROBUST)
        # Two categories then lie as far apart as two rows do, on average, on a scaled number.
        center[kind == INDICATORS], scale[kind == INDICATORS] = 0.0, 1.0
    return replace(encoding, center=center, scale=scale)


def encoding_notes(selection: Selection, metric: Metric, encoding: Encoding) -> list[str]:
    """What a user could not tell from the metric's name alone."""
    if metric.on_globe:
        unit = "radians" if metric.name == "haversine" and encoding.scale[0] == 1 else "degrees"
        return [f"Read {quoted(selection.variables)} as latitude and longitude in {unit}."]
    if not metric.binary or not isinstance(selection.matrix, np.ndarray):
        return []
    low, high = statistics.column_ranges(selection.matrix)
    beyond = [selection.variables[c] for c in np.flatnonzero((low < 0) | (high > 1))]
    if counts := [name for name in beyond if name not in selection.categories]:
        return [
            f"In {quoted(counts)}, every number but 0 counts as present. If the numbers are "
            f"category codes, name those columns with {keyword('categories')}."
        ]
    return []


def _kinds(selection: Selection, metric: Metric) -> list[str]:
    """Only Gower and Hamming compare categories as they are."""
    if metric.categorical and not metric.binary:
        return selection.kinds
    for name, categories in selection.categories.items():
        if len(categories) > limits.MAX_INDICATOR_CATEGORIES:
            raise ValueError(
                f"Column {quoted([name])} has {len(categories):,} categories, past the limit "
                f"of {limits.MAX_INDICATOR_CATEGORIES:,} for {metric.name}. Leave it out, or "
                f"use {keyword('metric', 'matching')} or {keyword('metric', 'gower')}."
            )
    return [INDICATORS if kind in (CATEGORY, RANK) else kind for kind in selection.kinds]


def _standardizing(matrix: Any, weights: Floats | None, robust: bool) -> tuple[Floats, Floats]:
    low, high = statistics.column_ranges(matrix)
    center, scale = statistics.mean_and_deviation(matrix, weights, low, high)
    if robust:
        lower, center, upper = statistics.quartiles(matrix, weights)
        # A column that is mostly one value has no range between its quartiles, yet is not constant.
        scale = np.where(matrices.constant_columns(lower, upper), scale, upper - lower)
    scale[matrices.constant_columns(low, high) | (scale == 0)] = np.inf
    if is_sparse(matrix):
        center[:] = 0  # centring would fill every cell, and moves no row relative to another
    return center, scale


def _are_degrees(matrix: Any) -> bool:
    """Whether these are latitudes and longitudes that cannot be radians."""
    if matrix.shape[1] != 2:
        return False
    largest = np.abs(statistics.column_ranges(matrix)).max(axis=0)
    return bool((largest > [np.pi / 2 + 1e-6, 2 * np.pi + 1e-6]).any() and largest[0] <= 90)


def _gower_scaling(matrix: Any, kinds: Any) -> tuple[Floats, Floats]:
    """Numbers and ranks to 0...1, flags to -1 and 1, and category codes as they are."""
    low, high = statistics.column_ranges(matrix)
    varies = (high > low) & ~matrices.constant_columns(low, high)
    special = [kinds == CATEGORY, kinds == FLAG]
    return (
        np.select(special, [0.0, 0.5], np.where(high >= low, low, 0.0)),
        np.select(special, [1.0, 0.5], np.where(varies, high - low, np.inf)),
    )
