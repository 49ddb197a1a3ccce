"""Search a k-d tree, for lists of neighbours or for one merge after another."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cpu.kdtree import LEAF, Tree, move
from gpuhc.kernels.cpu.tiles import step_four
from gpuhc.kernels.elementary import bits_of
from gpuhc.kernels.formulas import AS_IS, squared_step
from gpuhc.kernels.jit import Kernel, lean_jit, shared
from gpuhc.kernels.means import (
    BY_SIZE,
    GAP_ALONE,
    WITH_SPREAD,
    Means,
    centered_mean,
    mean_distance,
    merge_means,
)
from gpuhc.kernels.nearest import Lists, as_listed, insert, total_of
from gpuhc.kernels.rules import NOBODY
from gpuhc.kernels.walk import MERGES, Ledger, commit_merge, next_move, record_scan

_ONE = np.uint64(1)


class Scratch(NamedTuple):
    point: DeviceArray  # (padded d,)
    gaps: DeviceArray  # (leaf size,)
    ranks: DeviceArray  # (2 * leaf size,)
    stack: DeviceArray  # (128,) nodes
    stacked_gaps: DeviceArray  # (128,) from the point to their boxes


@shared
def _gap_limit(kind: int, reach: float, trait: float, other_trait: float, blur: float) -> float:
    """No cluster whose rounded mean lies beyond this gap can be within `reach`.

    Rounding adds e to a gap g, where e² <= `blur`. (g + e)² <= (1 + m) g² + (1 + 1 / m) e² for
    any m, and the lesser of two such bounds serves both wide and very tight clusters.
    """
    if kind == BY_SIZE:
        reach *= 0.5 * (trait + other_trait) / (trait * other_trait)
    elif kind == WITH_SPREAD:
        reach -= trait + other_trait
    return reach + min(1e-9 * reach + 1.1e9 * blur, reach + 2.0 * blur) if blur > 0.0 else reach


@shared
def _reach(lists: Lists, line: int) -> float:
    return (
        total_of(lists.ending, lists.distances[line, lists.distances.shape[1] - 1]) * lists.to_reach
    )


@shared
def _box_step(
    step: Kernel, total: float, point: DeviceArray, box: DeviceArray, column: int
) -> float:
    at = np.uint64(column)
    value, low, high = point[at], box[0, at], box[1, at]
    closest = value if value > low else low
    return step(total, value, closest if closest < high else high)


@shared
def _is_closed(tree: Tree, node: int, group: int) -> bool:
    return (tree.node_groups[node] == group) | (tree.node_groups[node] == NOBODY)


@shared
def _start_list(
    slots: DeviceArray,
    gaps: DeviceArray,
    ranks: DeviceArray,
    found: DeviceArray,
    distances: DeviceArray,
) -> None:
    """Move about the nearest of a leaf from `gaps` to an empty list, which few others then enter.

    Counting ranks vectorises, where inserting one by one mispredicts a branch at each turn.
    """
    size = len(gaps)
    keys, order = ranks[:size], ranks[size:]
    for lane in range(size):
        keys[lane] = np.int32(bits_of(gaps[lane]) >> 32) & np.int32(-LEAF) | np.int32(lane)
    for lane in range(size):
        key, rank = keys[lane], np.int32(0)
        for other in range(size):
            rank = np.int32(rank + np.int32(keys[other] < key))
        order[np.uint32(rank)] = lane
    for place in range(len(found)):
        at = np.uint32(order[place])
        if gaps[at] < math.inf:
            insert(found[: place + 1], distances[: place + 1], slots[at], gaps[at])
        gaps[at] = math.nan


@shared
def search_one(
    step: Kernel,
    tree: Tree,
    means: Means,
    slot: int,
    group: int,
    position: int,
    lists: Lists,
    line: int,
    scratch: Scratch,
) -> None:
    """Improve one list from the point's own leaf outwards. Outside the tree, `position` is < 0."""
    point, gaps, ranks, stack, stacked_gaps = scratch
    first_leaf, size, kind = len(tree.split_values), len(gaps), means.kind
    found, distances, columns = lists.found[line], lists.distances[line], means.values.shape[1]
    last, has_cores = np.uint64(len(found) - 1), len(lists.cores) > 0
    rounded, blur = len(means.places) > 0 or kind != GAP_ALONE, 0.0
    if position >= 0:
        own_leaf, own_lane = divmod(position, size)
        ancestor, trait = np.uint64(first_leaf + own_leaf), tree.traits[position]
        for column in range(len(point)):
            point[column] = tree.leaves[own_leaf, column, own_lane]
    else:
        ancestor, trait = _ONE, means.traits[slot]
        for column in range(len(point)):
            point[column] = centered_mean(means, slot, column, 0.0) if column < columns else 0.0
        while ancestor < first_leaf:
            goes_right = point[tree.split_columns[ancestor]] >= tree.split_values[ancestor]
            ancestor += ancestor + np.uint64(goes_right)
    # Each of two means is off by its own last bit.
    for column in range(columns if rounded else 0):
        blur += 2.0**-100 * point[column] * point[column] + 1e-300
    # The siblings of the leaf's ancestors wait their turn, the nearest relative first.
    stack[0], stacked_gaps[0], depth, worst = ancestor, 0.0, _ONE, _reach(lists, line)
    is_fresh = worst == math.inf and not (rounded or has_cores) and lists.ending == AS_IS
    while depth > 0 or ancestor > 1:
        if depth > 0:
            depth -= _ONE
            node, gap = stack[depth], stacked_gaps[depth]
        else:
            node, ancestor = ancestor ^ _ONE, ancestor >> _ONE
            # Most of these are out of reach in the one column that parts them from the point.
            gap = _box_step(step, 0.0, point, tree.boxes[node], tree.split_columns[ancestor])
        limit = _gap_limit(kind, worst, trait, tree.least_traits[node], blur)
        if (gap > limit) | _is_closed(tree, node, group):
            continue
        if has_cores and max(tree.least_cores[node], lists.cores[slot]) > distances[last]:
            continue
        if node < first_leaf:
            left, right = node + node, node + node + _ONE
            left_gap = right_gap = 0.0
            for column in range(columns):
                left_gap = _box_step(step, left_gap, point, tree.boxes[left], column)
                right_gap = _box_step(step, right_gap, point, tree.boxes[right], column)
            # The nearer child goes on top. No branch here could be predicted, so there is none.
            near = left + np.uint64(right_gap < left_gap)
            stack[depth], stacked_gaps[depth] = near ^ _ONE, max(left_gap, right_gap)
            depth += np.uint64(max(left_gap, right_gap) <= limit)
            stack[depth], stacked_gaps[depth] = near, min(left_gap, right_gap)
            depth += np.uint64(min(left_gap, right_gap) <= limit)
            continue
        leaf = np.int64(node) - first_leaf
        step_four(step, gaps, tree.leaves[leaf], 0, point, True)
        for first in range(4, len(point), 4):
            step_four(step, gaps, tree.leaves[leaf], first, point, False)
        groups, reached = tree.groups[leaf * size :], np.int64(0)
        if is_fresh and 1 < len(found) <= LEAF:
            for bit in range(size):
                gaps[bit] = gaps[bit] if groups[bit] != group else math.inf
            _start_list(tree.slots[leaf * size :], gaps, ranks, found, distances)
            limit = worst = _reach(lists, line)
        is_fresh = False
        for bit in range(size):
            reached |= np.int64((gaps[bit] <= limit) & (groups[bit] != group)) << bit
        while reached:
            lane = np.uint64(trailing_zeros(reached))  # type: ignore[call-arg]
            reached &= reached - 1
            other = np.uint64(leaf * size) + lane
            if groups[lane] == NOBODY:
                continue
            distance = gaps[lane]
            if rounded:
                if distance > _gap_limit(kind, worst, trait, tree.traits[other], blur):
                    continue
                distance = mean_distance(means, slot, tree.slots[other])
            distance = as_listed(lists, distance, slot, tree.slots[other])
            insert(found, distances, tree.slots[other], distance)
            worst = _reach(lists, line)


