"""Squared Euclidean distances between sparse rows."""

from typing import NamedTuple

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.formulas import finish
from gpuhc.kernels.jit import shared

# For each value summed, a gap below this share of the squared norms may be off by 1e-10 of itself.
_DOUBTFUL = 2.0**-52 / 1e-10


class Compressed(NamedTuple):
    """A matrix by rows or by columns. Line i holds the entries from starts[i] to starts[i + 1]."""

    starts: DeviceArray
    places: DeviceArray  # ascending within a line
    values: DeviceArray


@shared
def _line(matrix: Compressed, line: int) -> tuple[DeviceArray, DeviceArray]:
    start, stop = matrix.starts[line], matrix.starts[line + 1]
    return matrix.places[start:stop], matrix.values[start:stop]


@shared
def _squared_gap(matrix: Compressed, a: int, b: int) -> float:
    """From the differences themselves, so nothing cancels."""
    places_a, values_a = _line(matrix, min(a, b))
    places_b, values_b = _line(matrix, max(a, b))
    total, at_a, at_b = 0.0, 0, 0
    while at_a < len(places_a) and at_b < len(places_b):
        from_a, from_b = places_a[at_a] <= places_b[at_b], places_b[at_b] <= places_a[at_a]
        gap = values_a[at_a] * from_a - values_b[at_b] * from_b
        total += gap * gap
        at_a += 1 if from_a else 0
        at_b += 1 if from_b else 0
    for entry in range(at_a, len(values_a)):
        total += values_a[entry] * values_a[entry]
    for entry in range(at_b, len(values_b)):
        total += values_b[entry] * values_b[entry]
    return total


@shared
def compare_pair(
    item: int,
    matrix: Compressed,
    ending: int,
    first: DeviceArray,
    second: DeviceArray,
    out: DeviceArray,
) -> None:
    out[item] = finish(ending, _squared_gap(matrix, first[item], second[item]))


@shared
def compare_cell(
    row: int,
    column: int,
    matrix: Compressed,
    rows: DeviceArray,
    columns: DeviceArray,
    ending: int,
    out: DeviceArray,
) -> None:
    out[row, column] = finish(ending, _squared_gap(matrix, rows[row], columns[column]))


@shared
def multiply_row(
    row: int,
    by_column: Compressed,
    norms: DeviceArray,
    matrix: Compressed,
    rows: DeviceArray,
    columns: DeviceArray,
    ending: int,
    out: DeviceArray,
) -> None:
    """One row of a tile, from dot products. `by_column` holds the rows that `columns` lists."""
    slot, totals = rows[row], out[row]
    for column in range(len(totals)):
        totals[column] = 0.0
    places, values = _line(matrix, slot)
    for entry in range(len(places)):
        value = values[entry]
        holders, others = _line(by_column, places[entry])
        for at in range(len(holders)):
            totals[holders[at]] += value * others[at]
    for column in range(len(totals)):
        other = columns[column]
        both = norms[slot] + norms[other]
        gap = both - 2.0 * totals[column]
        terms = len(places) + matrix.starts[other + 1] - matrix.starts[other] + 8
        if gap <= _DOUBTFUL * terms * both:
            gap = _squared_gap(matrix, slot, other)
        totals[column] = finish(ending, gap)
