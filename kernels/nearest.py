"""Keeping each query's k nearest candidates as tiles go by."""

from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import shared
from gpuhc.kernels.means import Means, mean_distance
from gpuhc.kernels.rules import nearer


class Search(NamedTuple):
    """Arrays are by position, and the queries come first.

    A tile holds either distances or, to shortlist, low-precision dot products p. Then
    halves[a] + halves[b] - p is a proven lower bound on half the squared gap, in scaled units.
    """

    slots: DeviceArray  # (m,)
    groups: DeviceArray  # (m,) candidates of the query's own group are passed over
    halves: DeviceArray  # (m,) float32
    inverses: DeviceArray  # (m,) float32; two of them add up to 1 over Ward's weight, else to 1
    reach: DeviceArray  # (m,) the k-th distance so far, in the tile's precision and units
    found: DeviceArray  # (queries, k) slots, nearest first
    distances: DeviceArray  # (queries, k)
    to_reach: float  # from a distance to the tile's units, rounded up
    bounds_only: bool  # list the shortlist's lower bounds, and compute no distance


@shared
def within_reach(
    shortlist: bool, value: float, halves: float, inverses: float, reach: float
) -> bool:
    if shortlist:
        return halves - value <= reach * inverses
    return value <= reach


@shared
def admits(shortlist: bool, search: Search, query: int, other: int, value: float) -> bool:
    halves = search.halves[query] + search.halves[other]
    inverses = search.inverses[query] + search.inverses[other]
    return search.groups[query] != search.groups[other] and within_reach(
        shortlist, value, halves, inverses, search.reach[query]
    )


@shared
def decide(
    shortlist: bool, search: Search, means: Means, query: int, other: int, value: float
) -> float:
    """The float64 distance of an admitted pair."""
    if shortlist and search.bounds_only:
        # Raised by part of its margin, so that a bound that makes a list is always admitted.
        halves = np.float64(search.halves[query]) + np.float64(search.halves[other])
        inverses = np.float64(search.inverses[query]) + np.float64(search.inverses[other])
        bound = max(halves * (1.0 + 2.0**-21) - np.float64(value), 0.0)
        return bound * (1.0 + 5e-7) / (inverses * search.to_reach)
    if shortlist:
        return mean_distance(means, search.slots[query], search.slots[other])
    return np.float64(value)


@shared
def insert(found: DeviceArray, distances: DeviceArray, slot: int, distance: float) -> None:
    """Put a candidate in its place in one sorted list, if it has one."""
    place = np.uint64(len(found) - 1)
    if not nearer(distance, slot, distances[place], found[place]):
        return
    while place > 0:
        before = place - np.uint64(1)
        if not nearer(distance, slot, distances[before], found[before]):
            break
        found[place], distances[place] = found[before], distances[before]
        place = before
    found[place], distances[place] = slot, distance


@shared
def accept(search: Search, query: int, other: int, distance: float) -> None:
    distances = search.distances[query]
    insert(search.found[query], distances, search.slots[other], distance)
    search.reach[query] = distances[len(distances) - 1] * search.to_reach


@shared
def merge_list(
    item: int,
    found: DeviceArray,
    distances: DeviceArray,
    places: DeviceArray,
    more: DeviceArray,
    more_distances: DeviceArray,
) -> None:
    """Merge a list of other candidates into that of the query at places[item]."""
    query = places[item]
    for entry in range(more.shape[1]):
        insert(found[query], distances[query], more[item, entry], more_distances[item, entry])
