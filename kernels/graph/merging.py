"""Merge the closest pair of clusters that have an edge, again and again.

A cluster's bound covers the edges that it had when it was last scanned. A union is scanned at
once, which covers all that its merge changed, so this holds with inversions too.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.cpu.prefetch import prefetch
from gpuhc.kernels.graph import hubs
from gpuhc.kernels.graph.heaps import Entry, entry_at, push, replace_top
from gpuhc.kernels.graph.state import (
    DEAD,
    GONE,
    KEPT,
    LISTS_FULL,
    LISTS_USED,
    MERGES,
    NEEDS_DISTANCES,
    NEIGHBORS,
    PAUSED,
    QUEUE_EMPTY,
    QUEUED,
    Graph,
    Record,
    other_end,
)
from gpuhc.kernels.jit import Kernel, lean_jit, shared
from gpuhc.kernels.rules import NOBODY

# A merge is lopsided from this ratio of edges, and so many scans make a hub.
_LOPSIDED, _HUB_SCANS = 4, 12
_MOST_FETCHED = 1024


@shared
def _offer(graph: Graph, slot: int, edge: Record) -> None:
    cluster: Record = graph.clusters[slot]
    partner = other_end(edge, slot)
    other: Record = graph.clusters[partner]
    value = hubs.current_value(graph, edge, cluster.size * other.size)
    is_nearer = value < cluster.bound or (
        value == cluster.bound and other.first < cluster.partner_first
    )
    if is_nearer and value < graph.limit and (cluster.hub or not other.hub):
        cluster.bound, cluster.partner, cluster.partner_first = value, partner, other.first


@shared
def _fetch(graph: Graph, slot: int) -> None:
    """The loops over a list branch on what they read, so they would wait for one line at a time."""
    cluster = graph.clusters[slot]
    numbers = graph.lists[cluster.start : cluster.start + min(cluster.length, _MOST_FETCHED)]
    for number in numbers:
        prefetch(graph.edges, number)
    for number in numbers:
        prefetch(graph.clusters, np.int64(other_end(graph.edges[np.uint64(number)], slot)))


@shared
def _scan(graph: Graph, slot: int) -> None:
    """Offer each edge of the list, and drop the dead ones."""
    cluster = graph.clusters[slot]
    numbers, length = graph.lists[cluster.start :], 0
    for place in range(cluster.length):
        number = numbers[place]
        edge = graph.edges[np.uint64(number)]
        if edge.a != DEAD:
            numbers[np.uint64(length)] = number
            length += 1
            _offer(graph, slot, edge)
    cluster.length = length


@lean_jit
def scan_all(graph: Graph, start: int, stop: int) -> None:
    for slot in range(start, stop):
        _fetch(graph, slot)
        _scan(graph, slot)


@shared
def _entry(cluster: Record, slot: int) -> Entry:
    a, b = float(cluster.first), float(cluster.partner_first)
    return cluster.bound, min(a, b), max(a, b), float(slot)


@lean_jit
def fill_queue(graph: Graph, alive: HostArray, level: float) -> int:
    """Queue the clusters whose bounds are within the level. Keep the living, and count them."""
    queued = left = 0
    for slot in alive:
        cluster = graph.clusters[np.uint64(slot)]
        alive[left] = slot
        left += cluster.changed != NOBODY
        if cluster.bound <= level:
            push(graph.queue, queued, _entry(cluster, np.int64(slot)))
            queued += 1
    graph.counters[QUEUED] = queued
    return left


@shared
def _gather(graph: Graph, slot: int, partner: int, count: int, is_kept: bool) -> int:
    """Add one part's neighbours to the `count` known. An edge that doubles another dies."""
    cluster, neighbors = graph.clusters[slot], graph.neighbors
    _fetch(graph, slot)
    for number in graph.lists[cluster.start : cluster.start + cluster.length]:
        edge = graph.edges[np.uint64(number)]
        if edge.a == DEAD:
            continue
        third = other_end(edge, slot)
        other: Record = graph.clusters[third]
        value, place = hubs.current_value(graph, edge, cluster.size * other.size), other.mark
        if third == np.uint64(partner):
            edge.a = DEAD
        elif place < count and neighbors[np.uint64(place)].slot == np.int64(third):
            neighbors[np.uint64(place)].to_gone, edge.a = value, DEAD
        else:
            neighbor, other.mark = neighbors[np.uint64(count)], count
            neighbor.slot, neighbor.edge = third, number
            neighbor.to_kept, neighbor.to_gone = (value, math.nan) if is_kept else (math.nan, value)
            count += 1
    return count


@shared
def _gather_into_hub(graph: Graph, hub: int, gone: int) -> int:
    """Only the neighbours of `gone`. Those that are new to the hub join its list."""
    cluster, count = graph.clusters[hub], _gather(graph, gone, hub, 0, False)
    for neighbor in graph.neighbors[:count]:
        number = hubs.find_edge(graph, hub, neighbor.slot)
        if number == DEAD:
            graph.lists[cluster.start + cluster.length] = neighbor.edge
            cluster.length += 1
        else:
            mass = cluster.size * graph.clusters[neighbor.slot].size
            neighbor.to_kept = hubs.current_value(graph, graph.edges[number], mass)
            graph.edges[neighbor.edge].a, neighbor.edge = DEAD, number
    return count