@cache
def make_search(step: Kernel) -> Kernel:
    def search(
        tree: Tree,
        means: Means,
        queries: DeviceArray,
        groups: DeviceArray,
        caps: DeviceArray,
        ceiling: float,
        lists: Lists,
        scratch: Scratch,
    ) -> None:
        """`queries` comes from `find_positions`, and is turned back into slots.

        Threads share `caps` without a lock: whichever write wins is a real distance of the group.
        """
        width = lists.found.shape[1]
        for line in range(len(queries)):
            position = queries[line]
            queries[line] = slot = tree.slots[position] if position >= 0 else ~position
            group = groups[slot] if len(groups) else slot
            cap = min(caps[group], ceiling) if len(caps) else ceiling
            for place in range(width):
                lists.found[line, place], lists.distances[line, place] = NOBODY, cap
            search_one(step, tree, means, slot, group, position, lists, line, scratch)
            if len(caps) and width == 1 and lists.distances[line, 0] < min(cap, caps[group]):
                caps[group] = lists.distances[line, 0]

    return lean_jit(search)


@lean_jit
def walk(
    tree: Tree,
    means: Means,
    ledger: Ledger,
    greedy: bool,
    halves: bool,
    moves: int,
    lists: Lists,
    scratch: Scratch,
) -> None:
    """`lists` is scratch: one list of one entry."""
    for _ in range(moves):
        if ledger.counters[MERGES] == len(ledger.born) - 1:
            break
        slot, gone = next_move(ledger, greedy)
        if gone >= 0:
            merge_means(means, slot, gone, halves)
            move(tree, means, slot, gone)
            commit_merge(ledger, greedy)
        lists.found[0, 0], lists.distances[0, 0] = NOBODY, math.inf
        search_one(squared_step, tree, means, slot, slot, tree.positions[slot], lists, 0, scratch)
        record_scan(ledger, greedy, slot, lists.found[0, 0], lists.distances[0, 0])
