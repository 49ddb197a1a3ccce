"""What NVIDIA's driver says of a GPU. Asking needs neither CuPy nor a CUDA context."""

import ctypes
import sys
from functools import cache
from typing import Any, NamedTuple

# The driver's CU_DEVICE_ATTRIBUTE_ numbers.
ATTRIBUTES = {
    "CLOCK_RATE": 13,
    "MULTIPROCESSOR_COUNT": 16,
    "MEMORY_CLOCK_RATE": 36,
    "GLOBAL_MEMORY_BUS_WIDTH": 37,
    "COMPUTE_CAPABILITY_MAJOR": 75,
    "COMPUTE_CAPABILITY_MINOR": 76,
    "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO": 87,
}


class Card(NamedTuple):
    name: str
    compute_capability: tuple[int, int]
    memory: int
    # Peaks, for a second: bytes of memory, and multiply-adds.
    bandwidth: float
    float32_rate: float
    float64_rate: float


# What the CUDA backend is tuned for, and takes its card to be where there is none to ask.
H100 = Card("NVIDIA H100", (9, 0), 80 * 10**9, 3.0e12, 33e12, 17e12)


def _open_driver() -> Any:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


@cache
def find_card(gpu: int = 0) -> Card | None:
    try:
        driver = _open_driver()
    except OSError:
        return None
    device, memory, name = ctypes.c_int(), ctypes.c_size_t(), ctypes.create_string_buffer(256)
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.pointer(device), gpu):
        return None
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceTotalMem_v2(ctypes.pointer(memory), device)

    def ask(attribute: int) -> int:
        value = ctypes.c_int()
        driver.cuDeviceGetAttribute(ctypes.pointer(value), attribute, device)
        return value.value

    kilohertz, processors, memory_kilohertz, bus_bits, major, minor, ratio = map(
        ask, ATTRIBUTES.values()
    )
    lanes = 64 if (major, minor) <= (8, 0) else 128
    # A driver that withholds a figure gives 0.
    float32_rate = 1e3 * kilohertz * processors * lanes or H100.float32_rate
    bandwidth = 2e3 * memory_kilohertz * bus_bits / 8 or H100.bandwidth
    rates = bandwidth, float32_rate, float32_rate / (ratio or 2)
    return Card(name.value.decode(), (major, minor), memory.value, *rates)
