"""Record the simulator's launches, so that the compiler's tests can make the same ones.

A record is the call to the device that led to a launch, not the launch itself: made again outside
the simulator, it builds the kernel with a real GPU's block sizes.
"""

import hashlib
import inspect
import io
import marshal
import os
import pickle
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from types import CellType, FunctionType

import numpy as np

from gpuhc.devices.cuda.device import CudaDevice
from gpuhc.devices.cuda.launch import flatten
from gpuhc.devices.cuda.memory import GpuArray, Memory
from gpuhc.kernels.jit import shared
from gpuhc.support.progress import Progress

FOLDER = os.environ.get("GPUHC_TEST_LAUNCHES")


class HostedDevice(CudaDevice):
    """The CUDA backend with its arrays on the host, for a subclass to intercept its launches."""

    memory_type = Memory


def captured(function):
    return tuple(cell.cell_contents for cell in function.__closure__ or ())


def name_of(function):
    """Such as for_cells(pair_cell(minkowski)). Sizes are left out."""
    inner = [name_of(value) for value in captured(function) if isinstance(value, FunctionType)]
    return function.__name__ + (f"({', '.join(inner)})" if inner else "")


@cache
def _closure(module, code, values):
    cells = tuple(map(CellType, values))
    return shared(FunctionType(marshal.loads(code), vars(import_module(module)), closure=cells))


def _blank_array(shape, dtype):
    return GpuArray(Memory(), np.zeros(shape, dtype))


class _Pickler(pickle.Pickler):
    def reducer_override(self, value):
        if isinstance(value, GpuArray):
            return _blank_array, (value.shape, value.dtype)
        if isinstance(value, FunctionType) and value.__closure__:
            return _closure, (value.__module__, marshal.dumps(value.__code__, 2), captured(value))
        return NotImplemented


def identity(value):
    if isinstance(value, FunctionType):
        return value.__module__, value.__name__, [identity(part) for part in captured(value)]
    return value


def _call_in(frame):
    """The method that runs in this frame, and its arguments but `self`."""
    names, rest, _, values = inspect.getargvalues(frame)
    positional = [values[name] for name in names[1 : frame.f_code.co_argcount]]
    return frame.f_code.co_name, [*positional, *values.get(rest, ())]


def record():
    """From now on, write a file for each of the package's kernels and its types of arguments."""
    launch, seen = CudaDevice.launch, set()
    Path(FOLDER).mkdir(parents=True, exist_ok=True)

    def recording(device, kernel, grid, block, *arguments):
        kinds, caller = [kernel], sys._getframe(1)
        flatten(arguments, [], kinds)
        # A test's own wrapper round `launch` is no call that can be made again.
        if all(grid) and tuple(kinds) not in seen and caller.f_locals.get("self") is device:
            seen.add(tuple(kinds))
            key, name = repr((identity(kernel.fn), kinds[1:])), name_of(kernel.fn)
            if "'tests." not in key:
                stream = io.BytesIO()
                _Pickler(stream).dump((name, *_call_in(caller)))
                digest = hashlib.sha256(key.encode()).hexdigest()[:6]
                Path(FOLDER, f"{name}-{digest}").write_bytes(stream.getvalue())
        launch(device, kernel, grid, block, *arguments)

    CudaDevice.launch = recording


def recorded():
    return sorted(Path(FOLDER).iterdir()) if FOLDER and Path(FOLDER).is_dir() else []


def replay(file):
    """The kernel, its grid, its block and its arguments, as a real GPU would get them."""
    name, method, arguments = pickle.loads(file.read_bytes())
    launches = {}

    class Device(HostedDevice):
        def launch(self, kernel, grid, block, *arguments):
            launches[name_of(kernel.py_func)] = kernel, grid, block, arguments

    getattr(Device(Progress(False)), method)(*arguments)
    return launches[name]
