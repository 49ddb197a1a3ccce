"""Deciding a pair and listing it, for threads that share the lists."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import jit, shared
from gpuhc.kernels.means import Means, mean_distance
from gpuhc.kernels.nearest import NO_LINE, Lists, insert, reach_of


def _decide(means: Means, a: int, b: int) -> float:
    return mean_distance(means, a, b)


# Compiled on its own, so that a distance has the same bits whichever kernel asks for it.
decide = jit(_decide, reorder_sums=True, _nrt=False)


@intrinsic
def _exchange(_: Any, words: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = builder.gep(context.make_array(words)(context, builder, values[0]).data, [values[1]])
        return builder.atomic_rmw("xchg", word, values[2], "acq_rel")

    return numba.int32(words, numba.int64, numba.int32), build


@shared
def gains(lists: Lists, line: int, distance: float) -> bool:
    """Whether to take the lock. A list's last distance only falls, so a stale one says yes."""
    last = np.uint64(lists.distances.shape[1] - 1)
    return line != NO_LINE and distance <= lists.distances[np.uint64(line), last]


@shared
def offer(lists: Lists, locks: DeviceArray, line: int, slot: int, distance: float) -> float:
    """Return the line's reach. One that is stored late is only too long, which does no harm."""
    at = np.uint64(line)
    while _exchange(locks, line, 1):
        pass
    insert(lists.found[at], lists.distances[at], slot, distance)
    _exchange(locks, line, 0)
    return reach_of(lists, line)
