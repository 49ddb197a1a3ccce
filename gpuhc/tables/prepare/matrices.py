"""Scans and changes of dense, sparse and GPU matrices, a block of rows at a time.

NumPy hands its functions on to CuPy for a CuPy array, so only per-row and per-column results
reach the host.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt
from scipy import sparse

from gpuhc.support.keywords import keyword
from gpuhc.support.validation import is_on_gpu, is_sparse, on_host
from gpuhc.tables.read import limits

Floats = npt.NDArray[np.float64]

_BLOCK_CELLS = 1 << 20
_CACHED_CELLS = 1 << 16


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
    """Unlike `on_host`, it leaves a sparse or mapped array as it is."""
    return on_host(array) if is_on_gpu(array) else array


def beside(vector: Any, matrix: Any) -> Any:
    return vector if isinstance(matrix, np.ndarray) else np.asarray(vector, like=matrix)


def blocks(matrix: Any) -> Iterator[tuple[slice, Any]]:
    cells = _CACHED_CELLS if isinstance(matrix, np.ndarray) else _BLOCK_CELLS
    step = max(1, cells // max(1, matrix.shape[1]))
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
    for rows, block in blocks(matrix):
        flagged[rows] = to_host(test(block).any(axis=1))
    return flagged


def missing_per_column(matrix: Any) -> npt.NDArray[np.int64]:
    if is_sparse(matrix):
        return np.bincount(matrix.indices[np.isnan(matrix.data)], minlength=matrix.shape[1])
    return np.sum([to_host(np.isnan(block).sum(axis=0)) for _, block in blocks(matrix)], axis=0)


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
    return matrix[rows if is_sparse(matrix) else beside(rows, matrix)]


def constant_columns(low: Floats, high: Floats) -> npt.NDArray[np.bool_]:
    """Constant up to rounding, as 0.1 + 0.2 beside 0.3: scaling would blow that up to a unit."""
    return high / 2 - low / 2 <= np.spacing(np.maximum(abs(low), abs(high)))


def filled(matrix: Any, fill: Floats) -> Any:
    """With each column's gaps set to its entry of `fill`."""
    if not flagged_rows(matrix, np.isnan).any():
        return matrix
    matrix = matrix.toarray() if is_sparse(matrix) else matrix
    return np.where(np.isnan(matrix), beside(fill, matrix), matrix)


def logged(matrix: Any, columns: npt.NDArray[np.bool_]) -> Any:
    """With the flagged columns as log(1 + x), in float64."""
    result = matrix.astype(np.float64)
    if is_sparse(matrix):
        np.log1p(result.data, out=result.data, where=columns[result.indices])
    else:
        for column in np.flatnonzero(columns).tolist() if not columns.all() else [slice(None)]:
            np.log1p(result[:, column], out=result[:, column])
    return result


def rescale(matrix: Any, center: Floats, scale: Floats) -> Any:
    """(matrix - center) / scale in float64, or the matrix itself where that changes nothing."""
    if not center.any() and (scale == 1).all():
        return matrix
    if is_sparse(matrix) and not center.any():
        data = matrix.data / scale[matrix.indices]
        return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
    if is_sparse(matrix) or isinstance(matrix, np.ndarray):
        size = 8 * matrix.shape[0] * matrix.shape[1]
        limits.check_memory(
            size, "A scaled copy of the table", f"Use {keyword('standardize', False)}."
        )
        matrix = matrix.toarray() if is_sparse(matrix) else np.asarray(matrix)
    points = np.empty_like(matrix, dtype=np.float64, order="C")
    np.subtract(matrix, beside(center, matrix), out=points)
    points /= beside(scale, matrix)
    return points
