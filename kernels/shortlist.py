"""Rows in low precision for a product, and the balls around cells that rule tiles out."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.formulas import squared_step
from gpuhc.kernels.jit import Kernel, shared
from gpuhc.kernels.means import BY_SIZE, WITH_SPREAD, Means, centered, mean_of, turns
from gpuhc.kernels.nearest import BREACHED, TINY, Lists, Side


class Rounding(NamedTuple):
    """A product of rows a and b is off by at most the sum of `error_of` over both."""

    scale: float
    relative: float
    # From values that underflow, in proportion to the norm, and from a result that does.
    linear: float
    absolute: float
    # A row whose squared norm is not below this would overflow. It passes every test.
    wild: float


class Packing(NamedTuple):
    """Item i is slots[positions[i]], less centers[homes[positions[i]]]."""

    positions: DeviceArray  # or (0,) for all in order
    slots: DeviceArray
    homes: DeviceArray  # or (0,) for the first centre
    centers: DeviceArray
    rounding: Rounding
    rows: DeviceArray
    halves: DeviceArray


@shared
def error_of(rounding: Rounding, square: float) -> float:
    return (
        0.5 * rounding.relative * square + rounding.linear * math.sqrt(square) + rounding.absolute
    )


@shared
def pack_row(item: int, lane: int, lanes: int, means: Means, packing: Packing) -> float:
    position = packing.positions[item] if len(packing.positions) else item
    center = packing.centers[packing.homes[position] if len(packing.homes) else 0]
    mean, row, square = mean_of(means, packing.slots[position]), packing.rows[position], 0.0
    for turn in range(turns(len(center), lane, lanes)):
        column = np.uint64(lane + turn * lanes)
        row[column] = value = centered(mean, column, center[column]) * packing.rounding.scale
        square += value * value
    return square


@shared
def store_half(item: int, square: float, means: Means, packing: Packing) -> None:
    position, rounding = (
        packing.positions[item] if len(packing.positions) else item,
        packing.rounding,
    )
    spread = means.traits[packing.slots[position]] if means.kind == WITH_SPREAD else 0.0
    spread *= rounding.scale * rounding.scale
    if square + spread < rounding.wild:
        half = 0.5 * (square + spread * (1.0 - 2.0**-20)) - error_of(rounding, square)
        packing.halves[position] = half
        return
    packing.halves[position] = -math.inf
    for column in range(packing.centers.shape[1]):
        packing.rows[position, column] = 0.0


@shared
def store_inverse(item: int, means: Means, side: Side, positions: DeviceArray, living: int) -> None:
    """The first `living` positions are of living clusters, and the rest of those that are gone."""
    position = positions[item] if len(positions) else item
    inverse = 0.5 / means.traits[side.slots[position]] if means.kind == BY_SIZE else 0.5
    side.inverses[position] = max(inverse, TINY) if item < living else math.nan


@shared
def check_product(
    item: int,
    left: DeviceArray,
    right: DeviceArray,
    tile: DeviceArray,
    rounding: Rounding,
    tallies: DeviceArray,
) -> None:
    """Compute one scattered cell again. A product that admitted nothing would else go unseen."""
    row, column = item * 7919 % len(left), item * 104_729 % len(right)
    product = square = other_square = 0.0
    for place in range(left.shape[1]):
        a, b = np.float64(left[row, place]), np.float64(right[column, place])
        product, square, other_square = product + a * b, square + a * a, other_square + b * b
    allowed = error_of(rounding, square) + error_of(rounding, other_square)
    if not abs(np.float64(tile[row, column]) - product) <= 1.01 * allowed:
        tallies[BREACHED] = 1


@shared
def pick_center(row: int, products: DeviceArray, squares: DeviceArray, out: DeviceArray) -> None:
    """`products` is by centre, then row. `squares` has half of each centre's squared norm."""
    best, nearest = np.float32(math.inf), 0
    for center in range(len(squares)):
        value = squares[center] - products[center, np.uint64(row)]
        nearest = center if value < best else nearest
        best = value if value < best else best
    out[row] = nearest


@shared
def _to_center(step: Kernel, means: Means, slot: int, centers: DeviceArray, cell: int) -> float:
    """`centers` is by column, then cell, so that threads for adjacent cells read side by side."""
    mean, total = mean_of(means, slot), 0.0
    for column in range(len(centers)):
        total = step(total, centered(mean, column, centers[column, np.uint64(cell)]), 0.0)
    return total


@cache
def make_measure_offset(step: Kernel) -> Kernel:
    is_squared = step is squared_step

    @shared
    def measure_offset(
        item: int,
        means: Means,
        slots: DeviceArray,
        homes: DeviceArray,
        centers: DeviceArray,
        out: DeviceArray,
    ) -> None:
        """Each mean's distance from its cell's centre, and its inverse."""
        total = _to_center(step, means, slots[item], centers, homes[item])
        out[0, item] = math.sqrt(total) if is_squared else total
        out[1, item] = 0.5 / means.traits[slots[item]] if means.kind == BY_SIZE else 0.5

    return measure_offset


@cache
def make_mark_needed(step: Kernel) -> Kernel:
    is_squared = step is squared_step

    @shared
    def mark_needed(
        row: int,
        cell: int,
        side: Side,
        means: Means,
        lists: Lists,
        centers: DeviceArray,
        balls: DeviceArray,
        needed: DeviceArray,
    ) -> None:
        """Mark a cell whose ball is within one query's reach. `balls` has radii, then inverses."""
        if needed[0, cell] or not side.reach[row] > 0:
            return
        slot = side.slots[row]
        total = _to_center(step, means, slot, centers, cell)
        limit = side.reach[row] / lists.to_reach * (side.inverses[row] + balls[1, cell]) * 1.001
        if is_squared:
            spread = means.traits[slot] if means.kind == WITH_SPREAD else 0.0
            total, limit = math.sqrt(total), math.sqrt(max(limit - spread, 0.0))
        if total <= (limit + balls[0, cell]) * 1.001:
            needed[0, cell] = 1

    return mark_needed
