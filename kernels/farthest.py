"""The largest distance between two groups of rows, shortlisted by a low-precision product."""

import math
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.formulas import finish
from gpuhc.kernels.jit import shared
from gpuhc.kernels.means import Means, lane_gap


class Side(NamedTuple):
    """The rows or the columns of a tile of products, sorted by group."""

    slots: DeviceArray
    starts: DeviceArray  # (groups + 1,)
    norms: DeviceArray  # squared, in the products' units
    first_group: int


class Bound(NamedTuple):
    """A squared gap from a product is off by at most share × (both squared norms) + floor."""

    share: float
    floor: float
    squared_scale: float


@shared
def fold_farthest(
    down: int,
    across: int,
    tile: DeviceArray,
    rows: Side,
    columns: Side,
    bound: Bound,
    means: Means,
    ending: int,
    out: DeviceArray,
    breached: DeviceArray,
) -> None:
    """Raise one cell of `out`. float64 decides all pairs that the bound cannot rule out."""
    left, right = columns.starts[across], columns.starts[across + 1]
    norms, top, bottom = columns.norms[left:right], rows.starts[down], rows.starts[down + 1]
    raised, best = 1.0 + bound.share, -math.inf
    # First the pair with the highest upper bound, which nearly always rules out all others.
    highest, second, chosen = -math.inf, -math.inf, (top, 0)
    for row in range(top, bottom):
        products, norm = tile[np.uint64(row), left:right], rows.norms[np.uint64(row)]
        for column in range(len(norms)):
            upper = (norm + norms[column]) * raised - 2.0 * np.float64(products[column])
            # No branch here could be predicted, so there is none. NaN counts as the highest.
            is_highest = not upper <= highest
            lower = highest if is_highest else upper
            second = second if second >= lower else lower
            highest, chosen = (upper, (row, column)) if is_highest else (highest, chosen)
    for turn in range(2):
        for row in range(top, bottom) if turn else range(chosen[0], chosen[0] + 1):
            for column in range(len(norms)) if turn else range(chosen[1], chosen[1] + 1):
                both = rows.norms[row] + norms[column]
                rough = both - 2.0 * np.float64(tile[row, left + column])
                error = both * bound.share + bound.floor
                if not rough + error <= best * bound.squared_scale:
                    gap = lane_gap(means, rows.slots[row], columns.slots[left + column], 0, 1)
                    best = max(best, gap)
                    if not abs(gap * bound.squared_scale - rough) <= error:
                        breached[0] = True
        if second + bound.floor <= best * bound.squared_scale:
            break
    cell = rows.first_group + down, columns.first_group + across
    out[cell] = max(out[cell], finish(ending, best))
