"""Deciding a pair and listing it, for threads that share the lists."""

from functools import partial
from typing import Any

import numpy as np

from gpuhc.kernels.cpu.intrinsics import exchange, never_inline
from gpuhc.kernels.jit import lean_jit, shared
from gpuhc.kernels.means import Means, mean_distance
from gpuhc.kernels.nearest import NO_LINE, Lists, insert, reach_of


@partial(lean_jit, reorder_sums=True)
def decide(means: Means, a: int, b: int) -> float:
    """Compiled on its own, so that a distance has the same bits whichever kernel asks for it."""
    never_inline()
    return mean_distance(means, a, b)


@shared
def gains(lists: Lists, line: int, distance: float) -> bool:
    """Whether to take the lock. A list's last distance only falls, so a stale one says yes."""
    last = np.uint64(lists.distances.shape[1] - 1)
    return line != NO_LINE and distance <= lists.distances[np.uint64(line), last]


@shared
def offer(lists: Lists, locks: Any, line: int, slot: int, distance: float) -> float:
    """Return the line's reach. One that is stored late is only too long, which does no harm."""
    at = np.uint64(line)
    while exchange(locks, line, 1):
        pass
    insert(lists.found[at], lists.distances[at], slot, distance)
    exchange(locks, line, 0)
    return reach_of(lists, line)
