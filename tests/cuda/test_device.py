"""The CUDA backend against the CPU's, in the emulator or on a GPU."""

import importlib
import json
import signal
import weakref
from contextlib import closing
from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import gpuhc
from gpuhc.cli import machine
from gpuhc.devices.card import H100
from gpuhc.devices.cuda import memory
from gpuhc.devices.cuda.device import CudaDevice, tuned_for
from gpuhc.distances.metrics import METRICS, find_metric
from gpuhc.distances.source import slots_up_to
from gpuhc.engine import plan
from gpuhc.engine.clusters.matrix import condensed_matrix
from gpuhc.engine.loading import open_distances
from gpuhc.kernels.cells import square_cell
from gpuhc.support.settings import Settings
from gpuhc.support.validation import as_numbers
from tests.conftest import EMULATED
from tests.cuda.stand_in import BareArray, StandIn
from tests.routes import METHODS, Way, build, on, ways
from tests.test_routes import assert_same_tree

pytestmark = pytest.mark.backend

# Enough for several blocks of every kernel, and for tiles that end within a block.
ROWS, SIDE = 620, 530
METRIC_NAMES = [name for name in METRICS if name != "precomputed"]


def normal(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


@pytest.fixture
def device():
    with closing(CudaDevice()) as device:
        yield device


def rounds_then_walk(monkeypatch, **changes):
    """Rounds make the first merges and the walk the rest, as they do on large input."""
    changes |= {"round_entries": 2 * ROWS, "walk_entries": lambda count: 8.0 * count}
    monkeypatch.setattr(CudaDevice, "tuning", CudaDevice.tuning._replace(**changes))


@pytest.mark.parametrize(
    ("method", "columns"), [*zip(METHODS, cycle([65, 3])), ("single", 3), ("ward", 3)]
)
def test_every_route_gives_the_cpus_tree(monkeypatch, method, columns):
    rounds_then_walk(monkeypatch)
    X = normal(ROWS, columns)
    expected = gpuhc.linkage(X, method, backend="cpu")
    for way in on("cuda", ways(method)):
        way = replace(way, width=8)
        assert_same_tree(build(X, method, "euclidean", way, "cuda", side=SIDE), expected, way)


@pytest.mark.parametrize(("method", "rate"), [("ward", 17e12), ("ward", 1e11), ("median", 1e11)])
def test_a_matrix_whose_rows_are_longer_than_a_block(monkeypatch, method, rate):
    """A slow card spreads each sequential move over its blocks."""
    rounds_then_walk(monkeypatch)
    monkeypatch.setattr(
        "gpuhc.devices.cuda.device.find_card", lambda _: H100._replace(float64_rate=rate)
    )
    X = normal(CudaDevice.geometry.row_lanes + 40, 3)
    Z = build(X, method, "euclidean", Way(plan.MATRIX), "cuda", side=SIDE)
    assert_same_tree(Z, gpuhc.linkage(X, method, backend="cpu"), method)


@pytest.mark.parametrize(
    ("method", "route"),
    [("single", plan.SPANNING), ("ward", plan.SUMMARIES), ("average", plan.MEMBERS)],
)
def test_the_order_of_threads_does_not_change_a_bit(method, route):
    X, way = normal(300, 20).round(), Way(route, 4, 30)
    trees = {build(X, method, "euclidean", way, "cuda", side=130).tobytes() for _ in range(3)}
    assert len(trees) == 1


def rows_for(metric, gaps):
    rng = np.random.default_rng(0)
    if metric.binary:
        return rng.random((9, 70)) < 0.4
    X = rng.integers(1, 9, (9, 2 if metric.on_globe else 7)) / 8
    X[2, 1] = np.nan if gaps else X[2, 1]
    return X


def measured(X, metric, backend):
    """All distances by tiles, and some one pair at a time."""
    with open_distances(X, metric, Settings(backend, progress=False)) as source:
        slots = slots_up_to(len(X))
        return condensed_matrix(source), source.restore(source.pairs(slots[1:], slots[:-1]))


@pytest.mark.parametrize(
    ("name", "gaps"),
    [(name, gaps) for name in METRIC_NAMES for gaps in {False, bool(METRICS[name].with_gaps)}],
)
def test_every_metric_gives_the_cpus_distances(name, gaps):
    metric = find_metric(name, 2.5 if name == "minkowski" else None, pairwise=gaps)
    X = rows_for(metric, gaps)
    for rows in [X, X > 0.5] if name == "hamming" and not gaps else [X]:
        results = (measured(rows, metric, backend) for backend in ("cuda", "cpu"))
        for found, expected in zip(*results, strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("shape", [(1, 1, 16), (5, 3, 7), (40, 24, 384), (3, 2, 20_000)])
def test_a_products_error_is_within_its_bound(device, dtype, shape):
    rows, others, columns = shape
    rng = np.random.default_rng(0)
    # Values that all round down by nearly half a step of float16, so that no errors cancel.
    left = (1 + (rng.integers(0, 8, (rows, columns)) + 0.49) * 2.0**-10) / 2
    right = (1 + (rng.integers(0, 8, (others, columns)) + 0.49) * 2.0**-10) / 2
    out = device.empty((rows, others), dtype)
    device.product(device.upload(left, dtype), device.upload(right, dtype), out)
    norms = np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=1))
    error = np.abs(device.download(out) - left @ right.T) / norms
    assert error.max() <= device.search.product_error(dtype, columns)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8, ">f8"])
