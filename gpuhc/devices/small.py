"""The kernels for a batch of small trees, whose shape differs between the CPU and a GPU."""

from typing import Protocol

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.formulas import Formula
from gpuhc.kernels.small import Batch


class SmallKernels(Protocol):
    # The most that one batch should hold, and the most rows of a tree in it.
    batch_bytes: int
    most_rows: int

    def fill(
        self, batch: Batch, points: DeviceArray, formula: Formula, roots: bool, side: int
    ) -> None:
        """Compute each tree's distances. No tree has more than `side` rows."""

    def link(self, batch: Batch, rule: int, squares: bool) -> None: ...
