"""Merging on neighbour lists, without the data.

A cluster lists some others, each with its distance or a lower bound on it, and has a radius that
bounds all the rest from below. Lists are brought up to date only when they are read, by replaying
the Lance-Williams rule with the radius in place of any distance that they lack.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.host.merges import find_leader
from gpuhc.kernels.jit import lean_jit, shared
from gpuhc.kernels.rules import NOBODY, WARD, nearer, precedes, update

CERTAIN, UNMEASURED, UNSEARCHED = range(3)
# A mark for a cluster that waits on a search. One that waits on a measure bears the sweep's number.
PARKED = -1
# Past this many merges among its entries, a list settles for bounds, so that a hub costs no more.
_REPLAYED = 48


class Lists(NamedTuple):
    """Entries name nodes, which never change: n points, then one for each merge."""

    nodes: HostArray  # (n, capacity) by slot
    values: HostArray  # (n, capacity)
    exact: HostArray  # (n, capacity) False for a lower bound
    lengths: HostArray  # (n,)
    radii: HostArray  # (n,)
    radius_slots: HostArray  # (n,) the lowest slot that may lie at exactly the radius
    bounds: HostArray  # (n,) on the distance to the nearest cluster, when last read
    marks: HostArray  # (n,)
    node_of: HostArray  # (n,) -1 once the slot is merged away
    leaders: HostArray  # (n,) union-find
    parents: HostArray  # (2n,) by node, as are the rest; NOBODY while it lives
    siblings: HostArray
    slots: HostArray
    sizes: HostArray
    heights: HostArray
    places: HostArray  # scratch: a node's entry in one list; -1 between uses
    gone: HostArray  # (n,) by merge
    draft_nodes: HostArray  # (2 * capacity,) scratch for a list in the making, as are the next two
    draft_values: HostArray
    draft_exact: HostArray
    rule: int
    least_size: float


@shared
def _find_entry(lists: Lists, slot: int, first: int, node: int) -> int:
    nodes, place = lists.nodes[slot, first : lists.lengths[slot]], -1
    for entry in range(len(nodes)):
        place = max(place, first + entry if nodes[entry] == node else -1)
    return place


@shared
def _put(lists: Lists, slot: int, entry: int, node: int, value: float, exact: bool) -> None:
    at = np.uint64(slot), np.uint64(entry)
    lists.nodes[at], lists.values[at], lists.exact[at] = node, value, exact


@shared
def _get(lists: Lists, slot: int, entry: int) -> tuple[int, float, bool]:
    at = np.uint64(slot), np.uint64(entry)
    return lists.nodes[at], lists.values[at], lists.exact[at]


@shared
def _draft(lists: Lists, entry: int, node: int, value: float, exact: bool) -> None:
    at = np.uint64(entry)
    lists.draft_nodes[at], lists.draft_values[at], lists.draft_exact[at] = node, value, exact


@shared
def _index(lists: Lists, slot: int, on: bool) -> None:
    """Enter a list in `places`, or take it out again."""
    for entry in range(lists.lengths[slot]):
        lists.places[np.uint64(lists.nodes[slot, entry])] = entry if on else -1


@shared
def _refresh(lists: Lists, slot: int) -> None:
    """Replay, oldest first, the merges that have outdated entries of this list."""
    nodes, values, exact = lists.nodes[slot], lists.values[slot], lists.exact[slot]
    radius, size, steps = lists.radii[slot], lists.sizes[lists.node_of[slot]], 0
    first = lists.lengths[slot]  # The outdated entries go to the end, from here on.
    for entry in range(first - 1, -1, -1):
        if lists.parents[np.uint64(nodes[np.uint64(entry)])] != NOBODY:
            first -= 1
            outdated = _get(lists, slot, entry)
            _put(lists, slot, entry, *_get(lists, slot, first))
            _put(lists, slot, first, *outdated)
    while True:
        entry, parent = 0, NOBODY
        for other in range(first, lists.lengths[slot]):
            candidate = lists.parents[np.uint64(nodes[np.uint64(other)])]
            entry, parent = (other, candidate) if candidate < parent else (entry, parent)
        if parent == NOBODY:
            return
        node, steps = nodes[entry], steps + 1
        if steps <= _REPLAYED:
            sibling = lists.siblings[node]
            twin = _find_entry(lists, slot, first, sibling)
            value = update(
                lists.rule,
                values[entry],
                values[twin] if twin >= 0 else radius,
                lists.heights[parent],
                lists.sizes[node],
                lists.sizes[sibling],
                size,
            )
            _put(lists, slot, entry, parent, value, twin >= 0 and exact[entry] and exact[twin])
        else:  # No union is nearer than its nearest part.
            root = lists.node_of[find_leader(lists.leaders, lists.slots[node])]
            twin = _find_entry(lists, slot, first, root)
            value = min(values[entry], radius, values[twin] if twin >= 0 else radius)
            _put(lists, slot, entry, root, value, False)
        if twin >= 0:
            lists.lengths[slot] -= 1
            _put(lists, slot, twin, *_get(lists, slot, lists.lengths[slot]))


@shared
def _best(lists: Lists, slot: int) -> tuple[int, float, int, int]:
    """Return how sure the list's first candidate is, its distance, its slot and its entry."""
    _refresh(lists, slot)
    values, nodes = lists.values[slot], lists.nodes[slot]
    best, distance = -1, math.inf
    for entry in range(lists.lengths[slot]):
        if values[entry] <= distance and (
            values[entry] < distance or lists.slots[nodes[entry]] < lists.slots[nodes[best]]
        ):
            best, distance = entry, values[entry]
    other = lists.slots[nodes[best]] if best >= 0 else NOBODY
    lists.bounds[slot] = min(distance, lists.radii[slot])
    if best < 0 or nearer(lists.radii[slot], lists.radius_slots[slot], distance, other):
        return UNSEARCHED, lists.radii[slot], lists.radius_slots[slot], -1
    return CERTAIN if lists.exact[slot, best] else UNMEASURED, distance, other, best


