"""Single linkage as a minimum spanning tree, by Borůvka's rounds."""

import math
from functools import partial
from typing import Any

import numpy as np

from gpuhc.devices.interface import Device, in_ranges
from gpuhc.distances.source import Source, slots_up_to
from gpuhc.engine.clusters.ledger import Merges
from gpuhc.engine.neighbors.index import open_index
from gpuhc.kernels.host import spanning
from gpuhc.kernels.jit import Kernel
from gpuhc.kernels.rules import NOBODY

# A tree searches again cheaply, so its lists are short and it does not wait on slow rounds.
_TREE_WIDTH, _TREE_PATIENCE, _TILE_PATIENCE = 8, 4, 1000


def spanning_tree(source: Source, width: int) -> Merges:
    """The tree's edges, in no order, between the slots that realise them."""
    count, progress = source.count, source.call.progress
    queries = slots_up_to(count)
    device = source.device
    index = open_index(source, device.upload(queries), _TREE_WIDTH)
    tree = index.is_tree
    width = min(width, _TREE_WIDTH) if tree else width
    forest = spanning.Forest(
        found=np.empty((count, width), np.int32),
        distances=np.empty((count, width)),
        cursors=np.empty(count, np.int32),
        heads=np.full(count, NOBODY, np.int32),
        bounds=np.empty(count),
        floors=np.zeros(count),
        components=slots_up_to(count),
        roots=slots_up_to(count),
        leaders=slots_up_to(count),
        sizes=np.ones(count, np.int32),
        best=np.full(count, math.inf),
        ends=np.zeros((count, 2), np.int32),
        doubts=np.zeros(count),
        edges=np.empty((2, count - 1), np.int32),
        heights=np.empty(count - 1),
    )
    edges, picked = 0, np.empty(count + 1, np.int32)
    progress.window(0.0, 0.7)
    neighbors = index.nearest(device.upload(queries), width)
    while True:
        lists = [device.download(part) for part in neighbors]
        _in_parts(device, len(neighbors.queries), spanning.store_lists, forest, *lists)
        del neighbors, lists
        edges = _grow(source.device, forest, edges, _TREE_PATIENCE if tree else _TILE_PATIENCE)
        if edges == count - 1:
            return Merges(forest.edges[0], forest.edges[1], forest.heights)
        progress.window(1.0 - 0.3 * math.log(count - edges, count), 0.0)
        queries = picked[: spanning.pick_queries(forest, edges, picked)]
        neighbors = index.nearest(
            device.upload(queries),
            1 if tree else width,
            *map(device.upload, (forest.components, forest.best)),
        )


def _grow(device: Device, forest: spanning.Forest, edges: int, patience: int) -> int:
    """Add certain edges, round after round, and return the new number of edges.

    Stops, with the survey current, when under 1 in `patience` of the components have one.
    """
    count, before = len(forest.components), edges
    while edges < count - 1:
        _in_parts(device, count, spanning.renew_heads, forest)
        certain = spanning.survey(forest, edges)
        if certain == 0 or (edges > before and certain * patience < count - edges):
            break
        edges = spanning.add_edges(forest, edges)
        _in_parts(device, count, spanning.rename_components, forest)
    return edges


def _in_parts(device: Device, count: int, kernel: Kernel, *arguments: Any) -> None:
    in_ranges(device, partial(kernel, *arguments), count, cost=8)
