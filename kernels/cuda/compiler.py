"""The only module that names the CUDA compiler."""

import importlib
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import config
from numba import cuda as _cuda

from gpuhc.kernels.cache import KernelCache, read_cached, write_cached
from gpuhc.kernels.jit import Kernel, name_for_cache

cuda: Any = _cuda
SIMULATED = bool(config.ENABLE_CUDASIM)  # type: ignore[attr-defined]

if not SIMULATED and not hasattr(np, "row_stack"):
    # numba-cuda 0.30 registers np.row_stack, which NumPy 2.5 removed, when it loads this module.
    vars(np)["row_stack"] = np.vstack
    try:
        importlib.import_module("numba.cuda.np.arrayobj")
    finally:
        del vars(np)["row_stack"]


class CudaKernelCache(KernelCache):
    """numba-cuda's own cache fails on a damaged file, a full disk or a read-only one."""

    def __init__(self, function: Kernel, threads: int) -> None:
        super().__init__(function)
        self._options = importlib.import_module("numba_cuda").__version__, threads

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        pickled = read_cached(self._file_name((sig, self._options), target_context.codegen()))
        return None if pickled is None else pickle.loads(pickled)

    def save_overload(self, sig: Any, cres: Any) -> None:
        pickled = importlib.import_module("numba.cuda.serialize").dumps(cres)
        write_cached(self._file_name((sig, self._options), cres.codegen), pickled)


def kernel(function: Kernel, threads: int = 0) -> Any:
    """`threads` promises a block size, so that the compiler leaves registers for all of them."""
    if SIMULATED:
        return cuda.jit(function)
    # There is nothing to link with, and this way the PTX that the tests read is what runs.
    options = {"lto": False, "launch_bounds": threads or None}
    dispatcher = cuda.jit(**options)(name_for_cache(function))
    dispatcher._cache = CudaKernelCache(function, threads)
    return dispatcher


def device_function(function: Kernel) -> Kernel:
    """A helper that uses barriers, atomics or thread numbers, which a `shared` function cannot."""
    return cuda.jit(device=True)(function)


def compile_for(dispatcher: Any, examples: tuple[Any, ...]) -> Any:
    """Compile a kernel for the current GPU and these arguments' types, or fetch it from disk."""
    return dispatcher.compile(tuple(map(dispatcher.typeof_pyval, examples)))


def starter(compiled: Any) -> Callable[..., None]:
    """start(grid, block, parameters) queues the kernel on the default stream."""
    from cuda.core import LaunchConfig, Stream, launch

    loaded, stream = compiled.library.get_cufunc().kernel, Stream.from_handle(0)

    def start(grid: tuple[int, ...], block: tuple[int, ...], parameters: list[Any]) -> None:
        launch(stream, LaunchConfig(grid=grid, block=block), loaded, *parameters)

    return start