@shared
def _adopt_draft(lists: Lists, slot: int, length: int) -> None:
    """A draft that is too long gives up its farthest entries, and the radius draws in to them."""
    values, capacity, limit = lists.draft_values[:length], lists.nodes.shape[1], math.inf
    if length > capacity:
        limit = high = values[0]
        for value in values:
            limit, high = min(limit, value), max(high, value)
        for _ in range(8):
            middle, below = 0.5 * (limit + high), 0
            for entry in range(length):
                below += values[entry] < middle
            limit, high = (middle, high) if below <= capacity else (limit, middle)
    kept = 0
    for entry in range(length):
        if values[entry] < limit:
            _put(
                lists, slot, kept, lists.draft_nodes[entry], values[entry], lists.draft_exact[entry]
            )
            kept += 1
        else:
            lists.radii[slot] = min(lists.radii[slot], values[entry])
    lists.lengths[slot] = kept


@shared
def _merge(lists: Lists, a: int, b: int, height: float, merge: int) -> None:
    """Both lists must be fresh. The union lists what either of them did."""
    node_a, node_b, node = lists.node_of[a], lists.node_of[b], len(lists.lengths) + merge
    size_a, size_b, rule = lists.sizes[node_a], lists.sizes[node_b], lists.rule
    radius_a, radius_b = lists.radii[a], lists.radii[b]
    radius = update(rule, radius_a, radius_b, height, size_a, size_b, lists.least_size)
    if rule == WARD:  # Monotone in the third cluster's size, with this as its limit.
        radius = min(radius, radius_a + radius_b - height)
    length = 0
    _index(lists, b, True)
    for entry in range(lists.lengths[a]):
        other, to_a, exact = _get(lists, a, entry)
        twin, lists.places[other] = lists.places[other], -1
        to_b = lists.values[b, twin] if twin >= 0 else radius_b
        value = update(rule, to_a, to_b, height, size_a, size_b, lists.sizes[other])
        _draft(lists, length, other, value, twin >= 0 and exact and lists.exact[b, twin])
        length += other != node_b
    for entry in range(lists.lengths[b]):
        other, to_b, _ = _get(lists, b, entry)
        if lists.places[other] >= 0 and other != node_a:
            value = update(rule, radius_a, to_b, height, size_a, size_b, lists.sizes[other])
            _draft(lists, length, other, value, False)
            length += 1
    _index(lists, b, False)
    lists.radii[a], lists.radius_slots[a] = radius, -1
    _adopt_draft(lists, a, length)
    lists.parents[node_a] = lists.parents[node_b] = node
    lists.siblings[node_a], lists.siblings[node_b] = node_b, node_a
    lists.slots[node], lists.sizes[node], lists.heights[node] = a, size_a + size_b, height
    lists.node_of[a], lists.node_of[b], lists.leaders[b], lists.gone[merge] = node, -1, a, b
    lists.marks[a], lists.bounds[a] = 0, height


