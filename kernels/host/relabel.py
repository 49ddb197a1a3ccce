"""Sorting raw merges, and numbering their clusters as SciPy does."""

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.jit import lean_jit, shared
from gpuhc.kernels.rules import NOBODY

# The columns of the scratch array that has a row for each slot.
_LEADER, _NODE, _COUNT = range(3)
_LOOK_AHEAD = 64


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
    slot = np.uint64(np.int64(start))
    while _leader_of(clusters, slot) != slot:
        clusters[slot, _LEADER] = farther = _leader_of(clusters, _leader_of(clusters, slot))
        slot = farther
    return slot


@lean_jit
def label_merges(clusters: HostArray, out: HostArray) -> None:
    """Write SciPy's node numbers and counts."""
    for start in range(0, len(out), _LOOK_AHEAD):
        rows = out[start : start + _LOOK_AHEAD]
        # With no branches between them, these reads wait for memory all at once.
        for _ in range(3):
            for row in range(len(rows)):
                for side in range(2):
                    rows[row, side] = clusters[np.uint64(np.int64(rows[row, side])), _LEADER]
        for row in range(len(rows)):
            a, b = _find(clusters, rows[row, 0]), _find(clusters, rows[row, 1])
            nodes = clusters[a, _NODE], clusters[b, _NODE]
            rows[row, 0], rows[row, 1] = min(nodes), max(nodes)
            rows[row, 3] = count = clusters[a, _COUNT] + clusters[b, _COUNT]
            leader = a if clusters[a, _COUNT] >= clusters[b, _COUNT] else b
            clusters[a, _LEADER] = clusters[b, _LEADER] = leader
            clusters[leader, _NODE], clusters[leader, _COUNT] = len(clusters) + start + row, count
