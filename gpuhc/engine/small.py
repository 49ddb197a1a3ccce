"""A short cut for small, plain jobs, where opening a device would cost more than the tree."""

import math
from typing import Any

import numpy as np

from gpuhc.distances.methods import Method
from gpuhc.distances.metrics import Metric
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.cpu import small
from gpuhc.kernels.formulas import AS_IS, ROOT
from gpuhc.support.settings import Settings

MOST_ROWS = 400
# Rows squared times columns. Past it, BLAS and threads are quicker.
_MOST_VALUES = 4_000_000


def small_linkage(y: Any, method: Method, metric: Metric, settings: Settings) -> HostArray | None:
    """The linkage matrix, or None for a job that is large, unusual or faulty."""
    is_plain = type(y) is np.ndarray and y.dtype.kind in "iuf" and not method.divisive
    if not (is_plain and settings.is_default and y.ndim in (1, 2) and y.size):
        return None
    count = len(y) if y.ndim == 2 else (1 + math.isqrt(1 + 8 * len(y))) // 2
    if not 1 < count <= MOST_ROWS:
        return None
    floats = np.empty((count + small.FLOAT_ROWS, count))
    integers = np.empty((small.INTEGER_ROWS, count), np.int32)
    if y.ndim == 1:
        deferred = ROOT if method.squares else AS_IS
        fits = count * (count - 1) == 2 * len(y) and small.unfold(
            _doubles(y), method.squares, floats
        )
    else:
        if not metric.is_plain or count * y.size > _MOST_VALUES:
            return None
        if method.needs_euclidean and not metric.suits_ward:
            return None
        ending, deferred = metric.formula.ending, AS_IS
        if method.squares or method.uses_order_only:
            ending, deferred = deferred, ending
        fill = small.make_fill(metric.formula.step)
        fits = fill(_doubles(y), ending, np.empty(small.PANEL_SHAPE), floats, integers)
    if not fits:
        return None
    linkage = np.empty((count - 1, 4))
    small.make_link(method.rule)(floats, integers, np.zeros(4, np.int64), deferred, linkage)
    return linkage


def _doubles(values: HostArray) -> HostArray:
    """Always a fresh array, so that Numba sees one type."""
    return values.astype(np.float64, order="C")
