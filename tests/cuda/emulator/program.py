"""One kernel's PTX, compiled for the host and ready to launch."""

import ctypes
import hashlib
import math
import os
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from gpuhc.kernels.cache import writable_folder
from tests.cuda.emulator.translator import Translator

_HERE = Path(__file__).parent
_GCC = "gcc -O1 -mfma -mf16c -w -fwrapv -fno-strict-aliasing -ffp-contract=off -fno-math-errno"
# With -Bsymbolic, the runtime's `_end` is the library's own and not Python's.
_AS_LIBRARY = "-shared -fPIC -Wl,-Bsymbolic"
_FAULTS = [
    None,
    "global memory was used out of bounds, or misaligned",
    "shared memory was used out of bounds, or misaligned",
    "two threads race for shared memory: a barrier is missing",
    "some threads of a block skipped a barrier",
    "some lanes of a mask skipped their warp's exchange",
    "the kernel trapped",
]
_STACKS = np.zeros(1024 * 33024, np.uint8)
_FIELDS = "parameters ranges range_count stacks seed fault address block_number thread"


class KernelFault(RuntimeError):
    """On a GPU, this launch would have crashed, hung or given a result by chance."""


class Launch(ctypes.Structure):
    _fields_ = [("grid", ctypes.c_uint32 * 3), ("block", ctypes.c_uint32 * 3)] + [
        (name, ctypes.c_uint64) for name in [*_FIELDS.split(), "float64_operations", "bytes"]
    ]


@cache
def _own_sources():
    files = ["arithmetic.py", "operands.py", "runtime.h", "threads.py", "translator.py"]
    return _GCC + "".join((_HERE / file).read_text() for file in files)


def _library(ptx):
    # Names and comments change with every edit of a kernel's file, and the code seldom does.
    symbols = {}
    ptx = re.sub(r"//.*", "", ptx)
    ptx = re.sub(
        r"\b(?!\w*cudart)\w{30,}",
        lambda name: symbols.setdefault(name[0], f"s{len(symbols)}_"),
        ptx,
    )
    digest = hashlib.sha256((_own_sources() + ptx).encode()).hexdigest()[:24]
    path = (writable_folder() or Path(tempfile.gettempdir())) / f"emulated-{digest}.so"
    if not path.exists():
        source = Translator(ptx).source((_HERE / "runtime.h").read_text())
        draft = path.with_suffix(f".{os.getpid()}")
        command = [*_GCC.split(), *_AS_LIBRARY.split(), "-xc", "-", "-o", draft, "-lm"]
        subprocess.run(command, input=source, text=True, check=True)
        draft.replace(path)
    return ctypes.CDLL(str(path))


class Program:
    def __init__(self, ptx):
        self.ptx, self._run = ptx, _library(ptx).run
        declared = re.search(r"\.entry\s+\S+\((.*?)\)", ptx, re.DOTALL)[1]
        self._sizes = [int(bits) // 8 for bits in re.findall(r"\.param \.[a-z](\d+)", declared)]
        promised = re.search(r"\.maxntid\s+(\d+)", ptx)
        self._most_threads = int(promised[1]) if promised else 1024

    def run(self, name, grid, block, parameters, ranges, seed):
        """`ranges` holds the first address of each array, and the one past its end."""
        from cuda.core._kernel_arg_handler import ParamHolder

        if len(parameters) != len(self._sizes) or sum(self._sizes) > 4096:
            raise KernelFault(f"{name}: {len(parameters)} parameters for sizes {self._sizes}")
        if math.prod(block) > self._most_threads or grid[0] >= 2**31 or max(grid[1:]) > 65_535:
            raise KernelFault(f"{name}: no GPU takes a grid of {grid} with blocks of {block}")
        packed, bounds = ParamHolder(parameters), np.array(ranges, np.uint64)
        addresses = packed.ptr, bounds.ctypes.data, len(bounds), _STACKS.ctypes.data
        launch = Launch(grid, block, *addresses, seed)
        self._run(ctypes.byref(launch))
        if launch.fault:
            place = f"block {launch.block_number}, thread {launch.thread}"
            if launch.fault == 1 and ranges:
                gaps = abs(np.array(ranges, float) - launch.address).min(axis=1)
                start, end = ranges[gaps.argmin()]
                place += (
                    f", byte {launch.address - start} of the {end - start} in array {gaps.argmin()}"
                )
            raise KernelFault(f"{name}: {_FAULTS[launch.fault]} ({place})")
        return launch
