"""DIANA's splits (Kaufman and Rousseeuw 1990), on running sums and a cache of rows of distances.

A split starts a splinter group with the member that is farthest from the rest on average. Then,
one at a time, the member moves over whose mean distance to the rest most exceeds its mean
distance to the group. A move reads one row of distances, and updates every member's two sums.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.jit import lean_jit, shared, unregrouped

# A sum that subtraction has cut to this share of itself has lost too many digits to be trusted.
_WORN = 2.0**-14
# Gains this close, as a share of the mean distances, are tied. A tie may read this many values.
_TIED, _TIE_READS = 1e-11, 8192
# A cluster that has shrunk to this share of the cache's width is better off with its own cache.
_NARROW = 0.75
# A call returns after this many values, for Ctrl-C.
_READS_PER_CALL = 1 << 25
_ROW_MISSING = -1


class Division(NamedTuple):
    """A cluster is a range of positions, in which its slots ascend."""

    # By position.
    order: HostArray  # the slot
    ends: HostArray  # at a cluster's start, its end
    staying: HostArray  # the weight that has not moved to the splinter group
    to_rest: HostArray  # the weighted sum of distances to those who stay
    to_group: HostArray  # and to those who moved
    floors: HostArray  # below this, `to_rest` must be summed afresh
    gains: HostArray  # when a row is missing: how soon each member's row is likely to be needed
    reach: HostArray  # at a cluster's start, the greatest distance that its split has read
    # By slot.
    weights: HostArray
    lines: HostArray  # its row in the cache, or -1
    columns: HostArray  # its column in the cache
    # By the last position of the splinter group: both first members, then the size; and `reach`.
    splits: HostArray  # (3, n - 1)
    heights: HostArray


@shared
def _rate(division: Division, start: int, stop: int, moved: float) -> tuple[int, float]:
    """Set each member's gain. Return the first best one's position, and the weight that stays."""
    staying, gains = division.staying[start:stop], division.gains[start:stop]
    to_rest, to_group = division.to_rest[start:stop], division.to_group[start:stop]
    floors, rest = division.floors[start:stop], 0.0
    for at in range(len(staying)):
        rest += staying[at]
    for at in range(len(staying)):
        own = staying[at] if staying[at] < 1.0 else 1.0
        gain = to_rest[at] / (rest - own) - to_group[at] / moved
        gain = math.inf if to_rest[at] < floors[at] else gain
        gains[at] = gain if own > 0.0 else -math.inf
    best, highest = 0, -math.inf
    for at in range(len(gains)):
        if gains[at] > highest:
            best, highest = at, gains[at]
    return start + best, rest


@unregrouped
def _plain_gain(
    division: Division,
    row: HostArray,
    start: int,
    stop: int,
    others: float,
    moved: float,
    unit: float,
) -> float:
    """The first mover is chosen on its sum, scaled as if it had `unit` others."""
    to_rest = to_group = 0.0
    for at in range(start, stop):
        slot, staying = division.order[at], division.staying[at]
        to_rest += staying * row[division.columns[slot]]
        to_group += (division.weights[slot] - staying) * row[division.columns[slot]]
    return to_rest / others - to_group / moved if moved else to_rest * (unit / others)


@shared
def _decide(
    division: Division,
    cache: HostArray,
    start: int,
    stop: int,
    best: int,
    rest: float,
    moved: float,
) -> int:
    """The position of the member that moves next, or -1 if none gains.

    Running sums round differently from plain ones. Where that could decide, and the cluster is
    small, plain sums in the order of the rows settle it, which gives R's tree on tied data too.
    """
    gains, divisor = division.gains, rest - min(division.staying[best], 1.0)
    slack = _TIED * (division.to_rest[best] / divisor)
    mover = best if moved == 0.0 or gains[best] > slack else -1
    if 2 * (stop - start) > _TIE_READS or gains[best] < -slack:
        return mover
    bar, ties, missing = gains[best] - slack, 0, False
    for at in range(start, stop):
        if gains[at] >= bar:
            ties, missing = ties + 1, missing or division.lines[division.order[at]] < 0
    if missing or ties * (stop - start) > _TIE_READS or (ties == 1 and mover >= 0):
        return mover
    mover, highest = -1, 0.0 if moved > 0.0 else -1.0
    for at in range(start, stop):
        if gains[at] >= bar:
            row = cache[division.lines[division.order[at]]]
            others = rest - min(division.staying[at], 1.0)
            gain = _plain_gain(division, row, start, stop, others, moved, divisor)
            if gain > highest:
                mover, highest = at, gain
    return mover


@shared
def _sum_afresh(division: Division, cache: HostArray, start: int, stop: int) -> bool:
    """Renew the worn sums whose rows are at hand, and return whether there were any."""
    order, staying, renewed = division.order[start:stop], division.staying[start:stop], False
    for at in range(start, stop):
        slot = division.order[at]
        if division.gains[at] == math.inf and division.lines[slot] >= 0:
            row, total = cache[division.lines[slot]], 0.0
            for other in range(len(order)):
                total += staying[other] * row[division.columns[np.uint32(order[other])]]
            division.to_rest[at], division.floors[at], renewed = total, total * _WORN, True
    return renewed


@shared
def _move(division: Division, row: HostArray, start: int, stop: int, weight: float) -> None:
    order, distances = division.order[start:stop], division.gains[start:stop]
    to_rest, to_group = division.to_rest[start:stop], division.to_group[start:stop]
    reach = division.reach[start]
    for at in range(len(order)):
        distances[at] = row[division.columns[np.uint32(order[at])]]
        reach = distances[at] if distances[at] > reach else reach
    for at in range(len(order)):
        to_rest[at] -= weight * distances[at]
        to_group[at] += weight * distances[at]
    division.reach[start] = reach


@shared
def _half_moved(division: Division, start: int, stop: int) -> int:
    for at in range(start, stop):
        if 0.0 < division.staying[at] < division.weights[division.order[at]]:
            return at
    return -1


@shared
def _grow_group(division: Division, cache: HostArray, start: int, stop: int, reads: int) -> int:
    """Start or resume a split. Return how many `reads` are left: none if it is not finished."""
    staying, whole, moved, remaining = division.staying, 0.0, 0.0, 0
    for at in range(start, stop):
        whole += division.weights[division.order[at]]
        moved += division.weights[division.order[at]] - staying[at]
        remaining += staying[at] > 0.0
    # A row moves copy by copy, as repeated rows would, unless that would take too long.
    by_copy = whole <= 16.0 * (stop - start) + 1000.0
    while remaining > 1:
        reads -= stop - start
        if reads <= 0:
            return 0
        best, rest = _rate(division, start, stop, moved if moved > 0.0 else 1.0)
        if division.to_rest[best] < division.floors[best]:
            if not _sum_afresh(division, cache, start, stop):
                return _ROW_MISSING
            continue
        best = _decide(division, cache, start, stop, best, rest, moved)
        if best >= 0:
            weight = 1.0 if by_copy and staying[best] >= 2.0 else staying[best]
        else:
            best = _half_moved(division, start, stop)  # Its copies cannot part, so all follow.
            if best < 0:
                break
            weight = staying[best]
        line = division.lines[division.order[best]]
        if line < 0:
            division.gains[best] = math.inf
            return _ROW_MISSING
        _move(division, cache[line], start, stop, weight)
        staying[best] -= weight
        moved += weight
        remaining -= staying[best] == 0.0
    return reads


@shared
def _separate(division: Division, start: int, stop: int) -> None:
    """Put the splinter group before the rest, each in order and ready for its own split."""
    order, to_rest, floors = division.order, division.to_rest, division.floors
    # The last to stay may have sent copies over, which the group's sums then count.
    spoilt = _half_moved(division, start, stop) >= 0
    # These are free once read, and hold the rest while the group closes up.
    held_slots, held_sums, held_floors = division.gains, division.to_group, division.staying
    middle = held = start
    for at in range(start, stop):
        if division.staying[at] == 0.0:
            order[middle], to_rest[middle] = order[at], division.to_group[at]
            floors[middle] = math.inf if spoilt else to_rest[middle] * _WORN
            middle += 1
        else:
            held_slots[held], held_floors[held] = order[at], floors[at]
            held_sums[held] = to_rest[at]
            held += 1
    for at in range(start, held):
        to = middle + at - start
        order[to], to_rest[to], floors[to] = held_slots[at], held_sums[at], held_floors[at]
    for at in range(start, stop):
        division.staying[at], division.to_group[at] = division.weights[order[at]], 0.0
    division.ends[start], division.ends[middle] = middle, stop
    division.splits[0, middle - 1] = min(order[start], order[middle])
    division.splits[1, middle - 1] = max(order[start], order[middle])
    division.splits[2, middle - 1] = stop - start
    division.heights[middle - 1], division.reach[start] = division.reach[start], 0.0


@shared
def _is_cached(division: Division, start: int, stop: int) -> bool:
    at = start
    while at < stop and division.lines[division.order[at]] >= 0:
        at += 1
    return at == stop


@partial(lean_jit, reorder_sums=True)
def divide(division: Division, cache: HostArray, start: int, stop: int) -> tuple[int, bool]:
    """Split the clusters from `start` to `stop`, and their parts, passing over narrow ones.

    Return where to go on from, and whether the cluster there waits for rows.
    """
    reads = _READS_PER_CALL + 4 * (stop - start)
    while start < stop:
        end = division.ends[start]
        is_wide = end - start > _NARROW * cache.shape[1]
        if end - start == 1 or not (is_wide or _is_cached(division, start, end)):
            start = end
            continue
        reads = _grow_group(division, cache, start, end, reads)
        if reads <= 0:
            break
        _separate(division, start, end)
    return start, reads == _ROW_MISSING
