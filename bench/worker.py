"""Measure one run in a new process, so that its cold time and peak memory are its own."""

import json
import os
import pickle
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from bench.baseline import ROOT, package_at
from bench.jobs import Measured, Run, Unavailable

# Warm calls go on for this long. A median of under three is noisy, so those may take longer.
WARM_SECONDS, SLOW_SECONDS = 0.2, 1.0
MAX_CALLS, REHEARSED_ROWS = 1000, 5000
# These hold BLAS to an older kernel, which would flatter us.
_HANDICAPS = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"

# cold, warm (seconds), calls, peak, device_peak (bytes), exact, fault, share;
# or stopped_after (seconds); or unavailable; or failed
Figures = dict[str, Any]


def measure(run: Run, max_rows: int | None = None) -> Figures:
    """A process that had to compile kernels is thrown away, and the next finds them on disk."""
    try:
        attempts = (_start(run, max_rows, stops) for stops in (True, True, False))
        return next(filter(None, attempts))
    except Unavailable as reason:
        return {"unavailable": str(reason)}


def environment(commit: str | None = None) -> dict[str, str]:
    folders = commit and package_at(commit), ROOT, os.environ.get("PYTHONPATH")
    kept = {name: value for name, value in os.environ.items() if name not in _HANDICAPS}
    return kept | {"PYTHONPATH": os.pathsep.join(str(folder) for folder in folders if folder)}


def _start(run: Run, max_rows: int | None, stop_if_compiling: bool) -> Figures:
    with tempfile.TemporaryDirectory(prefix="gpuhc-bench-") as folder:
        process = subprocess.run(
            [sys.executable, "-m", "bench.worker"],
            input=pickle.dumps((run, max_rows, stop_if_compiling)),
            cwd=folder,
            env=environment(run.commit),
        )
        if run.patience and process.returncode == -signal.SIGALRM:
            return {"stopped_after": run.patience}
        if process.returncode:
            return {"failed": f"exit status {process.returncode}"}
        return json.loads(Path(folder, "figures.json").read_text())


def _watch_compiler() -> list[object]:
    """Return a list that fills if Numba compiles anything from now on."""
    if "numba" not in sys.modules:
        return []
    from numba.core import event

    recorder = event.RecordingListener()
    event.register("numba:compile", recorder)
    return recorder.buffer


def _watch_gpu() -> list[int]:
    """Return a list that gets the size of CuPy's pool as each call ends, before it is freed."""
    sizes: list[int] = []
    if "gpuhc.devices" in sys.modules:
        from gpuhc.devices.cuda.memory import GpuMemory

        def close(memory: GpuMemory, close: Any = GpuMemory.close) -> None:
            sizes.append(memory.library.get_default_memory_pool().total_bytes())
            close(memory)

        GpuMemory.close = close
    return sizes


def _peaks(pool_sizes: list[int]) -> Figures:
    own, children = (
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    if sys.platform == "linux":  # There, a process starts with its parent's ru_maxrss.
        own = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    peaks = {"peak": max(own, children) * (1 if sys.platform == "darwin" else 1024)}
    return peaks | ({"device_peak": max(pool_sizes)} if pool_sizes else {})


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, tuple):
        return all(map(_same, a, b))
    return isinstance(a, np.ndarray) and np.array_equal(a, b)


def _measure_here(run: Run, max_rows: int | None, stop_if_compiling: bool) -> Figures:
    for package in {module.partition(".")[0] for module in run.imports}:
        if not find_spec(package):
            raise Unavailable(f"{package} is not installed")
    data = run.data.load(max_rows) if run.data else None
    start = perf_counter()
    for module in run.imports:
        import_module(module)
    importing = perf_counter() - start
    compiled, pool_sizes = _watch_compiler(), _watch_gpu()
    given = run.setup(data) if run.setup else data
    results: list[Any] = []
    reported: Figures = {}

    def timed_call() -> float:
        start = perf_counter()
        result = run.call(given)
        seconds = perf_counter() - start
        if isinstance(result, Measured):
            reported.update({} if result.share is None else {"share": result.share})
            result, seconds = result.result, result.seconds or seconds
        if run.check and not (results and _same(result, results[0])):
            results.append(result)
        return seconds

    # A long job is timed once, and most of its kernels should be loaded by then.
    if run.rehearse and not run.setup and data.shape[0] >= 3 * REHEARSED_ROWS:
        start = perf_counter()
        run.call(data[:REHEARSED_ROWS])
        importing += perf_counter() - start
        if compiled and stop_if_compiling:
            return {}
    signal.setitimer(signal.ITIMER_REAL, run.patience or 0)  # Unhandled, it ends native code too.
    first = timed_call()
    signal.setitimer(signal.ITIMER_REAL, 0)
    if compiled and stop_if_compiling:
        return {}
    peaks = _peaks(pool_sizes)
    times = [first if first > run.once_above else timed_call()]
    limit = 1 if first > run.once_above else MAX_CALLS
    while sum(times) < (WARM_SECONDS if len(times) >= 3 else SLOW_SECONDS) and len(times) < limit:
        times.append(timed_call())
    figures = {"cold": importing + first, "warm": statistics.median(times), "calls": len(times)}
    return figures | peaks | reported | _verdict(run, results, data)


def _verdict(run: Run, results: list[Any], data: Any) -> Figures:
    if not run.check:
        return {}
    try:
        for result in results:
            run.check(result, data)
    except AssertionError as fault:
        return {"exact": False, "fault": str(fault)}
    return {"exact": True}


def main() -> None:
    try:
        figures = _measure_here(*pickle.load(sys.stdin.buffer))
    except Unavailable as reason:
        figures = {"unavailable": str(reason)}
    Path("figures.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
