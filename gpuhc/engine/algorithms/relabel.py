"""From the raw merges of any route to SciPy's linkage matrix."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import pairwise, starmap

import numpy as np

from gpuhc.devices.cpu.device import CpuDevice
from gpuhc.devices.interface import Device, in_ranges
from gpuhc.distances.source import slots_up_to
from gpuhc.engine.clusters.ledger import Merges
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.host.merges import find_parts
from gpuhc.kernels.host.relabel import (
    fill_buckets,
    label_buckets,
    label_merges,
    lay_out_merges,
    rank_merges,
)

# About this many merges are sorted at a time, within one core's cache.
_BUCKET = 1 << 14


def joined(first: Merges, second: Merges, slots: HostArray | None) -> Merges:
    """`second` follows `first`, and numbers its clusters by their places in `slots`."""
    if slots is not None:
        second = Merges(slots[second.kept], slots[second.gone], second.heights)
    return Merges(*(np.concatenate(parts) for parts in zip(first, second, strict=True)))


def with_twins(twins: HostArray, merges: Merges) -> Merges:
    """Each repeated row first joins its first copy, at 0. `merges` are among the first copies."""
    is_first = twins == slots_up_to(len(twins))
    later = np.flatnonzero(~is_first).astype(np.int32)
    later = later[twins[later].argsort(kind="stable")]
    rows = np.flatnonzero(is_first).astype(np.int32)
    return joined(Merges(twins[later], later, np.zeros(len(later))), merges, rows)


def completed(merges: Merges, order: HostArray, count: int, ceiling: float, rest: float) -> Merges:
    """The merges, in order, before the first above the ceiling.

    The clusters that are left lie `rest` apart, and join there if they may, or else at inf.
    """
    above = np.append(merges.heights[order] > ceiling, True)
    made = Merges(*(part[order[: above.argmax()]] for part in merges))
    leaders = slots_up_to(count)
    find_parts(made.kept, made.gone, leaders)
    parts = np.flatnonzero(leaders == slots_up_to(count)).astype(np.int32)
    if rest <= ceiling and rest < np.inf:  # A tie, so the lowest member takes one after another.
        ties = Merges(np.zeros_like(parts[1:]), parts[1:], np.full(len(parts) - 1, rest))
        return joined(made, ties, None)
    # In pairs, and then in pairs of pairs, so that the top of the tree is not deep.
    places = np.arange(1, len(parts))
    steps = places & -places
    later = places[steps.argsort(kind="stable")]
    top = Merges(parts[later - steps[later - 1]], parts[later], np.full(len(later), np.inf))
    return joined(made, top, None)


def sort_merges(merges: Merges, are_edges: bool, threads: int | None = 1) -> HostArray:
    """The order by (height, smaller first member, larger first member)."""
    count, heights, ties = len(merges.kept), merges.heights, None
    if not are_edges:
        ties = np.empty(count, np.int64)
        rank_merges(*merges, np.full(merges.gone.max(initial=0) + 1, -1, np.int32), ties)

    def in_order(chosen: HostArray) -> HostArray:
        ordered = heights[chosen]
        places = ordered.argsort()
        order, ordered = chosen[places], ordered[places]
        repeats = ordered[1:] == ordered[:-1]
        if repeats.any():  # Sorting only these again is far quicker than one sort on both keys.
            tied = np.append(repeats, False) | np.append(False, repeats)
            again = np.sort(order[tied])
            keys = (merges.gone[again], merges.kept[again]) if ties is None else (ties[again],)
            order[tied] = again[np.lexsort((*keys, heights[again]))]
        return order

    if count <= 2 * _BUCKET:
        return in_order(np.arange(count))
    with closing(CpuDevice(threads)) as host:
        return _sample_sort(host, heights, in_order)


def _sample_sort(
    host: Device, heights: HostArray, in_order: Callable[[HostArray], HostArray]
) -> HostArray:
    """Threads deal the merges into buckets by height, and then sort a bucket each."""
    count = len(heights)
    splitters = np.unique(np.sort(heights[:: count // 4096])[:: -(-4096 * _BUCKET // count) + 16])
    length = max(4 * _BUCKET, count // 128)
    chunks = [slice(start, start + length) for start in range(0, count, length)]
    labels, order = np.empty(count, np.uint16), np.empty(count, np.int32)
    places = np.zeros((len(chunks), len(splitters) + 1), np.int64)

    def label(at: int) -> None:
        label_buckets(heights[chunks[at]], splitters, labels[chunks[at]], places[at])

    def deal(at: int) -> None:
        fill_buckets(labels[chunks[at]], chunks[at].start, places[at], order)

    def sort(bucket: slice) -> None:
        order[bucket] = in_order(order[bucket])

    host.each(label, range(len(chunks)))
    places[:] = places.T.cumsum().reshape(places.T.shape).T - places
    host.each(deal, range(len(chunks)))
    host.each(sort, list(starmap(slice, pairwise([0, *places[-1]]))))
    return order


def to_linkage(merges: Merges, order: HostArray, threads: int | None = 1) -> HostArray:
    count = len(order)
    linkage, clusters = np.empty((count, 4)), np.empty((count + 1, 3), np.int32)
    lay_out = partial(
        lay_out_merges, *merges, order.astype(np.int32, copy=False), clusters, linkage
    )
    with closing(CpuDevice(threads if count > 2 * _BUCKET else 1)) as host:
        in_ranges(host, lay_out, count + 1, cost=8)
    label_merges(clusters, linkage)
    return linkage
