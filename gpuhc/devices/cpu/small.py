"""Small trees on the CPU: a thread takes a batch."""

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cpu import small
from gpuhc.kernels.formulas import Formula
from gpuhc.kernels.small import Batch

# From this many columns, a pair is worth a vector of its own.
_WIDE = 48


class CpuSmall:
    # A batch stays in one core's cache.
    batch_bytes = 1 << 20
    most_rows = 1500

    def fill(
        self, batch: Batch, points: DeviceArray, formula: Formula, roots: bool, side: int
    ) -> None:
        if formula.is_squared and points.shape[1] >= _WIDE:
            small.make_wide_fill(formula.step)(batch, points, roots)
            return
        variables, width = points.shape[1], (side + small.LANES) | 8
        panel = np.zeros((variables + -variables % small.VARIABLES, width))
        small.make_fill(formula.step)(batch, points, roots, panel, np.empty((2, width)))

    def link(self, batch: Batch, rule: int, squares: bool) -> None:
        small.make_link(rule)(batch, squares)
