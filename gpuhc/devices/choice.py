"""Which backend runs a job."""

import ctypes
import importlib.metadata
import importlib.util
import os
import sys
import warnings
from functools import cache
from typing import Any

from gpuhc.devices.cpu.device import CpuDevice
from gpuhc.devices.interface import Device
from gpuhc.support.settings import Settings, free_host_memory, usable_cores

_INSTALL = "Install gpuhc with the extra for your driver's CUDA version: [cuda13] or [cuda12]."


def _is_simulated() -> bool:
    return os.environ.get("NUMBA_ENABLE_CUDASIM", "0") != "0"


def _driver_sees_gpu() -> bool:
    """Ask NVIDIA's driver itself, which works without CuPy."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return (
        not (driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))) and count.value > 0
    )


@cache
def cuda_problem() -> str | None:
    """Why the CUDA backend cannot run, if it cannot."""
    if _is_simulated():
        return None
    if not _driver_sees_gpu():
        return f"no NVIDIA GPU and driver were found. On a machine that has them: {_INSTALL}"
    missing = [name for name in ("cupy", "numba_cuda") if importlib.util.find_spec(name) is None]
    if missing:
        return f"{' and '.join(missing)} could not be found. {_INSTALL}"
    try:
        _try_cuda()
    except Exception as error:  # CuPy, Numba and the driver each have their own kinds.
        return f"a test kernel failed with {type(error).__name__}: {error}. {_INSTALL}"
    return None


def _try_cuda() -> None:
    import numpy as np

    from gpuhc.devices.cuda.device import CudaDevice
    from gpuhc.kernels.cells import square_cell

    device = CudaDevice()
    try:
        values, out = device.upload(np.full((2, 2), 3.0)), device.empty((2, 2), np.float64)
        device.product(values, values, out)
        device.for_cells(square_cell, out.shape, out)
        if (device.download(out) != 324.0).any():
            raise RuntimeError("the result is wrong")
    finally:
        device.close()


def is_client(backend: Any) -> bool:
    """Whoever has a client has imported Dask, so nobody else waits for it."""
    return "distributed" in sys.modules and isinstance(backend, sys.modules["distributed"].Client)


def open_device(settings: Settings, gpu_gains: bool) -> Device:
    """`gpu_gains` says whether this job is one that "auto" should put on a GPU."""
    backend = "auto" if is_client(settings.backend) else settings.backend
    if backend not in ("auto", "cpu", "cuda"):
        raise ValueError(
            f"backend must be 'auto', 'cpu', 'cuda' or a distributed.Client, not {backend!r}"
        )
    if backend == "cuda" and cuda_problem():
        raise ValueError(f"backend='cuda' cannot run: {cuda_problem()}")
    if backend == "auto" and gpu_gains and not _is_simulated() and _driver_sees_gpu():
        if cuda_problem():
            message = f"Running on the CPU, because the GPU cannot be used: {cuda_problem()}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        else:
            backend = "cuda"
    if backend != "cuda":
        return CpuDevice(settings.threads)
    from gpuhc.devices.cuda.device import CudaDevice

    return CudaDevice()


def describe_backends() -> dict[str, Any]:
    """Versions, and what each backend has to work with. Memory is in bytes."""
    gpu: dict[str, Any] = {"available": cuda_problem() is None, "problem": cuda_problem()}
    if gpu["available"]:
        from gpuhc.devices.cuda.memory import describe_gpu

        card = {"name": "Numba's simulator"} if _is_simulated() else describe_gpu()
        gpu.update(card, simulated=_is_simulated())
    versions = {"python": sys.version.split()[0]}
    for package in ("gpuhc", "numpy", "scipy", "numba", "numba-cuda"):
        for found in importlib.metadata.distributions(name=package):
            versions[package] = found.version
    cpu = {"available": True, "threads": usable_cores(), "free_memory": free_host_memory()}
    return {"versions": versions, "cpu": cpu, "cuda": gpu}
