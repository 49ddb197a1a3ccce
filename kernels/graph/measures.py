"""The distances from a union to its neighbours, where only one of its parts may have an edge."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.formulas import finish
from gpuhc.kernels.graph.state import DEAD, MERGES, Graph, Record
from gpuhc.kernels.jit import Kernel, lean_jit, shared
from gpuhc.kernels.means import (
    BY_SIZE,
    GAP_ALONE,
    Means,
    linkage_distance,
    mean_distance,
    merge_means,
)
from gpuhc.kernels.rules import CENTROID, COMPLETE, MEDIAN, SINGLE, WARD, WEIGHTED, update

# Tiles take over from this many points on both sides, and this many values read.
_TILE_SIDE, _TILE_VALUES = 24, 1 << 20


@shared
def by_unlisted(graph: Graph, _: int, kept: int, gone: int, count: int) -> int:
    sizes = graph.clusters[kept].size, graph.clusters[gone].size
    for neighbor in graph.neighbors[:count]:
        to_kept = graph.limit if math.isnan(neighbor.to_kept) else neighbor.to_kept
        to_gone = graph.limit if math.isnan(neighbor.to_gone) else neighbor.to_gone
        neighbor.to_kept = update(graph.rule, to_kept, to_gone, 0.0, sizes[0], sizes[1], 1.0)
    return 16 * count


@shared
def by_means(graph: Graph, means: Means, kept: int, gone: int, count: int) -> int:
    merge_means(means, kept, gone, _halves(graph.rule))
    for neighbor in graph.neighbors[:count]:
        neighbor.to_kept = mean_distance(means, kept, neighbor.slot)
    return (16 + means.offsets.shape[1]) * count


class Members(NamedTuple):
    """A cluster is a chain of points that starts at its slot."""

    rows: Any  # what the distance between two points reads
    ending: int
    squares: bool
    columns: int  # the values read for one distance, or 0 where only tiles can give it
    following: HostArray  # (n,) by point
    shares: HostArray  # (n,) by point: its weight, or 2 ** -depth where both sides count alike
    lasts: HostArray  # (n,) by cluster, as are the next two
    counts: HostArray
    spreads: HostArray  # the variance, in the units of the squared distances
    listed: HostArray  # (n,) scratch


@lean_jit
def list_members(following: HostArray, slots: HostArray, out: HostArray) -> None:
    count = 0
    for slot in slots:
        point = slot
        while point != DEAD:
            out[count], point = point, following[np.uint64(point)]
            count += 1


@shared
def by_tiles_only(rows: int, a: int, b: int) -> float:
    return math.nan


@shared
def _halves(rule: int) -> bool:
    return (rule == WEIGHTED) | (rule == MEDIAN)


@shared
def _store_fold(graph: Graph, members: Members, part: int, neighbor: Record, fold: float) -> None:
    """`fold` is the least, the greatest or the weighted sum of the distances between members."""
    rule, size, other = graph.rule, graph.clusters[part].size, graph.clusters[neighbor.slot].size
    if (rule != SINGLE) & (rule != COMPLETE) and not _halves(rule):
        fold /= size * other
    gap = fold - (members.spreads[part] + members.spreads[neighbor.slot])
    value = linkage_distance(BY_SIZE if rule == WARD else GAP_ALONE, gap, size, other)
    if math.isnan(neighbor.to_kept):
        neighbor.to_kept = value
    else:
        neighbor.to_gone = value


@lean_jit
def store_folds(
    graph: Graph, members: Members, part: int, places: HostArray, folds: HostArray
) -> None:
    for at in range(len(places)):
        _store_fold(graph, members, part, graph.neighbors[places[at]], folds[at])


@shared
def _unite(graph: Graph, members: Members, kept: int, gone: int, count: int) -> None:
    """Lance and Williams' rule. Ward's goes by way of the means' gaps, since it may invert here."""
    rule, between = graph.rule, graph.heights[graph.counters[MERGES]]
    a, b = graph.clusters[kept].size, graph.clusters[gone].size
    kind = BY_SIZE if rule == WARD else GAP_ALONE
    between /= linkage_distance(kind, 1.0, a, b)
    for neighbor in graph.neighbors[:count]:
        size = graph.clusters[neighbor.slot].size
        to_kept = neighbor.to_kept / linkage_distance(kind, 1.0, a, size)
        to_gone = neighbor.to_gone / linkage_distance(kind, 1.0, b, size)
        gap = update(CENTROID if rule == WARD else rule, to_kept, to_gone, between, a, b, size)
        neighbor.to_kept = linkage_distance(kind, gap, a + b, size)
    members.following[members.lasts[kept]], members.lasts[kept] = gone, members.lasts[gone]
    members.counts[kept] += members.counts[gone]
    if _halves(rule):
        a, b, point = 1.0, 1.0, kept
        while point != DEAD:
            members.shares[point] *= 0.5
            point = members.following[point]
    if (rule == WARD) | (rule == CENTROID) | (rule == MEDIAN):
        a, b = a / (a + b), b / (a + b)
        spread = a * members.spreads[kept] + b * members.spreads[gone]
        members.spreads[kept] = spread + a * b * between


@cache
def by_members(distance: Kernel) -> Kernel:
    """Every pair of points is measured once at most, when an edge first comes to cover it."""

    @shared
    def fold_pairs(graph: Graph, members: Members, own: HostArray, other: int) -> float:
        rule, shares = graph.rule, members.shares
        fold = math.inf if rule == SINGLE else -math.inf if rule == COMPLETE else 0.0
        while other != DEAD:
            for point in own:
                value = finish(members.ending, distance(members.rows, point, other))
                value = value * value if members.squares else value
                if (rule == SINGLE) | (rule == COMPLETE):
                    fold = min(fold, value) if rule == SINGLE else max(fold, value)
                else:
                    fold += shares[np.uint64(point)] * shares[np.uint64(other)] * value
            other = np.int64(members.following[np.uint64(other)])  # type: ignore[assignment]
        return fold

    @shared
    def measure(graph: Graph, members: Members, kept: int, gone: int, count: int) -> int:
        neighbors, work = graph.neighbors[:count], 16 * count
        for part in (kept, gone):
            own, others = members.listed[: members.counts[part]], 0
            for neighbor in neighbors:
                if math.isnan(neighbor.to_kept if part == kept else neighbor.to_gone):
                    others += members.counts[neighbor.slot]
            if others == 0:
                continue
            values = len(own) * others * (members.columns + 8)
            if not members.columns or (
                min(len(own), others) > _TILE_SIDE and values > _TILE_VALUES
            ):
                return -1
            point, work = part, work + values
            for place in range(len(own)):
                own[place], point = point, members.following[np.uint64(point)]
            for neighbor in neighbors:
                if math.isnan(neighbor.to_kept if part == kept else neighbor.to_gone):
                    fold = fold_pairs(graph, members, own, np.int64(neighbor.slot))
                    _store_fold(graph, members, part, neighbor, fold)
        _unite(graph, members, kept, gone, count)
        return work + members.counts[kept]

    return measure
