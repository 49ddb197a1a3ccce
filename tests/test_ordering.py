import itertools

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

from gpuhc.tree import ordering
from gpuhc.tree.topology import Topology
from tests.trees import shape_of


def path_length(shape, distances):
    return distances[shape.order[:-1], shape.order[1:]].sum()


def reordered(shape, distances):
    in_order = distances[np.ix_(shape.order, shape.order)]
    return Topology(
        ordering.order_optimally(shape, in_order, lambda work, tasks: [*map(work, tasks)])
    )


def shortest_by_recurrence(shape, distances):
    """The plain recurrence, with one table of (first leaf, last leaf) for each node."""
    n = shape.n_leaves
    best = {leaf: ([leaf], np.zeros((1, 1))) for leaf in range(n)}
    for node, (left, right) in enumerate(shape.children, n):
        (a, in_a), (b, in_b) = best.pop(left), best.pop(right)
        to_entry = (in_a[:, :, None] + distances[np.ix_(a, b)]).min(axis=1)
        across = (to_entry[:, :, None] + in_b).min(axis=1)
        best[node] = a + b, np.block([[in_a + np.inf, across], [across.T, in_b + np.inf]])
    return best[shape.root][1].min()


def test_the_case_that_scipy_misses():
    points = [[20, 24], [0, 24], [14, 15], [18, 8], [29, 1], [8, 11]]
    distances = cdist(points, points)
    assert path_length(reordered(shape_of(points), distances), distances) == pytest.approx(
        61.506468
    )


@pytest.mark.parametrize("seed", range(24))
def test_against_brute_force(seed):
    n = 2 + seed % 8
    points = np.random.default_rng(seed).integers(0, 6, size=(n, 3))
    shape = shape_of(points, ["single", "average", "centroid"][seed % 3])
    distances = cdist(points, points)
    shortest = min(
        path_length(Topology(shape.flipped(np.array(flips))), distances)
        for flips in itertools.product([False, True], repeat=n - 1)
    )
    result = reordered(shape, distances)
    assert path_length(result, distances) == pytest.approx(shortest, rel=1e-12)
    assert np.array_equal(np.sort(result.children), np.sort(shape.children))
    assert np.array_equal(result.linkage[:, 2:], shape.linkage[:, 2:])
    assert hierarchy.is_valid_linkage(result.linkage)


@pytest.mark.parametrize(("n", "method"), [(300, "ward"), (600, "single")])
def test_trees_wider_than_the_kernel_blocks(n, method):
    points = np.random.default_rng(1).normal(size=(n, 4))
    shape, distances = shape_of(points, method), cdist(points, points)
    assert path_length(reordered(shape, distances), distances) == pytest.approx(
        shortest_by_recurrence(shape, distances), rel=1e-12
    )


def test_a_hopeless_size_is_refused():
    with pytest.raises(ValueError, match=r"100,000 leaves takes .* limit is 20,000"):
        ordering.check_size(100_000)
