"""Every route gives an exact tree, on every backend."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import squareform

from gpuhc.engine.plan import MATRIX
from tests.oracle import naive_linkage
from tests.replay import check_tree
from tests.routes import METHODS, ON_SQUARES, Way, build, distances, on, ways

ANY_METRIC = [method for method in METHODS if method not in ON_SQUARES]
COSINE_ROUNDING = 2e-15


def rows_for(backend):
    return 150 if backend == "cpu" else 26


def hub(rng, n):
    X = rng.normal(size=(n, 24))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    X[n // 2] = 0
    return X


SHAPES = {
    "ties": lambda rng, n: rng.integers(0, 4, size=(n, 3)).astype(float),
    "grid": lambda rng, n: np.column_stack(np.divmod(np.arange(n), 6)).astype(float),
    "growing gaps": lambda rng, n: np.cumsum(1.05 ** np.arange(n))[:, None],
    "hub": hub,
    "tight clusters far apart": lambda rng, n: (
        1e7 * rng.normal(size=(3, 7))[rng.integers(3, size=n)] + 1e-3 * rng.normal(size=(n, 7))
    ),
    "many scales": lambda rng, n: rng.normal(size=(n, 50)) * 10.0 ** rng.integers(-9, 9, (n, 1)),
}


def assert_same_tree(Z, expected, context):
    assert np.array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]]), context
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-9, err_msg=str(context))


@pytest.mark.parametrize("columns", [3, 45])
@pytest.mark.parametrize(
    ("method", "metric"),
    [(method, "euclidean") for method in METHODS]
    + [(method, metric) for method in ANY_METRIC for metric in ("cosine", "cityblock")],
)
def test_without_ties_every_route_gives_the_oracles_tree(backend, method, metric, columns):
    columns = columns if backend == "cpu" else min(columns, 7)
    X = np.random.default_rng(1).normal(size=(rows_for(backend), columns))
    expected = naive_linkage(distances(X, metric), method)
    for way in on(backend, ways(method, metric)):
        assert_same_tree(build(X, method, metric, way, backend), expected, way)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", SHAPES)
def test_awkward_data_passes_the_replay(backend, shape, method):
    X = SHAPES[shape](np.random.default_rng(2), rows_for(backend))
    X = X if backend == "cpu" else X[:18, :8]
    for way in on(backend, ways(method)):
        check_tree(build(X, method, "euclidean", way, backend), distances(X), method)


@pytest.mark.parametrize("method", [*METHODS, "ward.D"])
@pytest.mark.parametrize("form", ["condensed", "square float32"])
def test_a_precomputed_matrix_gives_the_oracles_tree(backend, method, form):
    D = distances(np.random.default_rng(3).normal(size=(rows_for(backend), 4)))
    y = squareform(D) if form == "condensed" else D.astype(np.float32)
    expected = naive_linkage(D if form == "condensed" else y.astype(np.float64), method)
    for way in on(backend, ways(method, "precomputed")):
        assert_same_tree(build(y, method, "precomputed", way, backend), expected, way)


@pytest.mark.parametrize(
    ("method", "metric"),
    [*((method, "euclidean") for method in [*METHODS, "ward.D"]), ("average", "sqeuclidean")],
)
def test_a_weight_counts_as_repeated_rows(backend, method, metric):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(rows_for(backend) // 2, 3))
    weights = rng.integers(1, 5, len(X))
    repeated = naive_linkage(distances(X.repeat(weights, axis=0), metric), method)
    for way in on(backend, ways(method, metric)):
        Z = build(X, method, metric, way, backend, weights)
        np.testing.assert_allclose(Z[:, 2], repeated[-len(Z) :, 2], rtol=1e-9, err_msg=str(way))


@pytest.mark.parametrize("method", ["single", "complete"])
@pytest.mark.parametrize("shape", ["ties", "grid"])
def test_ties_go_to_the_pair_with_the_lowest_members(backend, method, shape):
    # These methods do no arithmetic on distances, so rounding settles nothing.
    X = SHAPES[shape](np.random.default_rng(5), rows_for(backend))
    expected = naive_linkage(distances(X, "cityblock"), method)
    every = ways(method, "cityblock") if method == "complete" else [Way(MATRIX)]
    for way in on(backend, every):
        assert_same_tree(build(X, method, "cityblock", way, backend), expected, way)


@pytest.mark.parametrize("method", METHODS)
def test_threads_do_not_change_a_bit(method):
    rng = np.random.default_rng(6)
    for X in (rng.integers(0, 9, size=(300, 3)), rng.normal(size=(200, 45)).round()):
        for way in ways(method):
            one, five = (build(X, method, "euclidean", way, "cpu", None, 32, t) for t in (1, 5))
            assert one.tobytes() == five.tobytes(), way


@st.composite
def jobs(draw):
    method = draw(st.sampled_from(METHODS))
    metrics = ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine"]
    metric = "euclidean" if method in ON_SQUARES else draw(st.sampled_from(metrics))
    shape = draw(st.tuples(st.integers(2, 20), st.integers(1, 7)))
    values = st.integers(1, 4).map(float) | st.floats(0.01, 1e4)
    X = draw(arrays(np.float64, shape, elements=values, fill=st.nothing()))
    weights = draw(st.none() | arrays(np.float64, len(X), elements=st.floats(0.01, 100)))
    return X, method, metric, weights, draw(st.sampled_from(ways(method, metric)))


def test_any_small_job_passes_the_replay(backend):
    @settings(
        max_examples=400 if backend == "cpu" else 25,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(jobs())
    def check(job):
        X, method, metric, weights, way = job
        Z = build(X, method, metric, way, backend, weights, side=7)
        rounding = COSINE_ROUNDING * (metric == "cosine")
        check_tree(Z, distances(X, metric), method, absolute=rounding, weights=weights)

    check()


@pytest.mark.parametrize("spread", [3, 1000], ids=["ties", "no ties"])
def test_a_spanning_tree_does_not_depend_on_its_tasks(monkeypatch, spread):
    X = np.random.default_rng(4).integers(0, spread, (700, 6)) * 1.0
    way = Way("spanning tree", width=8, kdtree=True)
    whole = build(X, "single", "euclidean", way, "cpu", threads=1)
    check_tree(whole, distances(X), "single")
    monkeypatch.setattr("gpuhc.devices.interface.TASK_VALUES", 8 * 17)
    assert np.array_equal(build(X, "single", "euclidean", way, "cpu", threads=3), whole)
