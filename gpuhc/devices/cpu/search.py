"""The search's kernels on the CPU."""

from typing import Any

import numpy as np

from gpuhc.devices.interface import Device
from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cpu import nearest
from gpuhc.kernels.means import Means
from gpuhc.kernels.nearest import Search


class CpuSearch:
    def __init__(self, device: Device) -> None:
        self.device = device

    def product_error(self, dtype: Any, columns: int) -> float:
        return (columns + 4) * 2.0**-23

    def keep_nearest(
        self, tile: DeviceArray, search: Search, means: Means, top: int, left: int, both: bool
    ) -> None:
        words = self.device.scratch("flags", (-(-tile.shape[1] // 8),), np.uint64)
        kernel = nearest.make_keep_nearest(tile.dtype != np.float64)
        kernel(tile, search, means, top, left, both, words)
