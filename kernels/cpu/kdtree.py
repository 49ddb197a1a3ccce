"""A k-d tree over points or cluster means. It has no CUDA twin: a GPU searches by tiles.

Node 1 is the root and node i has the children 2i and 2i + 1. Leaves are full from the left, so
a node's range of positions follows from its number, and nodes past the last point are empty.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cpu.tiles import step_four
from gpuhc.kernels.elementary import bits_of
from gpuhc.kernels.formulas import squared_step
from gpuhc.kernels.jit import Kernel, lean_jit, shared
from gpuhc.kernels.means import (
    BY_SIZE,
    WITH_SPREAD,
    Means,
    centered_mean,
    mean_distance,
    merge_means,
)
from gpuhc.kernels.nearest import insert
from gpuhc.kernels.rules import NOBODY
from gpuhc.kernels.walk import MERGES, Ledger, commit_merge, next_move, record_scan

MIXED = -1
LEAF = 32
_ONE = np.uint64(1)


class Tree(NamedTuple):
    leaves: DeviceArray  # (leaves, d padded to fours, leaf size) rounded means; inf where vacant
    slots: DeviceArray  # (positions,)
    groups: DeviceArray  # (positions,) NOBODY where vacant
    traits: DeviceArray  # (positions,)
    positions: DeviceArray  # (n,) by slot
    boxes: DeviceArray  # (nodes, 2, padded d) lower and upper corners
    least_traits: DeviceArray  # (nodes,)
    node_groups: DeviceArray  # (nodes,) the one group below the node, or MIXED, or NOBODY if empty
    split_columns: DeviceArray  # (inner nodes,)
    split_values: DeviceArray  # (inner nodes,)


class Scratch(NamedTuple):
    point: DeviceArray  # (padded d,)
    gaps: DeviceArray  # (leaf size,)
    ranks: DeviceArray  # (2 * leaf size,)
    stack: DeviceArray  # (128,) nodes
    stacked_gaps: DeviceArray  # (128,) from the point to their boxes


@shared
def _partition(keys: DeviceArray, slots: DeviceArray, pivot: float) -> int:
    """Move the keys below `pivot` to the front, without a branch, and count them."""
    count = np.uint64(0)
    for index in range(len(keys)):
        key, slot = keys[index], slots[index]
        keys[index], slots[index] = keys[count], slots[count]
        keys[count], slots[count] = key, slot
        count += np.uint64(key < pivot)
    return np.int64(count)  # type: ignore[return-value]


@shared
def _select(keys: DeviceArray, slots: DeviceArray, rank: int) -> float:
    """Put the `rank` lowest keys first, and return a value that separates them from the rest."""
    start, stop, state, pivot = 0, len(keys), rank, 0.0
    while start < rank < stop:
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        a, b, c = keys[start + state % (stop - start)], keys[rank], keys[stop - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        middle = start + _partition(keys[start:stop], slots[start:stop], pivot)
        if middle == start:  # The pivot is the lowest key: set all its equals aside.
            above = np.nextafter(pivot, math.inf)
            middle += _partition(keys[start:stop], slots[start:stop], above)
            if middle > rank:
                break
        if middle <= rank:
            start = middle
        else:
            stop = middle
    return pivot


@lean_jit
def split_nodes(
    tree: Tree,
    means: Means,
    slots: DeviceArray,
    keys: DeviceArray,
    root: int,
    level: int,
    levels: int,
) -> None:
    """Order `slots` for `levels` levels from `root` down, each node by its widest column."""
    span = (len(tree.split_values) >> level) * tree.leaves.shape[2]
    for depth in range(levels):
        for node in range(root << depth, (root + 1) << depth):
            start = (node - (1 << (level + depth))) * span
            part, part_keys = slots[start : start + span], keys[start : start + span]
            widest, width = 0, -1.0
            for column in range(means.values.shape[1] if len(part) else 0):
                low, high = math.inf, -math.inf
                for sample in range(0, len(part), max(len(part) // 16, 2)):
                    value = centered_mean(means, part[sample], column, 0.0)
                    low, high = min(low, value), max(high, value)
                if high - low > width:
                    widest, width = column, high - low
            tree.split_columns[node], tree.split_values[node] = widest, math.inf
            if len(part) > span // 2:
                for index in range(len(part)):
                    part_keys[index] = centered_mean(means, part[index], widest, 0.0)
                tree.split_values[node] = _select(part_keys, part, span // 2)
        span //= 2


@shared
def _place(tree: Tree, means: Means, slot: int, position: int) -> int:
    """Put a cluster at a position, stretch its leaf's box around it, and return the leaf's node."""
    leaf, lane = divmod(position, tree.leaves.shape[2])
    node = len(tree.split_values) + leaf
    for column in range(tree.leaves.shape[1]):
        value = centered_mean(means, slot, column, 0.0) if column < means.values.shape[1] else 0.0
        tree.leaves[leaf, column, lane] = value
        tree.boxes[node, 0, column] = min(tree.boxes[node, 0, column], value)
        tree.boxes[node, 1, column] = max(tree.boxes[node, 1, column], value)
    tree.slots[position] = tree.groups[position] = slot
    tree.traits[position] = means.traits[slot]
    tree.least_traits[node] = min(tree.least_traits[node], means.traits[slot])
    tree.node_groups[node] = MIXED
    tree.positions[slot] = position
    return node


@shared
def _enclose(tree: Tree, node: int) -> None:
    left, right, boxes = 2 * node, 2 * node + 1, tree.boxes
    for column in range(boxes.shape[2]):
        boxes[node, 0, column] = min(boxes[left, 0, column], boxes[right, 0, column])
        boxes[node, 1, column] = max(boxes[left, 1, column], boxes[right, 1, column])
    tree.least_traits[node] = min(tree.least_traits[left], tree.least_traits[right])
    tree.node_groups[node] = min(tree.node_groups[left], tree.node_groups[right])


@lean_jit
def fill_nodes(
    tree: Tree, means: Means, slots: DeviceArray, root: int, levels: int, from_leaves: bool
) -> None:
    """Set the boxes of `levels` levels from `root` down, after filling the leaves if asked."""
    if from_leaves:
        span = tree.leaves.shape[2] << levels
        start = ((root << levels) - len(tree.split_values)) * tree.leaves.shape[2]
        for position in range(start, min(start + span, len(slots))):
            _place(tree, means, slots[position], position)
    for depth in range(levels - 1, -1, -1):
        for node in range(root << depth, (root + 1) << depth):
            _enclose(tree, node)


@lean_jit
def set_groups(tree: Tree, groups: DeviceArray, count: int) -> None:
    first_leaf, size = len(tree.split_values), tree.leaves.shape[2]
    for leaf in range(len(tree.leaves)):
        common = groups[tree.slots[leaf * size]]
        for position in range(leaf * size, min(leaf * size + size, count)):
            tree.groups[position] = group = groups[tree.slots[position]]
            common = common if group == common else MIXED
        tree.node_groups[first_leaf + leaf] = common
    for node in range(first_leaf - 1, 0, -1):
        left, right = tree.node_groups[2 * node], tree.node_groups[2 * node + 1]
        tree.node_groups[node] = left if right == left or right == NOBODY else MIXED  # noqa: SIM109


@shared
def _gap_limit(kind: int, distance: float, trait: float, other_trait: float, slack: float) -> float:
    """No cluster whose rounded mean lies beyond this gap can be within `distance`."""
    limit = distance * (1.0 + 1e-6)
    if kind == BY_SIZE:
        limit *= 0.5 * (trait + other_trait) / (trait * other_trait)
    elif kind == WITH_SPREAD:
        limit -= trait + other_trait
    return limit + slack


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
def _search(
    step: Kernel,
    tree: Tree,
    means: Means,
    position: int,
    found: DeviceArray,
    distances: DeviceArray,
    scratch: Scratch,
) -> int:
    """Improve one list from the point's own leaf outwards, and count the leaves read."""
    point, gaps, ranks, stack, stacked_gaps = scratch
    first_leaf, size, kind = len(tree.split_values), len(gaps), means.kind
    slot, group, trait = tree.slots[position], tree.groups[position], tree.traits[position]
    own_leaf, own_lane = divmod(position, size)
    rounded = len(means.places) > 0 or kind != 0
    slack = 0.0
    for column in range(len(point)):
        point[column] = value = tree.leaves[own_leaf, column, own_lane]
        # A mean is off by its own last bit. This is that, squared, over the margin in _gap_limit.
        slack += 1e-24 * value * value if rounded else 0.0
    # The siblings of the leaf's ancestors wait their turn, the nearest relative first.
    ancestor, depth, leaves_read = np.uint64(first_leaf + own_leaf), np.uint64(1), 0
    stack[0], stacked_gaps[0], worst = ancestor, 0.0, distances[len(distances) - 1]
    columns = means.values.shape[1]
    while depth > 0 or ancestor > 1:
        if depth > 0:
            depth -= _ONE
            node, gap = stack[depth], stacked_gaps[depth]
        else:
            node, ancestor = ancestor ^ _ONE, ancestor >> _ONE
            # Most of these are out of reach in the one column that parts them from the point.
            gap = _box_step(step, 0.0, point, tree.boxes[node], tree.split_columns[ancestor])
        limit = _gap_limit(kind, worst, trait, tree.least_traits[node], slack)
        if (gap > limit) | _is_closed(tree, node, group):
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
        leaves_read += 1
        leaf = np.int64(node) - first_leaf
        step_four(step, gaps, tree.leaves[leaf], 0, point, True)
        for first in range(4, len(point), 4):
            step_four(step, gaps, tree.leaves[leaf], first, point, False)
        groups, reached = tree.groups[leaf * size :], np.int64(0)
        if leaves_read == 1 and not rounded and 1 < len(found) <= LEAF and worst == math.inf:
            for bit in range(size):
                gaps[bit] = gaps[bit] if groups[bit] != group else math.inf
            _start_list(tree.slots[leaf * size :], gaps, ranks, found, distances)
            worst = distances[len(distances) - 1]
            limit = _gap_limit(kind, worst, trait, trait, slack)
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
                if distance > _gap_limit(kind, worst, trait, tree.traits[other], slack):
                    continue
                distance = mean_distance(means, slot, tree.slots[other])
            insert(found, distances, tree.slots[other], distance)
            worst = distances[len(distances) - 1]
    return leaves_read


