"""The Dask backend, on a real cluster of worker processes."""

import concurrent.futures.thread
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import distributed
import numpy as np
import psutil
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist

import gpuhc
from gpuhc.devices.cpu.device import CpuDevice
from gpuhc.devices.dask import costs, replica
from gpuhc.devices.dask import workers as dask
from tests import replay, routes

X = np.random.default_rng(0).standard_normal((900, 70))
X[:300] += 1.5
# Bits are compared with the CPU's.
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@contextmanager
def open_client(workers):
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    local = {"host": "127.0.0.1", "scheduler_kwargs": quiet, "silence_logs": 60, "env": NO_GPU}
    with (
        distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with open_client(2) as client:
        yield client


@pytest.fixture
def passes(monkeypatch):
    """Send every pass to the workers, however small, and list the number of shares of each."""
    counts, results = [], dask.DaskWorkers._results

    def spy(self, job, parts, *rest):
        counts.append(len(parts))
        return results(self, job, parts, *rest)

    monkeypatch.setattr(costs, "GAIN", 0.0)
    monkeypatch.setattr(CpuDevice, "tuning", CpuDevice.tuning._replace(small_job=30))
    monkeypatch.setattr(dask.DaskWorkers, "_results", spy)
    monkeypatch.setattr(replica.Part, "run", lambda *_: pytest.fail("ran locally"))
    return counts


def in_shares(monkeypatch, count):
    monkeypatch.setattr(costs.Estimate, "shares", lambda *_: count)


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("It never happened.")


def is_clean(client):
    def leftovers(dask_worker):
        gc.collect()
        ours = [
            v
            for v in gc.get_objects()
            if type(v).__name__ in ("Replica", "WorkerCall", "DenseRows", "CpuDevice")
        ]
        return len(dask_worker.data) + len(dask_worker.state.tasks) + len(ours)

    return not any(client.run(leftovers).values())


@pytest.mark.parametrize(
    ("method", "metric", "way"),
    [
        ("average", "cosine", routes.Way("summaries", 8, 40)),
        ("ward", "euclidean", routes.Way("summaries", 8)),
        ("single", "euclidean", routes.Way("spanning tree")),
        ("single", "cityblock", routes.Way("spanning tree")),
        ("complete", "euclidean", routes.Way("members", 8, 40)),
        ("average", "cityblock", routes.Way("members", 8, 40)),
        ("ward", "euclidean", routes.Way("stored matrix")),
    ],
    ids=str,
)
def test_every_route_gives_the_local_bits(client, passes, monkeypatch, method, metric, way):
    in_shares(monkeypatch, 3)
    rows, weights = X[240:320], np.random.default_rng(1).integers(1, 4, 80)
    expected = routes.build(rows, method, metric, way, "auto", weights)
    assert np.array_equal(routes.build(rows, method, metric, way, client, weights), expected)
    assert passes


@pytest.mark.parametrize(
    ("rows", "metric"),
    [
        (X[:600], "correlation"),
        (X[:600] > 0, "jaccard"),
        (sparse.csr_array(X[:600].clip(0)), "cosine"),
        (X[:100], lambda a, b: abs(a - b).sum()),
    ],
    ids=["dense", "bits", "sparse", "function"],
)
def test_pdist_of_each_kind_of_input(client, passes, rows, metric):
    assert np.array_equal(gpuhc.pdist(rows, metric, backend=client), gpuhc.pdist(rows, metric))
    assert passes == [2]


def test_a_faulty_pair_is_named_as_it_is_locally(client, passes):
    rows = X[:300].copy()
    rows[17, :35] = rows[290, 35:] = np.nan
    with pytest.raises(ValueError, match="Row 17 has no distance to row 290"):
        gpuhc.pdist(rows, "nan_euclidean", backend=client)
    assert passes
    wait_until(lambda: is_clean(client))


def test_scores_come_from_the_workers(client, passes, monkeypatch):
    rows = np.vstack([X, X + 0.5])[:, :5]
    here = gpuhc.cluster(rows, "complete", "cityblock")
    there = gpuhc.cluster(rows, "complete", "cityblock", backend=client)
    in_shares(monkeypatch, 3)
    for score, tolerance in [
        (lambda tree: tree.cophenetic_correlation(), 0),
        (lambda tree: tree.scoring.map().points, 0),
        # Each pair serves both its rows, so sums come in another order.
        (lambda tree: tree.scores().to_numpy(), 1e-12),
    ]:
        passes.clear()
        np.testing.assert_allclose(score(there), score(here), rtol=tolerance)
        assert passes


def test_sums_that_round_by_their_order_do_not_depend_on_the_workers():
    job = dask.Pass(None, print, (), 0, 0, steady=True)
    estimate = costs.Estimate(work=30.0, result=0.0)
    assert estimate.shares(job, [1]) == estimate.shares(job, [8] * 5) > 5


def test_the_data_goes_once_and_nothing_stays(client, passes):
    rows = np.tile(X, 8)
    tree = gpuhc.cluster(rows, "average", "cosine", backend=client)
    facts = tree.info["dask"]
    assert (tree.info["backend"], facts["workers"], facts["passes"]) == ("dask", 2, len(passes))
    assert len(passes) > 1
    assert 2 * rows.nbytes < facts["bytes_sent"] < 2.2 * rows.nbytes
    wait_until(lambda: is_clean(client))


@pytest.mark.parametrize(
    ("rows", "metric", "reason"),
    [(X, "euclidean", "large enough"), (pdist(X[:50]), "precomputed", "quicker to read")],
    ids=["small", "precomputed"],
)
def test_a_job_that_cannot_gain_says_so(client, monkeypatch, rows, metric, reason):
    monkeypatch.setattr(client, "run", lambda *_, **__: pytest.fail("asked the workers"))
    info = gpuhc.cluster(rows, "average", metric, backend=client).info
    assert info["backend"] == "cpu"
    assert reason in info["dask"]["ran_locally"]


def test_what_workers_cannot_take_runs_locally(client, passes, monkeypatch):
    lock = threading.Lock()
    tree = gpuhc.cluster(X[:20], "average", lambda a, b: lock.locked() + 1.0, backend=client)
    assert "cannot be sent" in tree.info["dask"]["ran_locally"]
    monkeypatch.setattr(dask, "_COPIES", 1e12)
    assert "of memory" in gpuhc.cluster(X, backend=client).info["dask"]["ran_locally"]
    assert not passes


def test_a_worker_with_another_version_is_refused(client, passes):
    def pretend(version):
        from gpuhc.devices.dask import replica

        real = vars(replica).pop("real_version", replica.version)
        replica.real_version, replica.version = real, (lambda: version) if version else real

    odd = next(iter(client.nthreads()))
    client.run(pretend, "0.0.1", workers=[odd])
    try:
        with pytest.raises(ValueError, match=f"{odd} has gpuhc 0.0.1, and this program has"):
            gpuhc.linkage(X, backend=client)
        terms = replica.Terms("late", replica.version(), False, False)
        held = client.submit(replica.Replica, terms, (), workers=[odd])
        late = client.submit(replica.run_part, held, None, workers=[odd])
        assert "Install the same gpuhc" in str(late.exception())
    finally:
        client.run(pretend, None, workers=[odd])


def test_ctrl_c_stops_the_tasks(client, passes, monkeypatch):
    def slow(a, b):
        time.sleep(1e-4)
        return 1.0

    def busy():
        return all(client.run(lambda dask_worker: len(dask_worker.state.executing)).values())

    def interrupt():
        wait_until(busy)
        os.kill(os.getpid(), signal.SIGINT)

    in_shares(monkeypatch, 2)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(KeyboardInterrupt) as held:  # Each share would take many minutes.
            gpuhc.pdist(np.zeros((5000, 1)), slow, backend=client)
    finally:
        signal.signal(signal.SIGINT, previous)
    wait_until(lambda: is_clean(client))
    assert held.traceback


def test_a_workers_call_can_be_collected_while_executors_are_locked():
    before = set(threading.enumerate())
    calls = [replica.WorkerCall(replica.Terms("any", replica.version(), True, True))]
    (serving,) = [t for t in set(threading.enumerate()) - before if t.name == "gpuhc-worker"]
    collecting = threading.Thread(target=calls.clear, daemon=True)
    # Every `submit` holds this lock, and the collector can start in the middle of one.
    with concurrent.futures.thread._global_shutdown_lock:
        collecting.start()
        for thread in (collecting, serving):
            thread.join(30)
            assert not thread.is_alive()


def test_estimators_take_a_client_and_pickle_without_it(client, passes):
    from sklearn.base import clone

    model = clone(gpuhc.AgglomerativeClustering(2, backend=client)).fit(X)
    assert passes
    assert np.array_equal(model.children_, gpuhc.AgglomerativeClustering(2).fit(X).children_)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).labels_, model.labels_)
    assert model.backend is client


