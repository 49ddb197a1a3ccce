"""Scans and scaling of dense, sparse and GPU matrices, a block of rows at a time.

NumPy hands its functions on to CuPy for a CuPy array, so only per-row and per-column results
reach the host.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt
from scipy import sparse

from gpuhc.support.validation import as_counts, is_on_gpu, is_sparse
from gpuhc.tables.read import limits

Floats = npt.NDArray[np.float64]

_BLOCK_CELLS = 1 << 20


def to_matrix(data: Any) -> Any:
    """A NumPy, CSR or CuPy array on the same memory, where the input allows that."""
    if is_sparse(data):
        rows = sparse.csr_array(data)
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        return rows
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(np.float64), np.nan)
    if isinstance(data, np.memmap):
        return data
    if hasattr(data, "detach"):  # a PyTorch tensor; NumPy has no bfloat16
        data = data.detach()
        data = data.float() if "bfloat16" in str(data.dtype) else data
    if is_on_gpu(data):
        import cupy

        return cupy.from_dlpack(data)
    return np.asarray(data)


def transpose(matrix: Any) -> Any:
    return sparse.csr_array(matrix.T) if is_sparse(matrix) else matrix.T.copy()


def to_host(array: Any) -> Any:
    return array.get() if hasattr(array, "__cuda_array_interface__") else array


def _beside(vector: Any, matrix: Any) -> Any:
    return vector if isinstance(matrix, np.ndarray) else np.asarray(vector, like=matrix)


def _blocks(matrix: Any) -> Iterator[tuple[slice, Any]]:
    step = max(1, _BLOCK_CELLS // max(1, matrix.shape[1]))
    for start in range(0, matrix.shape[0], step):
        rows = slice(start, start + step)
        yield rows, matrix[rows]


def flagged_rows(matrix: Any, test: Any) -> npt.NDArray[np.bool_]:
    """The rows with a cell for which `test`, such as np.isnan, holds."""
    flagged = np.zeros(matrix.shape[0], bool)
    if matrix.dtype.kind != "f":
        return flagged
    if is_sparse(matrix):
        cells = np.flatnonzero(test(matrix.data))
        flagged[np.searchsorted(matrix.indptr, cells, side="right") - 1] = True
        return flagged
    for rows, block in _blocks(matrix):
        flagged[rows] = to_host(test(block).any(axis=1))
    return flagged


def missing_per_column(matrix: Any) -> npt.NDArray[np.int64]:
    if is_sparse(matrix):
        return np.bincount(matrix.indices[np.isnan(matrix.data)], minlength=matrix.shape[1])
    return np.sum([to_host(np.isnan(block).sum(axis=0)) for _, block in _blocks(matrix)], axis=0)


def one_row(matrix: Any, row: int) -> Floats:
    rows = matrix[row : row + 1]
    return (rows.toarray() if is_sparse(rows) else to_host(rows))[0]


def take_rows(matrix: Any, kept: npt.NDArray[np.bool_]) -> Any:
    if kept.all():
        return matrix
    rows = np.flatnonzero(kept)
    if isinstance(matrix, np.ndarray):
        limits.check_memory(matrix.nbytes, "A copy of the complete rows", "Save a file of those.")
        return np.asarray(matrix)[rows]  # a copy must not pass for a mapped file
    return matrix[rows if is_sparse(matrix) else _beside(rows, matrix)]


def column_ranges(matrix: Any) -> tuple[Floats, Floats]:
    """Each column's least and greatest value, leaving out the missing ones."""
    if is_sparse(matrix):
        least, greatest = matrix.nanmin(axis=0), matrix.nanmax(axis=0)
        return least.toarray().ravel().astype(float), greatest.toarray().ravel().astype(float)
    low, high = np.full(matrix.shape[1], np.inf), np.full(matrix.shape[1], -np.inf)
    for _, block in _blocks(matrix):
        missing = np.isnan(block)
        low = np.minimum(low, to_host(np.where(missing, np.inf, block).min(axis=0)))
        high = np.maximum(high, to_host(np.where(missing, -np.inf, block).max(axis=0)))
    return low, high


def constant_columns(low: Floats, high: Floats) -> npt.NDArray[np.bool_]:
    """Constant up to rounding, as 0.1 + 0.2 beside 0.3: scaling would blow that up to a unit."""
    return high / 2 - low / 2 <= np.spacing(np.maximum(abs(low), abs(high)))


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
        for rows, block in _blocks(matrix):
            terms = block / _beside(unit, matrix) - _beside(center, matrix)
            terms = np.where(np.isnan(block), 0.0, terms**power)
            # Not a BLAS product, whose rounding depends on the number of threads.
            sums += to_host((terms * _beside(weights[rows, None], matrix)).sum(axis=0))
        return sums

    middle = low / unit / 2 + high / unit / 2
    total = weighted_sums(middle, 0)
    mean = middle + weighted_sums(middle, 1) / total
    variance = weighted_sums(mean, 2) / np.where(total > 1, total - 1, total)
    return mean * unit, np.sqrt(variance) * unit


def rescale(matrix: Any, center: Floats, scale: Floats) -> Any:
    """(matrix - center) / scale in float64, or the matrix itself where that changes nothing."""
    if not center.any() and (scale == 1).all():
        return matrix
    if is_sparse(matrix) and not center.any():
        data = matrix.data / scale[matrix.indices]
        return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
    if is_sparse(matrix) or isinstance(matrix, np.ndarray):
        size = 8 * matrix.shape[0] * matrix.shape[1]
        limits.check_memory(size, "A scaled copy of the table", "Use standardize=False.")
        matrix = matrix.toarray() if is_sparse(matrix) else np.asarray(matrix)
    points = np.empty_like(matrix, dtype=np.float64, order="C")
    np.subtract(matrix, _beside(center, matrix), out=points)
    points /= _beside(scale, matrix)
    return points