def test_an_upload_in_parts_loses_nothing(device, monkeypatch, dtype):
    monkeypatch.setattr(memory, "_PART_VALUES", 10)
    values = np.arange(66).astype(dtype).reshape(11, 6)[:, ::2]
    assert np.array_equal(device.download(device.upload(values, np.float64)), values)


def test_host_and_device_arrays_do_not_mix(device):
    with pytest.raises(TypeError, match="uploaded arrays"):
        device.for_cells(square_cell, (2, 2), np.ones((2, 2)))
    with pytest.raises(TypeError, match="downloaded"):
        np.asarray(device.zeros((2,), np.float64))


def to_torch(values):
    tensor = importlib.import_module("torch").from_numpy(values).cuda()
    return tensor.requires_grad_(tensor.is_floating_point())


def to_cupy(values):
    return importlib.import_module("cupy").asarray(values)


@pytest.fixture(params=[StandIn] if EMULATED else [to_cupy, to_torch])
def to_gpu(request):
    return request.param


@pytest.mark.parametrize(
    ("y", "metric"),
    [
        (normal(15, 4), "euclidean"),
        (normal(4, 15).T, "cityblock"),
        (normal(19, 4).astype(np.float32), "cosine"),
        (normal(15, 4).astype(np.float16), "euclidean"),
        (normal(9, 200) > 0, "jaccard"),
        (pdist(normal(15, 4)).astype(np.float32), "euclidean"),
        (squareform(pdist(normal(15, 4))), "precomputed"),
    ],
)
def test_data_on_the_gpu_stays_there(monkeypatch, to_gpu, y, metric):
    expected, given = gpuhc.linkage(y, "average", metric, backend="cpu"), to_gpu(y)
    with monkeypatch.context() as patch:
        patch.setattr(StandIn, "leaves_gpu", False)
        Z = gpuhc.linkage(given, "average", metric, backend="cuda")
    assert_same_tree(Z, expected, metric)
    assert_same_tree(gpuhc.linkage(given, "average", metric, backend="cpu"), expected, metric)


def test_float64_on_the_gpu_is_read_in_place(device, to_gpu):
    given = as_numbers(to_gpu(normal(5, 3)))
    first, second = (device.upload(given, np.float64) for _ in range(2))
    assert first.parameters == second.parameters
    assert device.reads_in_place(given, np.float64)
    assert not device.reads_in_place(given[:, :2], np.float64)


