"""The search's kernels on a GPU."""

from typing import Any

import numpy as np

from gpuhc.devices.cuda import memory as cuda_memory
from gpuhc.devices.cuda.geometry import Launcher, blocks_for
from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cpu.byte_block import Variant
from gpuhc.kernels.cuda import nearest
from gpuhc.kernels.means import Means
from gpuhc.kernels.nearest import Lists, Side


class CudaSearch:
    def __init__(self, device: Launcher) -> None:
        self.device = device
        self.byte_variant: Variant | None = None
        self._note_counts = device.zeros((0,), np.int32)

    def product_error(self, dtype: Any, columns: int) -> float:
        if dtype == np.float64:
            return (columns + 4) * 2.0**-52
        return cuda_memory.product_error(dtype, columns)

    def keep_nearest(
        self,
        tile: DeviceArray,
        rows: Side,
        columns: Side,
        both: bool,
        lists: Lists,
        means: Means,
        locks: DeviceArray,
        shortlist: bool,
    ) -> None:
        geometry = self.device.geometry
        real: Any = rows.reach.dtype.type
        lines = tile.shape[0] + (tile.shape[1] if both else 0)
        if len(self._note_counts) < lines:
            self._note_counts = self.device.zeros((lines,), np.int32)
        notes = self._note_counts, self.device.scratch("notes", (lines, geometry.notes), np.int32)
        lanes, band = geometry.note_lanes, geometry.band
        grid = (blocks_for(tile.shape[1], nearest.PATCH * lanes), blocks_for(tile.shape[0], band))
        kernel = nearest.make_note_candidates(shortlist, real, lanes, band)
        self.device.launch(kernel, grid, (lanes,), tile, rows, columns, both, *notes)
        lanes = geometry.query_lanes
        is_wide = shortlist and 2 * means.values.shape[1] >= lanes
        kernel = nearest.make_decide_candidates(shortlist, real, lanes, is_wide)
        self.device.launch(kernel, (lines,), (lanes,), tile, rows, columns, lists, means, *notes)
