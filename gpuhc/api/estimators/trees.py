"""Trees and labels, laid out as scikit-learn has them."""

import heapq
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import breadth_first_order
from sklearn.neighbors import BallTree

from gpuhc.distances.methods import find_method
from gpuhc.distances.metrics import Metric, find_metric
from gpuhc.engine.algorithms.relabel import to_linkage, with_twins
from gpuhc.engine.build import build_linkage, build_merges
from gpuhc.engine.clusters.ledger import Merges
from gpuhc.engine.constraints import Constraints
from gpuhc.engine.loading import open_distances
from gpuhc.engine.plan import SPANNING
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.errors import InputError
from gpuhc.support.settings import Settings
from gpuhc.support.validation import warn_if_distances
from gpuhc.tree.cuts.flat import label_leaves
from gpuhc.tree.topology import Topology


def build_tree(
    rows: Any,
    is_encoded: bool,
    method: str,
    metric: Any,
    p: float | None,
    weights: HostArray | None,
    connectivity: Any,
    settings: Settings,
) -> HostArray:
    """A linkage matrix. The method and metric come by name, which is how `memory` keys it."""
    rule, distance = find_method(method), find_metric(metric, p)
    distance = distance if is_encoded else distance.on_numbers()
    if not distance.is_given:
        warn_if_distances(rows)
    elif isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.diagonal().any():
        rows = rows.copy()
        np.fill_diagonal(rows, 0)  # scikit-learn never reads it.
    if connectivity is not None:
        graph = Constraints(connectivity=connectivity)
        return build_linkage(rows, rule, distance, weights, settings, graph)[0]
    # For the metrics of its trees, scikit-learn finds single linkage by Prim's algorithm.
    as_prim = rule.name == "single" and metric in BallTree.valid_metrics
    settings = replace(settings, route=SPANNING) if as_prim else settings
    if weights is None or weights.all():
        if not as_prim:
            return build_linkage(rows, rule, distance, weights, settings)[0]
        merges, order, _ = build_merges(rows, rule, distance, weights, settings)
    else:
        counted = np.flatnonzero(weights)
        twins = _nearest_counted(rows, weights, distance.weighted(weights[counted]), settings)
        part = _subset(rows, counted, distance)
        merges, order, _ = build_merges(part, rule, distance, weights[counted], settings)
        merges = with_twins(twins, Merges(*(field[order] for field in merges)))
        order = np.arange(len(weights) - 1)
    tree = to_linkage(merges, order)
    return in_prims_order(tree, merges.kept[order], merges.gone[order]) if as_prim else tree


def number_clusters(topology: Topology, k: int) -> HostArray:
    """scikit-learn's labels: the clusters' places in the heap that splits the top merges."""
    count = topology.n_leaves
    heap = [-topology.root]
    for first, second in topology.children[count - k :][::-1].tolist():
        heapq.heappush(heap, -first)
        heapq.heapreplace(heap, -second)
    return label_leaves(topology, -np.array(heap)) - 1


def number_by_node(topology: Topology, k: int) -> HostArray:
    """scikit-learn's labels for a tree that stops at k clusters: in the order of their nodes."""
    count = topology.n_leaves
    nodes = topology.children[count - k :].ravel() if k > 1 else np.array([topology.root])
    return label_leaves(topology, np.sort(nodes[nodes < 2 * count - k])) - 1


def in_prims_order(tree: HostArray, first: HostArray, second: HostArray) -> HostArray:
    """Put first the side of each edge that a walk from row 0 reaches first."""
    topology = Topology(tree)
    size = topology.n_leaves, topology.n_leaves
    edges = scipy.sparse.csr_array((np.ones(len(first)), (first, second)), size)
    _, parents = breadth_first_order(edges, 0, directed=False)
    nearer = np.where(parents[second] == first, first, second)
    return topology.flipped(topology.starts[nearer] >= topology.starts[topology.children[:, 1]])


def _subset(rows: Any, chosen: HostArray, metric: Metric) -> Any:
    return rows[np.ix_(chosen, chosen)] if metric.is_given else rows[chosen]


def _nearest_counted(
    rows: Any, weights: HostArray, metric: Metric, settings: Settings
) -> HostArray:
    """Each row itself or, where its weight is 0, the nearest row that has a weight."""
    counted, idle = np.flatnonzero(weights), np.flatnonzero(weights == 0)
    # A metric that scales by the data is fitted on the first rows.
    order = np.concatenate([counted, idle])
    slots = np.arange(len(order), dtype=np.int32)
    nearest, least = slots.copy(), np.full(len(order), np.inf)
    try:
        with open_distances(_subset(rows, order, metric), metric, settings, len(counted)) as source:
            targets = source.blocks(slots[: len(counted)])
            for block in source.blocks(slots[len(counted) :]):
                for target in targets:
                    tile = source.device.download(source.tile(block, target))
                    columns, distances = tile.argmin(axis=1), tile.min(axis=1)
                    closer = distances < least[block.slots]
                    least[block.slots[closer]] = distances[closer]
                    nearest[block.slots[closer]] = target.slots[columns[closer]]
    except InputError as error:
        raise error.renumbered(lambda row: order[row]) from None
    twins = np.empty_like(slots)
    twins[order] = order[nearest]
    return twins
