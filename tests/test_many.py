import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import gpuhc
from tests.oracle import METHODS, naive_linkage
from tests.replay import check_tree


def ragged(columns=5, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(rows, columns)) for rows in (2, 3, 37, 70, 8)]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_with_weights(method, backend):
    arrays = ragged()
    weights = [np.random.default_rng(1).uniform(0.1, 9, len(X)) for X in arrays]
    trees = gpuhc.linkage_many(arrays, method, sample_weight=weights, backend=backend)
    for Z, X, own in zip(trees, arrays, weights, strict=True):
        check_tree(Z, squareform(pdist(X)), method, weights=own)


@pytest.mark.parametrize("method", ["single", "complete", "weighted"])
def test_ties_go_to_the_lowest_members(method, backend):
    condensed = [np.random.default_rng(seed).integers(0, 4, 190) for seed in range(8)]
    for Z, y in zip(gpuhc.linkage_many(condensed, method, backend=backend), condensed, strict=True):
        assert np.array_equal(Z, naive_linkage(squareform(y), method))


@pytest.mark.parametrize("metric", ["cosine", "cityblock", "braycurtis"])
def test_metrics_on_a_stack(metric, backend):
    stack = np.random.default_rng(0).random((4, 30, 7), np.float32)
    trees = gpuhc.linkage_many(stack, "average", metric, backend=backend)
    for Z, X in zip(trees, stack, strict=True):
        check_tree(Z, squareform(pdist(X.astype(float), metric)), "average", absolute=1e-15)


@pytest.mark.parametrize("method", ["ward", "average"])
def test_wide_rows(method):
    arrays = ragged(columns=61)
    for Z, X in zip(gpuhc.linkage_many(arrays, method), arrays, strict=True):
        check_tree(Z, squareform(pdist(X)), method)


def test_inputs_of_every_kind_give_what_linkage_gives(backend):
    X = ragged()[2]
    arrays = [X, X * 1e200, X[:, :2], pdist(X), X.tolist(), X * 1e-200, X[::-1]]
    trees = gpuhc.linkage_many(iter(arrays), "ward", backend=backend)
    for Z, y in zip(trees, arrays, strict=True):
        np.testing.assert_allclose(Z, gpuhc.linkage(y, "ward"), rtol=1e-12)


def test_one_row_has_no_merges_and_no_input_no_trees():
    assert gpuhc.linkage_many([np.ones((1, 3)), np.eye(2)])[0].shape == (0, 4)
    assert gpuhc.linkage_many([]) == []


def test_threads_and_limits_change_no_bit():
    stack = np.random.default_rng(0).normal(size=(40, 120, 9))
    seen = []
    one = gpuhc.linkage_many(stack, "ward", threads=1, memory_limit="200kB", progress=seen.append)
    assert np.array_equal(one, gpuhc.linkage_many(stack, "ward", threads=3))
    assert seen == sorted(seen)
    assert seen[-1] == 1


def test_negated_similarities_as_fastcluster_is_called():
    y = -np.array([0.9, 0.1, 0.2])
    for Z in (
        gpuhc.linkage(y, "average", preserve_input=False),
        *gpuhc.linkage_many([y], "average"),
    ):
        assert Z[:, 2] == pytest.approx([-0.9, -0.15])


def test_max_height():
    (Z,) = gpuhc.linkage_many([[[0], [2], [5], [11]]], "average", max_height=4)
    assert Z[:, 2].tolist() == [2, 4, np.inf]


@pytest.mark.parametrize(
    ("metric", "value", "words"),
    [("euclidean", np.nan, "Array 3: Row 4 has nan"), ("cosine", 0, "Array 3: Row 4 is all zeros")],
)
def test_a_fault_is_named_with_its_array(metric, value, words, backend):
    arrays = ragged()
    arrays[3][4] = value
    with pytest.raises(ValueError, match=words):
        gpuhc.linkage_many(arrays, "average", metric, backend=backend)


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match=r"For one tree, use gpuhc\.linkage"):
        gpuhc.linkage_many(np.ones((5, 3)))
    with pytest.raises(ValueError, match="an array for each of the 5 trees"):
        gpuhc.linkage_many(ragged(), sample_weight=[[1, 1]])
