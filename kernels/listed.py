"""Looking up the distances of a sparse matrix."""

from typing import NamedTuple

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import shared


class Listed(NamedTuple):
    """The part above the diagonal, by compressed rows with sorted columns."""

    starts: DeviceArray
    columns: DeviceArray
    values: DeviceArray
    unlisted: float


@shared
def listed_distance(listed: Listed, a: int, b: int) -> float:
    if a == b:
        return 0.0
    row, column = min(a, b), max(a, b)
    low, high = listed.starts[row], listed.starts[row + 1]
    while low < high:
        middle = (low + high) >> 1
        if listed.columns[middle] == column:
            return listed.values[middle]
        low, high = (middle + 1, high) if listed.columns[middle] < column else (low, middle)
    return listed.unlisted


@shared
def read_cell(
    row: int,
    column: int,
    tile: DeviceArray,
    listed: Listed,
    rows: DeviceArray,
    columns: DeviceArray,
) -> None:
    tile[row, column] = listed_distance(listed, rows[row], columns[column])


@shared
def read_pair(
    item: int, listed: Listed, first: DeviceArray, second: DeviceArray, out: DeviceArray
) -> None:
    out[item] = listed_distance(listed, first[item], second[item])
