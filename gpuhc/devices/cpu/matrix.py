"""The stored matrix's kernels on the CPU."""

from gpuhc.devices.interface import TASK_VALUES, Device, in_ranges
from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cpu import matrix as matrix_kernels
from gpuhc.kernels.walk import Ledger


class CpuMatrix:
    def __init__(self, device: Device) -> None:
        self.device = device

    def update_rows(
        self, matrix: DeviceArray, ledger: Ledger, slots: DeviceArray, scan: bool
    ) -> None:
        in_ranges(
            self.device,
            lambda start, stop: matrix_kernels.update_rows(
                start, stop, matrix, ledger, slots, scan
            ),
            len(slots),
            min(len(matrix), TASK_VALUES / 16),
        )

    def merge_rows(self, rule: int, matrix: DeviceArray, ledger: Ledger, count: int) -> None:
        kernel = matrix_kernels.make_merge_rows(rule)
        in_ranges(
            self.device,
            lambda start, stop: kernel(start, stop, matrix, ledger),
            count,
            2 * len(matrix),
        )

    def walk(
        self, rule: int, matrix: DeviceArray, ledger: Ledger, greedy: bool, moves: int
    ) -> None:
        matrix_kernels.make_walk(rule)(matrix, ledger, greedy, moves)
