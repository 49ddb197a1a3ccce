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
# In so small a job cells gain little, and bring many more kernels to compile and to call.
_SMALL_ROWS, _SMALL_COLUMNS = 6000, 8
# The dimension is judged from this many rows' nearest few among a sample.
_PROBES, _NEAREST, _SAMPLE = 32, 8, 1024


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
    if columns <= _SMALL_COLUMNS and len(slots) <= _SMALL_ROWS:
        return True
    count, effort = len(slots), (2 + width) / 10

    def wins(dimension: float) -> bool:
        """By nanoseconds for one query, measured on AVX2. Only their ratio matters."""
        read = 1 / (1 / count + 1 / (260 * 1.47**dimension))
        pair = 0.3 + 0.01 * columns if formula.is_squared else 0.5 + 0.12 * columns
        by_cells = 6500 * max(effort, 1) + pair * min(count / 2, 10 * read)
        return bool(passes * effort * read * (2.0 + 0.3 * columns) < by_cells)

    return wins(columns) or (count > 4 * _SAMPLE and wins(_dimension(source, slots)))


def _dimension(source: Source, slots: HostArray) -> float:
    """Levina and Bickel's estimate, from how fast the distances to the nearest rows grow."""
    chosen = slots[np.random.default_rng(0).choice(len(slots), _SAMPLE, False)]
    rows = source.device.download(source.dense_rows.take(chosen))
    gaps = (rows - row for row in rows[:_PROBES])
    squares = np.sort([np.einsum("ij,ij->i", gap, gap) for gap in gaps])[:, 1 : _NEAREST + 1]
    logs = np.log(squares + 1e-300) / 2
    return min(1 / max(float(np.mean(logs[:, -1:] - logs[:, :-1])), 1e-3), source.columns)
