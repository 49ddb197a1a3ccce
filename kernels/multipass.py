"""Work on one cell (`for_cells`) of a tile that is built in several passes."""

from functools import cache

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.elementary import exp2, log2
from gpuhc.kernels.formulas import finish, power_of_ratio
from gpuhc.kernels.jit import Kernel, shared


@cache
def make_finish_quotient(combine: Kernel) -> Kernel:
    @shared
    def finish_quotient(
        row: int, column: int, tile: DeviceArray, tallies: DeviceArray, variables: int, ending: int
    ) -> None:
        total = combine(tile[row, column], tallies[row, column], variables)
        tile[row, column] = finish(ending, total)

    return finish_quotient


@shared
def transpose_cell(
    variable: int, column: int, points: DeviceArray, columns: DeviceArray, out: DeviceArray
) -> None:
    out[variable, column] = points[columns[column], variable]


@shared
def add_power(
    row: int,
    column: int,
    tile: DeviceArray,
    largest: DeviceArray,
    down: DeviceArray,
    across: DeviceArray,
    p: float,
) -> None:
    """Add a term of the Minkowski distance. down[0] and across[0] hold the variable's values."""
    gap = abs(down[0, row] - across[0, column])
    tile[row, column] += power_of_ratio(gap / largest[row, column], p)


@shared
def take_root(row: int, column: int, tile: DeviceArray, largest: DeviceArray, p: float) -> None:
    tile[row, column] = largest[row, column] * exp2(log2(tile[row, column]) / p)
