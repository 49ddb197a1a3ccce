"""Keeping each query's nearest candidates as pairs go by. docs/search.md proves the bounds."""

import math
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.formulas import finish, unfinish
from gpuhc.kernels.jit import shared
from gpuhc.kernels.rules import NOBODY, nearer

# The line of a candidate that is no query.
NO_LINE = -1
# Pairs that a sharper bound would have ruled out, and whether a bound was seen to be false.
WASTED, BREACHED, TALLIES = range(3)
# Above float32's underflow, so that no positive reach or inverse rounds down to 0.
TINY = 2.0**-100
# Covers the float32 rounding of a reach, of the inverses and of their product.
MARGIN = 1.0 + 2.0**-18

total_of = shared(unfinish)


class Lists(NamedTuple):
    """A query's list is one *line* of the first two arrays."""

    found: DeviceArray  # (lines, width) slots, nearest first
    distances: DeviceArray  # (lines, width)
    cores: DeviceArray  # by slot, the least that its distances count as; or (0,)
    tallies: DeviceArray  # (TALLIES,)
    # What turns a squared linkage distance into one of the lists.
    ending: int
    # From a squared linkage distance to the units of a pair's test, rounded up.
    to_reach: float


class Side(NamedTuple):
    """The rows or the columns of tiles.

    A tile holds either distances or, to shortlist, low-precision products p. Then
    halves[a] + halves[b] - p is a proven lower bound on half the squared gap, in scaled units.
    """

    slots: DeviceArray
    groups: DeviceArray  # candidates of the query's own group are passed over
    lines: DeviceArray
    reach: DeviceArray  # the last distance on its list, in the test's units; -inf without a list
    inverses: DeviceArray  # two add up to 1 over Ward's weight, else to 1; NaN once it is gone
    halves: DeviceArray


@shared
def reach_of(lists: Lists, line: int) -> float:
    if line == NO_LINE:
        return -math.inf
    last = lists.distances[np.uint64(line), np.uint64(lists.distances.shape[1] - 1)]
    return total_of(lists.ending, last) * lists.to_reach + TINY


@shared
def within_reach(
    shortlist: bool, value: float, halves: float, inverses: float, reach: float
) -> bool:
    return (halves - value if shortlist else value) <= reach * inverses


@shared
def admits(shortlist: bool, mine: Side, query: int, theirs: Side, other: int, value: float) -> bool:
    halves = mine.halves[query] + theirs.halves[other]
    inverses = mine.inverses[query] + theirs.inverses[other]
    is_open = mine.groups[query] != theirs.groups[other] and mine.reach[query] > -math.inf
    return is_open and within_reach(shortlist, value, halves, inverses, mine.reach[query])


@shared
def audit(lists: Lists, total: float, bound: float, inverses: float, reach: float) -> bool:
    """Check a bound against the exact `total`. Return whether the pair was far out of reach."""
    exact = total * lists.to_reach + TINY
    if bound > exact * inverses:
        lists.tallies[BREACHED] = 1
    return exact > reach * 1.001


@shared
def as_listed(lists: Lists, total: float, a: int, b: int) -> float:
    distance = finish(lists.ending, total)
    if len(lists.cores):
        return max(distance, lists.cores[np.uint64(a)], lists.cores[np.uint64(b)])
    return distance


@shared
def insert(found: DeviceArray, distances: DeviceArray, slot: int, distance: float) -> None:
    """Put a candidate in its place in one sorted list, if it has one."""
    place = np.uint64(len(found) - 1)
    if not nearer(distance, slot, distances[place], found[place]):
        return
    while place > 0:
        before = place - np.uint64(1)
        if not nearer(distance, slot, distances[before], found[before]):
            break
        found[place], distances[place] = found[before], distances[before]
        place = before
    found[place], distances[place] = slot, distance


@shared
def take_cap(
    line: int, queries: DeviceArray, groups: DeviceArray, caps: DeviceArray, out: DeviceArray
) -> None:
    out[line] = caps[groups[queries[line]] if len(groups) else queries[line]]


@shared
def cap_list(line: int, distances: DeviceArray, caps: DeviceArray) -> None:
    for place in range(distances.shape[1]):
        distances[line, place] = min(distances[line, place], caps[line])


@shared
def start_side(item: int, side: Side, lists: Lists, groups: DeviceArray) -> None:
    side.groups[item] = groups[side.slots[item]] if len(groups) else side.slots[item]
    side.reach[item] = reach_of(lists, side.lines[item])


@shared
def merge_list(
    item: int,
    found: DeviceArray,
    distances: DeviceArray,
    lines: DeviceArray,
    more: DeviceArray,
    more_distances: DeviceArray,
) -> None:
    """Merge a list of other candidates into the one at lines[item]."""
    line = lines[item]
    for entry in range(more.shape[1]):
        if more[item, entry] != NOBODY:
            insert(found[line], distances[line], more[item, entry], more_distances[item, entry])


@shared
def take_last(line: int, distances: DeviceArray, out: DeviceArray) -> None:
    out[line] = distances[line, distances.shape[1] - 1]
