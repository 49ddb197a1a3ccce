"""For a few new rows, the leaves that can be nearest, from one product with the data as it lies.

Preparing the leaves for a search takes far longer than that, and pays only for many new rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuhc.distances.metrics import Metric
from gpuhc.kernels.arrays import HostArray

MOST_NEW_ROWS = 32
_LEAST_CELLS = 1 << 18
# Cells that are converted at a time, so that they stay in the processor's cache.
_CACHED_CELLS = 1 << 17


class Narrower:
    """Keeps each leaf's squared length, for one tree's points."""

    def __init__(self, metric: Metric) -> None:
        self._by_gap = metric.is_plain and metric.formula.is_squared
        self._centers = metric.name == "correlation"
        self._applies = (
            self._by_gap or self._centers or metric.name == "cosine"
        ) and not metric.pairwise
        self._squares: HostArray | None = None

    def candidates(self, own: Any, new: Any) -> HostArray | None:
        """In ascending order, the nearest leaf of every new row among them. None for all leaves."""
        is_dense = isinstance(own, np.ndarray) and isinstance(new, np.ndarray)
        if not (
            self._applies and is_dense and len(new) <= MOST_NEW_ROWS and own.size >= _LEAST_CELLS
        ):
            return None
        if self._squares is None:
            self._squares = np.hstack([self._measure(block) for block in _blocks(own, np.float64)])
        (squares, spreads), dtype = (
            self._squares,
            np.float64 if own.dtype == np.float64 else np.float32,
        )
        new = new.astype(np.float64)
        with np.errstate(all="ignore"):
            lengths = np.sqrt(np.einsum("ij,ij->i", new, new))[:, None]
            queries = (new - self._centers * new.mean(axis=1, keepdims=True)).astype(dtype)
            blocks = [own] if own.dtype == dtype else _blocks(own, dtype)
            scores = np.hstack([queries @ block.T for block in blocks]).astype(np.float64)
            # Rounding in any order of summation, and what underflow can take away.
            rounding, tiny = (own.shape[1] + 8) * np.finfo(dtype).eps, float(np.finfo(dtype).tiny)
            errors = np.sqrt(squares) * (rounding * lengths + tiny) + own.shape[1] * tiny
            if self._by_gap:
                scores -= squares / 2
                errors += (squares + lengths**2) * (own.shape[1] * np.finfo(np.float64).eps)
            else:
                scores, errors = scores / np.sqrt(spreads), errors / np.sqrt(spreads)
            if not (np.isfinite(scores).all() and np.isfinite(errors).all()):
                return None
        return np.flatnonzero(
            (scores + errors >= (scores - errors).max(axis=1)[:, None]).any(axis=0)
        )

    def _measure(self, block: HostArray) -> HostArray:
        """The squared lengths: as the rows are, and as the metric takes them."""
        taken = block - block.mean(axis=1, keepdims=True) if self._centers else block
        return np.stack([np.einsum("ij,ij->i", rows, rows) for rows in (block, taken)])


def _blocks(rows: HostArray, dtype: Any) -> Iterator[HostArray]:
    step = _CACHED_CELLS // rows.shape[1] + 1
    for start in range(0, len(rows), step):
        yield rows[start : start + step].astype(dtype, copy=False)
