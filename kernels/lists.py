"""Neighbour lists, and how they follow merges without the data.

A cluster lists some others, each with its distance or a lower bound on it, and has a radius that
bounds all the rest from below. A list is brought up to date only when it is read, by replaying
the Lance-Williams rule with the radius in place of any distance that it lacks. Each function
writes only the lists of the clusters that it is given, so any number can run at once.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import shared
from gpuhc.kernels.rules import NOBODY, WARD, update

# Past this many merges among its entries, a list settles for bounds, so that a hub costs no more.
_REPLAYED = 48


class History(NamedTuple):
    """Nodes never change: n points, then one for each merge. A cluster is a node with no parent."""

    parents: DeviceArray  # (2n,) NOBODY while it lives
    siblings: DeviceArray  # (2n,)
    slots: DeviceArray  # (2n,) the node's first member
    sizes: DeviceArray  # (2n,)
    heights: DeviceArray  # (2n,)
    shortcuts: DeviceArray  # (2n,) some ancestor of a node that has a parent
    rule: int
    least_size: float


class Entries(NamedTuple):
    """Of all lists, (lists, capacity), or of one."""

    nodes: DeviceArray
    values: DeviceArray
    exact: DeviceArray  # False for a lower bound


@shared
def entries_of(table: Entries, row: int) -> Entries:
    at = np.uint64(row)
    return Entries(table.nodes[at], table.values[at], table.exact[at])


@shared
def find_entry(nodes: DeviceArray, node: int) -> int:
    place = np.int32(-1)
    for entry in range(len(nodes)):
        place = max(place, np.int32(entry if nodes[entry] == node else -1))
    return place  # type: ignore[return-value]


@shared
def _living_ancestor(parents: DeviceArray, shortcuts: DeviceArray, node: int) -> int:
    """Threads may shorten the same path at once: whichever write wins is still an ancestor."""
    while parents[node] != NOBODY:
        above = shortcuts[node]
        if parents[above] != NOBODY:
            shortcuts[node] = above = shortcuts[above]
        node = above
    return node


@shared
def refresh(history: History, entries: Entries, length: int, radius: float, size: float) -> int:
    """Replay, oldest first, the merges that have outdated a list. Return its new length."""
    (nodes, values, exact), parents = entries, history.parents
    first, steps = length, 0  # The outdated entries go to the end, from `first` on.
    for place in range(length - 1, -1, -1):
        entry = np.uint64(place)
        if parents[np.uint64(nodes[entry])] != NOBODY:
            first -= 1
            last = np.uint64(first)
            nodes[entry], nodes[last] = nodes[last], nodes[entry]
            values[entry], values[last] = values[last], values[entry]
            exact[entry], exact[last] = exact[last], exact[entry]
    while True:
        entry, parent = np.uint64(0), NOBODY
        for place in range(first, length):
            candidate = parents[np.uint64(nodes[np.uint64(place)])]
            entry, parent = (np.uint64(place), candidate) if candidate < parent else (entry, parent)
        if parent == NOBODY:
            return length
        node, steps = np.uint64(nodes[entry]), steps + 1
        sibling, is_replayed = history.siblings[node], steps <= _REPLAYED
        if not is_replayed:
            sibling = parent = _living_ancestor(parents, history.shortcuts, parent)
        place = find_entry(nodes[first:length], sibling)
        twin = np.uint64(first + max(place, 0))
        to_sibling = values[twin] if place >= 0 else radius
        if is_replayed:
            height, sizes = history.heights[np.uint64(parent)], history.sizes
            parts = sizes[node], sizes[np.uint64(sibling)]
            value = update(history.rule, values[entry], to_sibling, height, *parts, size)
        else:  # No union is nearer than its nearest part.
            value = min(values[entry], to_sibling, radius)
        nodes[entry], values[entry] = parent, value
        exact[entry] = is_replayed & (place >= 0) & exact[entry] & exact[twin]
        if place >= 0:
            length -= 1
            last = np.uint64(length)
            nodes[twin], values[twin], exact[twin] = nodes[last], values[last], exact[last]


@shared
def _cutoff(first: DeviceArray, second: DeviceArray, capacity: int) -> float:
    """A value below which at most `capacity` of these lie, and not many fewer."""
    low, high = math.inf, -math.inf
    for values in (first, second):
        for entry in range(len(values)):
            low = min(low, values[entry])
            high = max(high, values[entry] if values[entry] < math.inf else low)
    for _ in range(8):
        middle, below = 0.5 * (low + high), 0
        for values in (first, second):
            for entry in range(len(values)):
                below += 1 if values[entry] < middle else 0
        low, high = (middle, high) if below <= capacity else (low, middle)
    return low


# A cluster as `unite` takes it: its list, the list's length, its radius and its node.
Part = tuple[Entries, int, float, int]


@shared
def unite(history: History, kept: Part, gone: Part, height: float) -> tuple[int, float]:
    """Turn one of two fresh lists into the union's, and return its length and radius.

    It lists what either of them did. If that is too much, the radius draws in to the farthest.
    """
    (a, length_a, radius_a, node_a), (b, length_b, radius_b, node_b) = kept, gone
    sizes, rule, count = history.sizes, history.rule, 0
    merge = height, sizes[node_a], sizes[node_b]
    radius = update(rule, radius_a, radius_b, *merge, history.least_size)
    if rule == WARD:  # Monotone in the third cluster's size, with this as its limit.
        radius = min(radius, radius_a + radius_b - height)
    # An entry that is not wanted any more gets the value inf.
    for entry in range(length_a):
        other, to_b, is_exact = a.nodes[entry], radius_b, False
        twin: int = find_entry(b.nodes[:length_b], other)
        if twin >= 0:
            to_b, is_exact = b.values[twin], a.exact[entry] & b.exact[twin]
            b.values[twin] = math.inf
        value = update(rule, a.values[entry], to_b, *merge, sizes[np.uint64(other)])
        a.values[entry], a.exact[entry] = math.inf if other == node_b else value, is_exact
        count += other != node_b
    for entry in range(length_b):
        other, to_b = b.nodes[entry], b.values[entry]
        value = update(rule, radius_a, to_b, *merge, sizes[np.uint64(other)])
        b.values[entry] = math.inf if (other == node_a) | (to_b == math.inf) else value
        b.exact[entry] = False
        count += b.values[entry] < math.inf
    limit, length = math.inf, 0
    if count > len(a.nodes):
        limit = _cutoff(a.values[:length_a], b.values[:length_b], len(a.nodes))
    for part, stop in ((a, length_a), (b, length_b)):
        for entry in range(stop):
            value, at = part.values[entry], np.uint64(length)
            if value < limit:
                a.nodes[at], a.values[at], a.exact[at] = part.nodes[entry], value, part.exact[entry]
                length += 1
            else:
                radius = min(radius, value)
    return length, radius
