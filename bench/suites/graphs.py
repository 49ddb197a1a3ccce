from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.checks import check_linkage
from bench.jobs import GB, Data, Faster, Job, Memory, Run, Suite, Target, Within
from bench.runs import PEER, call, product

_WIDTH, _LISTED, _TREE_ROWS = 640, 16, 300
_ESTIMATORS = ["gpuhc.api.estimators"]


@dataclass(frozen=True)
class Photograph(Data):
    """The colours of scikit-learn's sample photograph, 427 × 640, row by row."""

    def load(self, max_rows: int | None = None) -> Any:
        from sklearn.datasets import load_sample_image

        pixels = load_sample_image("china.jpg").reshape(-1, 3).astype(np.float64)
        return pixels[: max_rows and -(-max_rows // _WIDTH) * _WIDTH]


def _with_grid(X: Any) -> tuple[Any, Any]:
    from sklearn.feature_extraction.image import grid_to_graph

    return X, grid_to_graph(len(X) // _WIDTH, _WIDTH)


def _ward_on_grid(job: tuple[Any, Any], module: str) -> Any:
    return import_module(module).AgglomerativeClustering(27, connectivity=job[1]).fit(job[0])


def _check_regions(model: Any, X: Any) -> None:
    """Each cluster is one region of the grid."""
    from scipy.sparse.csgraph import connected_components

    grid = _with_grid(X)[1]
    grid.data = model.labels_[grid.row] == model.labels_[grid.col]
    grid.eliminate_zeros()
    assert connected_components(grid)[0] == model.n_clusters_, "a cluster is not one region"


def _on_grid(label: str, module: str, **run: Any) -> Run:
    work = partial(_ward_on_grid, module=module)
    return Run(label, work, Photograph("photograph"), _with_grid, _check_regions, **run)


def _nearest_pairs(X: Any) -> Any:
    from scipy.sparse import csr_array
    from scipy.spatial import KDTree

    tree, count = KDTree(X), len(X)
    distances, found = np.empty((count, _LISTED)), np.empty((count, _LISTED), np.int32)
    for rows in np.array_split(tree.indices, 50):
        distances[rows], found[rows] = tree.query(X[rows], range(2, _LISTED + 2), workers=-1)
    starts = np.arange(0, found.size + 1, _LISTED, np.int32)
    return csr_array((distances.ravel(), found.ravel(), starts), (count, count))


def _average_of_listed(pairs: Any) -> Any:
    options = {"metric": "precomputed", "unlisted": pairs.data.max(), "progress": False}
    return call("gpuhc", "linkage", pairs, method="average", **options)


def _check_first_merges(Z: Any, X: Any) -> None:
    """Two single rows merge at their own distance, and the heights never fall."""
    singles = Z[(Z[:, 3] == 2) & (Z[:, 2] < Z[-1, 2])]
    gaps = X[singles[:, 0].astype(int)] - X[singles[:, 1].astype(int)]
    assert np.allclose(singles[:, 2], np.linalg.norm(gaps, axis=1), rtol=1e-9), "a height is off"
    assert (np.diff(Z[:, 2]) >= 0).all(), "heights are not sorted"


def _listed(label: str, count: int) -> Run:
    run = {"imports": ["gpuhc.api.linkage"], "rehearse": True}
    data = Data("normal", count, 3)
    return Run(label, _average_of_listed, data, _nearest_pairs, _check_first_merges, **run)


def _fit_hdbscan(X: Any, module: str, **options: Any) -> Any:
    return import_module(module).HDBSCAN(min_cluster_size=15, **options).fit(X)


def _check_cores(model: Any, X: Any) -> None:
    """A sample of rows first merge at their least mutual reachability with any row."""
    from scipy.spatial.distance import cdist

    tree, samples = model._single_linkage_tree_, model.min_cluster_size
    for row in range(0, len(X), len(X) // 4):
        height = tree["value"][(tree["left_node"] == row) | (tree["right_node"] == row)][0]
        distances = cdist(X[[row]], X)[0]
        near = np.flatnonzero(distances <= height * (1 + 1e-9))
        cores = np.partition(cdist(X[near], X), samples - 1)[:, samples - 1]
        reach = np.maximum(np.maximum(cores, cores[near == row]), distances[near])
        assert np.isclose(height, reach[near != row].min(), rtol=1e-9), f"row {row} is off"


def _hdbscan(data: Data, target: Target) -> Job:
    work = partial(_fit_hdbscan, module="gpuhc", backend="cpu", progress=False)
    run = Run("gpuhc", work, data, check=_check_cores, imports=_ESTIMATORS, rehearse=True)
    return Job(f"HDBSCAN, {data}", run, target)


def _fast_hdbscan(data: Data) -> Run:
    # It does not count a row among its own neighbours.
    work = partial(_fit_hdbscan, module="fast_hdbscan", min_samples=14)
    return Run("fast_hdbscan", work, data, imports=["fast_hdbscan"], rehearse=True)


def _in_trees(X: Any) -> Any:
    return X[: len(X) // _TREE_ROWS * _TREE_ROWS].reshape(-1, _TREE_ROWS, X.shape[1])


def _loop_over_fastcluster(stack: Any) -> Any:
    return [call("fastcluster", "linkage", X, method="ward") for X in stack]


def _check_trees(trees: Any, X: Any) -> None:
    for at in range(0, len(trees), 250):
        check_linkage(trees[at], _in_trees(X)[at], "ward")


_STACK, _FASHION = Data("normal", 1000 * _TREE_ROWS, 128), Data("fashion50", 20_000)
_MANY = partial(call, "gpuhc", "linkage_many", method="ward", backend="cpu", progress=False)
_LOOP = Run("fastcluster, in a loop", _loop_over_fastcluster, _STACK, _in_trees, **PEER)
_SKLEARN = {"imports": ["sklearn.cluster"], **PEER}
_THEIR_HDBSCAN = partial(_fit_hdbscan, module="sklearn.cluster", copy=False)

SUITE = Suite(
    "Graphs, HDBSCAN and many trees",
    "The grid joins each pixel to its four neighbours. The listed pairs are each row's 16 nearest, "
    "and finding them is not timed. HDBSCAN has `min_cluster_size=15`.",
    [
        Job(
            "Ward on the grid of a 427 × 640 photograph",
            _on_grid("gpuhc", "gpuhc", imports=_ESTIMATORS),
            Faster(_on_grid("scikit-learn", "sklearn.cluster", **_SKLEARN), 10),
        ),
        Job(
            "average, 1,000,000 items with 16 listed pairs each",
            _listed("gpuhc", 1_000_000),
            Within(_listed("100,000 items", 100_000), 13),
            Memory(2 * GB),
        ),
        _hdbscan(_FASHION, Faster(Run("scikit-learn", _THEIR_HDBSCAN, _FASHION, **_SKLEARN), 15)),
        _hdbscan(Data("flights"), Faster(_fast_hdbscan(Data("flights")), 3)),
        _hdbscan(Data("cities"), Faster(_fast_hdbscan(Data("cities")), 3)),
        _hdbscan(Data("glosses"), Within(product(Data("glosses")), 0.5)),
        Job(
            "1,000 Ward trees of 300 × 128",
            Run("gpuhc", _MANY, _STACK, _in_trees, _check_trees, ["gpuhc.api.linkage"]),
            Faster(_LOOP, 4),
        ),
    ],
    order=35,
)
