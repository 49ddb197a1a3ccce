"""The (min, +) matrix product, which is all the arithmetic of the optimal leaf order."""

from numba import uint64

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.jit import jit

# Columns at a time, so that the four rows of `second` in use stay in the first-level cache.
_COLUMNS = 512


@jit
def min_plus(
    first: HostArray,
    second: HostArray,
    out: HostArray,
    inner_start: int,
    inner_stop: int,
    column_start: int,
    column_stop: int,
) -> None:
    """Lower out[i, j] to the least first[i, k] + second[k, j], for k and j in the given ranges."""
    last = inner_stop - 1
    for begin in range(column_start, column_stop, _COLUMNS):
        end = min(begin + _COLUMNS, column_stop)
        for k0 in range(inner_start, inner_stop, 4):
            # Repeating the last k changes no minimum, and spares a loop for the remainder.
            k1, k2, k3 = min(k0 + 1, last), min(k0 + 2, last), min(k0 + 3, last)
            for row in range(len(out)):
                a0, a1, a2, a3 = first[row, k0], first[row, k1], first[row, k2], first[row, k3]
                for column in range(uint64(begin), uint64(end)):
                    low = min(a0 + second[k0, column], a1 + second[k1, column])
                    high = min(a2 + second[k2, column], a3 + second[k3, column])
                    out[row, column] = min(out[row, column], min(low, high))
