"""Every kernel that the emulator launched assembles to good code, and none was left out."""

import os
import pkgutil
import re
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import pytest

import gpuhc.kernels.cuda
from gpuhc.distances.metrics import HAMMING_ON_BITS, METRICS
from gpuhc.kernels import rules
from tests.cuda.emulator.gpu import name_of

LAUNCHED = sorted(Path(os.environ["GPUHC_TEST_KERNELS"]).glob("*.ptx"))
# The oldest supported card (a T4), and an H100.
ARCHITECTURES = "sm_75", "sm_90"


def ptxas():
    """Pip's comes first: it matches pip's NVVM, where the system's may be too old for its PTX."""
    roots = import_module("nvidia").__path__
    found = [path for root in roots for path in Path(root).glob("*/bin/ptxas")]
    return max(found) if found else shutil.which("ptxas")


@pytest.mark.parametrize("file", LAUNCHED, ids=lambda file: file.stem)
def test_a_kernel_assembles_with_no_stack_and_no_spills(tmp_path, file):
    threads = int(file.stem.split("-")[1])
    # NVIDIA's sin and cos keep five words on the stack, for angles far beyond any latitude.
    allowed_stack = 40 * ("__internal_trig_reduction_slowpathd" in file.read_text())
    for architecture in ARCHITECTURES:
        command = [ptxas(), "--verbose", f"--gpu-name={architecture}", file]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        registers, stack, spills = (
            max(map(int, re.findall(rf"(\d+) {what}", run.stderr)))
            for what in ("registers", "bytes stack", "bytes spill")
        )
        assert (stack, spills) == (allowed_stack, 0), architecture
        assert -(-registers // 8) * 8 * threads <= 65_536, architecture


def launched(name):
    return [file.read_text() for file in LAUNCHED if file.name.startswith(f"{name}-")]


def test_the_pass_over_a_tile_in_float16_or_float32_has_no_float64_instruction():
    in_float64 = [bool(re.search(r"\w\.f64", ptx)) for ptx in launched("note_candidates")]
    assert in_float64.count(False) >= 2


def test_the_emulator_launched_every_kernel_metric_and_rule():
    names = " ".join(file.name for file in LAUNCHED)
    wanted = set()
    for module in pkgutil.iter_modules(gpuhc.kernels.cuda.__path__, "gpuhc.kernels.cuda."):
        makers = [name for name in vars(import_module(module.name)) if name.startswith("make_")]
        wanted |= {name.removeprefix("make_") for name in makers}
    for metric in [*METRICS.values(), HAMMING_ON_BITS]:
        parts = [metric.formula.pair, metric.formula.step]
        parts += [metric.with_gaps and metric.with_gaps.pair]
        parts += [metric.transform and metric.transform.kernel]
        wanted |= {name_of(part) for part in parts if part}
    assert not [name for name in wanted if not re.search(rf"\b{re.escape(name)}(?!\w)", names)]
    assert len(launched("walk")) >= rules.MEDIAN + 1
