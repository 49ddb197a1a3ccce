"""The minimum spanning tree under mutual reachability, on which HDBSCAN stands.

A row's core distance is the radius that holds `min_samples` rows, its own among them. Two rows
are as far apart as the greatest of their distance and their core distances.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from gpuhc.distances.listed import ListedPairs
from gpuhc.distances.methods import METHODS
from gpuhc.distances.metrics import Metric
from gpuhc.distances.source import Source, slots_up_to
from gpuhc.engine.algorithms.boruvka import TREE_WIDTH, span
from gpuhc.engine.algorithms.relabel import completed, sort_merges, with_twins
from gpuhc.engine.clusters.ledger import Merges
from gpuhc.engine.graphs import lightest_forest, on_one_host, rows_of
from gpuhc.engine.loading import Opened, open_job
from gpuhc.engine.neighbors.index import open_index
from gpuhc.kernels import spanning
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.settings import Settings
from gpuhc.support.validation import is_sparse

# Lists go this far past the core distance, in a k-d tree and by tiles.
_TREE_MARGIN, _TILE_MARGIN = 4, 12
# Longer lists serve only for the core distances, and are searched so many entries at a time.
_MOST_WIDTH, _PART_ENTRIES = 64, 1 << 23
# Bytes for each row, and for each entry of a list, beyond the data and the index's copy of it.
_ROW_BYTES, _ENTRY_BYTES = 280, 32


def reachability_edges(
    y: Any, metric: Metric, min_samples: int, alpha: float, settings: Settings
) -> Merges:
    """The tree's n - 1 edges, lowest first. Distances, but not cores, are divided by `alpha`.

    In a sparse matrix of distances, the rows that one does not list are out of its reach.
    """
    if metric.is_given and is_sparse(y):
        metric, settings = replace(metric, unlisted=np.inf), on_one_host(settings)
    with open_job(y, metric, settings, METHODS["single"]) as opened:
        count = opened.source.count
        if isinstance(opened.source, ListedPairs):
            edges = _among_listed(opened.source.upper, y, min_samples, alpha)
        else:
            edges = _among_all(opened, min_samples, alpha)
    edges.heights[:] /= alpha
    order = sort_merges(edges, True, settings.threads)
    if len(order) < count - 1:
        return completed(edges, order, count, np.inf, np.inf)
    return Merges(*(part[order] for part in edges))


def _among_all(opened: Opened, min_samples: int, alpha: float) -> Merges:
    source, twins = opened.source, None
    if opened.metric.zero_on_twins:
        source, twins = source.without_twins(opened.memory - opened.taken) or (source, None)
    counts = np.ones(source.count, np.int32)
    if twins is not None:
        is_first = twins == slots_up_to(len(twins))
        counts = np.bincount(twins, minlength=len(twins))[is_first].astype(np.int32)
    if alpha == 1:  # Only then may the distances stay squared.
        source, _ = source.for_method(METHODS["single"])
    edges, cores = Merges(slots_up_to(0), slots_up_to(0), np.empty(0)), np.zeros(1)
    if source.count > 1:
        edges, cores = _search(opened, source, counts, min_samples, alpha)
    if twins is not None:
        edges = with_twins(twins, edges)
        copies = len(twins) - source.count
        edges.heights[:copies] = cores[(is_first.cumsum() - 1)[edges.kept[:copies]]]
    source.restore(edges.heights)
    return edges


def _search(
    opened: Opened, source: Source, counts: HostArray, min_samples: int, alpha: float
) -> tuple[Merges, HostArray]:
    """Also returns the core distances. The first search gives both them and the lists."""
    device, progress, count = source.device, source.call.progress, source.count
    slots, cores = device.upload(slots_up_to(count)), device.empty((count,), np.float64)
    index = open_index(source, slots, min_samples + _TREE_MARGIN)
    margin = _TREE_MARGIN if index.is_tree else _TILE_MARGIN
    width, part = min(max(min_samples - 1 + margin, TREE_WIDTH), count - 1), count
    if width > _MOST_WIDTH:
        width = min(min_samples - 1, count - 1)
        part = min(max(min(_PART_ENTRIES, opened.memory // (4 * _ENTRY_BYTES)) // width, 1), count)
    held = count * (_ROW_BYTES + source.columns * (13 if index.is_tree else 4))
    entries = max(part * width, count * margin)
    opened.reserve(f"HDBSCAN on {count:,} rows", held + entries * _ENTRY_BYTES)
    progress.stage("Finding core distances", 0.55)
    weighing = device.upload(counts), min_samples, alpha, cores
    for start in range(0, count, part):
        progress.window(start / count, part / count)
        lists = index.nearest(slots[start : start + part], width)
        device.for_each(spanning.find_core, len(lists.found), *lists, *weighing, cost=4 * width)
    progress.stage("Finding the spanning tree", 1.0)
    progress.window(0.0, 0.7)
    if part == count and width <= _MOST_WIDTH:
        device.for_each(spanning.raise_to_cores, count, *lists, cores, cost=8 * width)
    else:
        del lists
        lists = index.nearest(slots, margin, cores=cores)
    return span(source, index, lists, cores=cores), device.download(cores)


def _among_listed(upper: Any, given: Any, min_samples: int, alpha: float) -> Merges:
    """As in scikit-learn, a row counts towards its own core only if the diagonal is stored."""
    count, first = upper.shape[0], rows_of(upper)
    entries = given.tocoo(copy=False)
    selves = entries.row[entries.row == entries.col]
    rows = np.concatenate([first, upper.indices, selves])
    values = np.concatenate([upper.data, upper.data, np.zeros(len(selves))])
    lengths, cores = np.bincount(rows, minlength=count), np.full(count, np.inf)
    enough = lengths >= min_samples
    places = (lengths.cumsum() - lengths)[enough] + min_samples - 1
    cores[enough] = alpha * values[np.lexsort((values, rows))[places]]
    raised = upper.copy()
    raised.data = np.maximum(upper.data, np.maximum(cores[first], cores[upper.indices]))
    return lightest_forest(raised, np.inf)