@cache
def make_search(step: Kernel) -> Kernel:
    def search(
        tree: Tree,
        means: Means,
        positions: DeviceArray,
        caps: DeviceArray,
        found: DeviceArray,
        distances: DeviceArray,
        scratch: Scratch,
    ) -> int:
        """`caps`, unless empty, bounds each group's search, and falls as its members find better.

        Threads share `caps` without a lock: whichever write wins is a real distance of the group.
        """
        leaves_read = 0
        for query in range(len(positions)):
            group = tree.groups[positions[query]]
            cap = caps[group] if len(caps) else math.inf
            for place in range(found.shape[1]):
                found[query, place], distances[query, place] = NOBODY, cap
            leaves_read += _search(
                step, tree, means, positions[query], found[query], distances[query], scratch
            )
            if len(caps) and distances[query, 0] < caps[group]:
                caps[group] = distances[query, 0]
        return leaves_read

    return lean_jit(search)


@shared
def _move(tree: Tree, means: Means, kept: int, gone: int) -> None:
    """Put a merged cluster where the nearer of its parts was, and vacate the other place."""
    size = tree.leaves.shape[2]
    stay, leave = tree.positions[kept], tree.positions[gone]
    balance = 0.0
    for column in range(means.values.shape[1]):
        value = centered_mean(means, kept, column, 0.0)
        balance += (value - tree.leaves[stay // size, column, stay % size]) ** 2
        balance -= (value - tree.leaves[leave // size, column, leave % size]) ** 2
    if balance > 0.0:
        stay, leave = leave, stay
    tree.groups[leave] = NOBODY
    tree.leaves[leave // size, 0, leave % size] = math.inf
    node = _place(tree, means, kept, stay) // 2
    while node:
        _enclose(tree, node)
        node //= 2


@lean_jit
def move_merged(tree: Tree, means: Means, kept: DeviceArray, gone: DeviceArray) -> None:
    for merge in range(len(kept)):
        _move(tree, means, kept[merge], gone[merge])


@lean_jit
def walk(
    tree: Tree,
    means: Means,
    ledger: Ledger,
    greedy: bool,
    halves: bool,
    moves: int,
    found: DeviceArray,
    distances: DeviceArray,
    scratch: Scratch,
) -> None:
    """`found` and `distances` are scratch of length 1."""
    for _ in range(moves):
        if ledger.counters[MERGES] == len(ledger.born) - 1:
            break
        slot, gone = next_move(ledger, greedy)
        if gone >= 0:
            merge_means(means, slot, gone, halves)
            _move(tree, means, slot, gone)
            commit_merge(ledger, greedy)
        found[0], distances[0] = NOBODY, math.inf
        _search(squared_step, tree, means, tree.positions[slot], found, distances, scratch)
        record_scan(ledger, greedy, slot, found[0], distances[0])
