"""`scipy.cluster.hierarchy`, with every public name and SciPy's conventions.

Ours are the functions that build a tree, `cut_tree`, `optimal_leaf_ordering`, `dendrogram` and
`is_isomorphic`, and `fcluster` checks its `t`. The rest are SciPy's own.
"""

import math
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import (
    ClusterNode,
    ClusterWarning,
    DisjointSet,
    cophenet,
    correspond,
    from_mlab_linkage,
    inconsistent,
    is_monotonic,
    is_valid_im,
    is_valid_linkage,
    leaders,
    leaves_list,
    maxdists,
    maxinconsts,
    maxRstat,
    num_obs_linkage,
    set_link_color_palette,
    to_mlab_linkage,
    to_tree,
)
from scipy.cluster.hierarchy import fcluster as scipy_fcluster

from gpuhc.api.linkage import linkage
from gpuhc.distances.metrics import find_metric
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.settings import Settings
from gpuhc.support.validation import as_numbers, warn_if_distances
from gpuhc.tree.cuts.flat import cut_nodes, label_leaves
from gpuhc.tree.leaf_order import reorder
from gpuhc.tree.topology import Topology
from gpuhc.views.figures.scipy_dendrogram import dendrogram

__all__ = [
    "ClusterNode",
    "ClusterWarning",
    "DisjointSet",
    "average",
    "centroid",
    "complete",
    "cophenet",
    "correspond",
    "cut_tree",
    "dendrogram",
    "fcluster",
    "fclusterdata",
    "from_mlab_linkage",
    "inconsistent",
    "is_isomorphic",
    "is_monotonic",
    "is_valid_im",
    "is_valid_linkage",
    "leaders",
    "leaves_list",
    "linkage",
    "maxRstat",
    "maxdists",
    "maxinconsts",
    "median",
    "num_obs_linkage",
    "optimal_leaf_ordering",
    "set_link_color_palette",
    "single",
    "to_mlab_linkage",
    "to_tree",
    "ward",
    "weighted",
]


# From so many rows, a cut by distance builds no more of the tree than it needs.
_STOP_EARLY = 5_000


def single(y: Any) -> HostArray:
    """Link clusters by their nearest members."""
    return linkage(y, "single")


def complete(y: Any) -> HostArray:
    """Link clusters by their farthest members."""
    return linkage(y, "complete")


def average(y: Any) -> HostArray:
    """Link clusters by the mean distance between their members (UPGMA)."""
    return linkage(y, "average")


def weighted(y: Any) -> HostArray:
    """Link clusters by the mean of their two halves' distances (WPGMA)."""
    return linkage(y, "weighted")


def centroid(y: Any) -> HostArray:
    """Link clusters by the distance between their means (UPGMC)."""
    return linkage(y, "centroid")


def median(y: Any) -> HostArray:
    """Link clusters by the distance between the midpoints of their halves (WPGMC)."""
    return linkage(y, "median")


def ward(y: Any) -> HostArray:
    """Link the clusters whose union adds least to the sum of squares."""
    return linkage(y, "ward")


def fcluster(
    Z: Any,
    t: float,
    criterion: str = "inconsistent",
    depth: int = 2,
    R: Any = None,
    monocrit: Any = None,
) -> HostArray:
    """SciPy's flat clusters, numbered from 1. At most no clusters is refused."""
    _check_threshold(t, criterion)
    return scipy_fcluster(Z, t, criterion, depth, R, monocrit)


def _check_threshold(t: float, criterion: str) -> None:
    if criterion in ("maxclust", "maxclust_monocrit") and not float(t) >= 1:
        raise ValueError(f"With {criterion!r}, t is the most clusters, so at least 1, not {t}.")


