"""A k-d tree over points or cluster means. It has no CUDA twin: a GPU searches by cells.

Node 1 is the root and node i has the children 2i and 2i + 1. Leaves are full from the left, so
a node's range of positions follows from its number, and nodes past the last point are empty.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import lean_jit, shared
from gpuhc.kernels.means import Means, centered, centered_mean, mean_of
from gpuhc.kernels.rules import NOBODY

MIXED = -1
LEAF = 32


class Tree(NamedTuple):
    leaves: DeviceArray  # (leaves, d padded to fours, leaf size) rounded means; inf where vacant
    slots: DeviceArray  # (positions,)
    groups: DeviceArray  # (positions,) NOBODY where vacant
    traits: DeviceArray  # (positions,)
    positions: DeviceArray  # by slot; -1 for one that is not in the tree
    boxes: DeviceArray  # (nodes, 2, padded d) lower and upper corners
    least_traits: DeviceArray  # (nodes,)
    least_cores: DeviceArray  # (nodes,) set with the groups, for a search that has cores
    node_groups: DeviceArray  # (nodes,) the one group below the node, or MIXED, or NOBODY if empty
    split_columns: DeviceArray  # (inner nodes,)
    split_values: DeviceArray  # (inner nodes,)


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
    mean = mean_of(means, slot)
    for column in range(tree.leaves.shape[1]):
        value = centered(mean, column, 0.0) if column < means.values.shape[1] else 0.0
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
def _vacate(tree: Tree, position: int) -> None:
    leaf, lane = divmod(position, tree.leaves.shape[2])
    tree.groups[position] = NOBODY
    for column in range(tree.leaves.shape[1]):
        tree.leaves[leaf, column, lane] = math.inf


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
    size = tree.leaves.shape[2]
    for node in range(root << levels, (root + from_leaves) << levels):
        tree.least_traits[node], tree.node_groups[node] = math.inf, NOBODY
        for column in range(tree.boxes.shape[2]):
            tree.boxes[node, 0, column], tree.boxes[node, 1, column] = math.inf, -math.inf
        start = (node - len(tree.split_values)) * size
        for position in range(start, min(start + size, len(tree.slots))):
            if position < len(slots):
                _place(tree, means, slots[position], position)
            else:
                _vacate(tree, position)
    for depth in range(levels - 1, -1, -1):
        for node in range(root << depth, (root + 1) << depth):
            _enclose(tree, node)


@shared
def _common(group: int, other: int) -> int:
    return other if group == NOBODY else group if (other == group) | (other == NOBODY) else MIXED


@lean_jit
def label_nodes(
    tree: Tree, groups: DeviceArray, cores: DeviceArray, root: int, levels: int, from_leaves: bool
) -> None:
    """As `fill_nodes`, for groups and cores. Either may have no entries."""
    size = tree.leaves.shape[2]
    for node in range(root << levels, (root + from_leaves) << levels):
        start, common, least = (node - len(tree.split_values)) * size, NOBODY, math.inf
        for position in range(start, min(start + size, len(tree.slots))):
            if tree.groups[position] != NOBODY:
                slot = tree.slots[position]
                tree.groups[position] = group = groups[slot] if len(groups) else slot
                common = _common(common, group) if len(groups) else MIXED
                least = min(least, cores[slot] if len(cores) else 0.0)
        tree.node_groups[node], tree.least_cores[node] = common, least
    for depth in range(levels - 1, -1, -1):
        for node in range(root << depth, (root + 1) << depth):
            left, right = 2 * node, 2 * node + 1
            tree.node_groups[node] = _common(tree.node_groups[left], tree.node_groups[right])
            tree.least_cores[node] = min(tree.least_cores[left], tree.least_cores[right])


@lean_jit
def find_positions(tree: Tree, slots: DeviceArray, out: DeviceArray) -> None:
    """A slot that is not in the tree gets its own complement, which is negative."""
    for index in range(len(slots)):
        position = tree.positions[slots[index]]
        out[index] = position if position >= 0 else ~slots[index]


@shared
def move(tree: Tree, means: Means, kept: int, gone: int) -> None:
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
    _vacate(tree, leave)
    tree.positions[gone] = -1
    node = _place(tree, means, kept, stay) // 2
    while node:
        _enclose(tree, node)
        node //= 2


@lean_jit
def move_merged(tree: Tree, means: Means, kept: DeviceArray, gone: DeviceArray) -> None:
    for merge in range(len(kept)):
        move(tree, means, kept[merge], gone[merge])
