"""A round of merges on neighbour lists. Each public function is one item of `for_each`."""

import math
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import shared
from gpuhc.kernels.lists import Entries, History, entries_of, find_entry, refresh, unite
from gpuhc.kernels.rules import NOBODY, nearer

# What heads a list: an exact entry, a lower bound or the radius. A changed list is not yet read.
UNREAD, CERTAIN, UNMEASURED, UNSEARCHED, MERGED = range(5)
# What a cluster does in a round. Two single points come first, since they need room for a mean.
LEAVES, MERGES_POINTS, MERGES, MEASURES, WAITS = range(5)
# The lower bounds that one cluster has measured in a round.
PROBES = 3


class Lists(NamedTuple):
    """By slot."""

    rows: DeviceArray  # of the entries
    lengths: DeviceArray
    radii: DeviceArray
    radius_slots: DeviceArray  # the lowest slot that may lie at exactly the radius
    nodes: DeviceArray  # the cluster's own


class Heads(NamedTuple):
    """By slot, what each list said when it was last read."""

    states: DeviceArray
    nearest: DeviceArray  # a node
    bounds: DeviceArray  # on the distance to the nearest cluster; they never fall


@shared
def read_head(
    item: int, slots: DeviceArray, table: Entries, lists: Lists, heads: Heads, history: History
) -> None:
    """No union is nearer than its nearer part, so a certain head holds until it merges."""
    slot = np.uint64(slots[item])
    state = heads.states[slot]
    if state == CERTAIN and history.parents[np.uint64(heads.nearest[slot])] == NOBODY:
        return
    if state == UNSEARCHED or state == MERGED:  # noqa: SIM109
        return
    entries, radius = entries_of(table, lists.rows[slot]), lists.radii[slot]
    size = history.sizes[np.uint64(lists.nodes[slot])]
    lists.lengths[slot] = length = refresh(history, entries, lists.lengths[slot], radius, size)
    best, distance, other = np.uint64(0), math.inf, NOBODY
    for entry in range(length):
        if entries.values[entry] <= distance:
            candidate = history.slots[np.uint64(entries.nodes[entry])]
            if nearer(entries.values[entry], candidate, distance, other):
                best, distance, other = np.uint64(entry), entries.values[entry], candidate
    heads.bounds[slot] = min(distance, radius)
    if other == NOBODY or nearer(radius, lists.radius_slots[slot], distance, other):
        heads.states[slot] = UNSEARCHED
    else:
        heads.states[slot] = CERTAIN if entries.exact[best] else UNMEASURED
        heads.nearest[slot] = entries.nodes[best]


@shared
def choose_move(
    item: int,
    slots: DeviceArray,
    heads: Heads,
    nodes: DeviceArray,
    node_slots: DeviceArray,
    ceiling: float,
    moves: DeviceArray,
) -> None:
    slot = np.uint64(slots[item])
    state, move = heads.states[slot], LEAVES
    if state == UNMEASURED and heads.bounds[slot] <= ceiling:
        move = MEASURES
    elif state == CERTAIN and heads.bounds[slot] <= ceiling:
        partner, move = np.uint64(node_slots[np.uint64(heads.nearest[slot])]), WAITS
        if heads.states[partner] == CERTAIN and heads.nearest[partner] == nodes[slot]:
            are_points = max(nodes[slot], nodes[partner]) < len(nodes)
            move = LEAVES if partner < slot else MERGES_POINTS if are_points else MERGES
    moves[item] = move


@shared
def return_head(
    item: int, slots: DeviceArray, heads: Heads, nodes: DeviceArray, node_slots: DeviceArray
) -> None:
    """Make a certain head reciprocal, and put the pair's lower slot in the cluster's place."""
    slot = slots[item]
    partner = node_slots[heads.nearest[slot]]
    heads.states[partner], heads.nearest[partner] = CERTAIN, nodes[slot]
    heads.bounds[partner], slots[item] = heads.bounds[slot], min(slot, partner)


@shared
def list_pair(
    item: int,
    slots: DeviceArray,
    heads: Heads,
    node_slots: DeviceArray,
    pairs: DeviceArray,
    heights: DeviceArray,
) -> None:
    """`pairs` gets the kept slots, then the gone ones. Their lists are to be read once more."""
    slot = slots[item]
    partner = node_slots[heads.nearest[slot]]
    pairs[item], pairs[len(slots) + item] = min(slot, partner), max(slot, partner)
    heights[item] = heads.bounds[slot]
    heads.states[slot] = heads.states[partner] = UNREAD


