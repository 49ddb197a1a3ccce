"""Clusters held as a size, a mean and a spread. Single points are the simplest case."""

from typing import NamedTuple

from numba.extending import register_jitable

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import shared

# How a linkage distance follows from the squared gap between two means and from their traits.
GAP_ALONE, BY_SIZE, WITH_SPREAD = range(3)


class Means(NamedTuple):
    """A mean is anchor + offset, so it stays exact in a tight cluster far from the origin."""

    anchors: DeviceArray  # (n, d) the cluster's first member
    offsets: DeviceArray  # (n, d), or (0, d) while nothing has merged
    sizes: DeviceArray  # (n,)
    traits: DeviceArray  # (n,) the size under BY_SIZE, the variance under WITH_SPREAD
    kind: int


@shared
def squared_gap(means: Means, a: int, b: int) -> float:
    anchor_a, anchor_b = means.anchors[a], means.anchors[b]
    total = 0.0
    if means.offsets.shape[0] == 0:
        for column in range(len(anchor_a)):
            gap = anchor_a[column] - anchor_b[column]
            total += gap * gap
        return total
    offset_a, offset_b = means.offsets[a], means.offsets[b]
    for column in range(len(anchor_a)):
        gap = _apart(anchor_a[column], anchor_b[column], offset_a[column], offset_b[column])
        total += gap * gap
    return total


@register_jitable(fastmath=False)
def _apart(anchor_a: float, anchor_b: float, offset_a: float, offset_b: float) -> float:
    """Never regrouped, even in a kernel that reorders sums: that would lose the offsets' bits."""
    return (anchor_a - anchor_b) + (offset_a - offset_b)


@shared
def linkage_distance(kind: int, gap: float, trait_a: float, trait_b: float) -> float:
    if kind == BY_SIZE:
        return gap * (2.0 * (trait_a * trait_b) / (trait_a + trait_b))
    if kind == WITH_SPREAD:
        return gap + (trait_a + trait_b)
    return gap


@shared
def mean_distance(means: Means, a: int, b: int) -> float:
    return linkage_distance(means.kind, squared_gap(means, a, b), means.traits[a], means.traits[b])


@shared
def measure_pair(
    item: int, means: Means, first: DeviceArray, second: DeviceArray, out: DeviceArray
) -> None:
    out[item] = mean_distance(means, first[item], second[item])


@shared
def merge_means(means: Means, kept: int, gone: int, halves: bool) -> None:
    """`halves` weighs both sides alike, as weighted and median linkage do."""
    size = means.sizes[kept] + means.sizes[gone]
    share = 0.5 if halves else means.sizes[gone] / size
    rest = 0.5 if halves else means.sizes[kept] / size
    squares = 0.0
    for column in range(means.anchors.shape[1]):
        offset = means.offsets[kept, column]
        gap = _apart(
            means.anchors[gone, column],
            means.anchors[kept, column],
            means.offsets[gone, column],
            offset,
        )
        means.offsets[kept, column] = offset + share * gap
        squares += gap * gap
    means.sizes[kept] = size
    if means.kind == WITH_SPREAD:
        spreads = rest * means.traits[kept] + share * means.traits[gone]
        means.traits[kept] = spreads + rest * share * squares
    else:
        means.traits[kept] = size


@shared
def merge_series(
    item: int, means: Means, heads: DeviceArray, merges: DeviceArray, halves: bool
) -> None:
    """Apply, in order, the merges that end in one cluster. Rows of `merges`: kept, gone, next."""
    merge = heads[item]
    while merge >= 0:
        merge_means(means, merges[0, merge], merges[1, merge], halves)
        merge = merges[2, merge]


@shared
def centered_mean(means: Means, slot: int, column: int, center: float) -> float:
    offset = means.offsets[slot, column] if means.offsets.shape[0] else 0.0
    return _apart(means.anchors[slot, column], center, offset, 0.0)


@shared
def measure_norm(
    item: int, means: Means, slots: DeviceArray, center: DeviceArray, norms: DeviceArray
) -> None:
    """The squared distance from the centre, with the spread where that counts."""
    slot = slots[item]
    norm = means.traits[slot] if means.kind == WITH_SPREAD else 0.0
    for column in range(len(center)):
        value = centered_mean(means, slot, column, center[column])
        norm += value * value
    norms[item] = norm


@shared
def pack_mean(
    item: int,
    means: Means,
    slots: DeviceArray,
    center: DeviceArray,
    scale: float,
    out: DeviceArray,
    facts: DeviceArray,
) -> None:
    """Write a centred, scaled mean in the precision of `out`, then its squared norm and trait."""
    slot = slots[item]
    norm = 0.0
    for column in range(len(center)):
        value = centered_mean(means, slot, column, center[column]) * scale
        out[item, column] = value
        norm += value * value
    facts[0, item], facts[1, item] = norm, means.traits[slot]
