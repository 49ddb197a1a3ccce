"""Reduce one row of a tile of distances (`for_each`), on either device."""

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import shared


@shared
def clear_own(
    row: int, column: int, tile: DeviceArray, rows: DeviceArray, columns: DeviceArray
) -> None:
    if rows[row] == columns[column]:
        tile[row, column] = 0.0


@shared
def scale_and_square(row: int, column: int, tile: DeviceArray, scale: float) -> None:
    value = tile[row, column] * scale
    tile[row, column] = value * value


@shared
def add_into(row: int, column: int, out: DeviceArray, part: DeviceArray) -> None:
    out[row, column] += part[row, column]


@shared
def fold_sums(
    row: int,
    tile: DeviceArray,
    starts: DeviceArray,
    shares: DeviceArray,
    scale: float,
    repeats: float,
    out: DeviceArray,
    first_group: int,
    first_row: int,
) -> None:
    """Add to `out`, which is (2, groups, rows): the sums, and `repeats` times those of squares."""
    for group in range(len(starts) - 1):
        values = tile[row, starts[group] : starts[group + 1]]
        weights = shares[starts[group] : starts[group + 1]]
        plain = squares = 0.0
        for column in range(len(values)):
            value = values[column] * scale
            term = weights[column] * value
            plain += term
            squares += term * value
        out[0, first_group + group, first_row + row] += plain
        out[1, first_group + group, first_row + row] += repeats * squares


@shared
def fold_largest(
    row: int,
    tile: DeviceArray,
    starts: DeviceArray,
    sign: float,
    out: DeviceArray,
    first_group: int,
    first_row: int,
) -> None:
    """Raise `out`, which is (groups, rows), to the largest of sign × distance."""
    for group in range(len(starts) - 1):
        values = tile[row, starts[group] : starts[group + 1]]
        largest = out[first_group + group, first_row + row]
        for column in range(len(values)):
            value = sign * values[column]
            largest = value if value > largest else largest
        out[first_group + group, first_row + row] = largest


@shared
def fold_cophenetic(
    row: int,
    tile: DeviceArray,
    diagonal: bool,
    row_joins: DeviceArray,
    column_joins: DeviceArray,
    shares: DeviceArray,
    scale: float,
    shift: float,
    out: DeviceArray,
) -> None:
    """Add to out[row] the sums of x, x² and x × height, where x is a distance less `shift`.

    Joins are (2, leaves): a merge's number and its height. Two leaves meet in the latest merge
    that lies between them. Off the diagonal, that is the later of the row's and the column's join.
    On it, a column's join is the merge just before it.
    """
    first = row + 1 if diagonal else 0
    values, weights = tile[row, first:], shares[first:]
    merges, heights = column_joins[0, first:], column_joins[1, first:]
    latest, height = (-1.0, 0.0) if diagonal else (row_joins[0, row], row_joins[1, row])
    plain = squares = products = 0.0
    for column in range(len(values)):
        value = values[column] * scale - shift
        term = weights[column] * value
        merge, other = merges[column], heights[column]
        plain += term
        squares += term * value
        products += term * (other if merge > latest else height)
        if diagonal and merge > latest:
            latest, height = merge, other
    out[row, 0] += plain
    out[row, 1] += squares
    out[row, 2] += products
