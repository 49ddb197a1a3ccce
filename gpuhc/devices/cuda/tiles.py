"""Tiles of distances on a GPU."""

import numpy as np

from gpuhc.devices.cuda.geometry import Launcher, blocks_for
from gpuhc.devices.kernels import Piece
from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cuda import tiles
from gpuhc.kernels.formulas import Formula, jensen_shannon_step
from gpuhc.kernels.multipass import transpose_cell


class CudaTiles:
    def __init__(self, device: Launcher) -> None:
        self.device = device

    def distances(
        self,
        formula: Formula,
        points: DeviceArray,
        rows: DeviceArray,
        columns: DeviceArray,
        out: DeviceArray,
    ) -> None:
        # Jensen-Shannon's logarithms leave no registers for many pairs at once.
        if formula.step in (None, jensen_shannon_step):
            turned = self.device.scratch("right", (points.shape[1], len(columns)), points.dtype)
            self.device.for_cells(transpose_cell, turned.shape, points, columns, turned)
            arguments = points, rows, turned, formula.parameter, formula.ending, out
            self.device.for_cells(tiles.make_pair_cell(formula.pair), out.shape, *arguments)
            return
        threads, span = self.device.geometry.tile_threads, self.device.geometry.tile_span
        grid = (blocks_for(len(columns), threads * span), blocks_for(len(rows), threads * span))
        kernel = tiles.make_step_tile(formula.step, threads, span)
        self.device.launch(
            kernel, grid, (threads, threads), points, rows, columns, formula.ending, out
        )

    def sum_groups(
        self, formula: Formula, points: DeviceArray, rows: Piece, columns: Piece, out: DeviceArray
    ) -> bool:
        return False

    def fold_groups(
        self, tile: DeviceArray, rows: Piece, columns: Piece, largest: bool, out: DeviceArray
    ) -> None:
        folded = self.device.scratch("totals", (len(rows.starts) - 1, tile.shape[1]), np.float64)
        self.device.for_cells(
            tiles.fold_rows, folded.shape, tile, rows.starts, rows.shares, largest, folded
        )
        self.device.for_cells(
            tiles.fold_columns,
            (len(folded), len(columns.starts) - 1),
            *(folded, columns.starts, columns.shares, largest),
            *(out, rows.first_group, columns.first_group),
        )
