"""Put the emulator in the place of the driver, and NumPy in that of CuPy."""

import hashlib
import math
import os
import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from types import FunctionType, SimpleNamespace
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from gpuhc.devices.cuda import launch as cuda_launch
from gpuhc.devices.cuda.memory import Memory
from tests.cuda.emulator.program import Program

# Where to leave each kernel's PTX, for the compiler's tests.
KERNELS = os.environ.get("GPUHC_TEST_KERNELS")
order = random.Random(0)

_lock, _current, _tallies = threading.Lock(), SimpleNamespace(), []
_on_gpu = cuda_launch.on_gpu


class Tally(defaultdict):
    """Counters by kernel, and for "upload", "download", "fill" and each type's "product"."""

    def __init__(self):
        super().__init__(Counter)

    def total(self, what):
        """launches, transfers, bus_bytes, bytes, float64_operations, multiply_adds or seconds."""
        return sum(counter[what] for counter in self.values())


@contextmanager
def counting():
    _tallies.append(Tally())
    try:
        yield _tallies[-1]
    finally:
        _tallies.pop()


@contextmanager
def _counted(name, **counts):
    started = time.thread_time()
    yield counts
    for tally in _tallies:
        tally[name].update(counts, seconds=time.thread_time() - started)


@cache
def name_of(function):
    """Such as for_cells(pair_cell(minkowski)). Captured numbers are left out."""
    captured = (cell.cell_contents for cell in function.__closure__ or ())
    inner = [name_of(value) for value in captured if isinstance(value, FunctionType)]
    return function.__name__ + (f"({', '.join(inner)})" if inner else "")


class EmulatedMemory(Memory):
    def allocate(self, shape, dtype, value):
        array = super().allocate(shape, dtype, None)
        with _counted("fill", launches=int(value is not None)):
            if value is None:  # NaN or -1, so that reading it unwritten shows.
                array.data.reshape(-1).view(np.uint8).fill(0xFF)
            else:
                array.data.fill(value)
        return array

    def write(self, array, host):
        with _counted("upload", transfers=1, bus_bytes=host.nbytes):
            super().write(array, host)

    def download(self, array):
        with _counted("download", transfers=1, bus_bytes=array.data.nbytes):
            return super().download(array)

    def product(self, left, right, out):
        work, size = out.data.size * left.shape[1], sum(a.data.nbytes for a in (left, right, out))
        with _counted(f"product {out.dtype}", launches=1, multiply_adds=work, bytes=size):
            summed = np.promote_types(out.dtype, np.float32)
            with np.errstate(all="ignore"):
                out.data[...] = np.matmul(left.data, right.data.T, dtype=summed)


@cache
def _load(library):
    program = Program(library.get_asm_str())
    return SimpleNamespace(kernel=program, module=SimpleNamespace(initialized=True))


@cache
def _record(program, name, threads):
    digest = hashlib.sha256(program.ptx.encode()).hexdigest()[:6]
    Path(KERNELS).mkdir(parents=True, exist_ok=True)
    Path(KERNELS, f"{name[:200]}-{threads}-{digest}.ptx").write_text(program.ptx)


def _launch(stream, config, program, *parameters):
    name, grid, block = _current.name, config.grid, config.block
    if KERNELS and _current.is_ours:
        _record(program, name, math.prod(block))
    ran = program.run(name, grid, block, parameters, _current.ranges, order.getrandbits(63))
    _current.counts.update(threads=math.prod(grid + block), bytes=ran.bytes)
    _current.counts.update(float64_operations=ran.float64_operations)


def _on_emulator(gpu, kernel, grid, block, arguments):
    def note_range(array):
        _current.ranges.append((array.data.ctypes.data, array.data.ctypes.data + array.data.nbytes))

    with _lock, _counted(name_of(kernel.py_func), launches=1) as _current.counts:
        _current.name, _current.ranges = name_of(kernel.py_func), []
        _current.is_ours = kernel.py_func.__module__.startswith("gpuhc")
        cuda_launch.with_arrays(arguments, note_range)
        _on_gpu(gpu, kernel, grid, block, arguments)


@cache
def install():
    """From now on `backend="cuda"` runs here, compiled as for the oldest supported card."""
    context = SimpleNamespace(device=SimpleNamespace(id=0, compute_capability=(7, 5)))
    patches = ExitStack()
    patches.enter_context(threadpool_limits(1))  # Idle BLAS threads would spin beside the kernels.
    for name, value in {
        "numba.cuda.cudadrv.devices._runtime.get_or_create_context": lambda _: context,
        "numba.cuda.cudadrv.devices._runtime.ensure_context": nullcontext,
        "numba.cuda.codegen.CUDACodeLibrary.get_cufunc": lambda library: _load(library),
        "cuda.core.launch": _launch,
        "gpuhc.devices.cuda.launch.on_gpu": _on_emulator,
        "gpuhc.devices.cuda.device.CudaDevice.memory_type": EmulatedMemory,
        "gpuhc.devices.choice.cuda_problem": lambda: None,
    }.items():
        patches.enter_context(mock.patch(name, value))
    return patches
