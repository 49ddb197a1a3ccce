"""Clusters held as a size, a mean and a spread. Single points are the simplest case."""

from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import shared, unregrouped

# How a linkage distance follows from the squared gap between two means and from their traits.
GAP_ALONE, BY_SIZE, WITH_SPREAD = range(3)


class Means(NamedTuple):
    """A mean is a member, its anchor, plus an offset. So a tight, far cluster keeps its digits."""

    values: DeviceArray  # (n, d) the rows, in their own type
    scales: DeviceArray  # (n,) a factor for each row, or (0,) for none
    places: DeviceArray  # (slots, 2) the rows of anchor and offset, or (0, 2) if nothing merges
    offsets: DeviceArray  # (rows, d) row 0 is zeros, and serves every single point
    used: DeviceArray  # (1,) the last row of `offsets` that is taken
    sizes: DeviceArray  # (slots,)
    traits: DeviceArray  # (slots,) the size under BY_SIZE, the variance under WITH_SPREAD
    kind: int


# One cluster's anchor, the anchor's factor, and its offset.
Mean = tuple[DeviceArray, float, DeviceArray]


@shared
def _offset_row(means: Means, slot: int) -> int:
    return means.places[np.uint64(slot), 1] if len(means.places) else 0


@shared
def mean_of(means: Means, slot: int) -> Mean:
    """Take it before a loop over the columns, which then vectorises."""
    anchor = np.uint64(means.places[np.uint64(slot), 0] if len(means.places) else slot)
    scale = means.scales[anchor] if len(means.scales) else 1.0
    return means.values[anchor], scale, means.offsets[np.uint64(_offset_row(means, slot))]


@unregrouped
def _apart(a: float, scale_a: float, b: float, scale_b: float, offset_gap: float) -> float:
    """Never regrouped, even in a kernel that reorders sums: that would lose the offsets' bits."""
    return (np.float64(a) * scale_a - np.float64(b) * scale_b) + offset_gap


@shared
def centered(mean: Mean, column: int, center: float) -> float:
    return _apart(mean[0][column], mean[1], center, 1.0, mean[2][column])


@shared
def centered_mean(means: Means, slot: int, column: int, center: float) -> float:
    return centered(mean_of(means, slot), column, center)


@shared
def column_gap(a: Mean, b: Mean, column: int) -> float:
    return _apart(a[0][column], a[1], b[0][column], b[1], a[2][column] - b[2][column])


@shared
def turns(columns: int, lane: int, lanes: int) -> int:
    """How many of the columns lane, lane + lanes, ... there are."""
    return (columns - lane + lanes - 1) // lanes


@shared
def lane_gap(means: Means, slot_a: int, slot_b: int, lane: int, lanes: int) -> float:
    """One lane's part of the squared gap between two means."""
    a, b, total = mean_of(means, slot_a), mean_of(means, slot_b), 0.0
    if _offset_row(means, slot_a) == _offset_row(means, slot_b):
        for turn in range(turns(len(a[0]), lane, lanes)):
            column = np.uint64(lane + turn * lanes)
            gap = _apart(a[0][column], a[1], b[0][column], b[1], -0.0)
            total += gap * gap
        return total
    for turn in range(turns(len(a[0]), lane, lanes)):
        gap = column_gap(a, b, np.uint64(lane + turn * lanes))
        total += gap * gap
    return total


@shared
def linkage_distance(kind: int, gap: float, trait_a: float, trait_b: float) -> float:
    if kind == BY_SIZE:
        return gap * (2.0 * (trait_a * trait_b) / (trait_a + trait_b))
    if kind == WITH_SPREAD:
        return gap + (trait_a + trait_b)
    return gap


@shared
def mean_distance(means: Means, a: int, b: int) -> float:
    gap = lane_gap(means, a, b, 0, 1)
    return linkage_distance(means.kind, gap, means.traits[a], means.traits[b])


# The two halves of `for_rows` for the distances of listed pairs.


@shared
def add_gap(
    item: int,
    lane: int,
    lanes: int,
    means: Means,
    first: DeviceArray,
    second: DeviceArray,
    out: DeviceArray,
) -> float:
    a, b = first[item], second[item]
    return lane_gap(means, a, b, lane, lanes) if a != b else 0.0


@shared
def store_distance(
    item: int, gap: float, means: Means, first: DeviceArray, second: DeviceArray, out: DeviceArray
) -> None:
    traits = means.traits
    out[item] = linkage_distance(means.kind, gap, traits[first[item]], traits[second[item]])


# A merge has three steps: find a row for the union's offset, move the mean, and record the union.


@shared
def _heavier_first(means: Means, a: int, b: int, halves: bool) -> tuple[int, int, float, float]:
    """The two slots and their shares. `halves` weighs both alike, as median linkage does."""
    a, b = (a, b) if means.sizes[a] >= means.sizes[b] else (b, a)
    size = means.sizes[a] + means.sizes[b]
    return a, b, 0.5 if halves else means.sizes[a] / size, 0.5 if halves else means.sizes[b] / size


