"""Work on one cell of a tile of distances (`for_cells`), or on one pair (`for_each`)."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.elementary import bits_of, from_bits
from gpuhc.kernels.formulas import finish
from gpuhc.kernels.jit import Kernel, shared
from gpuhc.kernels.means import BY_SIZE, Means, linkage_distance, mean_distance


@cache
def make_measure(pair: Kernel) -> Kernel:
    @shared
    def measure(
        item: int,
        points: DeviceArray,
        parameter: float,
        ending: int,
        first: DeviceArray,
        second: DeviceArray,
        out: DeviceArray,
    ) -> None:
        out[item] = finish(ending, pair(points[first[item]], points[second[item]], parameter))

    return measure


@cache
def on_rows(pair: Kernel) -> Kernel:
    @shared
    def distance(rows: tuple[DeviceArray, float], a: int, b: int) -> float:
        return pair(rows[0][np.uint64(a)], rows[0][np.uint64(b)], rows[1])

    return distance


@cache
def make_finish_product(kind: int, ending: int) -> Kernel:
    @shared
    def finish_product(
        row: int,
        column: int,
        tile: DeviceArray,
        row_facts: DeviceArray,
        column_facts: DeviceArray,
        doubtful: float,
    ) -> None:
        """Turn a dot product into a distance, or into -1 where too much cancels."""
        norms = row_facts[0, row] + column_facts[0, column]
        gap = norms - 2.0 * tile[row, column]
        value = linkage_distance(kind, abs(gap), row_facts[1, row], column_facts[1, column])
        value = finish(ending, value)
        tile[row, column] = value if gap > doubtful * norms else -1.0

    return finish_product


@shared
def mend_cell(
    row: int,
    column: int,
    tile: DeviceArray,
    means: Means,
    rows: DeviceArray,
    columns: DeviceArray,
    ending: int,
) -> None:
    """Apart from `finish_product`, which would not vectorise with this in it."""
    if tile[row, column] < 0.0:
        tile[row, column] = finish(ending, mean_distance(means, rows[row], columns[column]))


@shared
def lower_bound(item: int, totals: DeviceArray, ending: int, share: float, slack: float) -> None:
    """Turn a formula's total into a little less than the distance. inf ends a list, and stays."""
    if totals[item] < math.inf:
        totals[item] = max(finish(ending, totals[item]) * share - slack, 0.0)


@shared
def set_cell(row: int, column: int, tile: DeviceArray, value: float) -> None:
    tile[row, column] = value


@shared
def square_cell(row: int, column: int, tile: DeviceArray) -> None:
    tile[row, column] *= tile[row, column]


@shared
def weigh_cell(
    row: int, column: int, tile: DeviceArray, row_sizes: DeviceArray, column_sizes: DeviceArray
) -> None:
    value = tile[row, column]
    tile[row, column] = linkage_distance(BY_SIZE, value, row_sizes[row], column_sizes[column])


@shared
def flag_undefined(
    row: int,
    column: int,
    tile: DeviceArray,
    rows: DeviceArray,
    columns: DeviceArray,
    flags: DeviceArray,
) -> None:
    """A row is at distance 0 from itself, whatever the formula says."""
    if rows[row] == columns[column]:
        tile[row, column] = 0.0
    elif not tile[row, column] < math.inf:
        flags[row] = True


@shared
def store_cell(
    row: int, column: int, tile: DeviceArray, out: DeviceArray, top: int, left: int
) -> None:
    out[np.uint64(top + row), np.uint64(left + column)] = tile[row, column]


@shared
def store_mirrored(
    row: int, column: int, tile: DeviceArray, out: DeviceArray, top: int, left: int
) -> None:
    """Fill the lower triangle from the upper one, so that both hold the same bits."""
    if top + row >= left + column:
        value = tile[column, row] if top + row > left + column else math.inf
        out[np.uint64(top + row), np.uint64(left + column)] = value


