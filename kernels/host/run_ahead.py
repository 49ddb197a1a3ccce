"""Centroid and median merges that are guessed from neighbour lists, and checked in batches.

A cluster answers for its pairs with all that stood when its list was made. A union's list is only
a guess from its parts', and a list may run out: such a cluster is a *suspect* until the batch is
checked. A union's mean stays in a spare slot until then, so that undoing it costs nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.host.merges import find_leader
from gpuhc.kernels.jit import lean_jit, shared
from gpuhc.kernels.means import Means, lane_gap, move_mean, record_union
from gpuhc.kernels.nearest import insert
from gpuhc.kernels.rules import NOBODY, nearer, precedes
from gpuhc.kernels.walk import MERGES, Ledger, commit_merge, next_move, record_scan

# Places in Batch.counts.
START, SUSPECTS, SCANS, STAMP = range(4)


class Lists(NamedTuple):
    """By slot, sorted. An entry holds while its cluster is the one that stood at `made`."""

    found: HostArray  # (n, k)
    distances: HostArray  # (n, k)
    made: HostArray  # (n,) the number of merges by then
    leaders: HostArray  # (n,) union-find over the merges that are checked


class Batch(NamedTuple):
    counts: HostArray
    unions: HostArray  # (n,) by slot, its latest merge within the batch, or -1
    leaders: HostArray  # (n,) union-find over those merges
    stamps: HostArray  # (n,) against listing a cluster twice
    guesses: HostArray  # (merges, long k) each union's list, in no order
    guessed: HostArray  # (merges, long k) the distances
    lengths: HostArray  # (merges,)
    parts: HostArray  # (merges, 2) the slots of the two means
    births: HostArray  # (merges, 2) when those were formed
    suspects: HostArray  # (most,) the slots whose lists ran out
    scanned: HostArray  # (most,) the slots whose place in the tournament changed
    hubs: HostArray  # (h,) clusters that grow fast, and so may be anybody's nearest
    hub_lists: HostArray  # (h, long k) their nearest
    draft: HostArray  # scratch for one union's candidates
    draft_distances: HostArray


@shared
def _mean_slot(batch: Batch, slot: int) -> int:
    return slot if batch.unions[slot] < 0 else len(batch.unions) + batch.unions[slot]


@shared
def _first_listed(ledger: Ledger, lists: Lists, slot: int) -> tuple[int, float]:
    """The nearest that still stands. With none, NOBODY and a bound on all that it answers for."""
    for entry in range(lists.found.shape[1]):
        other = lists.found[slot, entry]
        if other == NOBODY or ledger.born[other] <= lists.made[slot]:
            return other, lists.distances[slot, entry]
    return NOBODY, lists.distances[slot, lists.found.shape[1] - 1]


@shared
def _record(ledger: Ledger, slot: int, other: int, distance: float) -> None:
    # A bound has the lowest slot as its partner, so that it loses no tie.
    record_scan(ledger, True, slot, 0 if other == NOBODY else other, distance)
    if other == NOBODY:
        ledger.checked[slot] = -1


@shared
def _scan(ledger: Ledger, lists: Lists, batch: Batch, slot: int) -> None:
    union, start = batch.unions[slot], batch.counts[START]
    if union >= 0:
        other, distance = NOBODY, math.inf
        for entry in range(batch.lengths[union]):
            guess, value = batch.guesses[union, entry], batch.guessed[union, entry]
            if ledger.born[guess] <= start + union and nearer(value, guess, distance, other):
                other, distance = guess, value
    else:
        other, distance = _first_listed(ledger, lists, slot)
        if other == NOBODY and ledger.checked[slot] < 0:  # Its bound is now the lowest of all.
            batch.suspects[batch.counts[SUSPECTS]] = slot
            batch.counts[SUSPECTS] += 1
            distance = math.inf
    batch.scanned[batch.counts[SCANS]] = slot
    batch.counts[SCANS] += 1
    _record(ledger, slot, other, distance)


@shared
def _draft(lists: Lists, batch: Batch, others: HostArray, length: int) -> int:
    """Add the clusters that hold these slots now."""
    for entry in range(len(others)):
        if others[entry] != NOBODY:
            other = find_leader(batch.leaders, find_leader(lists.leaders, others[entry]))
            batch.draft[length] = other
            length += batch.stamps[other] != batch.counts[STAMP]
            batch.stamps[other] = batch.counts[STAMP]
    return length


@shared
def _guess_list(means: Means, lists: Lists, batch: Batch, kept: int, gone: int, union: int) -> None:
    batch.counts[STAMP] += 1
    batch.stamps[kept] = batch.stamps[gone] = batch.counts[STAMP]
    length = _draft(lists, batch, batch.hubs, 0)
    for slot in (kept, gone):
        earlier, others = batch.unions[slot], lists.found[slot]
        for hub in range(len(batch.hubs)):
            others = batch.hub_lists[hub] if batch.hubs[hub] == slot else others
        others = batch.guesses[earlier][: batch.lengths[earlier]] if earlier >= 0 else others
        length = _draft(lists, batch, others, length)
    draft, values, room = batch.draft, batch.draft_distances, batch.guesses.shape[1]
    for entry in range(length):
        other = _mean_slot(batch, draft[entry])
        values[entry] = lane_gap(means, len(batch.unions) + union, other, 0, 1)
    while length > room:
        farthest, length = 0, length - 1
        for entry in range(1, length + 1):
            farthest = entry if values[entry] > values[farthest] else farthest
        draft[farthest], values[farthest] = draft[length], values[length]
    for entry in range(length):
        batch.guesses[union, entry], batch.guessed[union, entry] = draft[entry], values[entry]
    batch.lengths[union] = length


def _run(
    ledger: Ledger,
    means: Means,
    lists: Lists,
    batch: Batch,
    halves: bool,
    most: int,
    ceiling: float,
) -> None:
    """Make up to `most` merges, and find up to as many suspects."""
    counts, count = batch.counts, len(batch.unions)
    counts[START], counts[SUSPECTS], counts[SCANS] = ledger.counters[MERGES], 0, 0
    while counts[SUSPECTS] < most and counts[SCANS] < len(batch.scanned):
        union = ledger.counters[MERGES] - counts[START]
        if union == most or not ledger.distances[ledger.order[1]] <= ceiling:
            return
        slot, gone = next_move(ledger, True)
        if gone >= 0:
            a, b = _mean_slot(batch, slot), _mean_slot(batch, gone)
            batch.parts[union, 0], batch.parts[union, 1] = a, b
            batch.births[union, 0], batch.births[union, 1] = ledger.born[slot], ledger.born[gone]
            row = len(means.offsets) - len(batch.parts) + union
            gap = move_mean(means, a, b, halves, row, 0, 1)
            record_union(means, a, b, halves, row, gap, count + union)
            _guess_list(means, lists, batch, np.int64(slot), np.int64(gone), union)
            batch.unions[slot], batch.leaders[gone] = union, slot
            commit_merge(ledger, True)
        _scan(ledger, lists, batch, slot)


run = lean_jit(_run, reorder_sums=True)


class Check(NamedTuple):
    """The clusters that the batch touched, with the suspects first."""

    slots: HostArray  # (touched,) their first members
    since: HostArray  # (touched,) the first merge of the batch at which each stands
    until: HostArray  # (touched,) the merge that takes it, or one past the last
    among: HostArray  # (suspects, touched) distances
    found: HostArray  # (suspects, k) their nearest among the untouched
    distances: HostArray  # (suspects, k)


@lean_jit
def first_miss(check: Check, kept: HostArray, gone: HostArray, heights: HostArray) -> int:
    """The first merge before which another pair should have come."""
    miss, highest = len(heights), -math.inf
    for merge in range(miss):
        highest = max(highest, heights[merge])
    for suspect in range(len(check.among)):
        slot = check.slots[suspect]
        for other in range(-1, len(check.slots)):
            distance = check.among[suspect, other] if other >= 0 else check.distances[suspect, 0]
            if distance > highest or other == suspect:
                continue
            partner, first = check.found[suspect, 0], check.since[suspect]
            stop = min(check.until[suspect] + 1, miss)
            if other >= 0:
                partner, first = check.slots[other], max(first, check.since[other])
                stop = min(stop, check.until[other] + (check.until[other] != check.until[suspect]))
            for merge in range(first, stop):
                if precedes(distance, slot, partner, heights[merge], kept[merge], gone[merge]):
                    miss = merge
                    break
    return miss


@lean_jit
def keep_merges(
    ledger: Ledger, lists: Lists, batch: Batch, check: Check, stands: HostArray, count: int
) -> None:
    """Undo all but the first `count` merges, and give the suspects that stand true lists."""
    start, made = batch.counts[START], ledger.counters[MERGES] - batch.counts[START]
    for merge in range(made - 1, -1, -1):
        kept, gone = ledger.kept[start + merge], ledger.gone[start + merge]
        batch.unions[kept], batch.leaders[gone], batch.leaders[kept] = -1, gone, kept
        if merge >= count:
            ledger.born[kept], ledger.born[gone] = batch.births[merge, 0], batch.births[merge, 1]
        else:
            lists.leaders[gone] = kept
    ledger.counters[MERGES] = start + count
    for suspect in range(len(check.among)):
        if stands[suspect]:
            slot, found, distances = (
                check.slots[suspect],
                check.found[suspect],
                check.distances[suspect],
            )
            for other in range(len(stands)):
                if stands[other] and other != suspect:
                    insert(found, distances, check.slots[other], check.among[suspect, other])
            for entry in range(len(found)):
                lists.found[slot, entry], lists.distances[slot, entry] = (
                    found[entry],
                    distances[entry],
                )
            lists.made[slot] = start + count
    for slots in (batch.scanned[: batch.counts[SCANS]], check.slots):
        for slot in slots:
            if ledger.born[slot] != NOBODY:
                _record(ledger, slot, *_first_listed(ledger, lists, slot))
