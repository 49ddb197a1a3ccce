"""Tiles of low-precision products, which shortlist under a bound on their error."""

import math
from typing import Any

import numpy as np

from gpuhc.devices.kernels import Block
from gpuhc.distances.dense import DenseRows
from gpuhc.engine.neighbors.cells import Cells
from gpuhc.engine.neighbors.request import Request
from gpuhc.engine.neighbors.tiles import Range, TileScan
from gpuhc.kernels import shortlist
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.nearest import MARGIN, Lists, Side

# The cells of a tile that are computed again.
_CHECKS = 32


class ProductScan(TileScan):
    """For the squared Euclidean family.

    If `centered`, each tile is centred on its candidates' cell, which keeps the bound sharp in
    groups that lie far apart. Otherwise all rows have one centre, and a tile takes several cells.
    """

    shortlists = True

    def __init__(self, points: DenseRows, cells: Cells, dtype: Any, centered: bool) -> None:
        assert cells.frame is not None
        assert cells.centers is not None
        device, columns, limits = points.device, points.columns, np.finfo(dtype)
        self.dtype, self.centered, self.ending = dtype, centered, points.ending
        self.name = f"{limits.dtype} shortlist"
        self.real = np.result_type(dtype, np.float32)
        self.patience = math.inf if dtype == np.float64 else 1 / 16 if device.is_host else 1 / 128
        self.to_reach = cells.frame.scale**2 / 2 * MARGIN
        # Only float16 is sure to keep its subnormal numbers.
        least = float(limits.smallest_subnormal) if dtype == np.float16 else 2.0**-100
        self._rounding = shortlist.Rounding(
            cells.frame.scale,
            # With a margin for the arithmetic of the test itself.
            relative=device.search.product_error(dtype, columns)
            + 8 * float(np.finfo(self.real).eps),
            linear=least * math.sqrt(columns),
            absolute=least + least * least * columns,
            wild=float(limits.max) / 4,
        )
        # Tensor cores want rows of whole 16-byte words.
        self._width = columns + -columns % 8 * (dtype == np.float16)
        self._rows = self._queries = device.zeros((len(cells.slots), self._width), dtype)
        self._origins = device.upload(cells.centers if centered else cells.frame.origin[None])
        self._homes = device.upload(cells.homes if centered else cells.homes[:0])
        super().__init__(points, cells)
        self._joins = not centered

    def _pack(
        self, side: Side, rows: DeviceArray, origins: DeviceArray, *where: DeviceArray
    ) -> None:
        """`where` is the positions and the homes, as in Packing."""
        positions, homes = where or (self._none, self._none)
        packing = shortlist.Packing(
            positions, side.slots, homes, origins, self._rounding, rows, side.halves
        )
        steps, count = (shortlist.pack_row, shortlist.store_half), len(positions if where else rows)
        self.device.for_rows(*steps, count, self.means, packing, cost=self._width + 16)

    def _pack_candidates(self, positions: DeviceArray) -> None:
        self._pack(self.candidates, self._rows, self._origins, positions, self._homes)

    def _arrange(self, request: Request) -> tuple[HostArray, Side, list[Range], HostArray]:
        arranged, self._queries = super()._arrange(request), self._rows
        if request.positions is None and not self.centered:
            self._queries = self.device.zeros((len(request.queries), self._width), self.dtype)
            self._pack(arranged[1], self._queries, self._origins)
        return arranged

    def _tile(
        self, rows: Block, columns: Block, side: Side, cell: int, lists: Lists, check: bool
    ) -> tuple[DeviceArray, Side]:
        device, height, width = self.device, len(rows.slots), len(columns.slots)
        if self.centered:
            left = device.scratch("left", (height, self._width), self.dtype)
            side = side._replace(halves=device.scratch("halves", (height,), self.real))
            self._pack(side, left, self._origins[cell : cell + 1])
        else:
            left = self._queries[rows.start : rows.start + height]
        right = self._rows[columns.start : columns.start + width]
        tile = device.scratch("tile", (height, width), self.dtype)
        device.product(left, right, tile)
        if check:
            arguments = left, right, tile, self._rounding, lists.tallies
            device.for_each(shortlist.check_product, _CHECKS, *arguments)
        return tile, side


class PairScan(TileScan):
    """For a device whose products cannot be trusted: float64 decides all that no ball prunes."""

    name, shortlists = "float64 pairs", True

    def __init__(self, points: DenseRows, cells: Cells) -> None:
        assert cells.frame is not None
        self.ending, self.to_reach = points.ending, cells.frame.scale**2 / 2 * MARGIN
        super().__init__(points, cells)

    def _tile(
        self, rows: Block, columns: Block, side: Side, cell: int, lists: Lists, check: bool
    ) -> tuple[DeviceArray, Side]:
        # With halves and products of 0, the bound on every gap is 0.
        return self.device.zeros((len(rows.slots), len(columns.slots)), np.float64), side
