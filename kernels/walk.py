"""Merging one pair at a time: what to scan and what to merge next, for any store of clusters.

A kernel that walks repeats `next_move`, carries the move out, and hands the scan's result to
`record_scan`. On a GPU one thread runs this file while the others wait.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import shared
from gpuhc.kernels.rules import NOBODY, precedes

# Places in Ledger.counters.
MERGES, DEPTH, CURSOR = range(3)
# What a cluster does in a round. One that scans has lost its nearest to a merge.
RESTS, MERGES_POINTS, MERGES_CLUSTERS, SCANS = range(4)


class Ledger(NamedTuple):
    """A cluster lives in the slot of its first member. Times count the merges made so far."""

    sizes: DeviceArray  # (m,)
    born: DeviceArray  # (m,) when the slot's cluster was formed; NOBODY once it is merged away
    synced: DeviceArray  # (m,) when its row of a stored matrix last caught up
    checked: DeviceArray  # (m,) when it was last scanned; -1 for never
    nearest: DeviceArray  # (m,) the result of that scan
    distances: DeviceArray  # (m,)
    kept: DeviceArray  # (m,) the log of merges
    gone: DeviceArray  # (m,)
    heights: DeviceArray  # (m,)
    order: DeviceArray  # (2m,) the chain's stack, or the tournament among the slots
    counters: DeviceArray


@shared
def _is_current(ledger: Ledger, slot: int) -> bool:
    return max(ledger.born[slot], ledger.born[ledger.nearest[slot]]) <= ledger.checked[slot]


@shared
def _goes_first(ledger: Ledger, a: int, b: int) -> bool:
    return precedes(
        ledger.distances[a], a, ledger.nearest[a], ledger.distances[b], b, ledger.nearest[b]
    )


@shared
def _next_in_chain(ledger: Ledger) -> tuple[int, bool]:
    """Follow nearest neighbours downhill to a reciprocal pair. Needs a rule without inversions."""
    counters, stack = ledger.counters, ledger.order
    while True:
        # Rounding can put a slot on the stack twice; should that ever fill it, start afresh.
        if counters[DEPTH] == 0 or counters[DEPTH] == len(stack):
            while ledger.born[counters[CURSOR]] == NOBODY:
                counters[CURSOR] = (counters[CURSOR] + 1) % len(ledger.born)
            stack[0] = counters[CURSOR]
            counters[DEPTH] = 1
            # Moving on each time lets the clusters grow evenly, which keeps the chains short.
            counters[CURSOR] = (counters[CURSOR] + 1) % len(ledger.born)
        slot = stack[counters[DEPTH] - 1]
        if ledger.born[slot] == NOBODY:
            counters[DEPTH] -= 1
            continue
        if not _is_current(ledger, slot):
            return slot, False
        partner = ledger.nearest[slot]
        if not _is_current(ledger, partner):
            return partner, False
        if not _goes_first(ledger, partner, slot):
            counters[DEPTH] -= 1
            return slot, True
        stack[counters[DEPTH]] = partner
        counters[DEPTH] += 1


@shared
def _play(ledger: Ledger, node: int) -> None:
    left, right = ledger.order[2 * node], ledger.order[2 * node + 1]
    ledger.order[node] = right if _goes_first(ledger, right, left) else left


@shared
def _replay(ledger: Ledger, slot: int) -> None:
    node = (len(ledger.born) + slot) // 2
    while node:
        _play(ledger, node)
        node //= 2


@shared
def start_tournament(_: int, ledger: Ledger) -> None:
    """Rank the slots by their last scan, which bounds from below every pair that it covered.

    A new cluster's own scan covers its pairs, so nothing else changes when it forms, and a later
    scan need only look at older clusters. This holds with inversions too.
    """
    count = len(ledger.born)
    for slot in range(count):
        ledger.order[count + slot] = slot
    for node in range(count - 1, 0, -1):
        _play(ledger, node)


@shared
def next_move(ledger: Ledger, greedy: bool) -> tuple[int, int]:
    """Return the slot to scan, and the slot that it must first absorb, or -1.

    A merge is on the log when this returns; `commit_merge` follows once the store has applied it.
    """
    if greedy:
        slot = ledger.order[1]
        merging = _is_current(ledger, slot)
    else:
        slot, merging = _next_in_chain(ledger)
    if not merging:
        return slot, -1
    merge = ledger.counters[MERGES]
    kept, gone = min(slot, ledger.nearest[slot]), max(slot, ledger.nearest[slot])
    ledger.kept[merge], ledger.gone[merge] = kept, gone
    ledger.heights[merge] = ledger.distances[slot]
    return kept, gone


@shared
def _apply(ledger: Ledger, merge: int) -> None:
    kept, gone = ledger.kept[merge], ledger.gone[merge]
    ledger.sizes[kept] += ledger.sizes[gone]
    ledger.born[kept] = merge + 1
    ledger.synced[kept] = merge + 1
    ledger.born[gone] = NOBODY
    ledger.distances[gone] = math.inf


@shared
def commit_merge(ledger: Ledger, greedy: bool) -> None:
    merge = ledger.counters[MERGES]
    _apply(ledger, merge)
    ledger.counters[MERGES] = merge + 1
    if greedy:
        _replay(ledger, ledger.gone[merge])


@shared
def record_scan(ledger: Ledger, greedy: bool, slot: int, nearest: int, distance: float) -> None:
    ledger.nearest[slot] = nearest if distance < math.inf else slot
    ledger.distances[slot] = distance
    ledger.checked[slot] = ledger.counters[MERGES]
    if greedy:
        _replay(ledger, slot)


# Items of `for_each`, for rounds of disjoint pairs and for results that come from elsewhere.


@shared
def choose_move(
    item: int, slots: DeviceArray, ledger: Ledger, moves: DeviceArray, stays: DeviceArray
) -> None:
    slot, nearest = np.uint64(slots[item]), ledger.nearest
    partner = np.uint64(nearest[slot])
    third = np.uint64(nearest[partner])
    move = SCANS if np.uint64(nearest[third]) == partner else RESTS
    if third == slot:
        are_points = ledger.born[slot] == 0 and ledger.born[partner] == 0
        move = RESTS if partner < slot else MERGES_POINTS if are_points else MERGES_CLUSTERS
    moves[item], stays[item] = move, third != slot or slot < partner


@shared
def log_round(item: int, ledger: Ledger, first: int, slots: DeviceArray) -> None:
    ledger.kept[first + item] = kept = slots[item]
    ledger.gone[first + item] = ledger.nearest[kept]
    ledger.heights[first + item] = ledger.distances[kept]


@shared
def commit_round(item: int, ledger: Ledger, first: int, count: int) -> None:
    _apply(ledger, first + item)
    if item == 0:
        ledger.counters[MERGES] = first + count


@shared
def record_search(
    item: int, ledger: Ledger, slots: DeviceArray, found: DeviceArray, distances: DeviceArray
) -> None:
    record_scan(ledger, False, slots[item], found[item, 0], distances[item, 0])
