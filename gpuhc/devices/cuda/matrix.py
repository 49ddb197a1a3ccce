"""The stored matrix's kernels on a GPU."""

import numpy as np

from gpuhc.devices.cuda.geometry import Launcher, blocks_for
from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cuda import matrix as matrix_kernels
from gpuhc.kernels.rules import NOBODY
from gpuhc.kernels.walk import Ledger

# A move is spread over the card's blocks once a single one would take longer than two launches.
# An entry's float64 work and its reads count as this many operations.
_BLOCKS, _LAUNCHES_SECONDS, _ENTRY_OPERATIONS = 64, 40e-6, 250


class CudaMatrix:
    def __init__(self, device: Launcher) -> None:
        self.device = device

    def update_rows(
        self, matrix: DeviceArray, ledger: Ledger, slots: DeviceArray, scan: bool
    ) -> None:
        lanes = self.device.geometry.row_lanes
        kernel = matrix_kernels.make_update_rows(lanes)
        self.device.launch(kernel, (len(slots),), (lanes,), matrix, ledger, slots, scan)

    def merge_rows(self, rule: int, matrix: DeviceArray, ledger: Ledger, count: int) -> None:
        lanes = self.device.geometry.row_lanes
        self.device.launch(
            matrix_kernels.make_merge_rows(rule, lanes), (count,), (lanes,), matrix, ledger
        )

    def walk(
        self, rule: int, matrix: DeviceArray, ledger: Ledger, greedy: bool, moves: int
    ) -> None:
        device, lanes = self.device, self.device.geometry.row_lanes
        if (
            len(matrix) * _ENTRY_OPERATIONS
            < _LAUNCHES_SECONDS * device.tuning.float64_rate / _BLOCKS
        ):
            kernel = matrix_kernels.make_walk(rule, lanes)
            device.launch(kernel, (1,), (lanes,), matrix, ledger, greedy, moves)
            return
        blocks = min(blocks_for(len(matrix), lanes), _BLOCKS)
        minima = device.empty((blocks,), np.int32), device.empty((blocks,), np.float64)
        state = ledger, greedy, device.full((2,), NOBODY, np.int32), *minima
        # Near the end most of them would find nothing to do.
        for _ in range(min(moves, len(matrix) // 8 + 1)):
            device.for_each(matrix_kernels.turn_moves, 1, *state, True)
            device.launch(
                matrix_kernels.make_spread_move(rule, lanes), (blocks,), (lanes,), matrix, *state
            )
        device.for_each(matrix_kernels.turn_moves, 1, *state, False)
