"""The device interface: memory, and launching kernels."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from gpuhc.devices.kernels import MatrixKernels, SearchKernels, TileKernels
from gpuhc.devices.small import SmallKernels
from gpuhc.devices.tuning import Tuning
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.jit import Kernel

Task = TypeVar("Task")
Shape = tuple[int, ...]

# A task reads about this many values, which is long beside the cost of handing it out.
TASK_VALUES = 1 << 18


class Device(Protocol):
    name: str
    # Whether its arrays are the host's own, so that `upload` and `download` copy nothing.
    is_host: bool
    # The most tasks that `each` runs at once.
    threads: int
    tuning: Tuning
    tiles: TileKernels
    search: SearchKernels
    matrix: MatrixKernels
    small: SmallKernels

    def free_memory(self) -> int: ...
    def close(self) -> None:
        """Stop all work, and free all memory."""

    def empty(self, shape: Shape, dtype: Any) -> DeviceArray: ...
    def zeros(self, shape: Shape, dtype: Any) -> DeviceArray: ...
    def full(self, shape: Shape, value: float, dtype: Any) -> DeviceArray: ...
    def scratch(self, name: str, shape: Shape, dtype: Any) -> DeviceArray:
        """An array that is this thread's until it asks for the same name again."""

    def upload(self, values: Any, dtype: Any = None) -> DeviceArray:
        """From the host or a GPU. The result may share their memory."""

    def reads_in_place(self, values: Any, dtype: Any) -> bool:
        """Whether `upload` would make no copy."""

    def download(self, array: DeviceArray) -> HostArray:
        """The result may share the memory of `array`."""

    def each(
        self,
        work: Callable[[Task], Any],
        tasks: Sequence[Task],
        in_order: bool = False,
        report: Callable[[float], Any] | None = None,
    ) -> None:
        """Do the tasks, maybe at once unless `in_order`, and `report` the fraction done."""

    def for_each(self, item: Kernel, count: int, *arguments: Any, cost: float = 1) -> None:
        """Call item(i, *arguments) for all i at once. `cost` is the values that one call reads."""

    def for_rows(
        self, add_lane: Kernel, finish: Kernel, count: int, *arguments: Any, cost: float = 1
    ) -> None:
        """`for_each` for wide rows, whose columns a GPU's threads share so that reads coalesce.

        add_lane(i, lane, lanes, *arguments) takes the columns lane, lane + lanes, ... and returns
        a number. finish(i, their sum, *arguments) follows. The CPU is lane 0 of 1.
        """

    def for_cells(self, cell: Kernel, shape: Shape, *arguments: Any) -> None:
        """Call cell(row, column, *arguments) for every cell of one tile."""

    def product(self, left: DeviceArray, right: DeviceArray, out: DeviceArray) -> None:
        """out = left @ right.T"""


def in_ranges(device: Device, work: Callable[[int, int], Any], count: int, cost: float) -> None:
    """Call work(start, stop) on the device's threads, for items that read `cost` values each."""
    length = max(int(TASK_VALUES / cost), 1)
    if count <= length:
        work(0, count)
    else:
        device.each(lambda start: work(start, min(start + length, count)), range(0, count, length))
