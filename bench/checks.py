"""Check a timed tree against the points, by code that shares nothing with gpuhc."""

from typing import Any

import numpy as np

REPLAY_ROWS = 2000  # Larger trees have a sample of their merges recomputed.
CANCELLING = {"cosine", "correlation", "spearman", "jensenshannon", "haversine"}


def in_scipy_terms(X: Any, metric: str, p: float | None) -> tuple[Any, Any, dict[str, Any]]:
    """Give the points, metric and options that stand for one of ours in SciPy or scikit-learn."""
    if metric == "spearman":
        from scipy.stats import rankdata

        return rankdata(X, axis=1), "correlation", {}
    if metric == "haversine":
        from sklearn.metrics.pairwise import haversine_distances

        return X, haversine_distances, {}
    if metric == "average":
        return X / np.sqrt(X.shape[1]), "euclidean", {}
    if metric == "gower":
        return X / np.ptp(X, axis=0) / X.shape[1], "cityblock", {}
    if metric == "seuclidean":
        return X, metric, {"V": X.var(axis=0, ddof=1)}
    if metric == "mahalanobis":
        return X, metric, {"VI": np.linalg.inv(np.cov(X, rowvar=False))}
    return X, metric, {"p": p} if p else {}


def condensed_distances(X: Any, metric: str = "euclidean", p: float | None = None) -> Any:
    from scipy.spatial.distance import pdist, squareform

    X, measure, options = in_scipy_terms(X, metric, p)
    if callable(measure):
        return squareform(measure(X), checks=False)
    return pdist(X, measure, **options)


def check_linkage(
    Z: Any, X: Any, method: str, metric: str = "euclidean", p: float | None = None
) -> None:
    from scipy.spatial.distance import squareform

    from tests import replay

    X = X if X.dtype == bool else np.asarray(X, np.float64)
    absolute = replay.ROUNDING if metric in CANCELLING else 0.0
    if len(X) <= REPLAY_ROWS and method != "diana":
        distances = squareform(condensed_distances(X, metric, p))
        replay.check_tree(Z, distances, method, absolute=absolute)
    else:
        X, measure, options = in_scipy_terms(X, metric, p)
        samples = 24 if X.size < 10**7 else 6  # Each sample is a few passes over the points.
        replay.check_sampled(Z, X, method, measure, samples=samples, absolute=absolute, **options)


def check_average_up_to(Z: Any, X: Any, metric: str, height: float) -> None:
    """Of a tree that stops at `height`: no merge is above it, and a sample have their own."""
    from scipy.spatial.distance import cdist

    def members(node: int) -> list[int]:
        return [node] if node < len(X) else [*members(pairs[node][0]), *members(pairs[node][1])]

    made = np.flatnonzero(np.isfinite(Z[:, 2]))
    pairs = dict(zip(made + len(X), Z[made, :2].astype(int), strict=True))
    assert (Z[made, 2] <= height).all(), "a merge is above the height"
    for step in made[:: len(made) // 200 + 1]:
        distance = cdist(*(X[members(node)] for node in pairs[step + len(X)]), metric).mean()
        assert np.isclose(Z[step, 2], distance, rtol=1e-9, atol=1e-14), f"merge {step} is off"
    alone = np.setdiff1d(np.arange(len(X)), Z[made, :2])
    gaps = cdist(X[alone[:20]], X[alone], metric)
    np.fill_diagonal(gaps, np.inf)
    assert (gaps > height * (1 - 1e-9)).all(), "two rows within the height were left apart"


def check_spanning_tree(edges: tuple[Any, Any], X: Any) -> None:
    """Check (lengths, pairs of rows) as the single-linkage tree that they stand for."""
    from scipy.cluster.hierarchy import DisjointSet

    lengths, pairs = edges
    n = len(X)
    groups, node = DisjointSet(range(n)), list(range(n))
    Z = np.empty((n - 1, 4))
    for step, edge in enumerate(np.argsort(lengths, kind="stable")):
        a, b = pairs[edge].tolist()
        children = sorted([node[groups[a]], node[groups[b]]])
        groups.merge(a, b)
        node[groups[a]] = n + step
        Z[step] = *children, lengths[edge], groups.subset_size(a)
    check_linkage(Z, X, "single")
