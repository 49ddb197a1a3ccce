"""Choose the search that suits the data. docs/search.md describes them."""

import math

import numpy as np

from gpuhc.distances.source import Source
from gpuhc.engine.neighbors.kdtree import KdIndex
from gpuhc.engine.neighbors.pruned import CellIndex
from gpuhc.engine.neighbors.request import Index, Neighbors
from gpuhc.kernels.arrays import DeviceArray, HostArray

__all__ = ["Index", "Neighbors", "open_index", "suits_tree"]

# Up to the first a tree always pays, and past the second it never does.
FEW_COLUMNS, MOST_COLUMNS = 4, 64
# The dimension is judged from this many rows' nearest few among a sample.
_PROBES, _NEAREST, _SAMPLE = 48, 8, 1024


def open_index(source: Source, slots: DeviceArray, width: int, ceiling: float = math.inf) -> Index:
    """Among `slots`, for lists of about `width`. Nothing beyond `ceiling` is ever listed."""
    candidates = source.device.download(slots)
    if suits_tree(source, candidates, width):
        return KdIndex(source.dense_rows, candidates, ceiling)
    return CellIndex(source, candidates, ceiling)


def suits_tree(source: Source, slots: HostArray, width: int, passes: float = 1) -> bool:
    """Whether `passes` searches from every slot cost less in a k-d tree than one does by cells."""
    formula, columns = source.dense_formula, source.columns
    if formula is None or not formula.fits_boxes or not source.device.tuning.has_kdtree:
        return False
    if columns <= FEW_COLUMNS or columns > MOST_COLUMNS:
        return columns <= FEW_COLUMNS
    count, dimension = len(slots), _dimension(source, slots)
    # Nanoseconds for one query, measured on AVX2. Only their ratio matters.
    read = min(count, (24 + 3 * width) * 1.75 ** min(dimension, 40))
    by_tree = passes * read * (2.0 + 0.3 * columns)
    pair = 0.25 + 0.007 * columns if formula.is_squared else 0.5 + 0.12 * columns
    return bool(by_tree < 2000 + 300 * width + pair * count / 2 * min(read / 2000, 1))


def _dimension(source: Source, slots: HostArray) -> float:
    """Levina and Bickel's estimate, from how fast the distances to the nearest rows grow."""
    if len(slots) <= 2 * _NEAREST:
        return 1.0
    chosen = np.random.default_rng(0).choice(len(slots), min(_SAMPLE, len(slots)), False)
    rows = source.device.download(source.dense_rows.take(slots[chosen]))
    gaps = np.array([np.einsum("ij,ij->i", rows - row, rows - row) for row in rows[:_PROBES]])
    gaps = np.log(np.sort(gaps, axis=1)[:, 1 : _NEAREST + 1] + 1e-300) / 2
    growth = np.mean(gaps[:, -1:] - gaps[:, :-1])
    return min(1 / max(float(growth), 1e-3), source.columns)
