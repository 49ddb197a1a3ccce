"""A connectivity graph as scikit-learn's estimators mean it."""

import warnings
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import pairwise_distances
from sklearn.utils import check_array

from gpuhc.distances.metrics import Metric
from gpuhc.support.validation import is_sparse, on_host


def joined_up(connectivity: Any, leaves: Any, metric: Metric, name: Any) -> tuple[Any, int]:
    """The graph with an edge between the nearest rows of every two parts, and how many it had."""
    graph = connectivity(leaves) if callable(connectivity) else connectivity
    graph = scipy.sparse.csr_array(check_array(graph, accept_sparse="csr") != 0)
    if graph.shape != (leaves.shape[0],) * 2:  # The engine says so.
        return graph, 1
    count, labels = connected_components(graph, directed=False)
    if count == 1:
        return graph, 1
    warnings.warn(
        f"the number of connected components of the connectivity matrix is {count} > 1. "
        "Completing it to avoid stopping the tree early.",
        stacklevel=5,
    )
    leaves = leaves if is_sparse(leaves) else on_host(leaves)
    order = labels.argsort(kind="stable")
    parts, edges = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1), []
    for low, high in combinations(parts, 2):
        if metric.is_given:
            distances = leaves[np.ix_(high, low)]
        else:
            distances = pairwise_distances(leaves[high], leaves[low], metric=name)
        row, column = np.unravel_index(distances.argmin(), distances.shape)
        edges.append((high[row], low[column]))
    added = np.ones(len(edges), np.bool_), np.transpose(edges)
    return graph + scipy.sparse.coo_array(added, graph.shape), count
