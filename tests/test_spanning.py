import numpy as np
import pytest
from scipy.spatial.distance import squareform

import gpuhc
from gpuhc.engine.algorithms.relabel import sort_merges
from gpuhc.engine.clusters.ledger import Merges
from tests.replay import check_sampled, check_tree
from tests.routes import Way, build


@pytest.mark.parametrize("spread", [400, 10**9], ids=["ties", "no ties"])
def test_rounds_on_threads_give_one_exact_tree(spread):
    X = np.random.default_rng(0).integers(0, spread, (100_000, 2)).astype(float)
    Z = gpuhc.linkage(X, threads=3)
    assert np.array_equal(Z, gpuhc.linkage(X, threads=1))
    check_sampled(Z, X, "single", samples=6)
    height = Z[60_000, 2]
    stopped, made = gpuhc.linkage(X, max_height=height), Z[:, 2] <= height
    assert np.array_equal(stopped[made], Z[made])
    assert np.isinf(stopped[~made, 2]).all()


def test_a_chain_of_joins_in_one_round(backend):
    X = np.cumsum(1.001 ** np.arange(300))[::-1, None].copy()
    Z = build(X, "single", "euclidean", Way("spanning tree"), backend, side=64)
    check_tree(Z, np.abs(X - X.T), "single")


def test_negative_distances_keep_their_order(backend):
    y = np.random.default_rng(0).integers(-50, 500, 780).astype(float)
    Z = build(y, "single", "euclidean", Way("spanning tree"), backend)
    assert Z[0, 2] < 0
    Z[:, 2] += 50
    check_tree(Z, squareform(y + 50), "single")


@pytest.mark.parametrize("levels", [1, 5, 10**6])
def test_the_sort_on_threads_is_the_plain_one(levels):
    rng = np.random.default_rng(0)
    kept, gone = rng.permutation(2 * 90_000).astype(np.int32).reshape(2, -1)
    heights = rng.integers(0, levels, 90_000) - 2.0
    order = sort_merges(Merges(kept, gone, heights), are_edges=True, threads=3)
    assert np.array_equal(order, np.lexsort((gone, kept, heights)))
