import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist

import gpuhc
from gpuhc.distances import sparse as sparse_backend
from gpuhc.engine.plan import SUMMARIES
from tests.replay import ROUNDING, check_tree
from tests.routes import METHODS, ON_SQUARES, build, distances, on, ways

METRICS = ["euclidean", "sqeuclidean", "cosine"]


def documents(count, columns=30, density=0.2):
    rng = np.random.default_rng(count)
    X = rng.normal(size=(count, columns)) * (rng.random((count, columns)) < density)
    X[np.arange(count), rng.integers(columns, size=count)] = rng.random(count) + 0.5
    return X


@pytest.fixture(params=[0, np.inf], ids=["indexed", "compared"])
def both_kernels(request, monkeypatch):
    monkeypatch.setattr(sparse_backend, "_INDEX_COST", request.param)


@pytest.mark.usefixtures("both_kernels")
@pytest.mark.parametrize("metric", [*METRICS, "average"])
def test_distances_are_those_of_the_dense_rows(metric, backend):
    X = documents(21)
    X[:, 4] = 0
    if metric != "cosine":
        X[[0, 7, 20]] = 0
    expected = pdist(X) / np.sqrt(30) if metric == "average" else pdist(X, metric)
    found = gpuhc.pdist(sparse.csr_array(X), metric, backend=backend)
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.usefixtures("both_kernels")
@pytest.mark.parametrize("scale", [1, 1e200, 1e-200])
def test_near_identical_rows_do_not_cancel(scale, backend):
    X = np.repeat(1e6 * documents(3), 6, axis=0)
    X += (X != 0) * np.random.default_rng(0).normal(size=X.shape) * 1e-3
    X[1], X[2] = X[0], X[0]
    X[2, X[0] == 0] = 1e-7
    scale = 2.0 ** np.round(np.log2(scale))
    found = gpuhc.pdist(sparse.csr_array(X * scale), backend=backend)
    np.testing.assert_allclose(found, pdist(X) * scale, rtol=1e-12)


@pytest.mark.usefixtures("both_kernels")
def test_small_angles_do_not_cancel(backend):
    X = sparse.csr_array([[1e-200, 0, 0], [3e200, 3e194, 0], [7, 0, 0]])
    found = gpuhc.pdist(X, "cosine", backend=backend)
    np.testing.assert_allclose(found, [5e-13, 0, 5e-13], rtol=1e-10)


@pytest.mark.parametrize("method", METHODS)
def test_every_route_gives_an_exact_tree(method, backend, monkeypatch):
    monkeypatch.setattr(sparse_backend, "_INDEX_COST", 400)
    X, weights = documents(24), np.arange(24) % 3 + 1
    X[5] = X[17]
    metric = "euclidean" if method in ON_SQUARES else "cosine"
    for way in on(backend, ways(method, metric)):
        if way.route != SUMMARIES and not (way.kdtree or way.boxes):
            Z = build(sparse.csr_array(X), method, metric, way, backend, weights)
            check_tree(Z, distances(X, metric), method, absolute=ROUNDING, weights=weights)


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.bool_])
def test_every_format_and_type(kind, dtype):
    X = (np.abs(documents(12, 8, 0.5)) * 70).astype(dtype)
    for family in ("array", "matrix"):
        found = gpuhc.pdist(getattr(sparse, f"{kind}_{family}")(X))
        np.testing.assert_allclose(found, pdist(X.astype(float)), rtol=1e-12)


@pytest.mark.parametrize("metric", METRICS)
def test_unsorted_and_repeated_indices_are_read_and_left_as_they_are(metric):
    parts = [1.0, 2, 3, 0, 5, -5, 4, 6], [2, 0, 2, 1, 1, 1, 0, 2], [0, 3, 7, 8]
    X = sparse.csr_array(tuple(np.array(part) for part in parts), (3, 3))
    expected = pdist([[2, 0, 4], [4, 0, 0], [0, 0, 6]], metric)
    np.testing.assert_allclose(gpuhc.pdist(X, metric), expected, rtol=1e-12)
    assert (X.data.tolist(), X.indices.tolist(), X.indptr.tolist()) == parts


def test_rows_too_wide_to_be_dense():
    X = documents(300)
    rows, columns = X.nonzero()
    wide = sparse.coo_array((X[rows, columns], (rows, columns * 2**34)), (300, 2**40))
    check_tree(gpuhc.linkage(wide, "ward"), distances(X), "ward")


def test_no_stored_values():
    assert gpuhc.linkage(sparse.csr_array((3, 5)), "average")[:, 2].tolist() == [0, 0]


def test_the_memory_limit_holds_and_threads_change_nothing():
    X = sparse.csr_array(documents(1500, 400, 0.05))
    expected = gpuhc.linkage(X, "average", "cosine", memory_limit="6MB", threads=1)
    tracemalloc.start()
    found = gpuhc.linkage(X, "average", "cosine", memory_limit="6MB", threads=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6e6
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("rows", "metric", "error", "message"),
    [
        ([[1, 0, 0], [0, 0, 0], [0, 2, np.nan]], "euclidean", ValueError, "Row 2 .* column 2"),
        ([[0, np.inf], [1, 0]], "cosine", ValueError, "Row 0 has inf in column 1"),
        ([[1, 0], [0, 0], [0, 1]], "cosine", ValueError, "Row 1 is all zeros"),
        ([[1, 0], [0, 1]], "correlation", ValueError, "not correlation.*toarray"),
        ([[1, 0], [0, 1]], "seuclidean", ValueError, "not seuclidean"),
        ([[1, 0], [0, 1]], np.dot, ValueError, r"not dot\(\)"),
        ([[1j, 0], [0, 1]], "cosine", TypeError, "real numbers"),
    ],
)
def test_refusals(rows, metric, error, message):
    with pytest.raises(error, match=message):
        gpuhc.linkage(sparse.csr_array(rows), "average", metric)