def test_a_tree_outlives_its_client(client, passes, tmp_path):
    with distributed.Client(client.scheduler.address, set_as_default=False) as brief:
        tree = gpuhc.cluster(X, backend=brief)
    expected = gpuhc.cluster(X).scores()
    tree.save(tmp_path / "tree.npz")
    for copy in (gpuhc.load(tmp_path / "tree.npz"), pickle.loads(pickle.dumps(tree)), tree):
        assert copy.info["backend"] == "dask"
        assert copy.scores().equals(expected)
    with pytest.raises(ValueError, match="client is closed"):
        gpuhc.linkage(X, backend=brief)


def test_the_command_uses_a_scheduler(client, passes, tmp_path, monkeypatch, capsys):
    from gpuhc.cli import app

    monkeypatch.chdir(tmp_path)
    np.save("rows.npy", X)
    arguments = ["cluster", "rows.npy", "-k", "2", "--no-report", "-o", "out"]
    app([*arguments, "--scheduler", client.scheduler.address], standalone_mode=False)
    assert "on 2 Dask workers" in " ".join(capsys.readouterr().out.split())
    assert np.array_equal(gpuhc.load("out/tree.npz").linkage, gpuhc.cluster(X).linkage)


def kill_at(monkeypatch, client, chosen):
    """Kill the workers that `chosen` picks, each time that a pass has just been handed out."""
    pids, submit, killed = client.run(os.getpid), dask.DaskWorkers._submit, []

    def fatal(self, *arguments):
        submit(self, *arguments)
        for victim in set(chosen(self)) & set(pids):
            killed.append(victim)
            psutil.Process(pids.pop(victim)).kill()

    monkeypatch.setattr(dask.DaskWorkers, "_submit", fatal)
    return killed


