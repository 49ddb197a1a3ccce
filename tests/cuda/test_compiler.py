"""Every kernel that the simulator launched compiles to good code, and takes its arguments."""

import os
import pkgutil
import re
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

import gpuhc.kernels.cuda
from gpuhc.devices.cuda import launch as cuda_launch
from gpuhc.devices.cuda.memory import Memory
from gpuhc.distances.metrics import HAMMING_ON_BITS, METRICS
from gpuhc.kernels import rules
from gpuhc.kernels.cuda import loops
from gpuhc.kernels.cuda.compiler import compile_for, cuda
from gpuhc.kernels.jit import shared
from gpuhc.kernels.means import Means
from tests.cuda import launches, toolchain

RECORDED = launches.recorded()


@pytest.fixture
def started():
    with toolchain.pretended_gpu() as started:
        yield started


def as_numbas(array):
    return cuda.from_cuda_array_interface(array.data.__array_interface__, sync=False)


def launched_ptx(started, kernel, grid, block, arguments):
    """Go the way of a real launch, and check its parameters against Numba's own launcher."""
    cuda_launch._starters.clear()
    cuda_launch.on_gpu(0, kernel, grid, block, arguments)
    compiled = compile_for(kernel, cuda_launch.examples_of(arguments))
    ptx = compiled.inspect_asm(None)
    sizes = toolchain.parameter_sizes(ptx)
    kernel[grid, block](*cuda_launch.with_arrays(arguments, as_numbas))
    ours, numbas = started[-2:]
    assert (ours.kernel, ours.config) == (numbas.kernel, numbas.config)
    assert toolchain.parameter_bytes(ours, sizes) == toolchain.parameter_bytes(numbas, sizes)
    return ptx


@pytest.mark.filterwarnings("ignore:.*Grid size")
@pytest.mark.parametrize("file", RECORDED, ids=lambda file: file.name)
def test_a_kernel_compiles_with_no_stack_and_no_spills(started, tmp_path, file):
    kernel, grid, block, arguments = launches.replay(file)
    ptx = launched_ptx(started, kernel, grid, block, arguments)
    # NVIDIA's sin and cos keep five words on the stack, for angles far beyond any latitude.
    stack = 40 * ("__internal_trig_reduction_slowpathd" in ptx)
    for architecture in toolchain.ARCHITECTURES:
        code = toolchain.assemble(ptx, architecture, tmp_path)
        assert (code.stack, code.spills) == (stack, 0), architecture
        assert -(-code.registers // 8) * 8 * np.prod(block) <= 65_536, architecture
    # Only the pass over a shortlist's tile has no float64 data, and it has to keep up with memory.
    if kernel.__name__ == "note_candidates" and arguments[0].dtype != np.float64:
        assert not re.findall(r"\w\.f64", ptx)


def test_the_simulator_launched_every_kernel_metric_rule_and_precision():
    replays = [launches.replay(file) for file in RECORDED]
    names = {name for file in RECORDED for name in re.findall(r"\w+", file.name)}
    for module in pkgutil.iter_modules(gpuhc.kernels.cuda.__path__, "gpuhc.kernels.cuda."):
        makers = [name for name in vars(import_module(module.name)) if name.startswith("make_")]
        assert {name.removeprefix("make_") for name in makers} <= names

    launched = [repr(launches.identity(kernel.py_func)) for kernel, *_ in replays]
    for metric in [*METRICS.values(), HAMMING_ON_BITS]:
        parts = [metric.formula.pair, metric.formula.step]
        parts += [metric.with_gaps and metric.with_gaps.pair]
        parts += [metric.transform and metric.transform.kernel]
        for part in filter(None, parts):
            assert any(repr(launches.identity(part)) in one for one in launched), metric.name

    def of(name):
        return [(kernel.py_func, given) for kernel, *_, given in replays if kernel.__name__ == name]

    assert len(of("walk")) == rules.MEDIAN + 1
    assert {given[0].dtype.itemsize for _, given in of("note_candidates")} == {2, 4, 8}


@shared
def _take_anything(item, out, means, nested, flag, half, word, small):
    out[item] = means.anchors[item, 0] + nested[1][0] + flag + np.float32(half[0]) + word + small


@pytest.mark.filterwarnings("ignore:.*Grid size")
def test_every_kind_of_argument_is_laid_out_as_numba_does(started):
    memory = Memory()
    rows, empty, out = (memory.allocate(shape, float, 0) for shape in [(3, 2), (0, 2), (3,)])
    arguments = out, Means(rows[1:], empty, out, out, 2), (1, (2.5, np.float32(3))), np.True_
    arguments += memory.allocate((2,), np.float16, 0), np.uint64(1 << 63), np.int32(-7)
    kernel = loops.make_for_each(_take_anything)
    assert ".entry" in launched_ptx(started, kernel, (1,), (32,), (3, arguments))


COMPILE = """
import sys
from pathlib import Path
from gpuhc.devices.cuda import launch as cuda_launch
from tests.cuda import launches, toolchain

with toolchain.pretended_gpu() as started:
    for file in sys.argv[1:]:
        kernel, *launch = launches.replay(Path(file))
        cuda_launch.on_gpu(0, kernel, *launch)
        assert started[-1].kernel[1].code.startswith(b"\\x7fELF")
        print(len(kernel.stats.cache_hits))
"""


def test_a_second_process_finds_kernels_on_disk(tmp_path):
    names = "for_each(measure(pair(squared_step)))", "merge_rows", "update_rows"
    files = [next(file for file in RECORDED if file.name.startswith(name)) for name in names]
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    for hits in "01":
        command = [sys.executable, "-c", COMPILE, *files]
        run = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert run.stdout.split() == [hits] * len(files), run.stderr
