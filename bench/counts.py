"""Count what the H100's jobs would ask of a GPU, with no GPU: python -m bench.counts [WORDS].

The real driver runs with the CUDA backend's tuning and the full job's plan, on fewer rows, with
tiles and the final matrix cut in proportion. CPU kernels do the work while the CUDA backend says
what it would launch. Each figure is then extended to the full size by the power of n that it shows
between two sizes, and the host's time along a line. These are estimates, never timings of a GPU.
"""

import argparse
import dataclasses
import math
import time
from collections import Counter
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np

import gpuhc
from bench.jobs import Data
from bench.suites.gpu import TARGETS
from gpuhc.devices.cpu.device import CpuDevice
from gpuhc.devices.cuda import memory as cuda_memory
from gpuhc.devices.cuda.device import CudaDevice
from gpuhc.engine import build, loading, plan
from gpuhc.kernels.walk import MERGES
from gpuhc.support.progress import Progress
from gpuhc.support.settings import SAFE_SHARE

# An H100 SXM: its memory; bytes a second, in all and through one multiprocessor (64 a cycle); and
# operations a second, in products by the width of a value and in plain float64 instructions.
MEMORY, BANDWIDTH, ONE_BLOCK_BANDWIDTH = 80e9, 3.0e12, 1.1e11
PRODUCT_RATE, STEP_RATE = {2: 800e12, 4: 67e12, 8: 67e12}, 17e12
# Assumed: bytes a second from pageable memory, and seconds for a launch or a transfer.
BUS_BANDWIDTH, CALL_SECONDS = 10e9, 20e-6

COLUMNS = {
    "launches": ("Launches", 1),
    "transfers": ("Transfers", 1),
    "bus": ("Bus, GB", 1e9),
    "bytes": ("Memory, TB", 1e12),
    "operations": ("Tera-ops", 1e12),
    "moves": ("Walk's moves", 1),
    "floor": ("GPU floor, s", 1),
    "calls": ("Calls and bus, s", 1),
    "host": ("Host, s", 1),
}


class _Launches(CudaDevice):
    memory_type = cuda_memory.Memory
    count = 0

    def launch(self, kernel: Any, grid: tuple[int, ...], *_: Any) -> None:
        self.count += all(grid)


def _counted(measure: Callable[..., None]) -> Callable[..., Any]:
    """Turn a method that tallies a call into one that also makes it, off the host's clock."""

    def method(device: "CountingDevice", *arguments: Any, **options: Any) -> Any:
        started = time.thread_time()
        measure(device, *arguments, **options)
        getattr(device.twin, measure.__name__)(*arguments, **options)
        result = getattr(CpuDevice, measure.__name__)(device, *arguments, **options)
        device.tally["host"] -= time.thread_time() - started
        return result

    return method


