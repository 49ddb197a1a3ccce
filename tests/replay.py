"""Check that a tree is exact. Imports nothing from gpuhc.

Exact: each merge joins a closest pair of the clusters alive at that moment, at that pair's
distance, to 1e-9 relative, or to float64's own rounding where the definition cancels.
Every check raises AssertionError with the merge at fault.
"""

from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tests.oracle import CAN_INVERT, ON_SQUARES, Clusters

RELATIVE = 1e-9
ROUNDING = 64 * np.finfo(np.float64).eps
NORMS = {"euclidean": 2, "cityblock": 1, "chebyshev": np.inf}
TILE = 4_000_000  # distances held at once


def check_format(Z, n, method):
    """Check that Z is a linkage matrix for n rows, by all of SciPy's conventions."""
    assert isinstance(Z, np.ndarray), f"Z is a {type(Z).__name__}, not a NumPy array"
    assert (Z.dtype, Z.shape) == (np.float64, (n - 1, 4)), f"Z is {Z.dtype}, of shape {Z.shape}"
    assert np.isfinite(Z).all(), "Z is not finite"
    assert np.array_equal(np.sort(Z[:, :2], axis=None), np.arange(2 * n - 2)), (
        "not every cluster is merged exactly once"
    )
    children = Z[:, :2].astype(np.int64)
    assert (children[:, 0] < children[:, 1]).all(), "the smaller cluster number must come first"
    assert (children[:, 1] < n + np.arange(n - 1)).all(), "a cluster is used before it is made"
    sizes = np.concatenate([np.ones(n), Z[:, 3]])
    assert np.array_equal(sizes[children].sum(axis=1), Z[:, 3]), "a cluster's size is wrong"
    assert (Z[:, 2] >= 0).all(), "a height is negative"
    assert method in CAN_INVERT or (np.diff(Z[:, 2]) >= 0).all(), "heights are not sorted"


def _slack(distance, absolute, spread=0.0):
    """The error allowed in a distance. A centroid distance is what is left of the mean squared
    distance once the clusters' variances, `spread`, are taken off, so it has their rounding."""
    return RELATIVE * distance + absolute + (np.hypot(distance, spread * ROUNDING**0.5) - distance)


def _check_height(step, height, distance, slack):
    assert abs(height - distance) <= slack, (
        f"merge {step} is at height {height:.17g}, but its clusters are {distance:.17g} apart"
    )


def _check_closest(step, height, distances, slack):
    closer = distances + slack < height
    assert not closer.any(), (
        f"at or before merge {step}, a pair only {distances[closer].min():.17g} apart "
        f"was passed over for one at {np.broadcast_to(height, closer.shape)[closer].max():.17g}"
    )


def check_tree(Z, square_distances, method, *, absolute=0.0, weights=None):
    """Replay every merge on the distances, in O(n²).

    `absolute` is the rounding of the distances themselves where they cancel, as 1 − cosine does.
    """
    n = len(square_distances)
    check_format(Z, n, method)
    clusters = Clusters(square_distances, method, weights)
    slot = np.arange(2 * n - 1)
    variance = np.zeros(n)  # in the units of clusters.matrix; stays 0 where nothing cancels
    highest = np.zeros(n)  # the highest merge in each living cluster's lifetime
    for step, (left, right, height, _) in enumerate(Z):
        a, b = sorted(slot[[int(left), int(right)]])
        distance = clusters.to_height(clusters.matrix[a, b])
        spread = clusters.to_height(variance[a] + variance[b])
        slack = _slack(distance, absolute, spread)
        _check_height(step, height, distance, slack)
        np.maximum(highest, distance - (slack - RELATIVE * distance), out=highest)
        # A pair's distance never changes, so it is enough to test it once, as the pair ends,
        # against the highest merge that was made while both of its clusters lived.
        for ending in (a, b):
            others = np.flatnonzero(clusters.matrix[ending] < np.inf)
            distances = clusters.to_height(clusters.matrix[ending, others])
            spreads = clusters.to_height(variance[ending] + variance[others])
            bar = np.minimum(highest[ending], highest[others])
            _check_closest(step, bar, distances, _slack(distances, absolute, spreads))
        if method in CAN_INVERT:
            share_a, share_b = clusters.shares(a, b)
            variance[a] = share_a * variance[a] + share_b * variance[b]
            variance[a] += share_a * share_b * clusters.matrix[a, b]
        clusters.merge(a, b)
        slot[n + step], highest[a] = a, 0.0


