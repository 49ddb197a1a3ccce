from functools import partial
from typing import Any

import numpy as np

from bench.checks import condensed_distances
from bench.jobs import Data, Faster, Job, Run, Suite

K = 20


def build(X: Any, metric: str) -> Any:
    from scipy.spatial.distance import squareform

    import gpuhc

    X = squareform(condensed_distances(X)) if metric == "precomputed" else X
    return gpuhc.cluster(X, metric=metric, standardize=False, backend="cpu", progress=False)


def fresh(tree: Any) -> Any:
    """A tree keeps what it has worked out, so each timed call gets a new one."""
    parts = tree.prepared, tree.info, tree.metric, tree.method, tree.settings
    return type(tree)(tree.linkage, *parts)


def on_fresh(tree: Any, name: str, **options: Any) -> Any:
    return tree, getattr(fresh(tree), name)(**options)


def ours(data: Data, name: str, check: Any, metric: str = "euclidean", **options: Any) -> Run:
    work = partial(on_fresh, name=name, **options)
    return Run("gpuhc", work, data, partial(build, metric=metric), check)


def peer(label: str, call: Any, data: Data, metric: str = "euclidean") -> Run:
    setup = partial(build, metric=metric)
    return Run(label, call, data, setup, imports=["scipy.cluster.hierarchy", "sklearn.metrics"])


def silhouette_score(tree: Any) -> float:
    from sklearn.metrics import silhouette_score

    return silhouette_score(tree.prepared.points, tree.cut(K), metric=tree.metric.name)


def cophenet(tree: Any) -> float:
    from scipy.cluster.hierarchy import cophenet

    return cophenet(tree.linkage, condensed_distances(tree.prepared.points))[0]


def leaf_ordering(tree: Any) -> Any:
    from scipy.cluster.hierarchy import optimal_leaf_ordering

    return optimal_leaf_ordering(tree.linkage, tree.prepared.points)


def fcluster(tree: Any) -> Any:
    from scipy.cluster.hierarchy import fcluster

    return fcluster(tree.linkage, K, "maxclust")


def check_scores(result: Any, _: Any) -> None:
    tree, scores = result
    assert not scores.attrs["sampled"]
    np.testing.assert_allclose(scores.loc[K, "silhouette"], silhouette_score(tree), atol=1e-7)


def check_cophenetic(result: Any, _: Any) -> None:
    tree, fit = result
    np.testing.assert_allclose(fit, cophenet(tree), rtol=1e-9)


def check_order(result: Any, X: Any) -> None:
    from scipy.cluster.hierarchy import leaves_list

    def length(linkage: Any) -> float:
        return np.linalg.norm(np.diff(X[leaves_list(linkage)], axis=0), axis=1).sum()

    tree, reordered = result
    assert np.array_equal(np.sort(reordered.linkage[:, :2]), np.sort(tree.linkage[:, :2]))
    assert length(reordered.linkage) <= length(tree.linkage)


def check_cut(result: Any, _: Any) -> None:
    tree, labels = result
    assert len(np.unique(labels)) == len(np.unique(labels * (K + 1) + fcluster(tree))) == K


def scores_job(data: Data, metric: str = "euclidean") -> Job:
    return Job(
        f"scores for k = 2…{K}, {data}" + ("" if metric == "euclidean" else f", {metric}"),
        ours(data, "scores", check_scores, metric, k_max=K),
        Faster(peer("one silhouette_score", silhouette_score, data, metric), 3),
    )


DIAMONDS, FEW, MANY = Data("diamonds", 10_000), Data("diamonds", 2000), Data("normal", 10**6, 2)

SUITE = Suite(
    "Using a tree",
    "Methods of `Tree` on the CPU, each on a tree that has worked out nothing yet.",
    [
        scores_job(DIAMONDS),
        scores_job(Data("blobs", 10_000)),
        scores_job(Data("tokens", 10_000), "cosine"),
        scores_job(Data("tokens", 10_000)),
        scores_job(DIAMONDS, "precomputed"),
        Job(
            f"cophenetic correlation, {DIAMONDS}",
            ours(DIAMONDS, "cophenetic_correlation", check_cophenetic),
            Faster(peer("SciPy, with pdist", cophenet, DIAMONDS), 10),
        ),
        Job(
            f"optimal leaf order, {FEW}",
            ours(FEW, "reorder", check_order),
            Faster(peer("SciPy", leaf_ordering, FEW), 5),
        ),
        Job(
            f"a cut into {K}, {MANY}",
            ours(MANY, "cut", check_cut, k=K),
            Faster(peer("fcluster", fcluster, MANY), 2),
        ),
    ],
    order=55,
)
