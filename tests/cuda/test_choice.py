"""Which device a job gets, with a stand-in for NVIDIA's driver."""

import json
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import gpuhc
from gpuhc.cli import app, machine
from gpuhc.devices import card, choice
from gpuhc.devices.choice import Demand, gpu_gains
from gpuhc.distances.methods import find_method
from gpuhc.distances.metrics import find_metric
from gpuhc.engine import build
from gpuhc.engine.demand import suits_gpu
from gpuhc.support.settings import Settings

# Memory and `card.ATTRIBUTES`, from NVIDIA's data sheets.
T4 = 16 * 10**9, (1_590_000, 40, 5_001_000, 256, 7, 5, 32)
RTX_4090 = 24 * 10**9, (2_520_000, 128, 10_501_000, 384, 8, 9, 64)
H100 = 80 * 10**9, (1_980_000, 132, 2_619_000, 5120, 9, 0, 2)


@pytest.fixture
def plug_in(monkeypatch):
    """CUDA has not been started in this process."""

    def plug_in(memory, attributes):
        def answer(place, value):
            place[0] = value

        values = dict(zip(card.ATTRIBUTES.values(), attributes, strict=True))
        driver = SimpleNamespace(
            cuInit=lambda _: 0,
            cuDeviceGet=lambda _, gpu: 101 * (gpu > 0),
            cuDeviceGetName=lambda name, *_: setattr(name, "value", b"A card"),
            cuDeviceTotalMem_v2=lambda place, _: answer(place, memory),
            cuDeviceGetAttribute=lambda place, number, _: answer(place, values[number]),
        )
        monkeypatch.setattr(card, "_open_driver", lambda: driver)
        card.find_card.cache_clear()
        return card.find_card()

    monkeypatch.delitem(sys.modules, "gpuhc.devices.cuda.device", raising=False)
    yield plug_in
    card.find_card.cache_clear()


def test_the_attributes_numbers_are_nvidias():
    numbers = pytest.importorskip("cuda.bindings.driver").CUdevice_attribute
    for name, number in card.ATTRIBUTES.items():
        assert getattr(numbers, f"CU_DEVICE_ATTRIBUTE_{name}") == number


@pytest.mark.parametrize(
    ("given", "float64_tflops", "bandwidth"),
    [(T4, 0.254, 320e9), (RTX_4090, 1.29, 1008e9), (H100, 33.5, 3352e9)],
)
def test_a_cards_rates_are_those_of_its_data_sheet(plug_in, given, float64_tflops, bandwidth):
    found = plug_in(*given)
    assert (found.name, found.memory) == ("A card", given[0])
    assert 2e-12 * found.float64_rate == pytest.approx(float64_tflops, rel=0.01)
    assert found.bandwidth == pytest.approx(bandwidth, rel=0.01)
    assert card.find_card(1) is None


def test_auto_counts_the_start_the_launches_the_float64_rate_and_the_memory(plug_in, monkeypatch):
    plug_in(*H100)
    in_float64, large = Demand(60, float64_operations=1e13), Demand(60, held=20e9)
    assert gpu_gains(in_float64)
    assert gpu_gains(large)
    assert not gpu_gains(Demand(60, launches=5e6))
    assert not gpu_gains(Demand(1))
    plug_in(*T4)
    assert not gpu_gains(in_float64)
    assert not gpu_gains(large)
    monkeypatch.setitem(sys.modules, "gpuhc.devices.cuda.device", None)
    assert gpu_gains(Demand(1))


def test_cuda_without_a_gpu_says_what_to_install(monkeypatch):
    monkeypatch.setattr(choice, "find_card", lambda: None)
    monkeypatch.setattr(choice, "cuda_problem", choice.cuda_problem.__wrapped__)
    with pytest.raises(ValueError, match=r"no NVIDIA GPU.*\[cuda13\]"):
        gpuhc.linkage(np.eye(5), backend="cuda")


def test_auto_warns_of_a_gpu_that_it_cannot_use(plug_in, monkeypatch):
    plug_in(*T4)
    monkeypatch.setattr(choice, "cuda_problem", lambda: "cupy could not be found")
    with pytest.warns(RuntimeWarning, match="on the CPU.*cupy"):
        assert choice.open_device(Settings(), True).name == "cpu"


@pytest.mark.parametrize("version", [12, 13])
def test_the_extras_hold_cuda_core_to_bindings_that_it_accepts(version):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert f"cuda-core[cu{version}]" in project["optional-dependencies"][f"cuda{version}"]


@pytest.mark.parametrize(("error", "status"), [(0, None), (1e-7, 1)])
def test_info_check_fails_where_the_gpu_disagrees(monkeypatch, capsys, error, status):
    def on_the_cpu(*job):
        tree, how = build_linkage(*job[:-1], Settings("cpu"))
        return tree * [1, 1, 1 + error * (job[-1].backend == "cuda"), 1], how

    build_linkage, facts = build.build_linkage, choice.describe_backends()
    gpu = {"available": True, "simulated": True}
    monkeypatch.setattr(choice, "describe_backends", lambda: {**facts, "cuda": gpu})
    monkeypatch.setattr(build, "build_linkage", on_the_cpu)
    assert app(["info", "--check"], standalone_mode=False) == status
    assert ("DIFFERENT" if error else "simulator agrees") in capsys.readouterr().out


def test_info_names_the_versions_and_has_nothing_to_check_without_a_gpu(monkeypatch, capsys):
    monkeypatch.setattr(choice, "cuda_problem", lambda: "no driver")
    machine.info(json=True)
    assert json.loads(capsys.readouterr().out)["versions"]["numpy"] == np.__version__
    with pytest.raises(ValueError, match="no GPU to check: no driver"):
        machine.info(check=True)


class OnGpu(SimpleNamespace):
    def __dlpack_device__(self):
        return 2, 0


@pytest.mark.parametrize(
    ("gpu", "shape", "method", "metric", "expected"),
    [
        (H100, (20_000, 32), "ward", "euclidean", False),
        (H100, (1_000_000, 32), "ward", "euclidean", True),
        (H100, (1_000_000, 3), "ward", "euclidean", False),
        (H100, (1_000_000, 8), "average", "euclidean", True),
        (T4, (1_000_000, 384), "average", "cosine", True),
        (T4, (200_000, 384), "average", "euclidean", False),
        (T4, (10_000_000, 384), "average", "cosine", False),
    ],
)
def test_auto_beside_eight_cores(plug_in, gpu, shape, method, metric, expected):
    plug_in(*gpu)
    job = find_metric(metric), find_method(method), 8
    assert suits_gpu(SimpleNamespace(shape=shape), *job) is expected


def test_data_on_a_gpu_stays_there_unless_a_kd_tree_wins():
    job = find_metric("euclidean"), find_method("ward"), 8
    assert suits_gpu(OnGpu(shape=(1000, 32)), *job)
    assert not suits_gpu(OnGpu(shape=(1_000_000, 3)), *job)