@shared
def condensed_start(count: int, row: int) -> int:
    """Add a later row's number to get the pair's place in a condensed matrix.

    Both must have 64 bits: 32 overflow from 46,341 rows on.
    """
    return row * (2 * count - row - 3) // 2 - 1


@shared
def store_condensed(
    row: int, column: int, tile: DeviceArray, out: DeviceArray, count: int, top: int, left: int
) -> None:
    if top + row < left + column:
        out[np.uint64(condensed_start(count, top + row) + left + column)] = tile[row, column]


class Given(NamedTuple):
    """A precomputed matrix, read in place. Only the part above the diagonal is used."""

    values: DeviceArray  # flat, float32 or float64
    starts: DeviceArray  # (n,) values[starts[i] + j] is the distance from i to j > i
    scale: float
    floor: float = 0.0  # 0 where a negative value is only rounding, else -inf


@shared
def given_distance(given: Given, a: int, b: int) -> float:
    if a == b:
        return 0.0
    value = np.float64(given.values[np.uint64(given.starts[np.uint64(min(a, b))] + max(a, b))])
    return value * given.scale if value > given.floor else 0.0


@shared
def read_cell(
    row: int, column: int, tile: DeviceArray, given: Given, rows: DeviceArray, columns: DeviceArray
) -> None:
    tile[row, column] = given_distance(given, rows[row], columns[column])


@shared
def read_pair(
    item: int, given: Given, first: DeviceArray, second: DeviceArray, out: DeviceArray
) -> None:
    out[item] = given_distance(given, first[item], second[item])


@shared
def inspect_given(row: int, given: Given, square: bool, extremes: DeviceArray) -> None:
    """Record a row's lowest value, its largest size and its diagonal. NaN is the largest of all."""
    start = given.starts[row]
    values = given.values[start + row + 1 : start + len(given.starts)]
    # As bits, the sizes have a maximum that vectorises.
    below = largest = 0
    for place in range(len(values)):
        value = np.float64(values[place])
        size = bits_of(abs(value))
        below, largest = max(below, size if value < 0.0 else 0), max(largest, size)
    extremes[0, row], extremes[1, row] = -from_bits(below), from_bits(largest)
    extremes[2, row] = given.values[start + row] if square else 0.0


@shared
def flag_skew(
    row: int,
    column: int,
    square: DeviceArray,
    top: int,
    left: int,
    slack: float,
    flags: DeviceArray,
) -> None:
    a, b = np.uint64(top + row), np.uint64(left + column)
    if not abs(np.float64(square[a, b]) - np.float64(square[b, a])) <= slack:
        flags[a] = True


@shared
def fold_given_rows(
    group: int,
    given: Given,
    members: DeviceArray,
    starts: DeviceArray,
    group_of: DeviceArray,
    shares: DeviceArray,
    largest: bool,
    out: DeviceArray,
) -> None:
    """Fold the rows of one group's members into out[group], reading the matrix in file order.

    Each pair is seen from its earlier row only; `fold_transpose` then joins the two halves.
    """
    totals = out[group]
    for other in range(len(totals)):
        totals[other] = given.floor if largest else 0.0
    for member in range(starts[group], starts[group + 1]):
        row = members[member]
        start = given.starts[row]
        values = given.values[start + row + 1 : start + len(given.starts)]
        groups, weights = group_of[row + 1 :], shares[row + 1 :]
        share = shares[row]
        for place in range(len(values)):
            value = max(np.float64(values[place]), given.floor) * given.scale
            target = np.uint64(groups[place])
            if largest:
                totals[target] = max(totals[target], value)
            else:
                totals[target] += share * weights[place] * value


@shared
def fold_transpose(
    row: int, column: int, out: DeviceArray, top: int, left: int, largest: bool
) -> None:
    a, b = np.uint64(top + row), np.uint64(left + column)
    if a == b:
        out[a, b] = math.inf
    elif a < b:
        value = max(out[a, b], out[b, a]) if largest else out[a, b] + out[b, a]
        out[a, b] = value
        out[b, a] = value
