"""Each column's range, mean and quartiles, for dense, sparse and GPU matrices with gaps."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

from gpuhc.support.validation import as_counts, is_sparse
from gpuhc.tables.prepare.matrices import Floats, beside, blocks, to_host

_UNIT_TOLERANCE = 4e-3  # of a length, as bfloat16 or three decimals round it


def column_ranges(matrix: Any) -> tuple[Floats, Floats]:
    """Each column's least and greatest value, leaving out the missing ones."""
    if is_sparse(matrix):
        least, greatest = matrix.nanmin(axis=0), matrix.nanmax(axis=0)
        return least.toarray().ravel().astype(float), greatest.toarray().ravel().astype(float)
    low, high = np.full(matrix.shape[1], np.inf), np.full(matrix.shape[1], -np.inf)
    for _, block in blocks(matrix):
        least = greatest = block
        if (missing := np.isnan(block)).any():
            least, greatest = np.where(missing, np.inf, block), np.where(missing, -np.inf, block)
        low = np.minimum(low, to_host(least.min(axis=0)))
        high = np.maximum(high, to_host(greatest.max(axis=0)))
    return low, high


def mean_and_deviation(
    matrix: Any, weights: Floats | None, low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """As R's scale(), with a whole-number weight counting as that many rows."""
    # Squares of 1e200 or 1e-200 leave float64's range; a power of two rescales without rounding.
    unit = np.ldexp(0.5, np.frexp(np.maximum(abs(low), abs(high)))[1])
    weights = np.ones(matrix.shape[0]) if weights is None else as_counts(weights)

    def weighted_sums(center: Floats, power: int) -> Floats:
        """Of each present cell's difference from the center, raised to `power`."""
        if is_sparse(matrix):
            cell_weights = np.repeat(weights, np.diff(matrix.indptr))
            columns = matrix.indices
            terms = (matrix.data / unit[columns] - center[columns]) ** power
            stored = np.bincount(columns, cell_weights * terms, matrix.shape[1])
            zeros = weights.sum() - np.bincount(columns, cell_weights, matrix.shape[1])
            return stored + zeros * (-center) ** power
        sums = np.zeros(matrix.shape[1])
        for rows, block in blocks(matrix):
            terms = block / beside(unit, matrix)
            terms -= beside(center, matrix)
            terms **= power
            # Not a BLAS product, whose rounding depends on the number of threads.
            terms *= beside(weights[rows, None], matrix)
            terms[np.isnan(block)] = 0.0
            sums += to_host(terms.sum(axis=0))
        return sums

    middle = low / unit / 2 + high / unit / 2
    total = weighted_sums(middle, 0)
    mean = middle + weighted_sums(middle, 1) / total
    variance = weighted_sums(mean, 2) / np.where(total > 1, total - 1, total)
    return mean * unit, np.sqrt(variance) * unit


def quartiles(matrix: Any, weights: Floats | None) -> Floats:
    """(3, columns), as NumPy's and R's default, with a whole weight counting as that many rows."""
    found = np.empty((3, matrix.shape[1]))
    for column in range(matrix.shape[1]):
        values, counts = _present(matrix, column, weights)
        if counts is None:
            found[:, column] = np.quantile(values, [0.25, 0.5, 0.75])
            continue
        order = values.argsort()
        values, ends = values[order], counts[order].cumsum()
        places = max(ends[-1] - 1, 0) * np.array([0.25, 0.5, 0.75])
        below, above = (
            values[ends[:-1].searchsorted(rounded(places), "right")]
            for rounded in (np.floor, np.ceil)
        )
        found[:, column] = below + places % 1 * (above - below)
    return found


def typical_values(matrix: Any, weights: Floats | None, is_number: npt.NDArray[np.bool_]) -> Floats:
    """The median of a column of numbers, and the most frequent code of any other."""
    typical = quartiles(matrix, weights)[1]
    for column in np.flatnonzero(~is_number).tolist():
        codes, counts = _present(matrix, column, weights)
        typical[column] = np.bincount(codes.astype(np.int64), counts).argmax()
    return typical


def has_unit_rows(matrix: Any) -> bool:
    """Whether the rows have length 1, but for any that are all zeros or have gaps."""
    if matrix.shape[1] < 2:
        return False
    units = 0
    for _, block in [(None, matrix)] if is_sparse(matrix) else blocks(matrix):
        with np.errstate(over="ignore"):
            lengths = np.sqrt(to_host((block.astype(np.float64) ** 2).sum(axis=1)))
        is_unit = abs(lengths - 1) <= _UNIT_TOLERANCE
        if (~is_unit & (lengths > 0)).any():
            return False
        units += is_unit.sum()
    return 2 * units > matrix.shape[0]


def _present(matrix: Any, column: int, weights: Floats | None) -> tuple[Floats, Floats | None]:
    values = np.asarray(to_host(matrix[:, column]), np.float64)
    present = ~np.isnan(values)
    return values[present], None if weights is None else as_counts(weights)[present]
