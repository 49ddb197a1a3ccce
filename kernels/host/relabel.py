"""Sorting raw merges, and numbering their clusters as SciPy does."""

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.cpu.prefetch import prefetch
from gpuhc.kernels.jit import lean_jit, shared
from gpuhc.kernels.rules import NOBODY

# The columns of the scratch array that has a row for each slot.
_LEADER, _NODE, _COUNT = range(3)
_LOOK_AHEAD = 8


@lean_jit
def rank_merges(
    kept: HostArray, gone: HostArray, heights: HostArray, latest: HostArray, ties: HostArray
) -> None:
    """Give each merge its tie key, and keep rounding from sorting a parent before its child."""
    for merge in range(len(kept)):
        ties[merge] = np.int64(kept[merge]) * NOBODY + gone[merge]
        for child in (latest[kept[merge]], latest[gone[merge]]):
            if child < 0 or heights[child] < heights[merge]:
                continue
            heights[merge] = heights[child]
            ties[merge] = max(ties[merge], ties[child] + 1)
        latest[kept[merge]] = merge


@lean_jit
def label_buckets(
    heights: HostArray, splitters: HostArray, labels: HostArray, counts: HostArray
) -> None:
    for merge in range(len(heights)):
        label, span = 0, len(splitters) + 1
        while span > 1:  # A binary search with no branch to mispredict.
            half = span >> 1
            label += half * (splitters[np.uint64(label + half - 1)] < heights[merge])
            span -= half
        labels[merge] = label
        counts[np.uint64(label)] += 1


@lean_jit
def fill_buckets(labels: HostArray, first: int, places: HostArray, order: HostArray) -> None:
    for merge in range(len(labels)):
        order[np.uint64(places[labels[merge]])] = first + merge
        places[labels[merge]] += 1


@lean_jit
def lay_out_merges(
    first: HostArray,
    second: HostArray,
    heights: HostArray,
    order: HostArray,
    clusters: HostArray,
    out: HostArray,
    start: int,
    stop: int,
) -> None:
    """All that threads can do for `label_merges`, which finds each merge's slots in `out`."""
    for row in range(start, stop):
        clusters[row, _LEADER], clusters[row, _NODE], clusters[row, _COUNT] = row, row, 1
        if row < len(order):
            merge = np.uint64(order[row])
            out[row, 0], out[row, 1], out[row, 2] = first[merge], second[merge], heights[merge]


@shared
def _leader_of(clusters: HostArray, slot: np.uint64) -> np.uint64:
    return np.uint64(clusters[slot, _LEADER])


@shared
def _find(clusters: HostArray, start: float) -> np.uint64:
    # Two steps nearly always reach the leader, and need no branch.
    slot = _leader_of(clusters, _leader_of(clusters, np.uint64(np.int64(start))))
    while _leader_of(clusters, slot) != slot:
        clusters[slot, _LEADER] = farther = _leader_of(clusters, _leader_of(clusters, slot))
        slot = farther
    return slot


@lean_jit
def label_merges(clusters: HostArray, out: HostArray) -> None:
    """Write SciPy's node numbers and counts."""
    for row in range(len(out)):
        # Later merges' slots are fetched, and then their leaders, so that no read waits for memory.
        if row + 2 * _LOOK_AHEAD < len(out):
            for side in range(2):
                prefetch(clusters, 3 * np.int64(out[row + 2 * _LOOK_AHEAD, side]))
                slot = np.uint64(np.int64(out[row + _LOOK_AHEAD, side]))
                prefetch(clusters, 3 * np.int64(clusters[slot, _LEADER]))
        a, b = _find(clusters, out[row, 0]), _find(clusters, out[row, 1])
        nodes = clusters[a, _NODE], clusters[b, _NODE]
        out[row, 0], out[row, 1] = min(nodes), max(nodes)
        out[row, 3] = count = clusters[a, _COUNT] + clusters[b, _COUNT]
        leader = a if clusters[a, _COUNT] >= clusters[b, _COUNT] else b
        clusters[a, _LEADER] = clusters[b, _LEADER] = leader
        clusters[leader, _NODE], clusters[leader, _COUNT] = len(clusters) + row, count
