"""Merge the closest pair of the clusters that have an edge between them, on one core."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpuhc.devices.call import Call
from gpuhc.devices.interface import in_ranges
from gpuhc.distances.source import slots_up_to
from gpuhc.engine.clusters.ledger import Merges
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.graph import merging, state
from gpuhc.kernels.graph.hubs import LENGTH
from gpuhc.kernels.graph.state import Graph
from gpuhc.kernels.jit import Kernel

# A cluster's records, queue entry and merge; an edge with its places in lists; a hub's entry.
_CLUSTER_BYTES, _EDGE_BYTES, _HEAP_BYTES = 220, 44, 40
# The values that one call of the kernel reads, which keeps Ctrl-C quick.
_BUDGET = 1 << 26
# The queue takes this share of the clusters at a time, so that it stays in the cache.
_QUEUED_SHARE, _LEAST_QUEUED, _SAMPLE = 1 / 12, 4096, 2000
_HUB_EDGES = 256


class Edges(NamedTuple):
    """Each pair once."""

    first: HostArray
    second: HostArray
    values: HostArray


class Measure(NamedTuple):
    """How a union's distances follow. See `kernels.graph.measures`."""

    kernel: Kernel
    data: Any
    # Computes the distances that the kernel leaves to the host.
    complete: Callable[[Graph], None] | None = None
    # Where pairs are listed, the distance of all others.
    unlisted: float | None = None


def bytes_for_graph(count: int, edges: int) -> int:
    return count * _CLUSTER_BYTES + edges * _EDGE_BYTES


def merge_on_graph(
    call: Call,
    edges: Edges,
    sizes: HostArray,
    rule: int,
    measure: Measure,
    ceiling: float,
    spare_bytes: int,
    hub_edges: int = _HUB_EDGES,
) -> Merges:
    """In the order in which they are made, until no edge is left or the next is above `ceiling`."""
    count, alive = len(sizes), slots_up_to(len(sizes))
    graph = _laid_out(_start(edges, sizes, rule, measure.unlisted, hub_edges))
    del edges
    in_ranges(
        call.device, partial(merging.scan_all, graph), count, 8 + 8 * len(graph.edges) / count
    )
    advance = merging.make_advance(measure.kernel, measure.unlisted is not None)
    outcome, counters, level = state.QUEUE_EMPTY, graph.counters, 0.0
    while True:
        if outcome == state.QUEUE_EMPTY:
            alive, level = _fill_queue(graph, alive, ceiling)
            if not counters[state.QUEUED]:
                made = counters[state.MERGES]
                return Merges(graph.log[0, :made], graph.log[1, :made], graph.heights[:made])
        elif outcome == state.LISTS_FULL:
            graph = _laid_out(graph)
        elif outcome == state.HEAPS_FULL:
            graph = _with_room_for_hubs(graph, spare_bytes // _HEAP_BYTES)
        elif outcome == state.NEEDS_DISTANCES and measure.complete is not None:
            measure.complete(graph)
        call.progress.window(counters[state.MERGES] / count, 0.0)
        outcome = advance(graph, measure.data, level, _BUDGET)


def _start(
    edges: Edges, sizes: HostArray, rule: int, unlisted: float | None, hub_edges: int
) -> Graph:
    count, limit = len(sizes), math.inf if unlisted is None else unlisted
    records, lines = np.empty(len(edges.first), state.EDGE), np.zeros(64 * (count + 1), np.uint8)
    clusters = lines[-lines.ctypes.data % 64 :][: 64 * count].view(state.CLUSTER)  # A line each.
    records["a"], records["b"], records["value"] = edges
    records["mass"] = sizes[edges.first] * sizes[edges.second] if (sizes != 1).any() else 1.0
    clusters["size"], clusters["bound"], clusters["first"] = sizes, math.inf, slots_up_to(count)
    counters = np.zeros(7, np.int64)
    counters[state.NEIGHBORS] = -1
    return Graph(
        edges=records,
        clusters=clusters,
        # Two places for each edge, and room for the largest union to become a hub.
        lists=np.empty(5 * len(records) + 8, np.int32),
        neighbors=np.empty(count, state.NEIGHBOR),
        queue=np.empty((count, 4)),
        heaps=np.empty((0, 4)),
        table=np.empty(0, np.int32),
        log=np.empty((2, count), np.int32),
        heights=np.empty(count),
        counters=counters,
        rule=rule,
        limit=limit,
        hub_edges=hub_edges,
    )


def _laid_out(graph: Graph) -> Graph:
    living = state.lay_out(graph.edges, graph.clusters, graph.lists)
    graph.counters[state.LISTS_USED], graph.counters[state.HEAPS_USED] = 2 * living, 0
    graph.table[:] = state.DEAD
    return graph._replace(edges=graph.edges[:living])


def _fill_queue(graph: Graph, alive: HostArray, ceiling: float) -> tuple[HostArray, float]:
    """Queue the clusters with the lowest bounds. Return those that may yet merge, and the level."""
    sample = graph.clusters["bound"][alive[:: len(alive) // _SAMPLE + 1]]
    rank = int(min(max(_QUEUED_SHARE, _LEAST_QUEUED / len(alive)), 1) * (len(sample) - 1))
    level = float(min(np.partition(sample, rank)[rank], ceiling, np.finfo(np.float64).max))
    return alive[: merging.fill_queue(graph, alive, level)], level


def _with_room_for_hubs(graph: Graph, most_rows: int) -> Graph:
    """No cluster stays a hub. Those that are still scanned often soon become one again."""
    hubs = graph.clusters["hub"]
    wanted = 2 * int(graph.clusters["length"][graph.counters[state.KEPT]]) + 1
    in_use = 2 * int(graph.heaps[hubs[hubs > 0] - 1, LENGTH].sum())
    rows = min(max(2 * (wanted + in_use), len(graph.heaps), len(hubs) // 4), most_rows)
    if wanted > rows:  # Under a tight limit, hubs are slow.
        graph.clusters["scans"][graph.counters[state.KEPT]] = -(2**30)
        return graph
    hubs[:] = graph.counters[state.HEAPS_USED] = 0
    return graph._replace(heaps=np.empty((rows, 4)), table=np.full(2 * rows, state.DEAD, np.int32))
