"""A graph of clusters: an edge for each pair that may merge, and each cluster's list of edges."""

from typing import Any, NamedTuple

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.jit import lean_jit, shared

DEAD = -1
# `mass` is the product of the two clusters' sizes when `value` was written.
EDGE = np.dtype([("a", "i4"), ("b", "i4"), ("value", "f8"), ("mass", "f8")])
# One cache line. Times count the merges made so far.
CLUSTER = np.dtype(
    [
        ("size", "f8"),
        ("bound", "f8"),  # the distance to `partner` at the time `checked`; inf once merged away
        ("start", "i8"),  # of its list, which may hold dead edges
        ("length", "i4"),
        ("capacity", "i4"),
        ("first", "i4"),  # its lowest member
        ("partner", "i4"),
        ("partner_first", "i4"),
        ("checked", "i4"),
        ("changed", "i4"),
        ("mark", "i4"),  # its place among the neighbours of the merge under way, if it is one
        ("scans", "i4"),  # since it last merged with its equal
        ("hub", "i4"),  # where its heap is, or 0
    ]
)
# A neighbour of the merge under way. A distance is NaN where that part has no edge to it.
NEIGHBOR = np.dtype([("slot", "i4"), ("edge", "i4"), ("to_kept", "f8"), ("to_gone", "f8")])
# Places in Graph.counters. The last three describe a merge that waits for distances.
MERGES, QUEUED, LISTS_USED, HEAPS_USED, KEPT, GONE, NEIGHBORS = range(7)
# Why merging stops.
QUEUE_EMPTY, PAUSED, LISTS_FULL, HEAPS_FULL, NEEDS_DISTANCES = range(5)

Record = Any


class Graph(NamedTuple):
    edges: HostArray
    clusters: HostArray
    lists: HostArray  # numbers of edges
    neighbors: HostArray  # (n,)
    queue: HostArray  # (n, 4) a heap of (bound, lower first member, higher one, slot)
    heaps: HostArray  # (rows, 4) the hubs' heaps
    table: HostArray  # (2 * rows,) their edges, hashed by hub and neighbour
    log: HostArray  # (2, n) the first members of each merge's two clusters
    heights: HostArray
    counters: HostArray
    rule: int
    # Clusters this far apart need no edge.
    limit: float
    # From this many edges, a cluster that is scanned again and again becomes a hub.
    hub_edges: int


@shared
def other_end(edge: Record, slot: int) -> Any:
    return np.uint64(edge.a + edge.b - slot)


@lean_jit
def lay_out(edges: HostArray, clusters: HostArray, lists: HostArray) -> int:
    """Move the living edges to the front, and count them. Write every list anew, with no hubs."""
    for cluster in clusters:
        cluster.length = cluster.capacity = cluster.hub = 0
    count = used = 0
    for number in range(len(edges)):
        edge = edges[number]
        if edge.a != DEAD:
            clusters[np.uint64(edge.a)].capacity += 1
            clusters[np.uint64(edge.b)].capacity += 1
            edges[count] = edge
            count += 1
    for cluster in clusters:
        cluster.start = used
        used += cluster.capacity
    for number in range(count):
        for slot in (edges[number].a, edges[number].b):
            cluster = clusters[np.uint64(slot)]
            lists[np.uint64(cluster.start + cluster.length)] = number
            cluster.length += 1
    return count
