"""The estimators: scikit-learn's parameters in, and its attributes out."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn import cluster
from sklearn.utils.validation import check_is_fitted, check_memory, validate_data

from gpuhc.api.estimators.base import CHECKED_HERE, Estimator, keep_parameters
from gpuhc.api.estimators.connectivity import joined_up
from gpuhc.api.estimators.trees import build_tree, number_by_node, number_clusters
from gpuhc.api.estimators.weights import as_sample_weights, weigh_coordinates
from gpuhc.distances.methods import find_method
from gpuhc.distances.metrics import Metric, find_metric
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.settings import Settings
from gpuhc.support.validation import RowError, as_numbers, is_on_gpu, on_host
from gpuhc.tree.topology import Topology

MetricName = str | Callable[..., Any]

_CHECKED_HERE = CHECKED_HERE | dict.fromkeys(("linkage", "p"), "no_validation")
# Under a connectivity graph, scikit-learn measures these along the edges alone.
_BY_EDGES = ("single", "complete", "average")
_FITTED = (
    *("labels_", "children_", "distances_"),
    *("n_clusters_", "n_leaves_", "n_connected_components_"),
)


class _Agglomeration(Estimator):
    """What the two estimators share. A leaf is a row of X for one, and a column for the other."""

    def _check_parameters(self) -> Metric:
        self._validate_params()
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError(
                "Give exactly one of n_clusters and distance_threshold; set the other to None."
            )
        if self.distance_threshold is not None and not self.compute_full_tree:
            raise ValueError("compute_full_tree must be True if distance_threshold is set.")
        return find_metric(self.metric, self.p)

    def _read(self, X: Any, metric: Metric, **checks: int) -> Any:
        if is_on_gpu(X) and len(X.shape) == 2:
            return as_numbers(validate_data(self, X, skip_check_array=True, **checks))
        # The job checks a matrix of distances as it reads it, and a function may take NaN.
        finite = not (metric.pairwise or metric.is_given or metric.function is not None)
        if metric.is_given and scipy.sparse.issparse(X):
            raise TypeError(
                "The estimator needs dense distances. For a sparse matrix of listed pairs, use "
                "gpuhc.linkage or gpuhc.cluster with unlisted=."
            )
        X = as_numbers(X) if hasattr(X, "detach") else X
        return validate_data(self, X, accept_sparse="csr", ensure_all_finite=finite, **checks)

    def _cluster(
        self, leaves: Any, metric: MetricName, weights: HostArray | None, is_encoded: bool = False
    ) -> None:
        count = leaves.shape[0]
        if self.n_clusters is not None and self.n_clusters > count:
            raise ValueError(
                f"Cannot extract more clusters than there are leaves: n_clusters is "
                f"{self.n_clusters}, and the tree has {count}."
            )
        if self.connectivity is not None and find_method(self.linkage).name in _BY_EDGES:
            fitted = self._fit_by_edges(leaves, metric, weights)
        else:
            fitted = self._fit_here(leaves, metric, weights, is_encoded)
        for name in _FITTED:
            if name in fitted:
                setattr(self, name, fitted[name])
            elif hasattr(self, name):
                delattr(self, name)

    def _fit_here(
        self, leaves: Any, metric: MetricName, weights: HostArray | None, is_encoded: bool
    ) -> dict[str, Any]:
        if callable(metric) and _returns_matrix(metric):
            leaves, metric = as_numbers(metric(leaves), "The metric's result"), "precomputed"
        build = build_tree
        if self.memory is not None:
            build = check_memory(self.memory).cache(build_tree, ignore=["settings"])
        settings = Settings(self.backend, self.threads, self.memory_limit)
        graph, parts = None, 1
        if self.connectivity is not None:
            graph, parts = joined_up(self.connectivity, leaves, find_metric(metric, self.p), metric)
        job = leaves, is_encoded, self.linkage, metric, self.p, weights, graph, settings
        topology = Topology(build(*job))
        k, count = self.n_clusters, topology.n_leaves
        if k is None:
            heights = topology.levels if graph is None else topology.heights
            k = int((heights[count:] >= self.distance_threshold).sum()) + 1
        labels, made = number_clusters(topology, k), count - 1
        if graph is not None and self._stops_early(count):
            labels, made = number_by_node(topology, k), count - k
        fitted = {
            "labels_": labels,
            "children_": topology.children[:made],
            "n_clusters_": k,
            "n_leaves_": count,
            "n_connected_components_": parts,
        }
        if self.compute_distances or self.distance_threshold is not None:
            fitted["distances_"] = topology.heights[count : count + made]
        return fitted

    def _stops_early(self, count: int) -> bool:
        """Whether scikit-learn would leave out the merges above the cut, given a graph."""
        if self.compute_full_tree != "auto":
            return not self.compute_full_tree
        return self.n_clusters is not None and self.n_clusters >= max(100, 0.02 * count)

    def _fit_by_edges(
        self, leaves: Any, metric: MetricName, weights: HostArray | None
    ) -> dict[str, Any]:
        method = find_method(self.linkage).name
        if weights is not None or self.p is not None:
            raise ValueError(
                f"With a connectivity graph scikit-learn builds the {method} tree, and it has no "
                f"{'sample_weight' if self.p is None else 'p'}. Use gpuhc.linkage, which does."
            )
        names = inspect.signature(cluster.AgglomerativeClustering).parameters
        options = {name: getattr(self, name) for name in names}
        theirs = cluster.AgglomerativeClustering(**options | {"linkage": method, "metric": metric})
        return vars(theirs.fit(leaves))


def _returns_matrix(metric: Callable[..., Any]) -> bool:
    """scikit-learn hands a callable all the rows, and SciPy hands it two."""
    try:
        inspect.signature(metric).bind(None)
    except (TypeError, ValueError):
        return False
    return True


class AgglomerativeClustering(_Agglomeration, cluster.AgglomerativeClustering):
    """`sklearn.cluster.AgglomerativeClustering`, with its parameters, attributes and labels.

    `linkage` and `metric` take every method and metric of `gpuhc.linkage`, which also describes
    `p`, `backend`, `threads` and `memory_limit`. With `connectivity`, scikit-learn builds the
    single, complete and average trees, for which it has rules of its own.
    """

    _parameter_constraints: ClassVar = (
        cluster.AgglomerativeClustering._parameter_constraints | _CHECKED_HERE
    )

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: MetricName = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: str | bool = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        p: float | None = None,
        backend: Any = "auto",
        threads: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. A row of weight w counts as w identical rows.

        A row of weight 0 shapes nothing: it joins its nearest weighted row at height 0.
        """
        metric = self._check_parameters()
        is_encoded = (metric.categorical or metric.binary) and hasattr(X, "columns")
        if is_encoded:
            from gpuhc.tables.prepare.fitting import encode_for_metric

            rows = encode_for_metric(validate_data(self, X, skip_check_array=True), metric)
        else:
            rows = self._read(X, metric, ensure_min_samples=2)
        weights = as_sample_weights(sample_weight, rows.shape[0])
        self._cluster(rows, self.metric, weights, is_encoded)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> HostArray:
        """Cluster the rows of X, and return their labels."""
        return self.fit(X, sample_weight=sample_weight).labels_


