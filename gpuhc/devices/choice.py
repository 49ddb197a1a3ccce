"""Which backend runs a job."""

import importlib.metadata
import importlib.util
import os
import sys
import warnings
from functools import cache
from typing import Any, NamedTuple

from gpuhc.devices.card import find_card
from gpuhc.devices.cpu.device import CpuDevice
from gpuhc.devices.interface import Device
from gpuhc.support.keywords import keyword
from gpuhc.support.settings import SAFE_SHARE, Settings, free_host_memory, usable_cores
from gpuhc.support.validation import is_on_gpu

_INSTALL = "Install gpuhc with the extra for your driver's CUDA version: [cuda13] or [cuda12]."
# Estimates. Seconds to import CuPy and the compiler and run a first kernel, and for one launch;
# bytes a second over the bus; and how much of a card's peak a kernel reaches.
START_SECONDS, LAUNCH_SECONDS, BUS_RATE, _OF_PEAK = 2.0, 20e-6, 10e9, 0.4


class Demand(NamedTuple):
    """Roughly, what a job takes on the CPU's threads, and what it would ask of a GPU."""

    cpu_seconds: float
    float64_operations: float = 0
    # The bytes that kernels read and write, that cross the bus, and that the card has to hold.
    traffic: float = 0
    uploaded: float = 0
    held: float = 0
    launches: float = 0


def gpu_gains(demand: Demand) -> bool:
    """Whether the GPU would finish first. A short job does not even wake the driver."""
    has_started = "gpuhc.devices.cuda.device" in sys.modules
    seconds = START_SECONDS * (not has_started) + demand.uploaded / BUS_RATE
    seconds += demand.launches * LAUNCH_SECONDS
    card = find_card() if seconds < demand.cpu_seconds else None
    if card is None or demand.held > SAFE_SHARE * card.memory:
        return False
    at_peak = demand.float64_operations / card.float64_rate + demand.traffic / card.bandwidth
    return seconds + at_peak / _OF_PEAK < demand.cpu_seconds


def _is_simulated() -> bool:
    return os.environ.get("NUMBA_ENABLE_CUDASIM", "0") != "0"


@cache
def cuda_problem() -> str | None:
    """Why the CUDA backend cannot run, if it cannot."""
    if _is_simulated():
        return None
    if find_card() is None:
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


def open_device(settings: Settings, suits_gpu: bool, data: Any = None) -> Device:
    """`suits_gpu` says whether "auto" should take a GPU. Data on a GPU picks that one."""
    backend = "auto" if is_client(settings.backend) else settings.backend
    if backend not in ("auto", "cpu", "cuda"):
        raise ValueError(
            f"backend must be 'auto', 'cpu', 'cuda' or a distributed.Client, not {backend!r}"
        )
    if backend == "cuda" and cuda_problem():
        raise ValueError(f"{keyword('backend', 'cuda')} cannot run: {cuda_problem()}")
    if backend == "auto" and suits_gpu and not _is_simulated() and find_card():
        if cuda_problem():
            message = f"Running on the CPU, because the GPU cannot be used: {cuda_problem()}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        else:
            backend = "cuda"
    if backend != "cuda":
        return CpuDevice(settings.threads)
    from gpuhc.devices.cuda.device import CudaDevice

    return CudaDevice(data.__dlpack_device__()[1] if is_on_gpu(data) else None)


def describe_backends() -> dict[str, Any]:
    """Versions, and what each backend has to work with. Memory is in bytes."""
    gpu: dict[str, Any] = {"available": cuda_problem() is None, "problem": cuda_problem()}
    if _is_simulated():
        gpu.update(name="Numba's simulator", simulated=True)
    elif gpu["available"] and (card := find_card()):
        gpu.update(name=card.name, compute_capability="{}.{}".format(*card.compute_capability))
        gpu.update(memory=card.memory, float64_tflops=round(2e-12 * card.float64_rate, 2))
        gpu.update(cupy=importlib.import_module("cupy").__version__, simulated=False)
    versions = {"python": sys.version.split()[0]}
    for package in ("gpuhc", "numpy", "scipy", "numba", "numba-cuda"):
        for found in importlib.metadata.distributions(name=package):
            versions[package] = found.version
    cpu = {"available": True, "threads": usable_cores(), "free_memory": free_host_memory()}
    return {"versions": versions, "cpu": cpu, "cuda": gpu}
