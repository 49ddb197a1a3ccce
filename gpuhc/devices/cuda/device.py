"""A GPU as a device."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpuhc.devices.card import H100, Card, find_card
from gpuhc.devices.cuda import launch as cuda_launch
from gpuhc.devices.cuda.geometry import SIMULATOR_GEOMETRY, Geometry, blocks_for
from gpuhc.devices.cuda.matrix import CudaMatrix
from gpuhc.devices.cuda.memory import GpuMemory, Memory
from gpuhc.devices.cuda.search import CudaSearch
from gpuhc.devices.cuda.small import CudaSmall
from gpuhc.devices.cuda.tiles import CudaTiles
from gpuhc.devices.interface import Task
from gpuhc.devices.kernels import MatrixKernels, SearchKernels, TileKernels
from gpuhc.devices.small import SmallKernels
from gpuhc.devices.tuning import Tuning
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.cuda import loops
from gpuhc.kernels.cuda.compiler import SIMULATED
from gpuhc.kernels.jit import Kernel

_MOST_BLOCKS_Y = 65_535
# Launches return at once. With about this much work in the queue, Ctrl-C is still quick.
_QUEUED_SECONDS, _MOST_QUEUED_TASKS = 0.05, 64
# The most that one column of a float64 tile may take: 2,000 columns then take under a second.
_COLUMN_SECONDS = 2e-4


_GPU = Tuning(
    side=16_384,
    product_columns=64,
    half_columns=16,
    # At 3 TB/s: about 0.5 ms for a round's launches, and 20 to 60 us for a merge in one block.
    round_entries=2e8,
    walk_entries=lambda count: 8e6 + 300.0 * count,
    has_kdtree=False,
    outruns_host=True,
    small_matrix=8192,
    small_job=8192,
    most_tiles=1,
    float64_rate=H100.float64_rate,
)
# In the simulator, inputs of a few dozen rows must cross every edge and take every path.
_SIMULATOR = _GPU._replace(
    side=16,
    small_job=12,
    product_columns=6,
    half_columns=4,
    round_entries=100,
    walk_entries=lambda n: 8.0 * n,
)


def tuned_for(card: Card, tuning: Tuning) -> Tuning:
    """A T4 or a GeForce card runs float64 at 1/32 or 1/64 of float32's rate.

    Its tiles are smaller, or one launch could outlast the two seconds that a display allows.
    """
    side = tuning.side
    while side**2 > card.float64_rate * _COLUMN_SECONDS:
        side //= 2
    return tuning._replace(side=side, float64_rate=card.float64_rate)


class CudaDevice:
    name = "cuda"
    is_host = False
    threads = 1
    tuning = _SIMULATOR if SIMULATED else _GPU
    geometry = SIMULATOR_GEOMETRY if SIMULATED else Geometry()
    memory_type = Memory if SIMULATED else GpuMemory

    def __init__(self, gpu: int | None = None) -> None:
        self._memory = self.memory_type(gpu)
        self.tuning = tuned_for(find_card(self._memory.gpu) or H100, self.tuning)
        self._scratch: dict[str, DeviceArray] = {}
        self.tiles: TileKernels = CudaTiles(self)
        self.search: SearchKernels = CudaSearch(self)
        self.matrix: MatrixKernels = CudaMatrix(self)
        self.small: SmallKernels = CudaSmall(self)
        self._in_task = False

    def free_memory(self) -> int:
        return self._memory.free()

    def close(self) -> None:
        self._memory.close()

    def empty(self, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        return self._memory.allocate(shape, dtype, None)

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        return self._memory.allocate(shape, dtype, 0)

    def full(self, shape: tuple[int, ...], value: float, dtype: Any) -> DeviceArray:
        return self._memory.allocate(shape, dtype, value)

    def scratch(self, name: str, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if name not in self._scratch or len(self._scratch[name]) < size:
            self._scratch.pop(name, None)
            self._scratch[name] = self.empty((size,), np.uint8)
        return self._scratch[name][:size].view(dtype).reshape(shape)

    def upload(self, values: Any, dtype: Any = None) -> DeviceArray:
        return self._memory.upload(values, dtype)

    def reads_in_place(self, values: Any, dtype: Any) -> bool:
        return self._memory.reads_in_place(values, dtype)

    def download(self, array: Any) -> HostArray:
        return self._memory.download(array)

    def launch(
        self, kernel: Any, grid: tuple[int, ...], block: tuple[int, ...], *arguments: Any
    ) -> None:
        if all(grid):
            start = cuda_launch.in_simulator if SIMULATED else cuda_launch.on_gpu
            start(self._memory.gpu, kernel, tuple(map(int, grid)), block, arguments)

    def each(
        self,
        work: Callable[[Task], Any],
        tasks: Sequence[Task],
        in_order: bool = False,
        report: Callable[[float], Any] | None = None,
    ) -> None:
        nested, self._in_task = self._in_task, True
        started, next_wait = time.monotonic(), 1
        try:
            for index, task in enumerate(tasks, 1):
                work(task)
                if index == next_wait < len(tasks):
                    self._memory.synchronize()
                    rate = index / max(time.monotonic() - started, 1e-6)
                    next_wait += min(int(rate * _QUEUED_SECONDS) + 1, _MOST_QUEUED_TASKS)
                if report and not nested:
                    report(index / len(tasks))
        finally:
            self._in_task = nested

    def for_each(self, item: Kernel, count: int, *arguments: Any, cost: float = 1) -> None:
        lanes = self.geometry.item_lanes
        grid = (blocks_for(count, lanes),)
        self.launch(loops.make_for_each(item), grid, (lanes,), int(count), arguments)

    def for_rows(
        self, add_lane: Kernel, finish: Kernel, count: int, *arguments: Any, cost: float = 1
    ) -> None:
        lanes, rows = block = self.geometry.row_block
        kernel = loops.make_for_rows(add_lane, finish, lanes, rows)
        self.launch(kernel, (blocks_for(count, rows),), block, int(count), arguments)

    def for_cells(self, cell: Kernel, shape: tuple[int, ...], *arguments: Any) -> None:
        across, down = block = self.geometry.cell_block
        bands = min(blocks_for(shape[0], down * self.geometry.rows_per_thread), _MOST_BLOCKS_Y)
        grid = (blocks_for(shape[1], across), bands)
        self.launch(loops.make_for_cells(cell), grid, block, shape[0], shape[1], arguments)

    def product(self, left: Any, right: Any, out: Any) -> None:
        self._memory.product(left, right, out)
