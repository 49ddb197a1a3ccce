import dataclasses

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster.hierarchy import is_valid_linkage, leaves_list
from scipy.spatial.distance import pdist, squareform

import gpuhc
from gpuhc.distances.methods import find_method
from gpuhc.distances.metrics import find_metric
from gpuhc.engine.build import build_linkage
from gpuhc.engine.clusters.matrix import condensed_matrix
from gpuhc.engine.constraints import Constraints
from gpuhc.engine.loading import open_distances
from gpuhc.support.settings import Settings
from tests.oracle import METHODS, naive_linkage
from tests.replay import check_on_graph, check_tree

ON_PAIRS = ["single", "complete", "average", "weighted"]


def chain(count):
    return sparse.eye_array(count, k=1)


def scattered(count=60, density=0.03, seed=0):
    """Points, and a graph on them that falls into several parts."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, 3)), rng.random((count, count)) < density


def column(*values):
    return np.array(values, float)[:, None]


def test_heights_are_the_methods_own_and_may_invert():
    ward = gpuhc.linkage(column(0, 10, 1), "ward", connectivity=chain(3))
    assert ward[:, 2] == pytest.approx([9, 6.350853])
    complete = gpuhc.linkage(column(0, 1, 2.1, 3.3), "complete", connectivity=chain(4))
    assert complete[:, 2] == pytest.approx([1, 1.2, 3.3])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_connectivity_replays(method, given, weighted):
    for seed, density in enumerate((0.015, 0.04, 0.3)):
        X, adjacent = scattered(density=density, seed=seed)
        weights = np.random.default_rng(seed).uniform(0.2, 5, len(X)) if weighted else None
        options = {"connectivity": sparse.csr_array(adjacent), "sample_weight": weights}
        Z = gpuhc.linkage(pdist(X) if given else X, method, **options)
        assert is_valid_linkage(Z)
        check_on_graph(Z, squareform(pdist(X)), method, adjacent, weights=weights)


@pytest.mark.parametrize(
    ("method", "metric", "form"),
    [
        ("average", "cosine", np.float32),
        ("weighted", "sqeuclidean", np.float64),
        ("complete", "cityblock", np.float64),
        ("median", "euclidean", sparse.csr_array),
        ("single", lambda a, b: np.abs(a - b).max(), np.float64),
    ],
)
def test_connectivity_on_other_sources(method, metric, form):
    X, adjacent = scattered(40, 0.06)
    X = X.astype(np.float32).astype(np.float64)
    Z = gpuhc.linkage(form(X), method, metric, connectivity=adjacent)
    check_on_graph(Z, squareform(pdist(X, metric)), method, adjacent, absolute=1e-15)


@pytest.mark.parametrize("method", ["average", "complete"])
def test_large_clusters_are_measured_by_tiles(method):
    X = np.random.default_rng(0).normal(size=(260, 400))
    X[:, 0] += 40 * (np.arange(260) // 65) ** 2
    Z = gpuhc.linkage(X, method, connectivity=chain(260))
    check_on_graph(Z, squareform(pdist(X)), method, chain(260).toarray() > 0)


@pytest.mark.parametrize("method", ["single", "complete", "weighted"])
def test_a_full_graph_keeps_the_rule_for_ties(method):
    y = np.random.default_rng(0).integers(0, 5, 435).astype(float)
    Z = gpuhc.linkage(y, method, connectivity=np.ones((30, 30)))
    assert np.array_equal(Z, naive_linkage(squareform(y), method))


def test_max_height_stops_at_the_first_merge_above_it():
    Z = gpuhc.linkage(column(0, 10, 1, 1.5), "ward", connectivity=chain(4), max_height=8)
    assert Z[:, 2].tolist() == [0.5, np.inf, np.inf]


def test_the_replay_notices_a_wrong_tree():
    X, adjacent = scattered(density=0.05)
    with pytest.raises(AssertionError, match="no edge"):
        check_on_graph(gpuhc.linkage(X, "ward"), squareform(pdist(X)), "ward", adjacent)
    Z = gpuhc.linkage(X, "ward", connectivity=adjacent)
    with pytest.raises(AssertionError, match="passed over"):
        check_on_graph(Z, squareform(pdist(X)), "ward", adjacent | True)


def pairs(entries, count=4):
    rows, columns, values = zip(*entries, strict=True)
    return sparse.coo_array((values, (rows, columns)), (count, count))


def filled(matrix, unlisted):
    entries, square = matrix.tocoo(), np.full(matrix.shape, float(unlisted))
    square[entries.row, entries.col] = square[entries.col, entries.row] = entries.data
    np.fill_diagonal(square, 0)
    return square


def test_listed_pairs():
    listed = [(0, 1, 0.1), (2, 3, 0.2), (1, 2, 0.4)]
    Z = gpuhc.linkage(
        pairs([*listed, (2, 1, 0.4), (3, 3, 0)]), "average", "precomputed", unlisted=1
    )
    assert Z[:, 2] == pytest.approx([0.1, 0.2, 0.85])
    with pytest.warns(UserWarning, match="both ways with unequal"):
        Z = gpuhc.linkage(pairs([*listed, (1, 0, 0.2)]), "average", "precomputed", unlisted=1)
    assert Z[0, 2] == pytest.approx(0.15)
    Z = gpuhc.linkage(pairs(listed), "complete", "precomputed", unlisted=1, max_height=0.5)
    assert Z[:, 2].tolist() == [0.1, 0.2, np.inf]
    Z = gpuhc.linkage(pairs(listed), "average", "precomputed", unlisted=np.inf)
    assert Z[:, 2].tolist() == [0.1, 0.2, np.inf]


def test_listed_pairs_can_be_put_in_optimal_order():
    listed = pairs([(0, 1, 0.1), (2, 3, 0.2), (0, 2, 0.4)])
    Z = gpuhc.linkage(listed, "average", "precomputed", optimal_ordering=True, unlisted=1)
    assert leaves_list(Z).tolist() in ([1, 0, 2, 3], [3, 2, 0, 1])


def random_pairs(seed, count, hubs, levels):
    rng = np.random.default_rng(seed)
    listed = rng.random((count, count)) < rng.choice([0.2, 1, 3, 12]) / count
    values = rng.integers(0, levels, (count, count)) / levels
    listed[:hubs] |= rng.random((hubs, count)) < 0.9
    values[:hubs] *= rng.choice([0.1, 1])
    order = rng.permutation(count)
    rows, columns = np.nonzero(np.triu(listed, 1))
    return sparse.coo_array((values[rows, columns], (order[rows], order[columns])), listed.shape)


@pytest.mark.parametrize("hub_edges", [2, 1000])
@pytest.mark.parametrize("method", ON_PAIRS)
def test_listed_pairs_replay(method, hub_edges):
    for seed in range(24):
        matrix = random_pairs(seed, 150, hubs=seed % 4, levels=(3, 10**9, 10**9)[seed % 3])
        weights = np.random.default_rng(seed).uniform(0.2, 5, 150) if seed % 5 == 0 else None
        unlisted, settings = (1, 1e9)[seed % 7 == 0], Settings(plan={"hub_edges": hub_edges})
        job = matrix, find_method(method), find_metric("precomputed"), weights, settings
        Z, _ = build_linkage(*job, Constraints(unlisted=unlisted))
        check_tree(Z, filled(matrix, unlisted), method, weights=weights)


def test_complete_linkage_of_listed_pairs_keeps_the_rule_for_ties():
    matrix = random_pairs(3, 50, hubs=1, levels=4)
    Z = gpuhc.linkage(matrix, "complete", "precomputed", unlisted=1)
    assert np.array_equal(Z, naive_linkage(filled(matrix, 1), "complete"))


@pytest.mark.parametrize("hubs", [1, 2])
def test_stars_too_large_for_quadratic_work(hubs):
    leaves = np.arange(hubs, 200_000)
    ends = np.repeat(np.arange(hubs), len(leaves)), np.tile(leaves, hubs)
    star = sparse.coo_array((np.full(len(ends[0]), 0.5), ends), (200_000, 200_000))
    Z = gpuhc.linkage(star, "average", "precomputed", unlisted=1, memory_limit="200MB")
    # In the end one cluster holds the hubs, and takes a leaf at a time.
    sizes = np.arange(1000, 200_000)
    np.testing.assert_allclose(Z[sizes - 1, 2], 1 - 0.5 * hubs / sizes, rtol=1e-12)


@pytest.mark.parametrize(
    ("entries", "options", "words"),
    [
        ([(0, 1, 0.1)], {"unlisted": None}, "for row 0 and row 2 .* unlisted="),
        ([(0, 1, 0.1), (3, 2, -0.2)], {}, "from row 3 to row 2 is -0.2"),
        ([(0, 1, np.nan)], {}, "from row 0 to row 1 is nan"),
        ([(1, 1, 1.0)], {}, "from row 1 to row 1 is 1.0, not 0"),
        ([(0, 1, 0.1), (2, 3, 0.1), (2, 3, 0.1)], {}, "row 2 and row 3 is listed more than once"),
        ([(0, 1, 2.0)], {}, "unlisted=1 is below the largest listed distance, 2"),
        ([(0, 1, 0.1)], {"method": "ward"}, "Listed pairs take single"),
        ([(0, 1, 0.1)], {"metric": "euclidean"}, "unlisted= is for a sparse matrix"),
        ([(0, 1, 0.1)], {"connectivity": chain(3)}, r"each of the 4 .* \(3, 3\)"),
        ([(0, 1, 0.1)], {"connectivity": chain(4), "method": "diana"}, "diana only divides"),
    ],
)
def test_faults_are_named_with_their_place(entries, options, words):
    with pytest.raises(ValueError, match=words):
        gpuhc.linkage(pairs(entries), **{"metric": "precomputed", "unlisted": 1, **options})


@pytest.mark.parametrize("method", ["ward", "complete"])
def test_progress_rises_and_an_interrupt_stops_the_merging(method, monkeypatch):
    monkeypatch.setattr("gpuhc.support.progress._REPORT_EVERY", 0)
    X, seen = np.random.default_rng(0).normal(size=(20_000, 1)), []

    def interrupt(fraction):
        seen.append(fraction)
        if fraction > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gpuhc.linkage(X, method, connectivity=chain(len(X)), progress=interrupt)
    assert seen == sorted(seen)
    assert seen[-1] < 0.8


def test_a_graph_past_the_memory_limit_is_refused():
    X = np.zeros((20_000, 1))
    with pytest.raises(MemoryError, match="on a graph of 19,999 edges"):
        gpuhc.linkage(X, "ward", connectivity=chain(20_000), memory_limit="3MB")


def test_listed_pairs_are_a_source_of_all_distances(backend):
    matrix = random_pairs(1, 40, hubs=1, levels=100)
    metric = dataclasses.replace(find_metric("precomputed"), unlisted=2)
    with open_distances(matrix, metric, Settings(backend)) as source:
        assert np.array_equal(squareform(condensed_matrix(source)), filled(matrix, 2))
