import numpy as np
import pytest
from scipy.cluster import hierarchy

from gpuhc.tree.cuts import flat
from gpuhc.tree.topology import Topology
from tests.trees import by_first_appearance, chain, shape_of


def cut(shape, *k, **options):
    return flat.label_leaves(shape, flat.cut_nodes(shape, *k, **options)).tolist()


@pytest.mark.parametrize("method", ["single", "average", "ward", "centroid", "median"])
def test_cuts_match_scipy_where_it_is_right(method):
    shape = shape_of(np.random.default_rng(0).normal(size=(60, 3)), method)
    assert shape.order.tolist() == hierarchy.leaves_list(shape.linkage).tolist()
    for height in shape.linkage[:, 2]:
        expected = hierarchy.fcluster(shape.linkage, height, "distance")
        assert cut(shape, height=height) == by_first_appearance(expected)
        assert cut(shape, expected.max()) == by_first_appearance(expected)
    for k in range(1, 61):
        assert set(cut(shape, k)) == set(range(1, k + 1))
        if not (flat.falls_in_tie(shape, k) or flat.falls_in_inversion(shape, k)):
            assert cut(shape, height=flat.cut_height(shape, k)) == cut(shape, k)


def test_an_inversion_still_gives_k_clusters():
    shape = shape_of([[0, 0], [4, 0], [2, 3.6]], "centroid")
    assert cut(shape, 2) == [1, 1, 2]
    assert cut(shape, height=3.8) == [1, 2, 3]
    assert cut(shape, height=4) == [1, 1, 1]


def test_a_tie_still_gives_k_clusters():
    shape = shape_of([0, 1, 2, 3], "single")
    assert set(cut(shape, 2)) == {1, 2}
    assert [flat.falls_in_tie(shape, k) for k in (1, 2, 3, 4)] == [False, True, True, False]


def test_a_merge_at_the_height_counts():
    assert cut(shape_of([0, 2, 5, 11], "single"), height=3) == [1, 1, 1, 2]


def test_one_leaf():
    shape = Topology(np.empty((0, 4)))
    assert cut(shape, 1) == cut(shape, height=0) == cut(shape, max_size=1) == [1]
    assert cut(shape, min_size=2) == [0]


def test_a_deep_chain():
    assert cut(Topology(chain(100_000)), 3) == [1] * 99_998 + [2, 3]


GROUPS = [100, 0, 1, 2.1, 3.3, 10, 11.4, 12.9, 30, 31.6]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"k": 2}, [1, 2, 2, 2, 2, 2, 2, 2, 2, 2]),
        ({"k": 2, "min_size": 2}, [0, 1, 1, 1, 1, 1, 1, 1, 2, 2]),
        ({"k": 2, "min_size": 3}, [0, 1, 1, 1, 1, 2, 2, 2, 0, 0]),
        ({"height": 2, "min_size": 4}, [0, 1, 1, 1, 1, 0, 0, 0, 0, 0]),
        ({"max_size": 4}, [1, 2, 2, 2, 2, 3, 3, 3, 4, 4]),
        ({"k": 5, "max_size": 4}, [1, 2, 2, 2, 2, 3, 3, 3, 4, 5]),
        ({"height": 50, "max_size": 7}, [1, 2, 2, 2, 2, 2, 2, 2, 3, 3]),
        ({"min_size": 2, "max_size": 3}, [0, 1, 1, 1, 0, 2, 2, 2, 3, 3]),
        ({"min_size": 3}, [0, 1, 1, 1, 1, 2, 2, 2, 0, 0]),
        ({"k": 2, "min_size": 3, "weights": np.r_[3.0, np.ones(9)]}, [1] + [2] * 9),
    ],
)
def test_size_limits(options, expected):
    assert cut(shape_of(GROUPS, "single"), **options) == expected


@pytest.mark.parametrize("seed", range(10))
def test_size_limits_hold_on_random_trees(seed):
    shape = shape_of(np.random.default_rng(seed).standard_t(3, size=(300, 2)))
    fewest = max(cut(shape, min_size=4, max_size=90))
    for k in (fewest, fewest + 3):
        sizes = np.bincount(cut(shape, k, min_size=4, max_size=90))[1:]
        assert len(sizes) == k
        assert 4 <= sizes.min() <= sizes.max() <= 90


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, "where to cut"),
        ({"k": 0}, ValueError, "from 1 to 10"),
        ({"k": 11}, ValueError, "from 1 to 10"),
        ({"k": 2.5}, TypeError, "whole number"),
        ({"k": 2, "height": 1}, ValueError, "not both"),
        ({"height": float("nan")}, ValueError, "0 or more"),
        ({"height": "1"}, TypeError, "must be a number"),
        ({"k": 3, "min_size": 3}, ValueError, "the most is 2"),
        ({"k": 2, "max_size": 4}, ValueError, "into 4 clusters"),
        ({"min_size": 5, "max_size": 4}, ValueError, "max_size must be at least 5"),
        ({"max_size": 2, "weights": np.full(10, 3.0)}, ValueError, "weight 3"),
    ],
)
def test_impossible_cuts_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        cut(shape_of(GROUPS, "single"), **options)


@pytest.mark.parametrize("children", [[0, 1, 1, 3], [0, 3, 1, 2], [0, 1, -1, 3], [0, 1, np.nan, 3]])
def test_a_matrix_that_is_no_tree_is_refused(children):
    with pytest.raises(ValueError, match="not a linkage matrix"):
        Topology(np.column_stack([np.reshape(children, (2, 2)), [1, 2], [2, 3]]))