def test_a_bad_value_on_the_gpu_is_named(to_gpu):
    X = normal(6, 3)
    X[4, 1] = np.nan
    with pytest.raises(ValueError, match="Row 4 has nan in column 1"):
        gpuhc.linkage(to_gpu(X), backend="cuda")


@pytest.mark.parametrize("launches", [1, 6])
@pytest.mark.parametrize("method", ["single", "average", "ward"])
def test_ctrl_c_frees_all_device_memory(request, monkeypatch, method, launches):
    # A shell starts background jobs with the signal ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    launch, allocate, held = CudaDevice.launch, memory.Memory.allocate, []
    countdown = iter(range(launches - 1))

    def interrupted(*arguments):
        launch(*arguments)
        if next(countdown, None) is None:
            signal.raise_signal(signal.SIGINT)

    def watched(*arguments):
        array = allocate(*arguments)
        held.append(weakref.ref(array.data))
        return array

    monkeypatch.setattr(CudaDevice, "launch", interrupted)
    monkeypatch.setattr(memory.Memory, "allocate", watched)
    # The traceback stays alive, as it does at an interactive prompt, and with it every frame.
    with pytest.raises(KeyboardInterrupt) as caught:
        gpuhc.linkage(normal(ROWS, 3), method, backend="cuda")
    assert caught.tb is not None
    assert held
    assert not [reference for reference in held if reference() is not None]


def test_info_check_runs_every_route_with_products_in_every_precision(monkeypatch, capsys):
    for name, size in {"_ROWS": 150, "_SIDE": 70, "_MANY_ROWS": 200}.items():
        monkeypatch.setattr(machine, name, size)
    product, precisions = CudaDevice.product, set()
    monkeypatch.setattr(
        CudaDevice,
        "product",
        lambda *given: (precisions.add(given[-1].dtype.name), product(*given)),
    )
    machine.info(check=True, json=True)
    routes = {check["route"] for check in json.loads(capsys.readouterr().out)["checks"]}
    assert routes >= {plan.MATRIX, plan.SUMMARIES, plan.MEMBERS, plan.SPANNING}
    assert precisions >= {"float16", "float64"}


def test_slow_cards_get_tiles_that_end_before_a_displays_watchdog():
    t4 = tuned_for(H100._replace(float64_rate=127e9), CudaDevice.tuning)
    assert 2 * 2000 * t4.side**2 / t4.float64_rate < 1
    assert tuned_for(H100, CudaDevice.tuning) == CudaDevice.tuning


@pytest.mark.parametrize("options", [{}, {"method": "average", "metric": "cosine"}])
def test_cluster_takes_an_array_on_the_gpu(monkeypatch, to_gpu, options):
    X = normal(60, 5) * [1, 10, 100, 1, 1]
    if EMULATED:
        monkeypatch.setattr("cupy.from_dlpack", lambda array: array)
        monkeypatch.setattr("cupy.asarray", StandIn)
    tree = gpuhc.cluster(to_gpu(X), backend="cuda", **options)
    expected = gpuhc.cluster(X, backend="cpu", **options)
    assert tree.info["backend"] == "cuda"
    assert_same_tree(tree.linkage, expected.linkage, options)
    assert np.array_equal(tree.cut(3), expected.cut(3))


def test_a_job_runs_on_the_gpu_that_holds_its_data(monkeypatch):
    asked = []
    monkeypatch.setattr(CudaDevice, "memory_type", lambda _, gpu: asked.append(gpu) or 1 / 0)
    monkeypatch.setattr(StandIn, "gpu", 1)
    with pytest.raises(ZeroDivisionError):
        gpuhc.linkage(StandIn(normal(9, 30)), backend="cuda")
    assert asked == [1]


def test_an_array_with_nothing_but_dlpack_comes_to_the_host():
    X = normal(9, 3)
    assert np.array_equal(gpuhc.pdist(BareArray(X), backend="cpu"), gpuhc.pdist(X, backend="cpu"))