@lean_jit
def sweep(
    lists: Lists,
    queue: HostArray,
    queued: int,
    stack: HostArray,
    waiting: HostArray,
    number: int,
    merges: int,
) -> tuple[int, int]:
    """Follow nearest neighbours from each queued cluster, and merge where that is certain.

    Return the new number of merges, and how many clusters in `waiting` a measure could set going.
    """
    marks, waiting_count, head = lists.marks, 0, 0
    while head < queued:
        stack[0], depth, head = queue[head], 1, head + 1
        while depth:
            slot = stack[depth - 1]
            if lists.node_of[slot] < 0 or marks[slot] == PARKED or marks[slot] == number:
                depth -= 1
                continue
            state, distance, partner, _ = _best(lists, slot)
            verdict = PARKED if state == UNSEARCHED else number
            if state == CERTAIN:
                state, bound, other, entry = _best(lists, partner)
                if other == slot and entry >= 0 and (state != CERTAIN or bound != distance):
                    # One value for the pair: it saves a measure, and rounding cannot form a cycle.
                    _put(lists, partner, entry, lists.node_of[slot], distance, True)
                    continue
                if not precedes(bound, partner, other, distance, slot, partner):
                    _merge(lists, min(slot, partner), max(slot, partner), distance, merges)
                    queue[queued] = min(slot, partner)
                    merges, queued, depth = merges + 1, queued + 1, depth - 1
                    continue
                verdict = marks[partner]
                if verdict != PARKED and verdict != number:
                    stack[depth] = partner
                    depth += 1
                    continue
            marks[slot] = verdict
            depth -= 1
            if verdict == number:
                waiting[waiting_count] = slot
                waiting_count += 1
    return merges, waiting_count


@lean_jit
def pick_measures(lists: Lists, slots: HostArray, probes: int, requests: HostArray) -> int:
    """For each list headed by a bound, ask for up to `probes` of its lowest: slot, other, entry."""
    count = 0
    for slot in slots:
        if _best(lists, slot)[0] != UNMEASURED:
            continue
        values, exact = lists.values[slot, : lists.lengths[slot]], lists.exact[slot]
        ceiling = lists.radii[slot]
        for entry in range(len(values)):
            ceiling = min(ceiling, values[entry] if exact[entry] else math.inf)
        for _ in range(probes):
            best, least = -1, ceiling
            for entry in range(len(values)):
                if not exact[entry] and values[entry] <= least:
                    best, least = entry, values[entry]
            if best < 0:
                break
            exact[best] = True  # The driver fills the value in before the list is read again.
            requests[0, count], requests[2, count] = slot, best
            requests[1, count] = lists.slots[lists.nodes[slot, best]]
            count += 1
    return count


@lean_jit
def pick_searches(lists: Lists, slots: HostArray, queries: HostArray) -> int:
    """The lists that their radius has overtaken."""
    count = 0
    for slot in slots:
        if _best(lists, slot)[0] == UNSEARCHED:
            queries[count] = slot
            count += 1
    return count


@lean_jit
def store_lists(
    lists: Lists, queries: HostArray, found: HostArray, distances: HostArray, exact: bool
) -> None:
    """Replace lists with a search's result. Where that gives only bounds, keep what was better."""
    width = found.shape[1]
    for query in range(len(queries)):
        slot, length = queries[query], 0
        _index(lists, slot, not exact)
        while length < width and found[query, length] != NOBODY:
            node, value, sure = lists.node_of[found[query, length]], distances[query, length], exact
            if lists.places[node] >= 0:
                _, old, sure = _get(lists, slot, lists.places[node])
                value = old if sure else max(value, old)
            _draft(lists, length, node, value, sure)
            length += 1
        _index(lists, slot, False)
        _adopt_draft(lists, slot, length)
        lists.radii[slot] = distances[query, width - 1]
        lists.radius_slots[slot] = found[query, width - 1] if exact else -1