@shared
def unite_pair(
    item: int,
    pairs: DeviceArray,
    heights: DeviceArray,
    table: Entries,
    lists: Lists,
    history: History,
) -> None:
    a, b = pairs[item], pairs[len(pairs) // 2 + item]
    kept = entries_of(table, lists.rows[a]), lists.lengths[a], lists.radii[a], lists.nodes[a]
    gone = entries_of(table, lists.rows[b]), lists.lengths[b], lists.radii[b], lists.nodes[b]
    lists.lengths[a], lists.radii[a] = unite(history, kept, gone, heights[item])
    lists.radius_slots[a] = -1


@shared
def record_merge(
    item: int,
    pairs: DeviceArray,
    first_node: int,
    nodes: DeviceArray,
    heads: Heads,
    history: History,
    log: DeviceArray,
) -> None:
    kept, gone, node = pairs[item], pairs[len(pairs) // 2 + item], first_node + item
    a, b = nodes[kept], nodes[gone]
    history.parents[a] = history.parents[b] = history.shortcuts[a] = history.shortcuts[b] = node
    history.siblings[a], history.siblings[b] = b, a
    history.slots[node] = kept
    history.sizes[node] = history.sizes[a] + history.sizes[b]
    nodes[kept], log[node - len(nodes)] = node, gone
    heads.states[kept], heads.states[gone], heads.bounds[gone] = UNREAD, MERGED, math.inf


@shared
def follow_chain(
    _: int,
    slots: DeviceArray,
    table: Entries,
    lists: Lists,
    heads: Heads,
    history: History,
    log: DeviceArray,
    ceiling: float,
    pair: DeviceArray,
    next_node: DeviceArray,
) -> None:
    """A round's steps for one pair after another, until no more can merge without a measure."""
    item = unchanged = 0
    while unchanged < len(slots):
        pair[0] = pair[1] = slots[item]
        item, unchanged = (item + 1) % len(slots), unchanged + 1
        # Read the cluster, then its head, and if they are a pair, both lists in full.
        for step in range(4):
            read_head(step % 2, pair, table, lists, heads, history)
            slot, node = pair[step % 2], next_node[0]
            if step < 2 and (heads.states[slot] != CERTAIN or heads.bounds[slot] > ceiling):
                break
            if step == 0:
                pair[1] = history.slots[heads.nearest[slot]]
            elif step == 1:
                if heads.nearest[slot] != lists.nodes[pair[0]]:
                    break
                list_pair(0, pair[:1], heads, history.slots, pair, history.heights[node:])
            elif step == 3:
                unite_pair(0, pair, history.heights[node:], table, lists, history)
                record_merge(0, pair, node, lists.nodes, heads, history, log)
                next_node[0], unchanged = node + 1, 0


@shared
def ask_measures(
    item: int,
    slots: DeviceArray,
    table: Entries,
    lists: Lists,
    node_slots: DeviceArray,
    first: DeviceArray,
    second: DeviceArray,
    places: DeviceArray,
) -> None:
    """Ask for the lowest bounds that could head the list. A spare probe pairs it with itself."""
    slot = slots[item]
    nodes, values, exact = entries_of(table, lists.rows[slot])
    length, ceiling = lists.lengths[slot], lists.radii[slot]
    for entry in range(length):
        ceiling = min(ceiling, values[entry] if exact[entry] else math.inf)
    for probe in range(PROBES * item, PROBES * item + PROBES):
        best, least = -1, ceiling
        for entry in range(length):
            if not exact[entry] and values[entry] <= least:
                best, least = entry, values[entry]
        first[probe], second[probe], places[probe] = slot, slot, best
        if best >= 0:
            exact[best] = True  # `store_measure` fills the value in before the list is read again.
            second[probe] = node_slots[nodes[best]]


@shared
def store_measure(
    probe: int,
    first: DeviceArray,
    places: DeviceArray,
    distances: DeviceArray,
    rows: DeviceArray,
    values: DeviceArray,
) -> None:
    if places[probe] >= 0:
        values[rows[first[probe]], places[probe]] = distances[probe]


@shared
def store_list(
    item: int,
    queries: DeviceArray,
    found: DeviceArray,
    distances: DeviceArray,
    is_exact: bool,
    table: Entries,
    lists: Lists,
    states: DeviceArray,
) -> None:
    """Replace a list with a search's result. Where that has only bounds, keep what was better."""
    slot, others, new_values, length = queries[item], found[item], distances[item], 0
    (nodes, values, exact), last = entries_of(table, lists.rows[slot]), len(others) - 1
    # A list that is not full ends in the search's ceiling, and all that it leaves out lies beyond.
    radius = new_values[last]
    lists.radii[slot] = radius + abs(radius) * 2.0**-52 if others[last] == NOBODY else radius
    lists.radius_slots[slot] = others[last] if is_exact else -1
    while length <= last and others[length] != NOBODY:
        node = lists.nodes[others[length]]
        old = -1 if is_exact else find_entry(nodes[: lists.lengths[slot]], node)
        is_known = is_exact or (old >= 0 and exact[old])
        if old >= 0:
            new_values[length] = values[old] if is_known else max(new_values[length], values[old])
        others[length] = node if is_known else ~node
        length += 1
    for entry in range(length):
        nodes[entry], values[entry] = max(others[entry], ~others[entry]), new_values[entry]
        exact[entry] = others[entry] >= 0
    lists.lengths[slot], states[slot] = length, UNREAD


@shared
def move_list(
    item: int,
    slots: DeviceArray,
    old: Entries,
    new: Entries,
    rows: DeviceArray,
    lengths: DeviceArray,
) -> None:
    slot = slots[item]
    row, rows[slot] = rows[slot], item
    for entry in range(lengths[slot]):
        new.nodes[item, entry], new.values[item, entry] = (
            old.nodes[row, entry],
            old.values[row, entry],
        )
        new.exact[item, entry] = old.exact[row, entry]


@shared
def flag_state(
    item: int, slots: DeviceArray, heads: Heads, state: int, ceiling: float, flags: DeviceArray
) -> None:
    slot = np.uint64(slots[item])
    flags[item] = (heads.states[slot] == state) & (heads.bounds[slot] <= ceiling)


@shared
def flag_low(
    item: int, slots: DeviceArray, bounds: DeviceArray, bound: float, last: int, flags: DeviceArray
) -> None:
    """Those that come no later than (bound, last)."""
    slot = slots[item]
    flags[item] = not nearer(bound, last, bounds[np.uint64(slot)], slot)


@shared
def sample_bound(item: int, slots: DeviceArray, bounds: DeviceArray, out: DeviceArray) -> None:
    slot = slots[item * len(slots) // out.shape[1]]
    out[0, item], out[1, item] = bounds[slot], slot
