from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster as theirs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.estimator_checks import check_estimator

from gpuhc import HDBSCAN
from tests.replay import check_tree


def blobs(count=300, columns=2, seed=0):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 6, count)
    spreads, centers = rng.uniform(0.2, 1.5, (6, 1)), rng.normal(0, 5, (6, columns))
    return centers[groups] + spreads[groups] * rng.normal(size=(count, columns))


def reachability(square, min_samples):
    cores = np.sort(square, axis=1)[:, min_samples - 1]
    return np.maximum(square, np.maximum.outer(cores, cores)) * (1 - np.eye(len(square)))


def check_replay(model, square, min_samples):
    Z = np.array(model._single_linkage_tree_.tolist())
    Z[:, :2].sort(axis=1)
    check_tree(Z, reachability(square, min_samples), "single", absolute=1e-15)


@pytest.mark.parametrize("min_samples", [1, 5, 80])
@pytest.mark.parametrize(
    ("metric", "columns"), [("euclidean", 2), ("cosine", 70), ("canberra", 5), ("precomputed", 3)]
)
def test_the_tree_is_exact(metric, columns, min_samples, backend):
    X = blobs(200, columns)
    X[150:] = X[np.arange(50) % 8 * (np.arange(50) % 3)]
    square = squareform(pdist(X, "euclidean" if metric == "precomputed" else metric))
    model = HDBSCAN(min_samples=min_samples, metric=metric, backend=backend)
    check_replay(model.fit(square if metric == "precomputed" else X), square, min_samples)


def test_rounds_on_threads_give_the_same_tree_under_ties():
    X = np.random.default_rng(0).integers(0, 300, (70_000, 2))
    one, three = (HDBSCAN(8, threads=threads).fit(X) for threads in (1, 3))
    assert np.array_equal(one._single_linkage_tree_, three._single_linkage_tree_)
    assert np.array_equal(one.labels_, three.labels_)


def test_ties_on_a_grid():
    X = np.random.default_rng(0).integers(0, 12, (400, 2))
    check_replay(HDBSCAN(6).fit(X), squareform(pdist(X)), 6)
    assert (HDBSCAN().fit(np.ones((9, 2))).labels_ == -1).all()


def assert_same_fit(X, **options):
    ours, reference = HDBSCAN(**options).fit(X), theirs.HDBSCAN(copy=True, **options).fit(X)
    assert np.array_equal(ours.labels_, reference.labels_), options
    np.testing.assert_allclose(ours.probabilities_, reference.probabilities_, rtol=1e-9)
    return ours, reference


@pytest.mark.parametrize("seed", range(3))
def test_every_choice_of_clusters_is_scikit_learns(seed):
    """With min_samples=1 there are no ties."""
    X = blobs(seed=seed) if seed else np.random.default_rng(0).normal(size=(300, 2))
    for size, method, single, most in product((4, 30, 200), ("eom", "leaf"), (0, 1), (None, 60)):
        choice = {"cluster_selection_method": method, "allow_single_cluster": bool(single)}
        assert_same_fit(X, min_cluster_size=size, min_samples=1, max_cluster_size=most, **choice)


def test_epsilon_undoes_the_splits_below_it():
    X = np.concatenate([np.arange(6) * 0.01 + start for start in (0, 0.35, 2.4, 2.95, 10)])[:, None]
    for epsilon, single, expected in [(0, 0, 5), (0.4, 0, 4), (1, 0, 3), (50, 0, 2), (50, 1, 1)]:
        options = {"cluster_selection_epsilon": epsilon, "allow_single_cluster": bool(single)}
        labels = HDBSCAN(5, 1, **options).fit_predict(X)
        assert np.array_equal(np.unique(labels), np.arange(expected))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 1.3},
        {"alpha": 0.7, "algorithm": "brute"},
        {"metric": "minkowski", "metric_params": {"p": 3}},
        {"metric": "seuclidean", "metric_params": {"V": np.array([1, 2, 3.0])}},
    ],
)
def test_heights_are_scikit_learns_and_labels_up_to_ties(options):
    X = blobs(500, 3)
    ours, reference = HDBSCAN(15, **options).fit(X), theirs.HDBSCAN(15, copy=True, **options).fit(X)
    heights = (model._single_linkage_tree_["value"] for model in (ours, reference))
    np.testing.assert_allclose(*heights, rtol=1e-9)
    assert adjusted_rand_score(ours.labels_, reference.labels_) > 0.97
    cuts = (model.dbscan_clustering(1.2, 10) for model in (ours, reference))
    assert adjusted_rand_score(*cuts) == 1


def test_centers():
    ours, reference = assert_same_fit(blobs(), min_samples=1, store_centers="both")
    np.testing.assert_allclose(ours.centroids_, reference.centroids_)
    assert np.array_equal(ours.medoids_, reference.medoids_)


def test_rows_that_are_not_finite_are_labelled():
    X = blobs()
    X[3, 0], X[7, 1] = np.inf, np.nan
    ours, _ = assert_same_fit(X, min_samples=1)
    assert ours.dbscan_clustering(1)[[3, 7]].tolist() == [-2, -3]
    X[9] = 0
    with pytest.raises(ValueError, match="Row 9 is all zeros"):
        HDBSCAN(metric="cosine").fit(X)


def test_sparse_rows_and_sparse_distances():
    X = np.random.default_rng(0).normal(size=(150, 3))
    check_replay(HDBSCAN().fit(sparse.csr_array(X)), squareform(pdist(X)), 5)
    graph = kneighbors_graph(X, 12, mode="distance")
    graph = graph.maximum(graph.T)
    models = HDBSCAN(metric="precomputed"), theirs.HDBSCAN(metric="precomputed", copy=True)
    np.testing.assert_allclose(
        *(model.fit(graph)._single_linkage_tree_["value"] for model in models)
    )


def test_inf_puts_a_pair_out_of_reach():
    square = squareform(pdist(blobs(80)))
    expected = minimum_spanning_tree(reachability(square, 5)).sum()
    square[square == square.max()] = np.inf
    model = HDBSCAN(metric="precomputed").fit(square)
    assert model._single_linkage_tree_["value"].sum() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"min_samples": 301}, ValueError, r"min_samples \(301\)"),
        ({"metric_params": {"w": 1}}, ValueError, "metric_params has 'w'"),
        ({"metric": "precomputed"}, ValueError, "is negative"),
        ({"memory_limit": "100kB"}, MemoryError, "HDBSCAN on 300 rows"),
    ],
)
def test_refusals(options, error, words):
    with pytest.raises(error, match=words):
        HDBSCAN(**options).fit(blobs())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks():
    check_estimator(HDBSCAN())
