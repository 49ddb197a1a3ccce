"""A minimum spanning tree, by Borůvka's rounds on the device."""

import math

import numpy as np

from gpuhc.devices.interface import Device
from gpuhc.devices.selection import select
from gpuhc.distances.source import Source, slots_up_to
from gpuhc.engine.clusters.ledger import Merges
from gpuhc.engine.neighbors.index import Index, Neighbors, open_index
from gpuhc.kernels import spanning
from gpuhc.kernels.arrays import DeviceArray

# A tree searches again cheaply, so its lists are short and it does not wait on slow rounds.
TREE_WIDTH, _TREE_PATIENCE, _TILE_PATIENCE = 8, 4, 1000
# Up to this many points, the host takes all rounds between two searches in one call.
_FEW_POINTS = 30_000


def spanning_tree(source: Source, width: int, ceiling: float = math.inf) -> Merges:
    """The tree's edges up to the ceiling, in no order, between the slots that realise them."""
    slots = source.device.upload(slots_up_to(source.count))
    index = open_index(source, slots, min(width, TREE_WIDTH), ceiling)
    source.call.progress.window(0.0, 0.7)
    lists = index.nearest(slots, min(width, TREE_WIDTH) if index.is_tree else width)
    return span(source, index, lists, ceiling)


def span(
    source: Source,
    index: Index,
    lists: Neighbors,
    ceiling: float = math.inf,
    cores: DeviceArray | None = None,
) -> Merges:
    """From a list for every slot, which it overwrites. `cores` are as for `Index.nearest`."""
    device, count = source.device, source.count
    forest, roots = _plant(device, lists), device.upload(slots_up_to(count))
    flags, groups = device.empty((count,), np.bool_), device.empty((count,), np.int32)
    caps, lists = device.empty((count,), np.float64), lists._replace(queries=lists.queries[:0])
    width, patience = (
        (1, _TREE_PATIENCE) if index.is_tree else (lists.found.shape[1], _TILE_PATIENCE)
    )
    is_searched = True
    while True:
        if is_searched:
            cost = 8 * lists.found.shape[1]
            device.for_each(spanning.store_list, len(lists.found), forest, *lists, cost=cost)
            del lists
        before, roots = len(roots), _grow(device, forest, roots, flags, patience)
        if len(roots) == 1 or (len(roots) == before and not is_searched):
            return _edges(device, forest, roots)
        source.call.progress.window(1.0 - 0.3 * math.log(len(roots), count), 0.0)
        largest = device.zeros((1,), np.int64)
        device.for_each(spanning.prepare_root, len(roots), forest, roots, caps, largest, cost=8)
        device.for_each(spanning.flag_query, count, forest, largest, ceiling, groups, flags, cost=8)
        queries = select(device, forest.slots, flags)
        is_searched = len(queries) > 0
        if is_searched:
            lists = index.nearest(queries, width, groups, caps, cores)


def _plant(device: Device, lists: Neighbors) -> spanning.Forest:
    count = len(lists.queries)
    points, cursors, heads, components, targets, leaders, sizes = (
        device.empty((count,), np.int32) for _ in range(7)
    )
    bounds, best, ends, doubts = (device.empty((count,), np.int64) for _ in range(4))
    by_point = lists.found, lists.distances, cursors, heads, bounds, components
    by_root = targets, leaders, sizes, best, ends, doubts
    forest = spanning.Forest(lists.queries, points, *by_point, *by_root)
    device.for_each(spanning.plant, count, forest, cost=8)
    return forest


def _grow(
    device: Device, forest: spanning.Forest, roots: DeviceArray, flags: DeviceArray, patience: int
) -> DeviceArray:
    """Add certain edges, round after round, and return the roots that are left.

    Stops, with the survey current, once under 1 in `patience` of the components had one.
    """
    count, is_slow = len(forest.slots), False
    device.for_each(spanning.settle, len(roots), forest, roots, flags, cost=8)
    if device.is_host and count <= _FEW_POINTS:
        left = device.empty((1,), np.int64)
        device.for_each(spanning.grow_alone, 1, forest, roots, flags, patience, left)
        return roots[: device.download(left)[0]]
    while len(roots) > 1:
        device.for_each(spanning.survey, count, forest, cost=4)
        if is_slow:
            break
        device.for_each(spanning.claim, count, forest, cost=2)
        device.for_each(spanning.hook, len(roots), forest, roots, cost=16)
        device.for_each(spanning.settle, len(roots), forest, roots, flags, cost=16)
        before, roots = len(roots), select(device, roots, flags[: len(roots)])
        is_slow = (before - len(roots)) * patience < before
    return roots


def _edges(device: Device, forest: spanning.Forest, roots: DeviceArray) -> Merges:
    """Each point but the roots has joined by one edge."""
    count = len(forest.slots)
    held = forest.heads, forest.cursors, forest.bounds.view(np.float64)
    device.for_each(spanning.write_edge, count, forest, *held, cost=4)
    edges, gaps = [device.download(part) for part in held], device.download(roots)
    length = count - len(gaps)
    last = np.setdiff1d(np.arange(length, count), gaps, assume_unique=True)
    for part in edges:
        part[gaps[gaps < length]] = part[last]
    return Merges(*(part[:length] for part in edges))