def check_on_graph(Z, square_distances, method, adjacent, *, absolute=0.0, weights=None):
    """Replay a tree in which only clusters with an edge between them may merge, in O(n³).

    `adjacent` is a square array of booleans. Once no edge is left, merges must be at inf.
    """
    n = len(square_distances)
    check_format(np.nan_to_num(Z), n, "centroid")  # Any method may invert here.
    clusters = Clusters(square_distances, method, weights)
    slot, edges = np.arange(2 * n - 1), adjacent | adjacent.T
    # Where a method subtracts, it has the rounding of the largest distance.
    spread = clusters.unit * (method in ON_SQUARES)
    for step, (left, right, height, _) in enumerate(Z):
        a, b = sorted(slot[[int(left), int(right)]])
        allowed = clusters.matrix[edges & (clusters.matrix < np.inf)]
        if len(allowed):
            assert edges[a, b], f"merge {step} joins clusters with no edge between them"
            own, least = clusters.to_height(np.maximum([clusters.matrix[a, b], allowed.min()], 0))
            _check_height(step, height, own, _slack(own, absolute, spread))
            _check_closest(step, own, np.array([least]), _slack(least, absolute, spread))
        else:
            assert height == np.inf, f"merge {step} joins separate parts at {height}"
        clusters.merge(a, b)
        edges[a] = edges[:, a] = edges[a] | edges[b]
        slot[n + step] = a


class _Forest:
    """The points in leaf order, where every cluster is one run of rows."""

    def __init__(self, Z, X):
        n = self.n = len(X)
        left, right = Z[:, :2].astype(np.int64).T
        self.size = np.concatenate([np.ones(n), Z[:, 3]]).astype(np.int64)
        self.parent = np.full(2 * n - 1, 2 * n - 2)
        self.parent[left] = self.parent[right] = np.arange(n, 2 * n - 1)
        self.start, self.depth = np.zeros((2, 2 * n - 1), dtype=np.int64)
        self.start[right] = self.size[left]
        self.depth[:-1] = 1
        ancestor = self.parent
        while ancestor.min() < 2 * n - 2:  # Sum along each path to the root, by doubling.
            self.start += self.start[ancestor]
            self.depth += self.depth[ancestor]
            ancestor = ancestor[ancestor]
        self.leaves = np.argsort(self.start[:n])
        self.points = X[self.leaves]

    def members(self, node):
        return self.points[self.start[node] : self.start[node] + self.size[node]]


class _Moment:
    """The clusters alive just before a merge, with each one's mean and variance."""

    def __init__(self, forest, step, method, origin):
        nodes = np.flatnonzero(forest.parent[: forest.n + step] >= forest.n + step)
        self.nodes = nodes[np.argsort(forest.start[nodes])]
        self.start, self.size = forest.start[self.nodes], forest.size[self.nodes]
        self.points, self.method = forest.points, method
        if method in ("weighted", "median"):
            levels = forest.depth[forest.leaves] - np.repeat(forest.depth[self.nodes], self.size)
            self.share = np.ldexp(1.0, -levels)
        else:
            self.share = np.repeat(1 / self.size, self.size)
        # Measured from a member of the merge, the means that matter lose no digits.
        shifted = forest.points - origin
        self.mean = np.add.reduceat(shifted * self.share[:, None], self.start)
        shifted -= np.repeat(self.mean, self.size, axis=0)
        squares = np.einsum("ij,ij->i", shifted, shifted)
        self.variance = np.add.reduceat(squares * self.share, self.start)

    def from_summaries(self, own, metric):
        """Distances from one cluster to all, and whether they are exact or only lower bounds."""
        if metric == "sqeuclidean":
            between = cdist(self.mean[[own]], self.mean, metric)[0]
            return between + self.variance[own] + self.variance, self.method != "complete"
        if metric not in NORMS:
            return np.zeros(len(self.nodes)), False
        between = cdist(self.mean[[own]], self.mean, metric)[0]  # A norm is convex.
        if self.method == "ward":
            between *= np.sqrt(2 * self.size[own] * self.size / (self.size[own] + self.size))
        return between, self.method in ON_SQUARES

    def from_members(self, own, rivals, measure):
        """Average, weighted or complete distances from one cluster to those in a mask."""
        theirs = np.repeat(rivals, self.size)
        their_points = self.points[theirs]
        starts = np.cumsum(self.size[rivals]) - self.size[rivals]
        rows = np.arange(self.start[own], self.start[own] + self.size[own])
        tiles = _tiles(rows, self.points, their_points, measure)
        if self.method == "complete":
            farthest = np.zeros(len(their_points))
            for _, tile in tiles:
                np.maximum(farthest, tile.max(axis=0), out=farthest)
            return np.maximum.reduceat(farthest, starts)
        mean = sum(self.share[part] @ tile for part, tile in tiles)
        return np.add.reduceat(mean * self.share[theirs], starts)


