"""A tree that stops at a height is the whole tree's beginning, on every route."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import gpuhc
from tests.routes import METHODS, build, on, ways


def assert_stops_at(Z, whole, height):
    made = np.append(whole[:, 2] > height, True).argmax()
    assert hierarchy.is_valid_linkage(np.abs(Z))
    np.testing.assert_allclose(Z[:made], whole[:made], rtol=1e-9)
    assert np.isinf(Z[made:, 2]).all()


def test_a_merge_at_the_height_is_made():
    Z = gpuhc.linkage([[0], [2], [5], [11]], "average", max_height=4)
    assert Z[:, 2].tolist() == [2, 4, np.inf]


@pytest.mark.parametrize(
    ("method", "metric"),
    [
        *((method, "euclidean") for method in METHODS),
        ("average", "cosine"),
        ("complete", "cityblock"),
    ],
)
def test_every_route_stops_where_the_whole_tree_passes_the_height(backend, method, metric):
    X = np.random.default_rng(0).normal(size=(120 if backend == "cpu" else 26, 3))
    X[5] = X[9]
    whole = hierarchy.linkage(X, method, metric)
    between = np.sort(whole[:, 2])[[len(X) // 2, len(X) // 2 + 1]].mean()
    for height in (-1, 1e-12, between, 1e6):
        for way in on(backend, ways(method, metric)):
            Z = build(X, method, metric, way, backend, max_height=height)
            whole[0, 2] = 0  # SciPy's cosine does not give twins exactly 0.
            assert_stops_at(Z, whole, height)


@pytest.mark.parametrize("method", ["complete", "average", "ward"])
@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_the_height_is_in_the_datas_own_units(method, scale):
    X = np.random.default_rng(1).normal(size=(90, 3))
    whole = hierarchy.linkage(X, method) * [1, 1, scale, 1]
    for y, metric in ((X * scale, "euclidean"), (pdist(X) * scale, "precomputed")):
        for way in ways(method, metric):
            assert_stops_at(build(y, method, metric, way, "cpu", max_height=scale), whole, scale)


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
def test_negative_distances_keep_their_order(backend, method):
    X = np.random.default_rng(2).normal(size=(60 if backend == "cpu" else 20, 3))
    whole = hierarchy.linkage(X, method) - [0, 0, 2, 0]
    for way in on(backend, ways(method, "precomputed")):
        for height in (-1.0, np.inf):
            Z = build(pdist(X) - 2, method, "precomputed", way, backend, max_height=height)
            assert_stops_at(Z, whole, height)


@pytest.mark.parametrize("metric", ["cosine", "jaccard"])
def test_duplicates_need_no_matrix(metric):
    X = np.random.default_rng(3).integers(2, size=(3000, 120))
    X[1000:2000] = X[:1000]
    X[1000:2000, 0] ^= 1
    tree = gpuhc.cluster(X, "complete", metric, max_height=0.1)
    assert "stored matrix" not in tree.info["stages"]
    assert tree.cut(height=0.1).tolist() == [*range(1, 1001)] * 2 + [*range(1001, 2001)]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"method": "diana", "max_height": 1}, ValueError, "top down"),
        ({"max_height": np.nan}, ValueError, "nan"),
        ({"max_height": "1"}, TypeError, "must be a number"),
    ],
)
def test_refusals(options, error, words):
    with pytest.raises(error, match=words):
        gpuhc.linkage(np.eye(4, 3), **options)