def fclusterdata(
    X: Any,
    t: float,
    criterion: str = "inconsistent",
    metric: Any = "euclidean",
    depth: int = 2,
    method: str = "single",
    R: Any = None,
) -> HostArray:
    """Cluster the rows of X and return `fcluster`'s labels for the tree.

    A large job by "distance" stops at t. Its clusters are SciPy's, but may be numbered otherwise.
    """
    if len(shape := tuple(np.shape(X))) != 2:
        raise TypeError(f"X must have a row for each observation, not shape {shape}.")
    _check_threshold(t, criterion)
    stops = criterion == "distance" and shape[0] >= _STOP_EARLY and 0 <= float(t) < math.inf
    return fcluster(
        linkage(X, method, metric, max_height=float(t) if stops else None), t, criterion, depth, R
    )


def optimal_leaf_ordering(Z: Any, y: Any, metric: Any = "euclidean") -> HostArray:
    """Return Z with its branches turned so that neighbouring leaves are as close as can be.

    `y` is the observations or their condensed distances. Unlike SciPy's, the order is optimal.
    """
    data, distance = as_numbers(y), find_metric(metric).on_numbers()
    if not distance.is_given:
        warn_if_distances(data)
    return reorder(_checked(Z), data, distance, Settings())


def cut_tree(Z: Any, n_clusters: Any = None, height: Any = None) -> HostArray:
    """Return a column of labels, from 0, for each number of clusters or each height.

    With neither, there is a column for every number from n down to 1. As in SciPy, a merge at
    exactly the height is left out. Unlike there, each column has the number of clusters asked
    for, also in a tree with inversions.
    """
    if n_clusters is not None and height is not None:
        raise ValueError("Give either n_clusters or height, not both.")
    topology = _by_height(Topology(_checked(Z)))
    n = topology.n_leaves
    if height is not None:
        heights = np.ravel(height).astype(np.float64)
        if np.isnan(heights).any():
            raise ValueError("height must be a number, not NaN.")
        counts = n - np.searchsorted(topology.levels[n:], heights)
    elif n_clusters is not None:
        counts = np.ravel(n_clusters)
        if not ((counts >= 1) & (counts <= n) & (counts % 1 == 0)).all():
            raise ValueError(f"n_clusters must be whole numbers from 1 to {n}, not {n_clusters}.")
    else:
        return _every_cut(topology).T
    labels = np.empty((len(counts), n), np.int64)
    for column, k in zip(labels, counts, strict=True):
        np.subtract(label_leaves(topology, cut_nodes(topology, int(k))), 1, out=column)
    return labels.T


def _by_height(topology: Topology) -> Topology:
    """The tree with its merges from low to high, which a valid matrix need not have."""
    n = topology.n_leaves
    if (np.diff(topology.levels[n:]) >= 0).all():
        return topology
    order = topology.levels[n:].argsort(kind="stable")
    nodes = np.concatenate([np.arange(n), n + order.argsort()])
    return Topology(np.column_stack([nodes[topology.children[order]], topology.linkage[order, 2:]]))


def _every_cut(topology: Topology) -> HostArray:
    """Each row from the one before: a merge frees a label, and the later labels move down."""
    n = topology.n_leaves
    labels = np.empty((n, n), np.int64)
    labels[0] = np.arange(n)
    pairs = np.sort(topology.first_leaves[topology.children]).tolist()
    for before, after, (kept, gone) in zip(labels, labels[1:], pairs, strict=False):
        np.subtract(before, before > before[gone], out=after)
        after[before == before[gone]] = before[kept]
    return labels


def is_isomorphic(T1: Any, T2: Any) -> bool:
    """Whether two label vectors describe the same clusters.

    SciPy 1.18 says so of [1, 2, 3, 4] and [1, 2, 1, 2].
    """
    first, second = np.asarray(T1), np.asarray(T2)
    if first.ndim != 1 or first.shape != second.shape:
        raise ValueError(
            f"T1 and T2 must be vectors of one length, not of shapes {first.shape} and "
            f"{second.shape}."
        )
    _, heads, codes = np.unique(first, return_index=True, return_inverse=True)
    return len(heads) == len(np.unique(second)) and np.array_equal(second[heads][codes], second)


def _checked(Z: Any) -> HostArray:
    Z = np.asarray(Z)
    is_valid_linkage(Z, throw=True, name="Z")
    return Z
