"""What is particular to each way of holding rows and clusters."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy.cluster import hierarchy

import gpuhc
from gpuhc.devices.cpu.device import CpuDevice
from gpuhc.distances import observations
from gpuhc.distances.metrics import find_metric
from gpuhc.engine import routes
from gpuhc.engine.algorithms import closest_pair
from gpuhc.engine.loading import open_distances
from gpuhc.engine.plan import MEMBERS, SUMMARIES
from gpuhc.support.settings import Settings
from tests.replay import check_tree
from tests.routes import Way, build, distances, on, ways
from tests.test_routes import SHAPES, assert_same_tree


@pytest.mark.parametrize(
    ("dtype", "columns", "method", "metric"),
    [
        (np.float32, 70, "average", "cosine"),
        (np.float32, 5, "complete", "cityblock"),
        (np.uint8, 70, "ward", "euclidean"),
    ],
)
def test_rows_read_in_place_give_the_bits_of_float64(monkeypatch, dtype, columns, method, metric):
    monkeypatch.setattr(observations, "_LARGE_VALUES", 0)
    X = np.random.default_rng(0).uniform(0, 255, (130, columns)).astype(dtype)
    X[40:60] = X[3]
    way = Way(MEMBERS if method == "complete" else SUMMARIES, largest_matrix=12)
    Z = build(X, method, metric, way, "cpu")
    assert (Z[:20, 2] == 0).all()
    check_tree(Z, distances(X, metric), method, absolute=2e-15)
    assert_same_tree(Z, build(X.astype(np.float64), method, metric, way, "cpu"), dtype)


@pytest.mark.parametrize(("dtype", "metric"), [(np.float32, "cosine"), (np.uint8, "euclidean")])
def test_large_rows_are_not_copied(dtype, metric):
    X = np.random.default_rng(0).uniform(1, 255, (3000, 700)).astype(dtype)
    with open_distances(X, find_metric(metric), Settings("cpu")) as source:
        assert np.shares_memory(source.values, X)
        assert source.held_bytes == 0


def exact_ward_heights(Z, X, weights):
    clusters = [
        (Fraction(w), [Fraction(v) for v in row]) for w, row in zip(weights, X, strict=True)
    ]
    for a, b in Z[:, :2].astype(int):
        (size, mean), (other_size, other) = clusters[a], clusters[b]
        total, both = size + other_size, list(zip(mean, other, strict=True))
        yield float(2 * size * other_size / total * sum((x - y) ** 2 for x, y in both)) ** 0.5
        clusters.append((total, [(size * x + other_size * y) / total for x, y in both]))


@pytest.mark.parametrize("seed", range(6))
def test_ward_keeps_its_digits_at_the_limits_of_weights(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 3)) * 10.0 ** rng.uniform(-8, 8, (80, 1))
    weights = 10.0 ** rng.uniform(-12, 15, 80)
    for way in ways("ward"):
        Z = build(X, "ward", "euclidean", way, "cpu", weights)
        exact = list(exact_ward_heights(Z, X, weights))
        np.testing.assert_allclose(Z[:, 2], exact, rtol=1e-9, err_msg=str(way))


@pytest.mark.parametrize("method", ["centroid", "median"])
def test_a_wrong_guess_is_undone(backend, monkeypatch, method):
    check, undone = closest_pair._RunAhead.check, []

    def counting(state, made):
        kept = check(state, made)
        undone.append(made - kept)
        return kept

    monkeypatch.setattr(closest_pair._RunAhead, "check", counting)
    X = np.random.default_rng(0).normal(size=(400, 30))
    Z = build(X, method, "euclidean", Way(SUMMARIES, width=2), backend, side=64)
    assert sum(undone) > 0
    assert_same_tree(Z, hierarchy.linkage(X, method), method)


WIDE = {
    "normal": lambda rng: rng.normal(size=(300, 100)),
    "one wide column": lambda rng: rng.normal(size=(300, 100)) * np.append(1e6, np.ones(99)),
    "far groups": lambda rng: rng.normal(size=(300, 100)) + 1e7 * rng.integers(2, size=(300, 1)),
    "one huge row": lambda rng: (
        rng.normal(size=(300, 100)) * np.append(1e30, np.ones(299))[:, None]
    ),
    "ties": lambda rng: rng.integers(2, size=(300, 100)).astype(float),
}
TO_A_SMALL_MATRIX = Way(MEMBERS, largest_matrix=40)


@pytest.mark.parametrize("shape", WIDE)
def test_shortlisted_maxima_are_exact(backend, shape):
    X = WIDE[shape](np.random.default_rng(0))
    Z = build(X, "complete", "euclidean", TO_A_SMALL_MATRIX, backend, side=64)
    check_tree(Z, distances(X), "complete")


def test_wrong_products_do_not_give_wrong_maxima(monkeypatch):
    product, spoiled = CpuDevice.product, []

    def wrong(device, left, right, out):
        product(device, left, right, out)
        if out.dtype == np.float32:
            spoiled.append(out.size)
            out += np.random.default_rng(0).normal(0, 0.1, out.shape)

    monkeypatch.setattr(CpuDevice, "product", wrong)
    X = WIDE["normal"](np.random.default_rng(0))
    check_tree(
        build(X, "complete", "euclidean", TO_A_SMALL_MATRIX, "cpu", side=64),
        distances(X),
        "complete",
    )
    assert spoiled


def test_heads_that_point_in_a_circle_still_merge(monkeypatch):
    """Each cluster sees its distances to later slots, round the circle, a little smaller."""
    from gpuhc.engine.clusters.lists import NeighborLists

    store = NeighborLists.store

    def rounded(lists, neighbors, is_exact):
        queries, found, values = neighbors
        values[found == (queries[:, None] + 1) % 3] *= 1 - 2.0**-50
        store(lists, neighbors, is_exact)

    monkeypatch.setattr(NeighborLists, "store", rounded)
    Z = build(np.eye(3), "average", "sqeuclidean", Way(SUMMARIES), "cpu")
    np.testing.assert_allclose(Z[:, 2], [2, 2], rtol=1e-12)


@pytest.mark.parametrize("method", ["single", "average", "centroid"])
@pytest.mark.parametrize("shape", ["hub", "growing gaps"])
def test_a_matrix_that_thins_out_is_compacted(backend, monkeypatch, shape, method):
    monkeypatch.setattr("gpuhc.engine.clusters.matrix._LEAST_COMPACTED", 10)
    X = SHAPES[shape](np.random.default_rng(0), 150)
    for way in on(backend, ways(method)):
        way = replace(way, largest_matrix=100)
        check_tree(build(X, method, "euclidean", way, backend), distances(X), method)


@pytest.mark.parametrize(
    ("method", "metric", "route"),
    [
        ("complete", "euclidean", MEMBERS),
        ("average", "euclidean", MEMBERS),
        ("ward", "euclidean", SUMMARIES),
    ],
)
def test_chains_are_followed_within_a_kernel(backend, monkeypatch, method, metric, route):
    monkeypatch.setattr("gpuhc.engine.algorithms.lists._LONE_MERGES", -1)
    way = Way(route, width=8, boxes=method == "complete")
    for shape in ("growing gaps", "grid", "hub"):
        X = SHAPES[shape](np.random.default_rng(0), 150)[:, :3]
        check_tree(build(X, method, metric, way, backend), distances(X), method)


def test_lists_run_dry_before_a_given_matrix_is_copied(monkeypatch):
    square_matrix, sides = routes.square_matrix, []

    def watched(source, slots, *rest):
        sides.append(len(slots))
        return square_matrix(source, slots, *rest)

    monkeypatch.setattr(routes, "square_matrix", watched)
    y = gpuhc.pdist(np.random.default_rng(0).normal(size=(4000, 3)))
    gpuhc.linkage(y, "average")
    assert 0 < sides[0] < 1500
