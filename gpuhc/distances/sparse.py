"""Sparse rows as a source of Euclidean and cosine distances. They are never made dense."""

import math
from typing import Any

import numpy as np

from gpuhc.devices.call import Call
from gpuhc.devices.kernels import Block
from gpuhc.devices.workers import Recipe, with_state
from gpuhc.distances.metrics import METRICS, Metric
from gpuhc.distances.observations import safe_exponent
from gpuhc.distances.source import Source
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.sparse import rows as kernels
from gpuhc.support.validation import LARGEST_VALUE, RowError, refuse_row

_UNIT = METRICS["cosine"].transform
# Bytes for each stored value while the rows are put in order, which is more than they then keep.
_LOADING_BYTES = 48
# The fixed cost of indexing a block by column, as stored values compared.
_INDEX_COST = 40_000
# A tile reads at most about this many, so that Ctrl-C is soon seen.
_TILE_VALUES = 1 << 31


def check_sparse(metric: Metric) -> None:
    if not metric.formula.is_squared or metric.on_host or metric.transform not in (None, _UNIT):
        raise ValueError(
            f"Sparse rows take the cosine, euclidean and sqeuclidean metrics, not {metric.name}. "
            "For another, pass X.toarray()."
        )


def bytes_for_sparse(data: Any) -> int:
    return int(_LOADING_BYTES * data.nnz + 32 * data.shape[0])


def values_per_pair(data: Any) -> int:
    return int(2 * data.nnz // max(data.shape[0], 1) + 1)


class SparseRows(Source):
    def __init__(self, call: Call, data: Any, metric: Metric) -> None:
        device = call.device
        super().__init__(call, data.shape[0], values_per_pair(data))
        self.ending, self.divisor = metric.formula.ending, metric.divisor(data.shape[1])
        self.matrix = matrix = _canonical(data)
        if metric.transform is not None:
            _to_unit(matrix, metric.transform.problem)
            norms = np.ones(self.count)
        else:
            sizes = np.abs(matrix.data)
            exponent = safe_exponent(sizes.min(initial=np.inf), sizes.max(initial=0.0) or 1.0)
            np.ldexp(matrix.data, -exponent, out=matrix.data)
            self.exponent, norms = exponent * (metric.degree or 0), _squared_norms(matrix)
        self.rows, self.norms = self._upload(matrix), device.upload(norms)
        self.held_bytes = self.sent_bytes = bytes_for_sparse(matrix) // 2

    def recipe(self) -> Recipe:
        return with_state, (type(self), vars(self))

    def side_for(self, count: int) -> int:
        """Wider than dense tiles: each indexes its columns first, and long runs go quicker."""
        widest = math.isqrt(_TILE_VALUES // self.columns)
        return min(self.call.side, max(min(count // 4, widest), 128))

    def fill(self, rows: Block, columns: Block, out: DeviceArray) -> None:
        device, (height, width) = self.device, out.shape
        pairs = self.rows, rows.held, columns.held, self.ending, out
        if (height - 1) * width * self.columns <= _INDEX_COST:
            device.for_cells(kernels.compare_cell, out.shape, *pairs)
            return
        by_column = self._upload(self.matrix[columns.slots].tocsc())
        cost = width * (1 + self.columns // 16)
        device.for_each(kernels.multiply_row, height, by_column, self.norms, *pairs, cost=cost)

    def pairs(self, first: HostArray, second: HostArray) -> HostArray:
        return self.measure(kernels.compare_pair, (self.rows, self.ending), first, second)

    def _upload(self, matrix: Any) -> kernels.Compressed:
        upload = self.device.upload
        # Unsigned, so that kernels have no test for negative indices.
        places = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        return kernels.Compressed(
            upload(matrix.indptr, np.int64), upload(places), upload(matrix.data)
        )


def _canonical(data: Any) -> Any:
    """A float64 CSR copy with sorted columns, no duplicates and no zeros, checked."""
    from scipy.sparse import csr_array

    matrix = csr_array(data, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    values, places = matrix.data.astype(np.float64, copy=False), matrix.indices
    for entry in np.flatnonzero(~(np.abs(values) <= LARGEST_VALUE))[:1]:
        row = int(np.searchsorted(matrix.indptr, entry, "right")) - 1
        refuse_row(row, values[entry : entry + 1], False, int(places[entry]))
    # A block's index has an entry for each column, and hashed features leave most of them empty.
    if matrix.shape[1] > len(values):
        used, places = np.unique(places, return_inverse=True)
    else:
        is_used = np.bincount(places, minlength=1) > 0
        used, places = np.flatnonzero(is_used), (is_used.cumsum(dtype=places.dtype) - 1)[places]
    small = np.int32 if len(values) < 2**31 else np.int64
    parts = values, places.astype(small, copy=False), matrix.indptr.astype(small, copy=False)
    return csr_array(parts, (matrix.shape[0], max(len(used), 1)))


def _squared_norms(matrix: Any) -> HostArray:
    norms, filled = np.zeros(matrix.shape[0]), np.diff(matrix.indptr) > 0
    norms[filled] = np.add.reduceat(np.square(matrix.data), matrix.indptr[:-1][filled])
    return norms


def _to_unit(matrix: Any, problem: str) -> None:
    lengths = np.diff(matrix.indptr)
    if not lengths.all():
        raise RowError(lengths.argmin(), f"{problem}. Leave it out, or use another metric.")
    matrix.data /= np.maximum.reduceat(np.abs(matrix.data), matrix.indptr[:-1]).repeat(lengths)
    matrix.data /= np.sqrt(_squared_norms(matrix)).repeat(lengths)
