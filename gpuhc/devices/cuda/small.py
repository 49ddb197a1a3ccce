"""Small trees on a GPU: a block takes a tree."""

from gpuhc.devices.cuda.geometry import Launcher
from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cuda.small import make_link
from gpuhc.kernels.formulas import AS_IS, ROOT, Formula
from gpuhc.kernels.small import Batch, make_fill_cell


class CudaSmall:
    batch_bytes = 1 << 30
    most_rows = 1500

    def __init__(self, device: Launcher) -> None:
        self.device = device

    def fill(
        self, batch: Batch, points: DeviceArray, formula: Formula, roots: bool, side: int
    ) -> None:
        shape, ending = (len(batch.starts) - 1, side * side), ROOT if roots else AS_IS
        self.device.for_cells(make_fill_cell(formula.pair), shape, batch, points, ending, side)

    def link(self, batch: Batch, rule: int, squares: bool) -> None:
        lanes, trees = self.device.geometry.item_lanes, len(batch.starts) - 1
        self.device.launch(make_link(rule, lanes), (trees,), (lanes,), batch, squares)