def _tiles(rows, points, columns, measure):
    height = max(1, TILE // len(columns))
    for first in range(0, len(rows), height):
        part = rows[first : first + height]
        yield part, measure(points[part], columns)


class _Sampler:
    """Recomputes single merges. Each check says whether it fitted the budget."""

    def __init__(self, Z, X, method, metric, measure, absolute, budget):
        self.Z, self.forest = Z, _Forest(Z, X)
        self.method, self.metric, self.measure = method, metric, measure
        self.absolute, self.pair_budget = absolute, budget / X.shape[1]

    def check_merge(self, step):
        left, right, height, _ = self.Z[step]
        moment = _Moment(self.forest, step, self.method, self.forest.members(int(left))[0])
        pair = np.flatnonzero(np.isin(moment.nodes, [left, right]))
        for own, partner in (pair, pair[::-1]):
            distances, exact = moment.from_summaries(own, self.metric)
            if not exact:
                rivals = distances <= height
                rivals[[own, partner]] = False, True
                if moment.size[own] * moment.size[rivals].sum() > self.pair_budget:
                    return False
                distances[rivals] = moment.from_members(own, rivals, self.measure)
            cancels = self.method in CAN_INVERT
            spread = np.sqrt(moment.variance[own] + moment.variance) if cancels else 0.0
            slack = _slack(distances, self.absolute, spread)
            distances[own] = np.inf
            _check_height(step, height, distances[partner], slack[partner])
            _check_closest(step, height, distances, slack)
        # Where heights are not sorted, a closer pair elsewhere shows as a later, lower merge.
        waiting = self.Z[step:, 2][self.Z[step:, 1] < self.forest.n + step]
        _check_closest(step, height, waiting, 2 * slack[partner])
        return True

    def check_link(self, step):
        """Single linkage: no outside point is closer to the smaller cluster than its mate is."""
        forest, height = self.forest, self.Z[step, 2]
        small, large = sorted(self.Z[step, :2].astype(int), key=lambda node: forest.size[node])
        inside = forest.members(small)
        outside = np.delete(forest.points, forest.start[small] + np.arange(len(inside)), axis=0)
        if self.metric in NORMS and inside.shape[1] <= 8 and len(inside) > 100:
            search = partial(KDTree(inside).query, p=NORMS[self.metric])
            nearest = search(outside, distance_upper_bound=height * (1 + 1e-6) + 1e-100)[0]
        elif len(inside) * len(outside) <= self.pair_budget:
            nearest = np.full(len(outside), np.inf)
            for _, tile in _tiles(np.arange(len(inside)), inside, outside, self.measure):
                np.minimum(nearest, tile.min(axis=0), out=nearest)
        else:
            return False
        first = forest.start[large] - len(inside) * (forest.start[large] > forest.start[small])
        slack = _slack(height, self.absolute)
        _check_height(step, height, nearest[first : first + forest.size[large]].min(), slack)
        _check_closest(step, height, nearest, slack)
        return True

    def check_split(self, step):
        """DIANA: the height is the diameter, and nobody left behind prefers the splinter group."""
        forest = self.forest
        points = forest.members(forest.n + step)
        if len(points) ** 2 > min(TILE, self.pair_budget):
            return False
        distances = self.measure(points, points)
        slack = _slack(distances.max(), self.absolute)
        _check_height(step, self.Z[step, 2], distances.max(), slack)

        def is_settled(rest):
            to_rest = distances[np.ix_(rest, rest)].sum(axis=1) / max(rest.sum() - 1, 1)
            return (to_rest <= distances[np.ix_(rest, ~rest)].mean(axis=1) + slack).all()

        side = np.arange(len(points)) < forest.size[int(self.Z[step, 0])]
        assert is_settled(side) or is_settled(~side), f"merge {step} is not a finished split"
        return True


def check_sampled(
    Z, X, method, metric="euclidean", *, samples=24, seed=0, absolute=0.0, budget=5e8, **options
):
    """Recompute sampled merges from the points, in O(n·d) memory, and return the steps checked.

    Half of the sample is uniform, and half crowds towards the root, where the clusters are large.
    A merge that would take more than `budget` coordinate differences is passed over.
    `metric` and `options` are SciPy's, or `metric(A, B)` gives a matrix of distances.
    """
    X = np.asarray(X, dtype=np.float64)
    n = len(X)
    check_format(Z, n, method)
    if metric in ("cosine", "correlation"):
        # On rows of length √½, 1 − cosine is the squared distance, which does not cancel.
        X = X - X.mean(axis=1, keepdims=True) if metric == "correlation" else X
        X = X / np.linalg.norm(X, axis=1, keepdims=True) * np.sqrt(0.5)
        metric, absolute = "sqeuclidean", absolute + ROUNDING
    assert method != "ward.D", "ward.D has no definition in terms of points; use check_tree"
    measure = metric if callable(metric) else partial(cdist, metric=metric, **options)
    sampler = _Sampler(Z, X, method, metric, measure, absolute, budget)
    check = {"single": sampler.check_link, "diana": sampler.check_split}.get(
        method, sampler.check_merge
    )
    steps = np.arange(n - 1)
    if samples < n - 1:
        rng = np.random.default_rng(seed)
        near_root = n - 1 - ((n - 1) ** rng.random(samples // 2)).astype(int)
        steps = np.union1d(rng.choice(steps, samples - len(near_root), replace=False), near_root)
    checked = [int(step) for step in steps if check(step)]
    assert checked, "no sampled merge fits the budget"
    return checked
