"""gpuhc.hierarchy and linkage_vector can stand in for the originals."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.cluster
from scipy.cluster import hierarchy as theirs
from scipy.spatial.distance import pdist

import gpuhc
from gpuhc import hierarchy as ours
from tests.trees import by_first_appearance

POINTS = np.random.default_rng(0).standard_normal((40, 4))
LINE = np.array([[0.0], [2], [5], [11]])
METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]


def test_scipys_own_tests_pass(tmp_path):
    (suite,) = Path(scipy.cluster.__file__).parent.rglob("test_hierarchy.py")
    options = ["-q", "-p", "tests.scipy_suite", "-p", "no:cacheprovider"]
    process = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--confcutdir", scipy.__path__[0], suite],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert int(re.search(r"(\d+) passed", process.stdout)[1]) > 100


@pytest.mark.parametrize("name", theirs.__all__)
def test_every_public_name_takes_scipys_arguments(name):
    def positional(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.default) for p in parameters if p.kind != p.KEYWORD_ONLY]

    assert name in ours.__all__
    mine, original = getattr(ours, name), getattr(theirs, name)
    assert mine is original or positional(mine) == positional(original)


@pytest.mark.parametrize("method", METHODS)
def test_trees_and_flat_clusters_are_scipys(method):
    for y in (POINTS, pdist(POINTS)):
        np.testing.assert_allclose(getattr(ours, method)(y), theirs.linkage(y, method), rtol=1e-9)
    for t, criterion in [(0.8, "inconsistent"), (1.5, "distance"), (5, "maxclust")]:
        expected = theirs.fclusterdata(POINTS, t, criterion, method=method, depth=3)
        labels = ours.fclusterdata(POINTS.tolist(), t, criterion, method=method, depth=3)
        np.testing.assert_array_equal(labels, expected, strict=True)


@pytest.mark.parametrize(
    "cut",
    [{}, {"n_clusters": 3}, {"n_clusters": [7.0, 1]}, {"height": 2}, {"height": [-1, 1.5, np.inf]}],
)
def test_cut_tree_is_scipys_where_that_is_right(cut):
    Z = theirs.linkage(POINTS, "ward")
    np.testing.assert_array_equal(ours.cut_tree(Z, **cut), theirs.cut_tree(Z, **cut), strict=True)


@pytest.mark.parametrize("cut", [{}, {"n_clusters": 4}, {"height": [1.5, 2.5]}])
def test_cut_tree_takes_merges_in_any_valid_order(cut):
    Z = np.array([[0, 1, 3.0, 2], [2, 3, 1, 2], [4, 6, 2, 3], [5, 7, 4, 5]])
    np.testing.assert_array_equal(ours.cut_tree(Z, **cut), theirs.cut_tree(Z, **cut))


def test_cut_tree_gives_every_row_its_own_cluster_in_any_column():
    labels = ours.cut_tree(theirs.single(LINE), [2, 4])
    assert labels.T.tolist() == [[0, 0, 0, 1], [0, 1, 2, 3]]


def test_cut_tree_leaves_out_a_merge_at_the_height():
    assert ours.cut_tree(theirs.single(LINE), height=3).ravel().tolist() == [0, 0, 1, 2]
    assert ours.cut_tree(theirs.single(np.ones((3, 2))), height=0).ravel().tolist() == [0, 1, 2]


def test_cut_tree_copes_with_an_inversion():
    Z = theirs.centroid([[0, 0], [4, 0], [2, 3.6]])
    assert ours.cut_tree(Z, 2).ravel().tolist() == [0, 0, 1]
    assert ours.cut_tree(Z, height=3.8).ravel().tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        ({"n_clusters": 0}, "from 1 to 4"),
        ({"n_clusters": [2, 5]}, "from 1 to 4"),
        ({"n_clusters": 2.5}, "whole"),
        ({"height": np.nan}, "NaN"),
        ({"n_clusters": 2, "height": 1}, "not both"),
    ],
)
def test_cut_tree_refuses(cut, message):
    with pytest.raises(ValueError, match=message):
        ours.cut_tree(theirs.single(LINE), **cut)


def test_is_isomorphic_compares_the_clusters():
    rng = np.random.default_rng(0)
    pairs = [([1, 2, 3, 4], [1, 2, 1, 2]), *rng.integers(3, size=(300, 2, 4))]
    expected = [by_first_appearance(a) == by_first_appearance(b) for a, b in pairs]
    assert [ours.is_isomorphic(a, b) for a, b in pairs] == expected
    assert any(expected)


def test_a_chain_100_000_deep_is_cut():
    n = 100_000
    Z = ours.single(np.cumsum(1 + np.arange(n) / n)[:, None])
    assert np.bincount(ours.cut_tree(Z, 3).ravel()).tolist() == [n - 2, 1, 1]


def test_leaf_order_is_optimal_where_scipys_is_not():
    X = np.array([[20, 24], [0, 24], [14, 15], [18, 8], [29, 1], [8, 11]])
    Z = ours.average(X)
    for ordered in (
        ours.optimal_leaf_ordering(Z, X),
        ours.optimal_leaf_ordering(Z.tolist(), pdist(X)),
        ours.linkage(X, "average", optimal_ordering=True),
    ):
        steps = np.diff(X[ours.leaves_list(ordered)], axis=0)
        assert np.linalg.norm(steps, axis=1).sum() == pytest.approx(61.506468)


def test_leaf_order_refuses_the_wrong_number_of_rows():
    with pytest.raises(ValueError, match="39"):
        ours.optimal_leaf_ordering(theirs.single(POINTS), POINTS[1:])


def test_the_seaborn_recipe_in_the_docs_gives_seaborns_own_order():
    import matplotlib.pyplot as plt
    import pandas as pd
    import seaborn

    page = (Path(__file__).parent.parent / "docs" / "migrating.md").read_text(encoding="utf-8")
    (recipe,) = [code for code in page.split("```")[1::2] if "clustermap" in code]
    names = {}
    exec(recipe.removeprefix("python"), names)
    expected = seaborn.clustermap(names["table"], method="average")
    plt.close("all")
    pd.testing.assert_frame_equal(names["grid"].data2d, expected.data2d)


PRECISION = np.linalg.inv(np.cov(POINTS[:9].T))


@pytest.mark.parametrize(
    ("method", "metric", "extraarg", "scipy_options"),
    [
        ("ward", "euclidean", None, {}),
        ("average", "cosine", None, {}),
        ("single", "minkowski", 3, {"p": 3}),
        ("single", "seuclidean", None, {}),
        ("single", "seuclidean", [1, 2, 3, 4], {"V": [1, 2, 3, 4]}),
        ("single", "mahalanobis", PRECISION, {"VI": PRECISION}),
        ("single", "mahalanobis", np.ones((4, 4)), {"VI": np.ones((4, 4))}),
    ],
)
def test_linkage_vector(method, metric, extraarg, scipy_options):
    expected = theirs.linkage(pdist(POINTS, metric, **scipy_options), method)
    Z = gpuhc.linkage_vector(POINTS, method, metric, extraarg)
    np.testing.assert_allclose(Z, expected, rtol=1e-7 if metric == "mahalanobis" else 1e-9)


def test_linkage_vector_keeps_fastclusters_conventions():
    assert gpuhc.linkage_vector([[1.0, 2.0]]).shape == (0, 4)
    assert gpuhc.linkage_vector([[0, 1, 0], [0, 2, 0]], metric="matching")[0, 2] == 0
    assert gpuhc.linkage_vector([[0, 1, 0], [3, 5, 0]], metric="chebychev")[0, 2] == 4


@pytest.mark.parametrize(
    ("X", "metric", "extraarg", "message"),
    [
        (pdist(POINTS), "euclidean", None, "a row for each observation"),
        (POINTS, "cosine", 2, "extraarg is for"),
        (POINTS, "seuclidean", [1, 0, 1, 1], "4 positive variances"),
        (POINTS, "mahalanobis", -np.eye(4), "negative eigenvalue"),
        (POINTS, "mahalanobis", np.eye(3), "4 × 4"),
    ],
)
def test_linkage_vector_refuses(X, metric, extraarg, message):
    with pytest.raises(ValueError, match=message):
        gpuhc.linkage_vector(X, "single", metric, extraarg)


@pytest.mark.parametrize("t", [0, -1, 0.5, np.nan])
def test_at_most_no_clusters_is_refused(t):
    with pytest.raises(ValueError, match="at least 1"):
        ours.fcluster(ours.single(LINE), t, "maxclust")
    with pytest.raises(ValueError, match="at least 1"):
        ours.fclusterdata(LINE, t, "maxclust")


@pytest.mark.parametrize("method", METHODS)
def test_a_large_job_by_distance_stops_early_with_the_same_clusters(method, monkeypatch):
    monkeypatch.setattr(ours, "_STOP_EARLY", 0)
    for t in (0, 1, 1.6, 99):
        expected = theirs.fclusterdata(POINTS, t, "distance", method=method)
        labels = ours.fclusterdata(POINTS, t, "distance", method=method)
        assert by_first_appearance(labels) == by_first_appearance(expected)
