"""The search's kernels on the CPU."""

from typing import Any

import numpy as np

from gpuhc.devices.interface import Device
from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cpu import nearest
from gpuhc.kernels.cpu.byte_block import native_variant
from gpuhc.kernels.means import Means
from gpuhc.kernels.nearest import Lists, Side


class CpuSearch:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.byte_variant = native_variant()

    def product_error(self, dtype: Any, columns: int) -> float:
        return (columns + 4) * float(np.finfo(dtype).eps)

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
        words = self.device.scratch("flags", (-(-tile.shape[1] // 8),), np.uint64)
        nearest.make_keep_nearest(shortlist)(tile, rows, columns, both, lists, means, locks, words)
