"""The stored matrix's kernels on a GPU."""

import numpy as np

from gpuhc.devices.cuda.geometry import Launcher
from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cuda import matrix as matrix_kernels
from gpuhc.kernels.walk import Ledger


class CudaMatrix:
    def __init__(self, device: Launcher) -> None:
        self.device = device

    def update_rows(
        self, matrix: DeviceArray, ledger: Ledger, slots: DeviceArray, scan: bool
    ) -> DeviceArray:
        lanes, out = (
            self.device.geometry.row_lanes,
            self.device.scratch("minima", (len(slots),), np.int32),
        )
        kernel = matrix_kernels.make_update_rows(lanes)
        self.device.launch(kernel, (len(slots),), (lanes,), matrix, ledger, slots, scan, out)
        return out

    def merge_rows(self, rule: int, matrix: DeviceArray, ledger: Ledger, count: int) -> None:
        lanes = self.device.geometry.row_lanes
        self.device.launch(
            matrix_kernels.make_merge_rows(rule, lanes), (count,), (lanes,), matrix, ledger
        )

    def walk(
        self, rule: int, matrix: DeviceArray, ledger: Ledger, greedy: bool, moves: int
    ) -> None:
        lanes = self.device.geometry.row_lanes
        kernel = matrix_kernels.make_walk(rule, lanes)
        self.device.launch(kernel, (1,), (lanes,), matrix, ledger, greedy, moves)
