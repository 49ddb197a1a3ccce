"""Every search gives the lists that all pairs give, on data that strains its bounds."""

import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import gpuhc
from gpuhc.engine.clusters.means import ClusterMeans
from gpuhc.engine.neighbors import axes, precision
from gpuhc.engine.neighbors.index import open_index
from gpuhc.engine.neighbors.precision import Ladder
from gpuhc.kernels import means
from tests.searches import all_pairs, check, index_of, nearest, points_of, ways_on


def strained(kind, count, columns, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((count, columns))
    groups = generator.integers(0, 5, count)
    if kind == "one wide column":
        X[:, 1] *= 1e5
    elif kind == "far groups":
        X += 1e7 * generator.standard_normal((5, columns))[groups]
    elif kind == "near duplicates":
        X = X[generator.integers(0, count // 12, count)] + 1e-9 * X
    elif kind == "one huge row":
        X[count // 3] *= 1e15
    elif kind == "rows past float32":
        X[:3] *= 1e60
        X[3:9] *= 1e-60
    elif kind == "huge neighbours":
        X[:12] = X[:12] * 1e14 + 3e16 * X[12]
    elif kind == "rounding one way":
        # Just under half a step of 8 bits, and of float16, above a value that they can hold.
        X = generator.integers(1, 60, X.shape) + 0.499 * (groups % 2)[:, None]
        X[:, 0] = 127
        X *= 1 + 0.499 * 2.0**-10
    elif kind == "all at the limit":
        X = np.sign(X[groups] + 0.3 * X) + 1e-3 * X
    elif kind == "ties":
        X = generator.integers(0, 2, X.shape).astype(float)
    elif kind == "few directions":
        X = X[:, :6] @ generator.standard_normal((min(columns, 6), columns)) + 0.05 * X
    return X


KINDS = [
    "plain",
    "one wide column",
    "far groups",
    "near duplicates",
    "one huge row",
    "rows past float32",
    "huge neighbours",
    "rounding one way",
    "all at the limit",
    "ties",
    "few directions",
]


@pytest.mark.parametrize("columns", [3, 33, 210])
@pytest.mark.parametrize("kind", KINDS)
def test_every_search_finds_the_nearest(backend, kind, columns):
    count = 500 if backend == "cpu" else 150
    X, results = strained(kind, count, columns), []
    table, few = all_pairs(X), np.arange(0, count, 7)
    for way in ways_on(backend):
        with points_of(X, backend) as points:
            index = index_of(points, way)
            lists = nearest(points, index, range(count), 5)
            check(lists, table)
            check(nearest(points, index, few, 9), table[few])
            assert not any("broke" in stage for stage in points.call.stages)
            results += [lists] * (way != "tree")
    assert all(np.array_equal(results[0], other) for other in results)
    if kind == "ties":
        assert np.array_equal(results[0][0], table.argsort(axis=1, kind="stable")[:, :5])


@pytest.mark.parametrize("kind", KINDS)
def test_principal_axes_lose_no_neighbour(monkeypatch, kind):
    for name, value in {"_SMALL": 0, "_SAMPLE": 200, "_PASSED": -2100, "_PROJECTION": 0}.items():
        monkeypatch.setattr(axes, name, value)
    X = strained(kind, 500, 210)
    table = all_pairs(X)
    ceiling = np.quantile(table, 0.01) * (1 + 1e-6)
    with points_of(X, "cpu") as points:
        if points.device.search.byte_variant is None:
            pytest.skip("this processor has no 8-bit products")
        for most in (math.inf, ceiling):
            check(
                nearest(points, index_of(points, "first", ceiling=most), range(500), 4), table, most
            )
        assert "principal axes" in points.call.stages[0]
        assert not any("broke" in stage for stage in points.call.stages)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev", "canberra"])
def test_ceilings_groups_caps_cores_and_strangers(backend, metric):
    generator, count = np.random.default_rng(1), 400 if backend == "cpu" else 200
    X = generator.random((count, 3)) + generator.integers(0, 2, (count, 1))
    plain, everyone = all_pairs(X, metric), np.arange(count, dtype=np.int32)
    groups = (4 * X[:, 0]).astype(np.int32)
    caps, cores = generator.random(count), generator.random(count) / 3
    apart = np.where(groups[:, None] == groups, math.inf, plain)
    for way in {"first", "products", "tree"} & set(ways_on(backend)) - {
        "tree" * (metric == "canberra")
    }:
        with points_of(X, backend, metric, side=32) as points:
            index = index_of(points, way)
            for queries in (everyone, everyone[::9]):
                lists = nearest(points, index, queries, 4, groups=groups, caps=caps)
                check(lists, apart[queries], caps[groups[queries], None])
                lists = nearest(points, index, queries, 3, cores=cores)
                check(lists, np.maximum(plain, np.maximum.outer(cores, cores))[queries])
            index = index_of(points, way, everyone[:-50], ceiling=0.2)
            check(nearest(points, index, everyone[-90:], 6), plain[-90:, :-50], 0.2)


@pytest.mark.parametrize("kind", [means.GAP_ALONE, means.BY_SIZE, means.WITH_SPREAD])
@pytest.mark.parametrize("columns", [3, 100])
def test_an_index_follows_the_merges(backend, kind, columns):
    count = 400 if backend == "cpu" else 130
    X = strained("few directions", count, 100)[:, :columns].copy()
    for way in {"first", "products", "float32", "tree"} & set(ways_on(backend)):
        generator = np.random.default_rng(2)
        sizes, centers, spreads = generator.uniform(0.2, 5, count), X.copy(), np.zeros(count)
        with points_of(X, backend, side=48) as points:
            clusters = ClusterMeans(points, sizes, kind, False)
            index, alive = index_of(clusters, way), np.arange(count, dtype=np.int32)
            for share in (0.02, 0.1, 0.45, 0.05, 0.3, 0.4):
                kept, gone = generator.permutation(alive)[: 2 * int(share * len(alive))].reshape(
                    2, -1
                )
                pairs = [points.device.upload(slots) for slots in (kept, gone)]
                points.device.for_each(means.merge_in_order, 1, clusters.means, *pairs, False)
                index.note_merges(*pairs)
                part, step = (
                    sizes[gone] / (sizes[kept] + sizes[gone]),
                    centers[gone] - centers[kept],
                )
                spreads[kept] = (1 - part) * (
                    spreads[kept] + part * (step**2).sum(1)
                ) + part * spreads[gone]
                centers[kept] += part[:, None] * step
                sizes[kept] += sizes[gone]
                alive = np.setdiff1d(alive, gone)
                table = all_pairs(centers)
                if kind == means.BY_SIZE:
                    table *= 2 / np.add.outer(1 / sizes, 1 / sizes)
                table += np.add.outer(spreads, spreads) * (kind == means.WITH_SPREAD)
                table[:, np.setdiff1d(np.arange(count), alive)] = math.inf
                for queries in (kept, alive[5:]):
                    check(nearest(clusters, index, queries, 4), table[queries], rtol=1e-9)
            assert not any("broke" in stage for stage in points.call.stages)


@pytest.mark.parametrize("metric", ["sqeuclidean", "cityblock"])
def test_far_cells_are_never_compared(backend, metric):
    generator = np.random.default_rng(3)
    X = generator.standard_normal((1200, 8)) + 30 * generator.standard_normal((20, 8)).repeat(60, 0)
    for way in {"first", "products"} & set(ways_on(backend)):
        with points_of(X, backend, metric) as points:
            index = index_of(points, way)
            check(nearest(points, index, range(1200), 3), all_pairs(X, metric))
            assert index._ladder.compared < 0.15


def test_precision_rises_where_a_bound_admits_too_much(backend, monkeypatch):
    monkeypatch.setattr(precision, "_ALLOWED", 8)
    X = strained("far groups", 400, 40)
    X[::2] = X[0] + 1e-5 * X[::2] % 1
    X[1::2] = X[1] + 1e-5 * X[1::2] % 1
    for way in {"first", "products"} & set(ways_on(backend)):
        with points_of(X, backend, side=2000) as points:
            index = index_of(points, way)
            for _ in range(3):
                check(nearest(points, index, range(400), 3), all_pairs(X))
            assert "float32 shortlist" in points.call.stages


FAULTS = {
    "zeros": lambda tile: 0 * tile,
    "a little low": lambda tile: tile - 0.02 * np.abs(tile),
    "not a number": lambda tile: tile * np.nan,
    "shifted": lambda tile: np.roll(tile, 1, axis=1),
}


@pytest.mark.parametrize("ceiling", [math.inf, 15.0])
@pytest.mark.parametrize("fault", FAULTS)
def test_wrong_products_give_no_wrong_list(backend, fault, ceiling):
    X = strained("plain", 200, 20)
    with points_of(X, backend) as points:
        product = points.device.product

        def faulty(left, right, out):
            product(left, right, out)
            cells = out if backend == "cpu" else out.data
            cells[...] = FAULTS[fault](cells)

        points.device.product = faulty
        index = index_of(points, "products", ceiling=ceiling)
        check(nearest(points, index, range(200), 4), all_pairs(X), ceiling)
        assert any("broke its bound" in stage for stage in points.call.stages)
        assert points.call.stages[-1] == "float64 pairs"


def test_wrong_bytes_give_no_wrong_tree_and_are_recorded(monkeypatch):
    X = strained("plain", 5000, 40)
    expected = gpuhc.cluster(X, "ward", backend="cpu", standardize=False)
    if not any("8-bit" in stage for stage in expected.info["stages"]):
        pytest.skip("this processor has no 8-bit products")
    start = Ladder._start

    def spoil(ladder, scan, request):
        if "8-bit" in scan.name:
            scan.panels.words[:, 1:4] = 0
        return start(ladder, scan, request)

    monkeypatch.setattr(Ladder, "_start", spoil)
    tree = gpuhc.cluster(X, "ward", backend="cpu", standardize=False)
    assert np.array_equal(tree.linkage, expected.linkage)
    assert any("broke its bound" in stage for stage in tree.info["stages"])


def test_lists_have_the_same_bits_at_any_thread_count():
    X, results = strained("few directions", 3000, 100), []
    for threads in (1, 5):
        with points_of(X, "cpu", threads=threads) as points:
            results.append(nearest(points, index_of(points, "first"), range(3000), 8))
    assert np.array_equal(*results)


@pytest.mark.parametrize(("real", "is_tree"), [(2, True), (24, False)])
def test_a_tree_is_chosen_by_the_real_dimension(real, is_tree):
    generator = np.random.default_rng(4)
    X = generator.standard_normal((50_000, real)) @ generator.standard_normal((real, 24))
    with points_of(X, "cpu") as points:
        assert open_index(points, np.arange(len(X), dtype=np.int32), 8).is_tree == is_tree


def test_a_tree_parts_points_that_differ_in_their_last_digits():
    X = np.random.default_rng(5).random((5, 3)).repeat(100, 0)
    X += 1e-13 * np.random.default_rng(6).standard_normal(X.shape)
    groups = np.arange(500, dtype=np.int32) // 100
    table = np.where(groups[:, None] == groups, math.inf, cdist(X, X, "sqeuclidean"))
    with points_of(X, "cpu") as points:
        check(
            nearest(points, index_of(points, "tree"), range(500), 2, groups=groups),
            table,
            rtol=1e-15,
        )