class CountingDevice(CpuDevice):
    """Holds float32 where a GPU holds float16, but shortlists under the GPU's wider bound."""

    def __init__(self, shrink: int) -> None:
        self.tuning = CudaDevice.tuning._replace(small_job=CudaDevice.tuning.small_job // shrink)
        super().__init__(1, Progress(False))
        self.twin, self.tally, self._half = _Launches(self.progress), Counter[str](), False

    def _work(self, size: float, operations: float = 0, rate: float = STEP_RATE) -> None:
        floor = max(size / BANDWIDTH, operations / rate)
        self.tally.update(bytes=size, operations=operations, floor=floor)

    def _width(self, array: Any) -> int:
        return 2 if self._half and array.dtype == np.float32 else array.itemsize

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> Any:
        self.twin.count += 1
        return super().zeros(shape, np.float32 if dtype == np.float16 else dtype)

    def scratch(self, name: str, shape: tuple[int, ...], dtype: Any) -> Any:
        self._half |= dtype == np.float16
        return super().scratch(name, shape, np.float32 if dtype == np.float16 else dtype)

    def upload(self, values: Any, dtype: Any = None) -> Any:
        array = super().upload(values, dtype)
        self.tally.update(transfers=1, bus=array.nbytes)
        return array

    def download(self, array: Any) -> Any:
        return self.upload(array)

    def product_error(self, dtype: Any, columns: int) -> float:
        return cuda_memory.product_error(dtype, columns)

    def product(self, left: Any, right: Any, out: Any) -> None:
        started, width = time.thread_time(), self._width(out)
        self._work(out.size * width, 2 * out.size * left.shape[1], PRODUCT_RATE[width])
        super().product(left, right, out)
        self.tally.update(launches=1, host=started - time.thread_time())

    @_counted
    def for_each(self, _: Any, count: int, *arguments: Any, cost: float = 1) -> None:
        self._work(8 * count * cost)

    @_counted
    def for_cells(self, _: Any, shape: tuple[int, ...], *arguments: Any) -> None:
        self._work(16 * math.prod(shape))

    @_counted
    def distances(self, _: Any, points: Any, rows: Any, columns: Any, out: Any) -> None:
        self._work(out.nbytes, 2 * out.size * points.shape[1])

    @_counted
    def fold_groups(self, tile: Any, *_: Any) -> None:
        self._work(tile.nbytes)

    @_counted
    def keep_nearest(self, tile: Any, *_: Any) -> None:
        self._work(tile.size * self._width(tile))

    @_counted
    def update_rows(self, matrix: Any, ledger: Any, slots: Any, scan: bool) -> None:
        # Each merge that a row catches up with touches two sectors of 32 bytes.
        behind = int((ledger.counters[MERGES] - ledger.synced[slots]).sum())
        self._work(64 * behind + 8 * len(matrix) * len(slots) * scan)

    @_counted
    def merge_rows(self, _: int, matrix: Any, ledger: Any, count: int) -> None:
        self._work(24 * len(matrix) * count)

    def walk(self, rule: int, matrix: Any, ledger: Any, greedy: bool, moves: int) -> None:
        started, before, made = time.thread_time(), int(ledger.counters[MERGES]), 0
        while made < moves and ledger.counters[MERGES] < len(matrix) - 1:
            super().walk(rule, matrix, ledger, greedy, 1)
            made += 1
        # A move reads each cluster's age, and the row's living entries. A merge writes the row.
        merged, count = int(ledger.counters[MERGES]) - before, len(matrix)
        size = made * (4 * count + 8 * (count - before - merged)) + merged * 8 * count
        self.tally.update(launches=1, moves=made, bytes=size, floor=size / ONE_BLOCK_BANDWIDTH)
        self.tally["host"] -= time.thread_time() - started


def count(data: Data, method: str, metric: str, shrink: int) -> Counter[str]:
    """Run the job on one in `shrink` of its rows."""
    assert data.n
    assert data.d
    memory, tuning, device = int(SAFE_SHARE * MEMORY), CudaDevice.tuning, CountingDevice(shrink)
    rows = 8 * data.n * data.d
    workspace = plan.choose_workspace(data.n, data.d, tuning, memory - rows)

    def full_plan(small: plan.Job, *_: Any) -> plan.Plan:
        full = plan.choose_plan(
            dataclasses.replace(small, count=data.n), tuning, memory, rows + workspace.size, None
        )
        return full._replace(largest_matrix=full.largest_matrix // shrink)

    points = data.load(data.n // shrink)
    tiles = workspace._replace(side=workspace.side // shrink, size=0)
    with (
        mock.patch.object(loading, "open_device", return_value=device),
        mock.patch.object(loading, "choose_workspace", return_value=tiles),
        mock.patch.object(build, "choose_plan", full_plan),
    ):
        started = time.thread_time()
        gpuhc.linkage(points, method, metric, progress=False)
    device.tally.update(host=time.thread_time() - started, launches=device.twin.count)
    return device.tally


def extended(fewer: Counter[str], more: Counter[str], step: int, shrink: int) -> dict[str, float]:
    """`more` is for `step` times the rows of `fewer`, and for one in `shrink` of all."""
    full = dict.fromkeys(COLUMNS, 0.0)
    for name, value in more.items():
        power = math.log(value / fewer[name], step) if value and fewer[name] else 1.0
        full[name] = value * shrink ** min(max(power, 0.0), 2.0)
    # The host has a part for each tile, whose number is already the full one, and one for each row.
    per_row = max(more["host"] - fewer["host"], 0.0) * step / (step - 1)
    full["host"] = more["host"] + per_row * (shrink - 1)
    calls = full["launches"] + full["transfers"]
    return full | {"calls": calls * CALL_SECONDS + full["bus"] / BUS_BANDWIDTH}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.counts", description=__doc__)
    parser.add_argument("words", nargs="*", help="count only the jobs whose names have them all")
    parser.add_argument("--rows", type=int, default=62_500, help="the most rows to run")
    options = parser.parse_args()
    titles = ["Job", "Rows run", *(title for title, _ in COLUMNS.values()), "Target, s"]
    print("|", " | ".join(titles), "|\n|", " | ".join(["---"] * len(titles)), "|")
    for data, method, metric, seconds, _ in TARGETS:
        name = f"{method}{'' if metric == 'euclidean' else ' ' + metric}, {data}"
        if not all(word in name for word in options.words):
            continue
        assert data.n
        # Jobs below 100,000 rows store their matrix, which limits them more.
        shrink = math.ceil(data.n / (options.rows if data.n > 100_000 else options.rows / 5))
        count(data, method, metric, 4 * shrink)  # Compiling is no part of the host's share.
        runs = [count(data, method, metric, part) for part in (4 * shrink, shrink)]
        full = extended(*runs, 4, shrink)
        cells = [f"{float(f'{full[key] / unit:.2g}'):,g}" for key, (_, unit) in COLUMNS.items()]
        print("|", " | ".join([name, f"{data.n // shrink:,}", *cells, f"{seconds:g}"]), "|")


if __name__ == "__main__":
    main()