@pytest.mark.parametrize("victim", [1, 2], ids=["with the data on its way", "later"])
def test_a_killed_worker_costs_only_time(client, passes, monkeypatch, victim):
    expected = gpuhc.linkage(X, "average", "cosine")
    client.wait_for_workers(2)

    def chosen(workers):
        return list(workers._replicas)[:1] if len(passes) == victim and not killed else []

    killed = kill_at(monkeypatch, client, chosen)
    assert np.array_equal(gpuhc.linkage(X, "average", "cosine", backend=client), expected)
    assert len(killed) == 1
    wait_until(lambda: is_clean(client))


@contextmanager
def lone_worker(client, **environment):
    """With no nanny, nothing starts it again."""
    count = len(client.nthreads())
    command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address]
    command += ["--no-nanny", "--no-dashboard", "--host", "127.0.0.1", "--nthreads", "1"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    root = Path(__file__).parents[1]
    options = {"cwd": root, "env": os.environ | NO_GPU | environment, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **options) as process:
        try:
            client.wait_for_workers(count + 1, timeout=120)
            yield
        finally:
            process.kill()


def test_the_driver_finishes_when_every_worker_is_gone(monkeypatch):
    monkeypatch.setattr(costs, "GAIN", 0.0)
    in_shares(monkeypatch, 3)
    with open_client(0) as empty:
        assert "no workers" in gpuhc.cluster(X, backend=empty).info["dask"]["ran_locally"]
        with lone_worker(empty):
            killed = kill_at(monkeypatch, empty, lambda workers: workers._replicas)
            assert np.array_equal(gpuhc.linkage(X, backend=empty), gpuhc.linkage(X))
        assert killed


def test_a_cuda_worker_shares_a_pass_with_cpu_workers(client, passes, monkeypatch):
    """In the emulator. Its tiles, precision and arrays all differ from the CPU's."""
    pytest.importorskip("numba_cuda")
    rows, way = X[260:340, :20], routes.Way("summaries", 8, 25)

    def emulate():
        if "EMULATED_GPU" in os.environ:
            from gpuhc.devices.dask import replica
            from tests.cuda.emulator import gpu

            gpu.install()
            replica.cuda_problem = lambda: None

    monkeypatch.setattr(costs, "GPU_THREADS", 1)
    client.wait_for_workers(2)
    with lone_worker(client, EMULATED_GPU="1"):
        client.run(emulate)
        for method in ("average", "ward"):
            metric = "cosine" if method == "average" else "euclidean"
            Z = routes.build(rows, method, metric, way, client)
            replay.check_tree(Z, routes.distances(rows, metric), method, absolute=replay.ROUNDING)
        assert gpuhc.cluster(rows, "average", backend=client).info["dask"]["gpus"] == 1
