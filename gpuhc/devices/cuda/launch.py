"""Start a kernel, on a GPU or in the simulator.

Numba's own launcher types and unpacks every array anew at each launch, which would be most of a
round's time. So Numba only compiles, and each array lays out its parameters once.
"""

import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuhc.devices.cuda.memory import GpuArray
from gpuhc.kernels.cuda.compiler import compile_for, starter

Shape = tuple[int, ...]

_SCALARS = (int, float, np.number, np.bool_)
_starters: dict[tuple[Any, ...], Callable[..., None]] = {}
_simulator = threading.Lock()


def flatten(arguments: tuple[Any, ...], parameters: list[Any], kinds: list[Any]) -> None:
    """Append the parameters of Numba's calling convention, and all that decides their types."""
    for value in arguments:
        if type(value) is GpuArray:
            parameters += value.parameters
            kinds += value.dtype, len(value.shape)
        elif isinstance(value, tuple):
            kinds += type(value), len(value)
            flatten(value, parameters, kinds)
        elif isinstance(value, _SCALARS):
            parameters.append(value)
            kinds.append(type(value))
        else:
            raise TypeError(f"A kernel takes numbers and uploaded arrays, not {type(value)}.")


def with_arrays(value: Any, convert: Callable[[GpuArray], Any]) -> Any:
    if isinstance(value, tuple):
        parts = [with_arrays(part, convert) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    return convert(value) if isinstance(value, GpuArray) else value


def examples_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return with_arrays(arguments, lambda array: np.empty((1,) * len(array.shape), array.dtype))


def on_gpu(gpu: int, kernel: Any, grid: Shape, block: Shape, arguments: tuple[Any, ...]) -> None:
    parameters: list[Any] = []
    kinds = [gpu, kernel]
    flatten(arguments, parameters, kinds)
    start = _starters.get(tuple(kinds))
    if start is None:
        start = _starters[tuple(kinds)] = starter(compile_for(kernel, examples_of(arguments)))
    start(grid, block, parameters)


def in_simulator(
    _: int, kernel: Any, grid: Shape, block: Shape, arguments: tuple[Any, ...]
) -> None:
    flatten(arguments, [], [])  # Refuses what a GPU would.
    with _simulator, warnings.catch_warnings():  # It runs one kernel at a time.
        warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's scalars warn where a GPU wraps.
        # Its threads wait for each other by spinning, each for a whole turn of the interpreter.
        turn = sys.getswitchinterval()
        sys.setswitchinterval(1e-5)
        try:
            kernel[grid, block](*with_arrays(arguments, lambda array: array.data))
        finally:
            sys.setswitchinterval(turn)
