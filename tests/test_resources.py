"""Memory, threads, progress and Ctrl-C."""

import multiprocessing
import re
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import gpuhc
from gpuhc.devices.cpu.device import CpuDevice
from gpuhc.distances.dense import DenseRows
from gpuhc.distances.methods import find_method
from gpuhc.distances.metrics import find_metric
from gpuhc.engine.build import build_linkage
from gpuhc.engine.plan import MATRIX, MEMBERS, SPANNING, SUMMARIES, Job, choose_plan
from gpuhc.support import settings as settings_module
from gpuhc.support.settings import Settings, parse_bytes


def normal(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


def limited(y, method, metric, limit, **options):
    """The tree, how it was built, and the most bytes that the call held."""
    arguments = y, find_method(method), find_metric(metric), None
    build_linkage(*arguments, Settings(memory_limit=limit, **options))  # Compiling takes memory.
    tracemalloc.start()
    try:
        Z, how = build_linkage(*arguments, Settings(memory_limit=limit, **options))
        return Z, how, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("method", "metric", "columns", "route"),
    [
        ("single", "euclidean", 3, SPANNING),
        ("single", "cosine", 70, SPANNING),
        ("ward", "euclidean", 3, SUMMARIES),
        ("ward", "euclidean", 70, SUMMARIES),
        ("centroid", "euclidean", 70, SUMMARIES),
        ("average", "cosine", 70, SUMMARIES),
        ("average", "euclidean", 3, MEMBERS),
        ("average", "euclidean", 70, MEMBERS),
        ("complete", "cityblock", 20, MEMBERS),
        ("weighted", "canberra", 4, MEMBERS),
    ],
)
def test_the_memory_limit_holds(method, metric, columns, route):
    X, limit = normal(1100, columns), 4_000_000
    Z, how, peak = limited(X, method, metric, limit, threads=4)
    assert how["route"] == route
    assert peak <= limit
    np.testing.assert_allclose(Z, hierarchy.linkage(X, method, metric), rtol=1e-9)


def test_a_hub_costs_quadratic_work_without_the_matrix(monkeypatch):
    fill, pairs, work = DenseRows.fill, DenseRows.pairs, []
    monkeypatch.setattr(DenseRows, "fill", lambda *a: (work.append(a[3].size), fill(*a))[1])
    monkeypatch.setattr(DenseRows, "pairs", lambda *a: (work.append(len(a[1])), pairs(*a))[1])
    X = normal(1200, 70) * np.linspace(0.5, 2, 1200)[:, None]
    Z = gpuhc.linkage(X, "average", memory_limit="4MB")
    np.testing.assert_allclose(Z, hierarchy.linkage(X, "average"), rtol=1e-9)
    assert 0 < sum(work) < 4 * len(X) ** 2


