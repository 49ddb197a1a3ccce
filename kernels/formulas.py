"""The distance between two rows, once for both devices.

A *step* folds one column into a running total, and lets a kernel hold many pairs in registers.
A *pair* formula takes two whole rows and one parameter. Both are symmetric to the bit.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.elementary import LN2, bits_of, exp2, from_bits, log2
from gpuhc.kernels.jit import Kernel, shared, unregrouped

# What turns a step's total into the distance.
AS_IS, ROOT, ARC = range(3)


@shared
def finish(ending: int, total: float) -> float:
    if ending == ROOT:
        return math.sqrt(total)
    if ending == ARC:  # From the squared chord between two points of the unit sphere.
        return 2.0 * math.asin(min(0.5 * math.sqrt(total), 1.0))
    return total


def unfinish(ending: int, distance: float) -> float:
    """The total that `finish` turns into this distance, on the host."""
    if ending == ARC:
        distance = 2.0 * math.sin(distance / 2) if distance < math.pi else math.inf
    return distance if ending == AS_IS else distance * distance


# Kernels pad rows with zeros, so every step must leave the total alone on (0, 0).


@shared
def squared_step(total: float, a: float, b: float) -> float:
    gap = a - b
    return total + gap * gap


@shared
def absolute_step(total: float, a: float, b: float) -> float:
    return total + abs(a - b)


@shared
def largest_step(total: float, a: float, b: float) -> float:
    gap = abs(a - b)
    return gap if gap > total else total


@shared
def mismatch_step(total: float, a: float, b: float) -> float:
    return total + (1.0 if a != b else 0.0)


@shared
def canberra_step(total: float, a: float, b: float) -> float:
    scale = abs(a) + abs(b)
    return total + abs(a - b) / (scale if scale > 0.0 else 1.0)


@shared
def jensen_shannon_step(total: float, a: float, b: float) -> float:
    """For shares of 1. A series takes over where the shares are so close that logarithms cancel."""
    both = a + b
    tilt = abs(a - b) / (both if both > 0.0 else 1.0)
    square = tilt * tilt
    series = square * (1.0 + square * (1 / 6 + square * (1 / 15 + square * (1 / 28))))
    direct = LN2 * ((1.0 + tilt) * log2(1.0 + tilt) + (1.0 - tilt) * log2(1.0 - tilt))
    return total + 0.25 * both * (series if tilt < 0.02 else direct)


@cache
def pair_from_step(step: Kernel) -> Kernel:
    @shared
    def pair(a: DeviceArray, b: DeviceArray, _: float) -> float:
        total = 0.0
        for column in range(len(a)):
            total = step(total, np.float64(a[column]), np.float64(b[column]))
        return total

    return pair


# A quotient has a second step, its *tally*, and combine(total, tally, columns) joins the two.


@cache
def pair_from_quotient(step: Kernel, tally_step: Kernel, combine: Kernel) -> Kernel:
    @shared
    def pair(a: DeviceArray, b: DeviceArray, _: float) -> float:
        total = tally = 0.0
        for column in range(len(a)):
            total = step(total, a[column], b[column])
            tally = tally_step(tally, a[column], b[column])
        return combine(total, tally, len(a))

    return pair


@shared
def sum_step(total: float, a: float, b: float) -> float:
    return total + abs(a + b)


@shared
def bray_curtis(apart: float, together: float, _: int) -> float:
    return apart / together if together > 0.0 else 0.0 if apart == 0.0 else math.nan


@cache
def skipping_missing(step: Kernel) -> Kernel:
    @shared
    def skipping(total: float, a: float, b: float) -> float:
        return total if math.isnan(a - b) else step(total, a, b)

    return skipping


@shared
def missing_step(total: float, a: float, b: float) -> float:
    return total + (1.0 if math.isnan(a - b) else 0.0)


@shared
def scaled_up(total: float, missing: float, columns: int) -> float:
    """A sum over the columns that both rows have, as if over all, as in R's dist."""
    return total * (columns / (columns - missing)) if missing < columns else math.nan


@shared
def unscaled(total: float, missing: float, columns: int) -> float:
    return total if missing < columns else math.nan


# Two counts in one tally: a missing value adds this, and the other count is the whole part.
_MISSING = 2.0**-26


@shared
def _two_counts(tally: float) -> tuple[float, float]:
    whole = float(np.int32(tally))
    return whole, (tally - whole) / _MISSING


@shared
def gower_step(total: float, a: float, b: float) -> float:
    """Numbers lie in [0, 1], categories are whole codes, and a yes-or-no trait is 1 or -1."""
    gap = abs(a - b)
    return total + (gap if gap < 1.0 else 1.0)


@shared
def both_absent_step(total: float, a: float, b: float) -> float:
    return total + (_MISSING if math.isnan(a - b) else 1.0 if (a == -1.0) & (b == -1.0) else 0.0)


@shared
def gower(total: float, tally: float, columns: int) -> float:
    absent, missing = _two_counts(tally)
    return total / max(columns - missing - absent, 1.0) if missing < columns else math.nan


@shared
def one_present_step(total: float, a: float, b: float) -> float:
    return total + (1.0 if (a != 0.0) != (b != 0.0) else 0.0)


@shared
def any_present_step(total: float, a: float, b: float) -> float:
    return total + (_MISSING if math.isnan(a - b) else 1.0 if (a != 0.0) | (b != 0.0) else 0.0)


