"""Hubs among listed pairs: clusters whose many edges would be read at one merge after another.

A hub keeps all its edges in a heap and a hash table, and its neighbours leave those edges to it.
Under average linkage it absorbs a small cluster without touching its other edges: that shrinks all
its similarities by one factor, so their order stays (Dhulipala et al. 2021). Listed pairs have no
inversions, so an outdated entry of the heap is still a bound.
"""

import math
from typing import Any

import numpy as np

from gpuhc.kernels.graph.heaps import Entry, entry_at, push, replace_top
from gpuhc.kernels.graph.state import (
    DEAD,
    HEAPS_FULL,
    HEAPS_USED,
    LISTS_FULL,
    LISTS_USED,
    Graph,
    Record,
    other_end,
)
from gpuhc.kernels.jit import shared
from gpuhc.kernels.rules import AVERAGE

# The row before a hub's heap holds its length, and how many more entries it may ever take.
LENGTH, ROOM = range(2)


@shared
def defers(graph: Graph) -> bool:
    return (graph.rule == AVERAGE) & (graph.limit < math.inf)


@shared
def current_value(graph: Graph, edge: Record, mass: float) -> float:
    """All pairs that have come between its two clusters since it was written are unlisted."""
    if mass == edge.mass or not defers(graph):
        return edge.value
    return edge.value * (edge.mass / mass) + graph.limit * ((mass - edge.mass) / mass)


@shared
def _entry_for(graph: Graph, hub: int, number: int) -> Entry:
    edge = graph.edges[number]
    other: Record = graph.clusters[other_end(edge, hub)]
    key = (edge.value - graph.limit) * (edge.mass / other.size) if defers(graph) else 0.0
    return key, edge.value, float(other.first), float(number)


@shared
def _probe(graph: Graph, hub: int, other: int) -> Any:
    """The place in the table of the edge between the two, or else a free one for it."""
    mixed = (np.uint64(hub) << np.uint64(32) | np.uint64(other)) * np.uint64(0x9E3779B97F4A7C15)
    table = graph.table
    place = np.int64(mixed >> np.uint64(33)) % len(table)
    while table[place] != DEAD:
        edge = graph.edges[table[place]]
        if (edge.a == hub and edge.b == other) or (edge.a == other and edge.b == hub):
            break
        place = (place + 1) % len(table)
    return place


@shared
def find_edge(graph: Graph, hub: int, other: int) -> int:
    place: int = _probe(graph, hub, other)
    return graph.table[place]


@shared
def attach(graph: Graph, slot: int, number: int) -> None:
    """Tell a hub of a new or changed edge. With no room left it is a hub no more."""
    cluster = graph.clusters[slot]
    header = graph.heaps[cluster.hub - 1]
    if header[ROOM] == 0:
        cluster.hub = 0
        return
    push(graph.heaps[cluster.hub :], int(header[LENGTH]), _entry_for(graph, slot, number))
    header[LENGTH] += 1
    header[ROOM] -= 1
    graph.table[_probe(graph, slot, np.int64(other_end(graph.edges[number], slot)))] = number


@shared
def promote(graph: Graph, slot: int) -> int:
    """Make a hub, or say what is full. Its list moves to where it can grow as far as its heap."""
    cluster, counters = graph.clusters[slot], graph.counters
    if counters[HEAPS_USED] + 2 * cluster.length + 1 > len(graph.heaps):
        return HEAPS_FULL
    if counters[LISTS_USED] + 2 * cluster.length > len(graph.lists):
        return LISTS_FULL
    header, old_start = graph.heaps[counters[HEAPS_USED]], cluster.start
    cluster.hub, cluster.start = counters[HEAPS_USED] + 1, counters[LISTS_USED]
    header[LENGTH], header[ROOM] = 0, 2 * cluster.length
    cluster.capacity = 2 * cluster.length
    counters[HEAPS_USED] += cluster.capacity + 1
    counters[LISTS_USED] += cluster.capacity
    for place in range(cluster.length):
        graph.lists[cluster.start + place] = number = graph.lists[old_start + place]
        attach(graph, slot, number)
    return 0


@shared
def best_edge(graph: Graph, slot: int) -> int:
    hub = graph.clusters[slot].hub
    header, heap = graph.heaps[hub - 1], graph.heaps[hub:]
    while header[LENGTH]:
        number = int(heap[0, 3])
        if graph.edges[number].a == DEAD:
            header[LENGTH] -= 1
            entry = entry_at(heap, int(header[LENGTH]))
        else:
            entry = _entry_for(graph, slot, number)
            if entry == entry_at(heap, 0):
                return number
        replace_top(heap, int(header[LENGTH]), entry)
    return DEAD


@shared
def can_absorb(graph: Graph, hub: Record, small: Record) -> bool:
    """Whether the hub may take in a cluster without reading its own edges."""
    room = min(graph.heaps[hub.hub - 1, ROOM], hub.capacity - hub.length)
    return defers(graph) and room >= small.length