def test_a_mapped_float32_matrix_is_read_in_place(tmp_path):
    np.save(tmp_path / "distances.npy", pdist(normal(2000, 3)).astype(np.float32))
    y = np.load(tmp_path / "distances.npy", mmap_mode="r")
    Z, how, peak = limited(y, "average", "euclidean", y.nbytes // 2)
    assert how["route"] == MEMBERS
    assert peak <= y.nbytes // 2
    np.testing.assert_allclose(Z[:, 2], hierarchy.linkage(y, "average")[:, 2], rtol=1e-9)


@pytest.mark.parametrize(
    ("y", "method"),
    [
        (normal(3000, 3), "ward"),
        (pdist(normal(500, 3)), "ward"),
        (normal(3000, 9).astype(np.float32), "complete"),
    ],
)
def test_a_refusal_names_a_limit_that_is_enough(y, method):
    with pytest.raises(MemoryError, match="Raise memory_limit") as refusal:
        gpuhc.linkage(y, method, memory_limit=300_000)
    needed = re.search(r"needs about (.+?),", str(refusal.value))[1]
    assert len(gpuhc.linkage(y, method, memory_limit=needed)) > 400


def test_a_job_too_big_for_the_machine_is_refused_at_once():
    with pytest.raises(MemoryError, match=r"400\.0 TB"):
        gpuhc.pdist(np.broadcast_to(1.0, (10**7, 1)))
    with pytest.raises(MemoryError, match="working copy"):
        gpuhc.linkage(np.broadcast_to(np.float32(1), (10**8, 10**4)))


@pytest.mark.parametrize(
    ("count", "columns", "method", "metric", "route"),
    [
        (100, 3, "ward", "euclidean", MATRIX),
        (2000, 3, "ward", "euclidean", SUMMARIES),
        (2000, 32, "ward", "euclidean", MATRIX),
        (10**6, 3, "ward", "euclidean", SUMMARIES),
        (10**6, 384, "average", "cosine", SUMMARIES),
        (10**6, 384, "centroid", "euclidean", SUMMARIES),
        (10**4, 384, "centroid", "euclidean", MATRIX),
        (10**6, 8, "complete", "euclidean", MEMBERS),
        (10**6, 16, "average", "jaccard", MEMBERS),
        (10**6, 16, "single", "jaccard", SPANNING),
    ],
)
def test_the_plan(count, columns, method, metric, route):
    job = Job(count, columns, find_method(method), find_metric(metric), dense=True)
    plan = choose_plan(job, CpuDevice.tuning, 16 * 10**9, 0, None)
    assert plan.route == route
    assert plan.reason


@pytest.mark.parametrize(
    ("text", "size"),
    [("2GB", 2 * 10**9), ("1.5 GiB", 3 * 2**29), ("500m", 5 * 10**8), (1e6, 10**6)],
)
def test_sizes(text, size):
    assert parse_bytes(text) == size


def test_a_containers_limit_counts(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("1000000\n")
    (tmp_path / "memory.current").write_text("700000\n")
    (tmp_path / "memory.stat").write_text("anon 5\ninactive_file 200000\n")
    (tmp_path / "cpu.max").write_text("100000 100000\n")
    monkeypatch.setattr(settings_module, "_CGROUP", tmp_path)
    assert settings_module.free_host_memory() == 500_000
    assert settings_module.usable_cores() == 1


@pytest.mark.parametrize("method", ["single", "average", "ward", "centroid"])
def test_progress_rises_to_one(method, capsys):
    seen = []
    gpuhc.linkage(normal(2500, 3), method, progress=seen.append)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)
    assert capsys.readouterr() == ("", "")


def test_a_bar_goes_to_standard_error(capsys):
    gpuhc.linkage(normal(50, 3), progress=True)
    out, err = capsys.readouterr()
    assert (out, "100%" in err) == ("", True)


@pytest.mark.parametrize("method", ["single", "average", "ward"])
def test_an_interrupt_leaves_no_thread_behind(method, monkeypatch):
    def interrupt(fraction):
        if fraction > 0.05:
            raise KeyboardInterrupt

    monkeypatch.setattr("gpuhc.support.progress._REPORT_EVERY", 0)
    with pytest.raises(KeyboardInterrupt):
        gpuhc.linkage(normal(3000, 70), method, threads=3, progress=interrupt)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("gpuhc")]


def test_eight_callers_at_once():
    jobs = [
        (normal(900, columns), method)
        for columns in (3, 70)
        for method in ("single", "average", "ward", "median")
    ]
    with ThreadPoolExecutor(8) as pool:
        trees = list(pool.map(lambda job: gpuhc.linkage(*job), jobs))
    for job, Z in zip(jobs, trees, strict=True):
        assert np.array_equal(Z, gpuhc.linkage(*job))


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe on Linux only")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_after_a_call():
    X = normal(900, 70)
    Z = gpuhc.linkage(X, "ward")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(gpuhc.linkage, (X, "ward")).get(300), Z)


def test_linkage_loads_no_heavy_library():
    code = "import sys, gpuhc; gpuhc.linkage([[0], [1]]); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "gpuhc.api.linkage" in loaded.stdout.split()
    assert not {"pandas", "matplotlib", "rich", "sklearn", "cupy"} & set(loaded.stdout.split())
