"""The search's kernels on a GPU."""

from typing import Any

import numpy as np

from gpuhc.devices.cuda import memory as cuda_memory
from gpuhc.devices.cuda.geometry import Launcher, blocks_for
from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cuda import nearest
from gpuhc.kernels.means import Means
from gpuhc.kernels.nearest import Search


class CudaSearch:
    def __init__(self, device: Launcher) -> None:
        self.device = device
        self._note_counts = device.zeros((0,), np.int32)

    def product_error(self, dtype: Any, columns: int) -> float:
        return cuda_memory.product_error(dtype, columns)

    def keep_nearest(
        self, tile: DeviceArray, search: Search, means: Means, top: int, left: int, both: bool
    ) -> None:
        geometry, shortlist = self.device.geometry, tile.dtype != np.float64
        lines = tile.shape[0] + (tile.shape[1] if both else 0)
        if len(self._note_counts) < lines:
            self._note_counts = self.device.zeros((lines,), np.int32)
        notes = self._note_counts, self.device.scratch("notes", (lines, geometry.notes), np.int32)
        lanes, band = geometry.note_lanes, geometry.band
        grid = (blocks_for(tile.shape[1], nearest.PATCH * lanes), blocks_for(tile.shape[0], band))
        kernel = nearest.make_note_candidates(shortlist, lanes, band)
        self.device.launch(kernel, grid, (lanes,), tile, search, top, left, both, *notes)
        kernel = nearest.make_decide_candidates(shortlist, geometry.query_lanes)
        self.device.launch(
            kernel, (lines,), (geometry.query_lanes,), tile, search, means, top, left, *notes
        )