@shared
def _log(graph: Graph, kept: Record, gone: Record) -> None:
    merge, first = graph.counters[MERGES], min(kept.first, gone.first)
    graph.log[0, merge], graph.log[1, merge] = first, max(kept.first, gone.first)
    graph.counters[MERGES] = kept.changed = merge + 1
    kept.size, kept.first = kept.size + gone.size, first
    gone.bound, gone.changed, gone.hub = math.inf, NOBODY, 0


@shared
def _write_edges(graph: Graph, slot: int, count: int) -> None:
    """The union's distances are now in `to_kept`. Unless it is a hub, they are all that it has."""
    cluster = graph.clusters[slot]
    if not cluster.hub:
        cluster.length = count
        if count > cluster.capacity:
            cluster.start, cluster.capacity = graph.counters[LISTS_USED], count
            graph.counters[LISTS_USED] += count
    for place in range(count):
        neighbor = graph.neighbors[place]
        edge = graph.edges[np.uint64(neighbor.edge)]
        edge.a, edge.b = slot if neighbor.to_kept < graph.limit else DEAD, neighbor.slot
        edge.value = neighbor.to_kept
        edge.mass = cluster.size * graph.clusters[np.uint64(neighbor.slot)].size
        if not cluster.hub:
            graph.lists[np.uint64(cluster.start + place)] = neighbor.edge


@shared
def _tell_hubs(graph: Graph, slot: int, count: int) -> None:
    for neighbor in graph.neighbors[:count]:
        for end in (slot, np.int64(neighbor.slot)):
            if graph.clusters[np.uint64(end)].hub and neighbor.to_kept < graph.limit:
                hubs.attach(graph, end, neighbor.edge)


@cache
def make_advance(measure: Kernel, has_hubs: bool) -> Kernel:
    """measure(graph, data, kept, gone, count) writes the union's distances to `to_kept`.

    It returns the values that it read, or -1 where the host must first fill in what is NaN.
    """

    def advance(graph: Graph, data: Any, ceiling: float, budget: int) -> int:
        """The queue holds every cluster whose bound is within the ceiling."""
        clusters, counters, queue = graph.clusters, graph.counters, graph.queue
        while counters[QUEUED] and budget > 0:
            slot = int(queue[0, 3])
            cluster = clusters[slot]
            partner = clusters[cluster.partner]
            for next_up in range(1, min(3, counters[QUEUED])):
                prefetch(clusters, int(queue[next_up, 3]))
            prefetch(graph.lists, cluster.start)
            is_current = _entry(cluster, slot) == entry_at(queue, 0)
            if is_current and partner.changed <= cluster.checked:
                if counters[NEIGHBORS] < 0:
                    graph.heights[counters[MERGES]] = cluster.bound
                    kept = slot if cluster.length >= partner.length else cluster.partner
                    gone = slot + cluster.partner - kept
                    large, small = clusters[kept], clusters[gone]
                    if large.length < _LOPSIDED * small.length:
                        large.scans = large.hub = 0
                    if has_hubs and large.hub and hubs.can_absorb(graph, large, small):
                        count = _gather_into_hub(graph, kept, gone)
                    elif counters[LISTS_USED] + large.length + small.length > len(graph.lists):
                        return LISTS_FULL
                    else:
                        large.hub = 0
                        count = _gather(graph, kept, gone, 0, True)
                        count = _gather(graph, gone, kept, count, False)
                    counters[KEPT], counters[GONE], counters[NEIGHBORS] = kept, gone, count
                slot, gone, count = counters[KEPT], counters[GONE], counters[NEIGHBORS]
                work = measure(graph, data, slot, gone, count)
                if work < 0:
                    return NEEDS_DISTANCES
                cluster, counters[NEIGHBORS], budget = clusters[slot], -1, budget - work
                _log(graph, cluster, clusters[gone])
                _write_edges(graph, slot, count)
                if has_hubs:
                    _tell_hubs(graph, slot, count)
            lacking = 0
            if is_current:
                cluster.bound, cluster.checked = math.inf, counters[MERGES]
                if not cluster.hub:
                    if cluster.changed < counters[MERGES]:
                        _fetch(graph, slot)
                    _scan(graph, slot)
                    cluster.scans, budget = cluster.scans + 1, budget - 8 * cluster.length
                    is_busy = cluster.scans >= _HUB_SCANS and cluster.length >= graph.hub_edges
                    lacking = hubs.promote(graph, slot) if has_hubs and is_busy else 0
                if has_hubs and cluster.hub:
                    number = hubs.best_edge(graph, slot)
                    if number != DEAD:
                        _offer(graph, slot, graph.edges[number])
            entry, budget = _entry(cluster, slot), budget - 256
            if not (is_current and cluster.bound <= ceiling):
                counters[QUEUED] -= 1
                entry = entry_at(queue, counters[QUEUED])
            replace_top(queue, counters[QUEUED], entry)
            if lacking:
                counters[KEPT] = slot
                return lacking
        return PAUSED if counters[QUEUED] else QUEUE_EMPTY

    return lean_jit(advance, reorder_sums=not has_hubs)
