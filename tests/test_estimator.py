"""The estimators can stand in for scikit-learn's."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance
from sklearn import cluster as theirs
from sklearn.base import clone
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import gpuhc
from gpuhc import AgglomerativeClustering, FeatureAgglomeration
from gpuhc.distances.methods import METHODS
from tests.trees import by_first_appearance

RNG = np.random.default_rng(0)
POINTS = RNG.standard_normal((60, 12))
COUNTS = RNG.integers(0, 4, len(POINTS))
LINE = np.array([[0.0], [2], [5], [11]])


def assert_same_fit(ours, original):
    fitted = {name: value for name, value in vars(original).items() if name.endswith("_")}
    assert {name for name in vars(ours) if name.endswith("_")} == set(fitted)
    for name, value in fitted.items():
        if name == "distances_":
            assert_allclose(ours.distances_, value, rtol=1e-9)
        else:
            assert_array_equal(getattr(ours, name), value, err_msg=name, strict=np.ndim(value) > 0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [AgglomerativeClustering(), FeatureAgglomeration()], ids=repr)
def test_scikit_learns_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"linkage": "complete", "metric": "l1"},
        {"linkage": "average", "metric": "cosine"},
        {"linkage": "average", "metric": manhattan_distances},
        {"linkage": "single"},
        {"linkage": "single", "metric": "manhattan"},
        {"linkage": "single", "metric": "cosine"},
        {"linkage": "single", "metric": "precomputed"},
    ],
    ids=lambda options: "-".join(getattr(value, "__name__", value) for value in options.values()),
)
def test_labels_and_attributes_are_scikit_learns(options):
    X = manhattan_distances(POINTS) if options.get("metric") == "precomputed" else POINTS
    middle = np.median(
        theirs.AgglomerativeClustering(compute_distances=True, **options).fit(X).distances_[1:]
    )
    cuts = [{"n_clusters": k} for k in (1, 2, 3, 7, 25, len(X))]
    cuts += [{"compute_distances": True}, {"n_clusters": None, "distance_threshold": middle}]
    for cut in cuts:
        original = theirs.AgglomerativeClustering(**options, **cut).fit(X)
        assert_same_fit(AgglomerativeClustering(**options, **cut).fit(X), original)


def test_single_linkage_has_scikit_learns_labels_on_a_large_job():
    X = np.random.default_rng(1).standard_normal((3000, 2))
    original = theirs.AgglomerativeClustering(40, linkage="single").fit(X)
    assert_same_fit(AgglomerativeClustering(40, linkage="single").fit(X), original)


def test_the_backend_builds_the_tree(backend):
    ours = AgglomerativeClustering(3, backend=backend).fit(POINTS[:14, :3])
    assert_same_fit(ours, theirs.AgglomerativeClustering(3).fit(POINTS[:14, :3]))


def test_a_merge_at_the_threshold_is_left_out():
    model = AgglomerativeClustering(None, linkage="single", distance_threshold=3).fit(LINE)
    assert by_first_appearance(model.labels_) == [1, 1, 2, 3]


def test_an_inversion_is_cut_at_its_greatest_height():
    X = [[0, 0], [4, 0], [2, 3.6]]
    assert by_first_appearance(AgglomerativeClustering(linkage="centroid").fit_predict(X)) == [
        1,
        1,
        2,
    ]
    model = AgglomerativeClustering(None, linkage="centroid", distance_threshold=3.8)
    assert model.fit(X).n_clusters_ == 3


@pytest.mark.parametrize(
    ("method", "metric", "p"),
    [
        *((method, "euclidean", None) for method in [*METHODS, "ward.D2", "mcquitty"]),
        ("average", "spearman", None),
        ("average", "gower", None),
        ("average", "minkowski", 3),
        ("average", distance.cityblock, None),
    ],
)
def test_gpuhcs_own_methods_and_metrics(method, metric, p):
    model = AgglomerativeClustering(4, linkage=method, metric=metric, p=p, compute_distances=True)
    Z = gpuhc.linkage(POINTS, method, metric, p=p)
    assert_array_equal(np.sort(model.fit(POINTS).children_), Z[:, :2])
    assert_allclose(model.distances_, Z[:, 2], rtol=1e-9)
    assert len(set(model.labels_)) == 4


def test_gower_takes_a_mixed_table_with_gaps():
    table = pd.DataFrame({"size": [0, 1, np.nan, 4], "kind": ["a", "a", "b", "c"]})
    model = AgglomerativeClustering(linkage="single", metric="gower", compute_distances=True)
    assert_allclose(model.fit(table).distances_, [0.125, 0.875, 1])
    assert model.feature_names_in_.tolist() == ["size", "kind"]


def test_sparse_rows_give_the_dense_result():
    X = POINTS * (POINTS > 0)
    for kind in (AgglomerativeClustering, FeatureAgglomeration):
        expected = kind(4).fit(X).labels_
        assert_array_equal(kind(4).fit(scipy.sparse.csr_array(X)).labels_, expected)


@pytest.mark.parametrize(
    ("method", "metric"),
    [("ward", "euclidean"), ("single", "euclidean"), ("average", "precomputed")],
)
def test_weights_count_as_repeated_rows_and_weightless_rows_follow_their_nearest(method, metric):
    def given(rows):
        return distance.cdist(rows, rows) if metric == "precomputed" else rows

    options = {"linkage": method, "metric": metric, "compute_distances": True}
    model = AgglomerativeClustering(6, **options)
    labels = model.fit_predict(given(POINTS), sample_weight=COUNTS)
    repeated = theirs.AgglomerativeClustering(6, **options).fit(given(POINTS.repeat(COUNTS, 0)))
    assert by_first_appearance(labels.repeat(COUNTS)) == by_first_appearance(repeated.labels_)
    assert_allclose(model.distances_[-20:], repeated.distances_[-20:], rtol=1e-9)
    nearest = distance.cdist(POINTS, POINTS[COUNTS > 0]).argmin(axis=1)
    assert_array_equal(labels, labels[COUNTS > 0][nearest])


@pytest.mark.parametrize(
    ("metric", "p"),
    [
        *((name, None) for name in ("l2", "l1", "cosine", "pearson", "spearman")),
        ("minkowski", 3),
        ("minkowski", np.inf),
    ],
)
def test_features_are_clustered_as_if_weighted_rows_were_repeated(metric, p):
    model = FeatureAgglomeration(4, linkage="average", metric=metric, p=p, compute_distances=True)
    repeated = clone(model).fit(POINTS.repeat(COUNTS, 0))
    assert_same_fit(model.fit(POINTS, sample_weight=COUNTS), repeated)


@pytest.mark.parametrize("pooling", [np.mean, np.max])
def test_features_are_pooled_as_scikit_learn_does_in_a_pipeline(pooling):
    table = pd.DataFrame(POINTS).add_prefix("x")
    ours, original = (
        make_pipeline(StandardScaler(), kind(4, pooling_func=pooling)).set_output(
            transform="pandas"
        )
        for kind in (FeatureAgglomeration, theirs.FeatureAgglomeration)
    )
    pooled = original.fit_transform(table)
    pd.testing.assert_frame_equal(ours.fit_transform(table), pooled, rtol=1e-12)
    assert_array_equal(
        ours[1].inverse_transform(pooled.values), pooled.values[:, original[1].labels_]
    )
    assert not hasattr(ours[1], "fit_predict")


def test_a_pipeline_passes_weights_on():
    pipeline = make_pipeline(StandardScaler(), AgglomerativeClustering(5))
    labels = pipeline.fit_predict(POINTS, agglomerativeclustering__sample_weight=COUNTS)
    scaled = StandardScaler().fit_transform(POINTS)
    assert_array_equal(labels, AgglomerativeClustering(5).fit_predict(scaled, None, COUNTS))
    assert (labels != pipeline.fit_predict(POINTS)).any()


@pytest.mark.parametrize("name", ["AgglomerativeClustering", "FeatureAgglomeration"])
def test_a_connectivity_graph_is_obeyed(name):
    X = POINTS if name == "AgglomerativeClustering" else POINTS.T
    options = {"connectivity": kneighbors_graph(POINTS, 2), "compute_distances": True}
    model = getattr(gpuhc, name)(5, **options).fit(X)
    assert_same_fit(model, getattr(theirs, name)(5, **options).fit(X))
    assert (model.labels_ != getattr(gpuhc, name)(5).fit(X).labels_).any()


@pytest.mark.filterwarnings("ignore:the number of connected components")
@pytest.mark.parametrize("linkage", ["ward", "complete"])
@pytest.mark.parametrize(
    "options",
    [
        {"n_clusters": 7, "compute_full_tree": False},
        {"n_clusters": 1, "compute_full_tree": False},
        {"n_clusters": 120},
        {"n_clusters": None, "distance_threshold": 3.0},
    ],
)
def test_a_graph_in_parts_gives_what_scikit_learn_gives(linkage, options):
    X = np.random.default_rng(0).normal(size=(150, 2)) + 9 * (np.arange(150) % 3)[:, None]
    graph = {"connectivity": lambda rows: kneighbors_graph(rows, 3), "compute_distances": True}
    options = options | graph | {"linkage": linkage}
    model = AgglomerativeClustering(**options).fit(X)
    assert model.n_connected_components_ >= 3
    assert_same_fit(model, theirs.AgglomerativeClustering(**options).fit(X))


def test_ward_on_a_graph_takes_weights():
    graph, weights = kneighbors_graph(POINTS, 5), 1 + np.arange(len(POINTS)) % 4
    model = AgglomerativeClustering(connectivity=graph, compute_distances=True)
    Z = gpuhc.linkage(POINTS, "ward", connectivity=graph, sample_weight=weights)
    assert np.array_equal(model.fit(POINTS, sample_weight=weights).distances_, Z[:, 2])


def test_the_diagonal_of_precomputed_distances_is_ignored():
    square = np.abs(POINTS[:, :1] - POINTS[:, 0]) + 1e7 * np.eye(len(POINTS))
    options = {"metric": "precomputed", "linkage": "average", "compute_distances": True}
    model = AgglomerativeClustering(4, **options).fit(square)
    assert_same_fit(model, theirs.AgglomerativeClustering(4, **options).fit(square))
    assert square[0, 0] == 1e7


def test_a_function_is_handed_nan():
    model = AgglomerativeClustering(linkage="average", metric=lambda a, b: np.nansum(abs(a - b)))
    labels = model.fit_predict([[0, np.nan], [1, 1], [9, 9], [10, np.nan]])
    assert labels[0] == labels[1] != labels[2] == labels[3]


def test_memory_keeps_the_tree_for_another_cut(tmp_path):
    model = AgglomerativeClustering(3, memory=str(tmp_path)).fit(POINTS)
    model.set_params(n_clusters=5, memory_limit=1)  # Too little to build it again.
    assert_same_fit(model.fit(POINTS), theirs.AgglomerativeClustering(5).fit(POINTS))
    with pytest.raises(MemoryError):
        model.fit(POINTS + 1)


def test_fitting_again_leaves_no_old_distances():
    model = AgglomerativeClustering(compute_distances=True).fit(POINTS)
    assert not hasattr(model.set_params(compute_distances=False).fit(LINE), "distances_")


GRAPH = np.ones((4, 4))


@pytest.mark.parametrize(
    ("options", "weights", "message"),
    [
        ({"n_clusters": 5}, None, "the tree has 4"),
        ({"n_clusters": 0}, None, "n_clusters"),
        ({"distance_threshold": 1}, None, "exactly one"),
        ({"linkage": "wrad"}, None, "Unknown method"),
        ({"metric": "cosine"}, None, "Euclidean metric only"),
        ({"threads": 0}, None, "at least 1"),
        ({"backend": "tpu"}, None, "backend"),
        ({}, [1, -1, 1, 1], "Row 1"),
        ({}, [0, 0, 1, 0], "at least two"),
        ({"connectivity": GRAPH, "linkage": "single"}, [1, 2, 1, 1], "no sample_weight"),
        ({"connectivity": GRAPH[1:]}, None, "a row and a column for each of the 4"),
        ({"linkage": "average", "metric": "cosine"}, [0, 1, 1, 1], "Row 0 is all zeros"),
    ],
)
def test_refusals(options, weights, message):
    with pytest.raises(ValueError, match=message):
        AgglomerativeClustering(**options).fit(LINE, sample_weight=weights)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "spearman"}, "whole numbers"),
        ({"metric": "correlation"}, "Column 1 is constant"),
        ({"metric": "precomputed"}, "precomputed"),
    ],
)
def test_weights_that_features_cannot_take(options, message):
    with pytest.raises(ValueError, match=message):
        FeatureAgglomeration(linkage="average", **options).fit(LINE * [1, 0], None, [0.5] * 4)


def test_a_faulty_feature_is_called_a_column():
    with pytest.raises(ValueError, match="Column 1 is all zeros"):
        FeatureAgglomeration(linkage="average", metric="cosine").fit(LINE * [1, 0])


def test_without_scikit_learn_the_error_says_what_to_install():
    code = (
        "import sys; sys.modules['sklearn'] = None\n"
        "from gpuhc import *\n"
        "print(linkage.__name__)\n"
        "from gpuhc import AgglomerativeClustering"
    )
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert process.stdout == "linkage\n"
    assert "pip install 'gpuhc[sklearn]'" in process.stderr
