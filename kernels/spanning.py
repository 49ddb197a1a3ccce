"""Borůvka's rounds on neighbour lists. Each step is an item of `for_each`.

Points are numbered by their place in the first search, which keeps neighbours close in memory.
Distances are held as integers in the same order, so that an atomic minimum picks among them.
"""

from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.atomics import atomic_add, atomic_min
from gpuhc.kernels.elementary import bits_of, from_bits
from gpuhc.kernels.jit import shared
from gpuhc.kernels.rules import NOBODY, nearer

_FAR = 0x7FF0000000000000  # inf
_LARGEST = 2**63 - 1


class Forest(NamedTuple):
    slots: DeviceArray  # (n,) by point
    points: DeviceArray  # (n,) by slot
    found: DeviceArray  # (n, k) its nearest points in other components, when it last searched
    distances: DeviceArray  # (n, k) the last one is at most that of any point that is not listed
    cursors: DeviceArray  # (n,) its first entry that may still lead outside
    heads: DeviceArray  # (n,) that entry, or NOBODY; a copy, so that a survey reads little memory
    bounds: DeviceArray  # (n,) its distance, or with NOBODY a floor on that of any outside point
    components: DeviceArray  # (n,) by point: its root, as of the last survey
    # The others are by root.
    targets: DeviceArray  # (n,) the root that it joins, or one farther on
    leaders: DeviceArray  # (n,) its root since then
    sizes: DeviceArray  # (n,)
    best: DeviceArray  # (n,) the shortest known edge out of it; once it has joined, by that edge
    ends: DeviceArray  # (n,) that edge's two slots, the lower one in the high half
    doubts: DeviceArray  # (n,) the lowest floor among its points whose lists are used up


@shared
def _flip(bits: int) -> int:
    """Negative floats order against their bits."""
    return bits ^ ((bits >> 63) & _LARGEST)


@shared
def _rank(distance: float) -> int:
    return _flip(bits_of(distance)) if distance != 0.0 else 0


@shared
def _lower(array: DeviceArray, index: int, value: int) -> None:
    if value < array[np.uint64(index)]:
        atomic_min(array, index, value)


@shared
def _advance(forest: Forest, point: int, cursor: int, root: int) -> None:
    """Move a point's head to the first entry from `cursor` on that leads outside."""
    found, last = forest.found[point], forest.found.shape[1] - 1
    while cursor <= last and found[np.uint64(cursor)] != NOBODY:
        other = found[np.uint64(cursor)]
        if forest.leaders[np.uint64(forest.components[np.uint64(other)])] != root:
            forest.cursors[point], forest.heads[point] = cursor, other
            forest.bounds[point] = _rank(forest.distances[point, np.uint64(cursor)])
            return
        cursor += 1
    # An unfilled list ends in its cap, and all that it leaves out is strictly farther.
    floor = _rank(forest.distances[point, last]) + (1 if found[last] == NOBODY else 0)
    forest.heads[point], forest.bounds[point] = NOBODY, floor


@shared
def plant(point: int, forest: Forest) -> None:
    forest.points[np.uint64(forest.slots[point])] = forest.components[point] = point
    forest.targets[point] = forest.leaders[point] = point
    forest.sizes[point] = 1


@shared
def store_list(
    item: int, forest: Forest, queries: DeviceArray, found: DeviceArray, distances: DeviceArray
) -> None:
    """A short list goes at the end of the point's row. The first lists are those very rows."""
    point = item if len(queries) == 0 else np.int64(forest.points[np.uint64(queries[item])])
    first = forest.found.shape[1] - found.shape[1]
    for place in range(found.shape[1]):
        slot, at = found[item, place], np.uint64(first + place)
        forest.found[point, at] = NOBODY if slot == NOBODY else forest.points[np.uint64(slot)]
        forest.distances[point, at] = distances[item, place]
    _advance(forest, point, first, -1)


# A round: survey and claim for each point, then hook and settle for each root.


@shared
def survey(point: int, forest: Forest) -> None:
    """Another point's component may be read before or after it is renamed: its leader is one."""
    components, leaders, head = forest.components, forest.leaders, forest.heads[point]
    components[point] = root = leaders[np.uint64(components[point])]
    if head != NOBODY and leaders[np.uint64(components[np.uint64(head)])] == root:
        _advance(forest, point, forest.cursors[point] + 1, np.int64(root))
    is_listed = forest.heads[point] != NOBODY
    _lower(forest.best if is_listed else forest.doubts, root, forest.bounds[point])


@shared
def claim(point: int, forest: Forest) -> None:
    root, head = forest.components[point], forest.heads[point]
    if forest.bounds[point] == forest.best[np.uint64(root)] and head != NOBODY:
        a, b = np.int64(forest.slots[point]), np.int64(forest.slots[np.uint64(head)])
        _lower(forest.ends, root, min(a, b) << 32 | max(a, b))


