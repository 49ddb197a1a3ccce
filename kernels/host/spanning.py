"""Borůvka's rounds on neighbour lists."""

import math
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.host.merges import find_leader
from gpuhc.kernels.jit import lean_jit, shared
from gpuhc.kernels.rules import NOBODY, precedes


class Forest(NamedTuple):
    found: (
        HostArray  # (n, k) each point's nearest points in other components, when it last searched
    )
    distances: HostArray  # (n, k)
    cursors: HostArray  # (n,) its first entry that may still lead outside
    heads: HostArray  # (n,) that entry, or NOBODY; a copy, so that a survey reads little memory
    bounds: HostArray  # (n,) its distance, or with NOBODY a floor on that of any outside point
    floors: HostArray  # (n,) that floor, for when the list is used up
    components: HostArray  # (n,) by point: the lowest member
    roots: HostArray  # (n,) the components, in order
    leaders: HostArray  # (n,) union-find
    sizes: HostArray  # (n,) by component, as are the next three
    best: HostArray  # (n,) the shortest known edge out of it
    ends: HostArray  # (n, 2) that edge's points
    doubts: HostArray  # (n,) the lowest floor among its points whose lists are used up
    edges: HostArray  # (2, n - 1)
    heights: HostArray  # (n - 1,)


@shared
def _advance(forest: Forest, point: np.uint64, cursor: int) -> None:
    """Move a point's head to the first entry from `cursor` on that leads outside."""
    components = forest.components
    for place in range(cursor, forest.found.shape[1]):
        other = forest.found[point, np.uint64(place)]
        if other != NOBODY and components[np.uint64(other)] != components[point]:
            forest.cursors[point], forest.heads[point] = place, other
            forest.bounds[point] = forest.distances[point, np.uint64(place)]
            return
    forest.heads[point], forest.bounds[point] = NOBODY, forest.floors[point]


@lean_jit
def renew_heads(forest: Forest, start: int, stop: int) -> None:
    """Pass over the entries that merges have brought inside."""
    components = forest.components
    for point in range(np.uint64(start), np.uint64(stop)):
        other = forest.heads[point]
        if other != NOBODY and components[np.uint64(other)] == components[point]:
            _advance(forest, np.uint64(point), forest.cursors[point] + 1)


@lean_jit
def survey(forest: Forest, edge_count: int) -> int:
    """Find each component's best edge, and count those that no search could beat."""
    components, best, doubts = forest.components, forest.best, forest.doubts
    roots, certain = forest.roots[: len(components) - edge_count], 0
    for root in roots:
        best[np.uint64(root)] = doubts[np.uint64(root)] = math.inf
    for point in range(len(components)):
        component = np.uint64(components[point])
        other, distance, ends = forest.heads[point], forest.bounds[point], forest.ends[component]
        doubts[component] = min(doubts[component], distance if other == NOBODY else math.inf)
        # One test that seldom passes, since whether a list is used up cannot be predicted.
        may_win = (other != NOBODY) & (distance <= best[component])
        if may_win and precedes(distance, point, other, best[component], ends[0], ends[1]):
            best[component], ends[0], ends[1] = distance, point, other
    for root in roots:
        certain += best[np.uint64(root)] < doubts[np.uint64(root)]
    return certain


@lean_jit
def add_edges(forest: Forest, edge_count: int) -> int:
    """Add the edges that are certain, and return the new number of edges."""
    components, leaders = forest.components, forest.leaders
    roots = forest.roots[: len(components) - edge_count]
    for point in roots:
        if forest.best[point] >= forest.doubts[point]:
            continue
        inside, outside = forest.ends[point, 0], forest.ends[point, 1]
        a, b = find_leader(leaders, point), find_leader(leaders, components[outside])
        if a != b:
            leaders[max(a, b)] = min(a, b)
            forest.sizes[min(a, b)] += forest.sizes[max(a, b)]
            forest.edges[0, edge_count] = min(inside, outside)
            forest.edges[1, edge_count] = max(inside, outside)
            forest.heights[edge_count] = forest.best[point]
            edge_count += 1
    left = 0
    for root in roots:
        # A leader is lower than its followers, so its own leader is already final.
        leaders[root] = leaders[np.uint64(leaders[root])]
        roots[left] = root
        left += leaders[root] == root
    return edge_count


@lean_jit
def rename_components(forest: Forest, start: int, stop: int) -> None:
    components = forest.components[start:stop]
    for point in range(len(components)):
        components[point] = forest.leaders[np.uint64(components[point])]


@lean_jit
def pick_queries(forest: Forest, edge_count: int, queries: HostArray) -> int:
    """The points that might beat their component's best edge. The largest one can wait."""
    components, largest, count = forest.components, 0, 0
    for root in forest.roots[: len(components) - edge_count]:
        largest = root if forest.sizes[root] > forest.sizes[largest] else largest
    for point in range(len(components)):
        component = np.uint64(components[point])
        queries[count] = point
        count += (
            (forest.heads[point] == NOBODY)
            & (component != largest)
            & (forest.floors[point] <= forest.best[component])
        )
    return count


@lean_jit
def store_lists(
    forest: Forest,
    queries: HostArray,
    found: HostArray,
    distances: HostArray,
    start: int,
    stop: int,
) -> None:
    width = found.shape[1]
    first = forest.found.shape[1] - width
    for query in range(start, stop):
        point = np.uint64(queries[query])
        floor = distances[query, width - 1]
        # An unfilled list ends in its cap, and all that it leaves out is strictly farther.
        if found[query, width - 1] == NOBODY:
            floor = np.nextafter(floor, math.inf)
        forest.floors[point] = forest.bounds[point] = floor
        if found[query, 0] == NOBODY:
            continue
        forest.cursors[point], forest.heads[point] = first, found[query, 0]
        forest.bounds[point] = distances[query, 0]
        for place in range(width):
            forest.found[point, first + place] = found[query, place]
            forest.distances[point, first + place] = distances[query, place]
