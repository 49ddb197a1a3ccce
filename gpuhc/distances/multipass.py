"""Tiles of the formulas that take several passes, each of which vectorises across pairs."""

import numpy as np

from gpuhc.devices.interface import Device
from gpuhc.distances.metrics import METRICS
from gpuhc.kernels import cells, formulas, multipass
from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.formulas import Formula

# With more columns than this, Minkowski's own loop over them fills the vectors.
_FEW_COLUMNS = 10


def fill_tile(
    device: Device,
    formula: Formula,
    points: DeviceArray,
    rows: DeviceArray,
    columns: DeviceArray,
    out: DeviceArray,
) -> None:
    """As `device.distances`, for any formula."""
    variables = points.shape[1]
    if formula.quotient is not None:
        step, tally_step, combine = formula.quotient
        tallies = device.scratch("second pass", out.shape, np.float64)
        device.tiles.distances(Formula(formula.pair, step), points, rows, columns, out)
        device.tiles.distances(Formula(formula.pair, tally_step), points, rows, columns, tallies)
        finish = multipass.make_finish_quotient(combine)
        device.for_cells(finish, out.shape, out, tallies, variables, formula.ending)
    elif formula.pair is formulas.minkowski and not formula.partial and variables <= _FEW_COLUMNS:
        _fill_minkowski(device, formula.parameter, points, rows, columns, out)
    else:
        device.tiles.distances(formula, points, rows, columns, out)


def _fill_minkowski(
    device: Device,
    p: float,
    points: DeviceArray,
    rows: DeviceArray,
    columns: DeviceArray,
    out: DeviceArray,
) -> None:
    largest, turned = device.scratch("second pass", out.shape, np.float64), []
    device.tiles.distances(METRICS["chebyshev"].formula, points, rows, columns, largest)
    for name, slots in (("left", rows), ("right", columns)):
        turned.append(device.scratch(name, (points.shape[1], len(slots)), np.float64))
        device.for_cells(multipass.transpose_cell, turned[-1].shape, points, slots, turned[-1])
    device.for_cells(cells.set_cell, out.shape, out, 0.0)
    for variable in range(points.shape[1]):
        down, across = (side[variable:] for side in turned)
        device.for_cells(multipass.add_power, out.shape, out, largest, down, across, p)
    device.for_cells(multipass.take_root, out.shape, out, largest, p)