class FeatureAgglomeration(_Agglomeration, cluster.FeatureAgglomeration):
    """`sklearn.cluster.FeatureAgglomeration`, extended as `gpuhc.AgglomerativeClustering` is."""

    _parameter_constraints: ClassVar = (
        cluster.FeatureAgglomeration._parameter_constraints | _CHECKED_HERE
    )

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: MetricName = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: str | bool = "auto",
        linkage: str = "ward",
        pooling_func: Callable[..., Any] = np.mean,
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        p: float | None = None,
        backend: Any = "auto",
        threads: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the columns of X. A row of weight w counts as w identical rows."""
        metric = self._check_parameters()
        X, name = self._read(X, metric, ensure_min_features=2), self.metric
        weights = as_sample_weights(sample_weight, X.shape[0])
        if weights is not None:
            X, replacement = weigh_coordinates(X, weights, metric)
            name = replacement or name
        try:
            self._cluster(X.T, name, None)
        except RowError as error:
            raise ValueError(f"Column {error.row} {error.problem}") from None
        self._n_features_out = self.n_clusters_
        return self

    def transform(self, X: Any) -> Any:
        """Pool each cluster's columns into one."""
        if self.pooling_func is not np.mean:
            return super().transform(X)
        check_is_fitted(self)
        X = self._read(X, find_metric(self.metric, self.p), reset=False)
        X = on_host(X) if is_on_gpu(X) else X
        count = len(self.labels_)
        members = scipy.sparse.csr_array((np.ones(count), (np.arange(count), self.labels_)))
        sums = X @ members
        return (sums.toarray() if scipy.sparse.issparse(sums) else sums) / np.bincount(self.labels_)