@shared
def jaccard(differ: float, tally: float, columns: int) -> float:
    present, missing = _two_counts(tally)
    return differ / max(present, 1.0) if missing < columns else math.nan


@shared
def power_of_ratio(ratio: float, p: float) -> float:
    """For a ratio up to 1. NaN, from a missing value or from 0 / 0, gives 0."""
    ratio = ratio if ratio > 0.0 else 0.0
    if p == 3.0 or p == 4.0:
        return (ratio * ratio) * (ratio if p == 3.0 else ratio * ratio)
    power = exp2(p * log2(ratio))
    return power if ratio > 0.0 else 0.0


@shared
def minkowski(a: DeviceArray, b: DeviceArray, p: float) -> float:
    """Powers are of gap / largest gap, so that no p overflows. Missing values are skipped."""
    top = present = 0
    for column in range(len(a)):
        gap = abs(a[column] - b[column])
        top = max(top, bits_of(gap if gap > 0.0 else 0.0))
        present += 0 if math.isnan(gap) else 1
    if top == 0:
        return 0.0 if present else math.nan
    largest, total = from_bits(top), 0.0
    for column in range(len(a)):
        total += power_of_ratio(abs(a[column] - b[column]) / largest, p)
    return largest * (total * (len(a) / present)) ** (1.0 / p)


@shared
def cosine_skipping_missing(a: DeviceArray, b: DeviceArray, centered: float) -> float:
    """1 - cosine on the columns that both rows have; 1 - correlation if `centered` is 1."""
    first = 0
    while first < len(a) and math.isnan(a[first] - b[first]):
        first += 1
    if first == len(a):
        return math.nan
    # Measured from a value of its own, a constant row is exactly 0.
    origin_a, origin_b = centered * a[first], centered * b[first]
    sum_a = sum_b = present = 0.0
    for column in range(len(a)):
        from_a, from_b = _from_origins(a[column], b[column], origin_a, origin_b, 0.0, 0.0)
        sum_a, sum_b = sum_a + from_a, sum_b + from_b
        present += 0.0 if math.isnan(a[column] - b[column]) else 1.0
    mean_a, mean_b = centered * sum_a / present, centered * sum_b / present
    product = square_a = square_b = 0.0
    for column in range(len(a)):
        from_a, from_b = _from_origins(a[column], b[column], origin_a, origin_b, mean_a, mean_b)
        product += from_a * from_b
        square_a += from_a * from_a
        square_b += from_b * from_b
    if square_a == 0.0 or square_b == 0.0:
        return math.nan
    return max(1.0 - product / (math.sqrt(square_a) * math.sqrt(square_b)), 0.0)


@unregrouped
def _from_origins(
    a: float, b: float, origin_a: float, origin_b: float, mean_a: float, mean_b: float
) -> tuple[float, float]:
    """Zeros where either is missing. Never regrouped, which would round the means away."""
    from_a, from_b, missing = (a - origin_a) - mean_a, (b - origin_b) - mean_b, math.isnan(a - b)
    return 0.0 if missing else from_a, 0.0 if missing else from_b


@shared
def _popcount(word: np.uint64) -> int:
    """LLVM knows this sequence, and emits the device's own instruction for it."""
    pairs = np.uint64(0x3333333333333333)
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


JACCARD, DICE, ROGERS_TANIMOTO, RUSSELL_RAO, SOKAL_SNEATH, YULE, MATCHING = range(7)


@cache
def on_bits(kind: int) -> Kernel:
    """A formula on rows packed into 64-bit words. Its parameter is the number of columns."""

    @shared
    def pair(a: DeviceArray, b: DeviceArray, columns: float) -> float:
        both = differ = only_a = 0
        for word in range(len(a)):
            both += _popcount(a[word] & b[word])
            differ += _popcount(a[word] ^ b[word])
            if kind == YULE:
                only_a += _popcount(a[word] & ~b[word])
        if kind == RUSSELL_RAO:
            return (columns - both) / columns
        if differ == 0:
            return 0.0
        if kind == JACCARD:
            return differ / (both + differ)
        if kind == DICE:
            return differ / (2 * both + differ)
        if kind == ROGERS_TANIMOTO:
            return 2 * differ / (columns + differ)
        if kind == SOKAL_SNEATH:
            return 2 * differ / (both + 2 * differ)
        if kind == YULE:
            discord = only_a * (differ - only_a)
            concord = both * (columns - both - differ)
            return 2 * discord / (concord + discord) if discord else 0.0
        return differ / columns

    return pair


class Formula(NamedTuple):
    pair: Kernel
    # Where the distance folds column by column, tiles use this instead of `pair`.
    step: Kernel | None = None
    ending: int = AS_IS
    parameter: float = 0.0
    # Whether tiles must be checked: some pairs have no distance, or a row has one to itself.
    partial: bool = False
    # Two steps and the function that joins their totals, which tiles use instead of `pair`.
    quotient: tuple[Kernel, Kernel, Kernel] | None = None

    @property
    def is_squared(self) -> bool:
        """Whether it is an increasing function of the squared Euclidean distance."""
        return self.step is squared_step

    @property
    def fits_boxes(self) -> bool:
        """Whether the distance to a box bounds the distance to all that the box holds."""
        return self.is_squared or self.step in (absolute_step, largest_step)