@shared
def hook(item: int, forest: Forest, roots: DeviceArray) -> None:
    """Join by the best edge, if no search could beat it.

    Edges must fall along every path of joins, so that not even rounding can close a cycle.
    """
    root, best, ends = np.uint64(roots[item]), forest.best, forest.ends
    if best[root] >= forest.doubts[root]:
        return
    a = forest.components[np.uint64(forest.points[np.uint64(ends[root] >> 32)])]
    b = forest.components[np.uint64(forest.points[np.uint64(ends[root] & NOBODY)])]
    other = np.uint64(a ^ b ^ roots[item])
    is_tied = best[other] == best[root] and nearer(ends[other], other, ends[root], root)
    if best[other] >= forest.doubts[other] or best[other] < best[root] or is_tied:
        forest.targets[root] = other


@shared
def settle(item: int, forest: Forest, roots: DeviceArray, stays: DeviceArray) -> None:
    """Paths are halved on the way. Whichever write wins, it points nearer to the end."""
    root, targets = np.uint64(roots[item]), forest.targets
    leader = root
    while np.uint64(targets[leader]) != leader:
        targets[leader] = farther = targets[np.uint64(targets[leader])]
        leader = np.uint64(farther)
    forest.leaders[root], stays[item] = leader, leader == root
    if leader == root:
        forest.best[root], forest.doubts[root], forest.ends[root] = _FAR, _FAR, _LARGEST
    else:
        atomic_add(forest.sizes, np.int64(leader), forest.sizes[root])


@shared
def grow_alone(
    _: int, forest: Forest, roots: DeviceArray, stays: DeviceArray, patience: int, left: DeviceArray
) -> None:
    """Round after round on one thread, where starting each step would cost more than the step."""
    count, is_slow = len(roots), False
    while count > 1:
        for point in range(len(forest.slots)):
            survey(point, forest)
        if is_slow:
            break
        for point in range(len(forest.slots)):
            claim(point, forest)
        for item in range(count):
            hook(item, forest, roots)
        before, count = count, 0
        for item in range(before):
            settle(item, forest, roots, stays)
            roots[np.uint64(count)] = roots[item]
            count += 1 if stays[item] else 0
        is_slow = (before - count) * patience < before
    left[0] = count


# Before a search.


@shared
def prepare_root(
    item: int, forest: Forest, roots: DeviceArray, caps: DeviceArray, largest: DeviceArray
) -> None:
    root = np.int64(roots[item])
    caps[root] = from_bits(_flip(forest.best[root]))
    _lower(largest, 0, root - (np.int64(forest.sizes[root]) << 32))


@shared
def flag_query(
    point: int,
    forest: Forest,
    largest: DeviceArray,
    ceiling: float,
    groups: DeviceArray,
    flags: DeviceArray,
) -> None:
    """The points that might beat their component's best edge. The largest one can wait."""
    groups[np.uint64(forest.slots[point])] = root = forest.components[point]
    reach = min(min(forest.best[np.uint64(root)], _rank(ceiling)), _FAR - 1)
    is_doubtful = (forest.heads[point] == NOBODY) & (forest.bounds[point] <= reach)
    flags[point] = is_doubtful & (root != (largest[0] & NOBODY))


@shared
def write_edge(
    point: int, forest: Forest, first: DeviceArray, second: DeviceArray, heights: DeviceArray
) -> None:
    first[point], second[point] = forest.ends[point] >> 32, forest.ends[point] & NOBODY
    heights[point] = from_bits(_flip(forest.best[point]))


# Mutual reachability, under which no distance is less than the core distance of either side.


@shared
def find_core(
    item: int,
    queries: DeviceArray,
    found: DeviceArray,
    distances: DeviceArray,
    counts: DeviceArray,
    min_samples: int,
    factor: float,
    cores: DeviceArray,
) -> None:
    """The distance within which a point has `min_samples` rows, its own among them."""
    slot, place, core = queries[item], 0, 0.0
    seen = np.int64(counts[slot])
    while seen < min_samples and place < found.shape[1]:
        core, other = distances[item, place], found[item, place]
        seen += min_samples if other == NOBODY else counts[other]
        place += 1
    cores[slot] = core * factor


@shared
def raise_to_cores(
    item: int, queries: DeviceArray, found: DeviceArray, distances: DeviceArray, cores: DeviceArray
) -> None:
    """Sort a list anew. Only the entries that no unlisted point could match stay on it."""
    slots, values, own = found[item], distances[item], cores[queries[item]]
    floor, length = max(values[len(values) - 1], own), 0
    for entry in range(len(slots)):
        slot, place = slots[entry], length
        value = max(max(values[entry], own), cores[slot]) if slot != NOBODY else floor
        if value < floor:
            while place and nearer(value, slot, values[place - 1], slots[place - 1]):
                slots[place], values[place] = slots[place - 1], values[place - 1]
                place -= 1
            slots[place], values[place] = slot, value
            length += 1
    for place in range(length, len(slots)):
        slots[place], values[place] = NOBODY, from_bits(_flip(_rank(floor) - 1))
