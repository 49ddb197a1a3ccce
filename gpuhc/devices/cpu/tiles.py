"""Tiles of distances on the CPU."""

import numpy as np

from gpuhc.devices.interface import Device
from gpuhc.devices.kernels import Piece
from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cpu import tiles
from gpuhc.kernels.formulas import Formula


class CpuTiles:
    def __init__(self, device: Device) -> None:
        self.device = device

    def distances(
        self,
        formula: Formula,
        points: DeviceArray,
        rows: DeviceArray,
        columns: DeviceArray,
        out: DeviceArray,
    ) -> None:
        if formula.step is None:
            kernel = tiles.make_pair_tile(formula.pair)
            kernel(points, rows, columns, formula.parameter, formula.ending, out)
        else:
            shape = (tiles.PANEL_VARIABLES + 1, min(tiles.PANEL_POINTS, max(len(columns), 8)))
            panel = self.device.scratch("panel", shape, np.float64)
            tiles.make_step_tile(formula.step)(points, rows, columns, formula.ending, panel, out)

    def sum_groups(
        self, formula: Formula, points: DeviceArray, rows: Piece, columns: Piece, out: DeviceArray
    ) -> bool:
        variables = points.shape[1]
        if formula.step is None or formula.partial or variables > tiles.PANEL_VARIABLES:
            return False
        # An odd number of cache lines, so that the variables fall in different cache sets.
        shape = tiles.PANEL_VARIABLES + 2, len(columns.shares) // 16 * 16 + 24
        panel = self.device.scratch("panel", shape, np.float64)
        sides = [(side.points.held, side.starts, side.shares) for side in (rows, columns)]
        kernel = tiles.make_sum_groups(formula.step, formula.ending, variables > 4)
        kernel(points, *sides, panel, out, rows.first_group, columns.first_group)
        return True

    def fold_groups(
        self, tile: DeviceArray, rows: Piece, columns: Piece, largest: bool, out: DeviceArray
    ) -> None:
        totals = self.device.scratch("totals", (tile.shape[1],), np.float64)
        sides = rows.starts, rows.shares, columns.starts, columns.shares
        tiles.fold_groups(tile, *sides, largest, totals, out, rows.first_group, columns.first_group)
