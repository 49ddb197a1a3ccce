"""The CPU as a device."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache
from typing import Any, ClassVar

import numpy as np

from gpuhc.devices.cpu.matrix import CpuMatrix
from gpuhc.devices.cpu.search import CpuSearch
from gpuhc.devices.cpu.small import CpuSmall
from gpuhc.devices.cpu.tiles import CpuTiles
from gpuhc.devices.interface import Task, in_ranges
from gpuhc.devices.kernels import MatrixKernels, SearchKernels, TileKernels
from gpuhc.devices.small import SmallKernels
from gpuhc.devices.tuning import Tuning
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.cpu import loops
from gpuhc.kernels.jit import Kernel
from gpuhc.support.settings import free_host_memory, usable_cores
from gpuhc.support.validation import on_host


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """Holds BLAS to one thread while any call needs it: our own threads each take whole tiles."""

    _lock = threading.Lock()
    _holders: ClassVar[set[object]] = set()
    _limiter: Any = None

    @classmethod
    def hold(cls, holder: object) -> None:
        with cls._lock:
            if not cls._holders:
                cls._limiter = _blas().limit(limits=1)
            cls._holders.add(holder)

    @classmethod
    def release(cls, holder: object) -> None:
        with cls._lock:
            if cls._holders == {holder}:
                cls._limiter.restore_original_limits()
            cls._holders.discard(holder)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.in_task = False
        self.scratch: dict[str, HostArray] = {}


class CpuDevice:
    """One call's threads and scratch memory. Nothing outlives the call, so a fork is safe."""

    name = "cpu"
    is_host = True
    tuning = Tuning(
        side=760,  # An odd number of cache lines, so that a column does not crowd one cache set.
        product_columns=20,
        half_columns=math.inf,
        round_entries=200_000,
        # Rounds do up to twice the chain's work, which threads win back only on a large matrix.
        walk_entries=lambda count: 8.0 * count * (count > 4000),
        has_kdtree=True,
        outruns_host=False,
        small_matrix=600,
        small_job=400,
        most_tiles=128,
    )

    def __init__(self, threads: int | None) -> None:
        self.threads = threads or usable_cores()
        self.tiles: TileKernels = CpuTiles(self)
        self.search: SearchKernels = CpuSearch(self)
        self.matrix: MatrixKernels = CpuMatrix(self)
        self.small: SmallKernels = CpuSmall()
        self._pool: ThreadPoolExecutor | None = None
        self._local = _PerThread()
        self._stopping = False

    def free_memory(self) -> int:
        return free_host_memory()

    def close(self) -> None:
        self._stopping = True
        if self._pool is not None:
            self._pool.shutdown()
        self._local.scratch.clear()
        _SerialBlas.release(self)

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Any:
        return np.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> Any:
        return np.zeros(shape, dtype)

    def full(self, shape: tuple[int, ...], value: float, dtype: Any) -> Any:
        return np.full(shape, value, dtype)

    def scratch(self, name: str, shape: tuple[int, ...], dtype: Any) -> Any:
        size, held = math.prod(shape) * np.dtype(dtype).itemsize, self._local.scratch
        if name not in held or len(held[name]) < size:
            held.pop(name, None)
            held[name] = np.empty(size, np.uint8)
        return np.ndarray(shape, dtype, held[name])

    def upload(self, values: Any, dtype: Any = None) -> Any:
        array = np.ascontiguousarray(on_host(values), dtype)
        return array if array.flags.aligned else array.copy()

    def reads_in_place(self, values: Any, dtype: Any) -> bool:
        return (
            isinstance(values, np.ndarray) and values.dtype == dtype and values.flags.c_contiguous
        )

    def download(self, array: Any) -> HostArray:
        return array

    def each(
        self,
        work: Callable[[Task], Any],
        tasks: Sequence[Task],
        in_order: bool = False,
        report: Callable[[float], Any] | None = None,
    ) -> None:
        if in_order or self._local.in_task or len(tasks) < 2:
            for task in tasks:
                if self._stopping:
                    raise CancelledError
                work(task)
            return
        # The caller works too, a task at a time, so it sees Ctrl-C as soon as one ends.
        pending, errors = iter(range(len(tasks))), dict[int, Exception]()

        def drain(report: Callable[[float], Any] | None) -> None:
            self._local.in_task = True
            try:
                for index in pending:
                    try:
                        work(tasks[index])
                    except Exception as error:
                        errors[index] = error
                    if errors or self._stopping:
                        return
                    if report:
                        report(index / len(tasks))
            finally:
                self._local.in_task = False

        if self._pool is None and self.threads > 1:
            self._pool = ThreadPoolExecutor(self.threads - 1, "gpuhc")
        pool, helpers = self._pool, min(self.threads, len(tasks)) - 1
        futures = [pool.submit(drain, None) for _ in range(helpers)] if pool else []
        drain(report)
        for future in futures:
            if not future.cancel():
                future.result()
        if errors:  # Tasks start in order, so the first error is the same at any thread count.
            raise errors[min(errors)]

    def for_each(self, item: Kernel, count: int, *arguments: Any, cost: float = 1) -> None:
        kernel = loops.make_for_each(item)
        in_ranges(self, lambda start, stop: kernel(start, stop, arguments), count, cost)

    def for_rows(
        self, add_lane: Kernel, finish: Kernel, count: int, *arguments: Any, cost: float = 1
    ) -> None:
        kernel = loops.make_for_rows(add_lane, finish)
        in_ranges(self, lambda start, stop: kernel(start, stop, arguments), count, cost)

    def for_cells(self, cell: Kernel, shape: tuple[int, ...], *arguments: Any) -> None:
        loops.make_for_cells(cell)(shape[0], shape[1], arguments)

    def product(self, left: Any, right: Any, out: Any) -> None:
        _SerialBlas.hold(self)
        np.matmul(left, right.T, out=out)