@shared
def move_mean(means: Means, a: int, b: int, halves: bool, row: int, lane: int, lanes: int) -> float:
    """Write the union's offset to `row`, and return this lane's part of the squared gap."""
    a, b, _, share = _heavier_first(means, a, b, halves)
    heavy, light, out, squares = mean_of(means, a), mean_of(means, b), means.offsets[row], 0.0
    for turn in range(turns(len(out), lane, lanes)):
        column = np.uint64(lane + turn * lanes)
        gap = column_gap(light, heavy, column)
        out[column] = heavy[2][column] + share * gap
        squares += gap * gap
    return squares


@shared
def record_union(
    means: Means, a: int, b: int, halves: bool, row: int, gap: float, union: int
) -> None:
    a, b, rest, share = _heavier_first(means, a, b, halves)
    size = means.sizes[a] + means.sizes[b]
    spread = (rest * means.traits[a] + share * means.traits[b]) + rest * share * gap
    means.traits[union] = spread if means.kind == WITH_SPREAD else size
    means.places[union, 0], means.places[union, 1] = means.places[a, 0], row
    means.sizes[union] = size


@shared
def _spare_row(means: Means, kept: int, gone: int) -> int:
    """A part's row of `offsets`, which the union can take over. Two single points have none."""
    return max(means.places[kept, 1], means.places[gone, 1])


@shared
def merge_means(means: Means, kept: int, gone: int, halves: bool) -> None:
    """All three steps, for one merge at a time."""
    row = _spare_row(means, kept, gone)
    if row == 0:
        means.used[0] += 1
        row = means.used[0]
    gap = move_mean(means, kept, gone, halves, row, 0, 1)
    record_union(means, kept, gone, halves, row, gap, kept)


@shared
def merge_in_order(
    _: int, means: Means, kept: DeviceArray, gone: DeviceArray, halves: bool
) -> None:
    for merge in range(len(kept)):
        merge_means(means, kept[merge], gone[merge], halves)


# The same steps for a round of disjoint pairs, all at once.


@shared
def take_row(item: int, means: Means, slots: DeviceArray) -> None:
    """The row is still all zeros, so the point's mean stays what it is."""
    means.places[slots[item], 1] = means.used[0] + 1 + item


@shared
def move_pair(
    item: int,
    lane: int,
    lanes: int,
    means: Means,
    kept: DeviceArray,
    gone: DeviceArray,
    halves: bool,
    taken: int,
) -> float:
    a, b = kept[item], gone[item]
    return move_mean(means, a, b, halves, _spare_row(means, a, b), lane, lanes)


@shared
def record_pair(
    item: int,
    gap: float,
    means: Means,
    kept: DeviceArray,
    gone: DeviceArray,
    halves: bool,
    taken: int,
) -> None:
    a, b = kept[item], gone[item]
    record_union(means, a, b, halves, _spare_row(means, a, b), gap, a)
    if item == 0:
        means.used[0] += taken


@shared
def write_mean(
    item: int,
    column: int,
    means: Means,
    slots: DeviceArray,
    places: DeviceArray,
    sizes: DeviceArray,
    offsets: DeviceArray,
) -> None:
    """One cell of a mean that the host has worked out."""
    means.offsets[places[item, 1], column] = offsets[item, column]
    if column == 0:
        slot = slots[item]
        means.places[slot, 0], means.places[slot, 1] = places[item, 0], places[item, 1]
        means.sizes[slot] = means.traits[slot] = sizes[item]


@shared
def measure_norm(
    item: int, means: Means, slots: DeviceArray, center: DeviceArray, norms: DeviceArray
) -> None:
    """The squared distance from the centre, with the spread where that counts."""
    slot = slots[item]
    mean, norm = mean_of(means, slot), means.traits[slot] if means.kind == WITH_SPREAD else 0.0
    for column in range(len(center)):
        value = centered(mean, column, center[column])
        norm += value * value
    norms[item] = norm


# The two halves of `for_rows` that write centred, scaled means in the precision of `out`, and in
# `facts` their squared norms and their traits.


@shared
def pack_mean(
    item: int,
    lane: int,
    lanes: int,
    means: Means,
    slots: DeviceArray,
    center: DeviceArray,
    scale: float,
    out: DeviceArray,
    facts: DeviceArray,
) -> float:
    mean, row, norm = mean_of(means, slots[item]), out[item], 0.0
    for turn in range(turns(len(center), lane, lanes)):
        column = np.uint64(lane + turn * lanes)
        row[column] = value = centered(mean, column, center[column]) * scale
        norm += value * value
    return norm


@shared
def store_facts(
    item: int,
    norm: float,
    means: Means,
    slots: DeviceArray,
    center: DeviceArray,
    scale: float,
    out: DeviceArray,
    facts: DeviceArray,
) -> None:
    facts[0, item], facts[1, item] = norm, means.traits[slots[item]]
