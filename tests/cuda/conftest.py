"""Each file here belongs to some layers only. docs/gpu.md describes them."""

import os

from tests.conftest import BACKEND, EMULATED

_RUNS = {
    "test_emulator.py": EMULATED,
    "test_device.py": BACKEND == "cuda",
    "test_compiler.py": "GPUHC_TEST_KERNELS" in os.environ and BACKEND == "cpu",
    "test_hardware.py": BACKEND == "cuda" and not EMULATED,
}
collect_ignore = [file for file, runs in _RUNS.items() if not runs]
