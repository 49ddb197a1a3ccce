"""The farthest pair of members of two clusters, by branch and bound on the clusters' own trees."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.formulas import finish
from gpuhc.kernels.jit import Kernel, shared
from gpuhc.kernels.rules import NOBODY


class Boxes(NamedTuple):
    """Nodes are n points, then one for each merge."""

    corners: DeviceArray  # (2n, 2, d) the least and the greatest values among a node's members
    children: DeviceArray  # (2n, 2)
    parents: DeviceArray  # (2n,) NOBODY for a cluster
    nodes: DeviceArray  # (n,) by slot


@shared
def enclose_point(point: int, values: DeviceArray, boxes: Boxes) -> None:
    for column in range(values.shape[1]):
        boxes.corners[point, 0, column] = boxes.corners[point, 1, column] = values[point, column]
    boxes.nodes[point], boxes.parents[point] = point, NOBODY


@shared
def enclose_pair(item: int, boxes: Boxes, kept: DeviceArray, gone: DeviceArray, first: int) -> None:
    a, b, node, corners = (
        boxes.nodes[kept[item]],
        boxes.nodes[gone[item]],
        first + item,
        boxes.corners,
    )
    for column in range(corners.shape[2]):
        corners[node, 0, column] = min(corners[a, 0, column], corners[b, 0, column])
        corners[node, 1, column] = max(corners[a, 1, column], corners[b, 1, column])
    boxes.children[node, 0], boxes.children[node, 1] = a, b
    boxes.parents[a], boxes.parents[b], boxes.parents[node] = node, node, NOBODY
    boxes.nodes[kept[item]] = node


@shared
def enclose_in_order(
    _: int, boxes: Boxes, kept: DeviceArray, gone: DeviceArray, first: int
) -> None:
    for merge in range(len(kept)):
        enclose_pair(merge, boxes, kept, gone, first)


@shared
def _reach(step: Kernel, corners: DeviceArray, node: int, other: int) -> float:
    """No two members lie farther apart. Between two points it is their distance."""
    a, b, total = np.uint64(node), np.uint64(other), 0.0
    for column in range(corners.shape[2]):
        above = corners[a, 1, column] - corners[b, 0, column]
        below = corners[b, 1, column] - corners[a, 0, column]
        total = step(total, above if above > below else below, 0.0)
    return total


@shared
def _farthest(step: Kernel, boxes: Boxes, a: int, b: int) -> float:
    """Depth first, always splitting the later node. So the way back up needs no stack."""
    corners, children, parents, nodes = boxes
    later, other, best = np.int64(max(nodes[a], nodes[b])), np.int64(min(nodes[a], nodes[b])), 0.0
    if later < len(nodes):
        return _reach(step, corners, later, other)
    came_from = np.int64(-1)
    while later != NOBODY:
        first, second = np.int64(children[later, 0]), np.int64(children[later, 1])
        reach, next_reach = (
            _reach(step, corners, first, other),
            _reach(step, corners, second, other),
        )
        if next_reach > reach:
            first, second, reach, next_reach = second, first, next_reach, reach
        if came_from < 0 and max(first, other) < len(nodes):
            best, came_from = max(best, reach), first
        if came_from == first:
            first, reach = second, next_reach
        if came_from != second and reach > best:
            if max(first, other) >= len(nodes):
                later, other, came_from = max(first, other), min(first, other), np.int64(-1)
                continue
            best = reach
        # The node that was split last has the earlier parent.
        came_from, other = (later, other) if parents[later] < parents[other] else (other, later)
        later = np.int64(parents[came_from])
    return best


@cache
def make_farthest(step: Kernel) -> Kernel:
    @shared
    def farthest(
        item: int,
        boxes: Boxes,
        ending: int,
        first: DeviceArray,
        second: DeviceArray,
        out: DeviceArray,
    ) -> None:
        """`first` has an entry for each item, or for each run of items that go through `second`."""
        row, column = (
            (item, item) if len(first) == len(out) == len(second) else divmod(item, len(second))
        )
        a, b = first[row], second[column]
        out[item] = finish(ending, _farthest(step, boxes, a, b)) if a != b else 0.0

    return farthest
