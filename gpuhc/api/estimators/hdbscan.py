"""scikit-learn's HDBSCAN, on gpuhc's spanning tree."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from sklearn import cluster
from sklearn.neighbors import BallTree
from sklearn.utils.validation import check_is_fitted, validate_data

from gpuhc.api.estimators.base import CHECKED_HERE, Estimator, keep_parameters
from gpuhc.api.estimators.trees import in_prims_order
from gpuhc.api.fastcluster import as_euclidean
from gpuhc.distances.metrics import Metric, find_metric
from gpuhc.distances.source import slots_up_to
from gpuhc.engine.algorithms.relabel import to_linkage
from gpuhc.engine.loading import open_distances
from gpuhc.engine.reachability import reachability_edges
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.errors import InputError
from gpuhc.support.settings import Settings
from gpuhc.support.validation import as_numbers, is_on_gpu, is_sparse, on_host, rounding_slack
from gpuhc.tree.cuts.density import NOISE, DensityCut
from gpuhc.tree.topology import Topology

# scikit-learn's labels for rows that cannot be clustered, and the fields of its tree.
_INFINITE, _MISSING = -2, -3
_MERGE = [
    ("left_node", np.intp),
    ("right_node", np.intp),
    ("value", "f8"),
    ("cluster_size", np.intp),
]
_METRIC_PARAMETERS = {"minkowski": "p", "seuclidean": "V", "mahalanobis": "VI"}


class HDBSCAN(Estimator, cluster.HDBSCAN):
    """`sklearn.cluster.HDBSCAN`, with its parameters and attributes, exact in any dimension.

    `metric` takes every metric of `gpuhc.linkage`, which also describes `backend`, `threads`,
    `memory_limit` and `progress`. gpuhc chooses the search itself and never changes X, so
    `leaf_size` and `copy` have no effect. A positive `n_jobs` stands in for `threads`.
    """

    _parameter_constraints: ClassVar = (
        cluster.HDBSCAN._parameter_constraints | CHECKED_HERE | {"progress": "no_validation"}
    )

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: str | Callable[..., float] = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool = True,
        *,
        backend: Any = "auto",
        threads: int | None = None,
        memory_limit: int | str | None = None,
        progress: bool | Callable[[float], Any] | None = None,
    ) -> None:
        keep_parameters(self, locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X. Noise gets the label -1, a row with inf -2, and with NaN -3."""
        self._validate_params()
        X, metric, self._faults = self._read(X)
        usable = np.flatnonzero(self._faults == 0)
        X = X if len(usable) == len(self._faults) else X[usable]
        min_samples = int(self.min_samples or self.min_cluster_size)
        if len(usable) < max(min_samples, 2):
            raise ValueError(
                f"HDBSCAN needs two samples, and at least min_samples ({min_samples}), but X has "
                f"n_samples={len(usable)} that are finite."
            )
        points, metric = self._with_parameters(X, metric)
        threads = self.threads or (self.n_jobs if (self.n_jobs or 0) > 0 else None)
        settings = Settings(self.backend, threads, self.memory_limit, self.progress)
        try:
            topology = self._build(points, metric, min_samples, settings)
        except InputError as error:
            raise error.renumbered(lambda row: usable[row]) from None
        labels, strengths = DensityCut(
            self.min_cluster_size,
            self.max_cluster_size or np.inf,
            self.cluster_selection_method == "leaf",
            self.cluster_selection_epsilon,
            bool(self.allow_single_cluster),
        ).label(topology)
        self.labels_ = self._by_input_row(labels)
        self.probabilities_ = np.where(self._faults == _MISSING, np.nan, 0.0)
        self.probabilities_[usable] = strengths
        for name in ("centroids_", "medoids_"):
            self.__dict__.pop(name, None)
        if self.store_centers in ("centroid", "both"):
            self.centroids_ = _centroids(_readable(X), labels, strengths)
        if self.store_centers in ("medoid", "both"):
            medoids = _readable(X)[_medoids(points, metric, settings, labels, strengths)]
            self.medoids_ = _dense(medoids)
        return self

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> HostArray:
        """The labels of DBSCAN* with `cut_distance` as its radius, from the fitted tree."""
        check_is_fitted(self)
        tree = self._single_linkage_tree_
        count, made = len(tree) + 1, np.flatnonzero(tree["value"] < cut_distance)
        ends = (
            np.tile(made + count, 2),
            np.append(tree["left_node"][made], tree["right_node"][made]),
        )
        links = scipy.sparse.coo_array((np.ones(2 * len(made)), ends), (2 * count, 2 * count))
        parts = connected_components(links, directed=False)[1][:count]
        is_large = np.bincount(parts) >= min_cluster_size
        return self._by_input_row(np.where(is_large, is_large.cumsum() - 1, NOISE)[parts])

    def _read(self, X: Any) -> tuple[Any, Metric, HostArray]:
        """Numbers, the metric for them, and by row 0 or the label that says what is wrong."""
        metric = find_metric(self.metric)
        if metric.is_given and self.store_centers is not None:
            raise ValueError("store_centers needs the observations, not precomputed distances.")
        if metric.takes_categories and hasattr(X, "columns"):
            from gpuhc.tables.prepare.fitting import encode_for_metric

            X = encode_for_metric(validate_data(self, X, skip_check_array=True), metric)
        elif is_on_gpu(X):
            X, metric = (
                as_numbers(validate_data(self, X, skip_check_array=True)),
                metric.on_numbers(),
            )
        else:
            X, metric = as_numbers(X) if hasattr(X, "detach") else X, metric.on_numbers()
            formats = ["csr", "coo"] if metric.is_given else "csr"
            X = validate_data(self, X, accept_sparse=formats, ensure_all_finite=False)
        faults = np.zeros(X.shape[0], np.int8)
        if metric.is_given:
            return _as_reachable(X), metric, faults
        if not (is_on_gpu(X) or metric.pairwise or X.dtype.kind != "f"):
            with np.errstate(all="ignore"):
                doubtful = np.flatnonzero(~np.isfinite(X.sum(axis=1)))
            rows = _dense(X[doubtful])
            faults[doubtful[np.isinf(rows).any(axis=1)]] = _INFINITE
            faults[doubtful[np.isnan(rows).any(axis=1)]] = _MISSING
        return X, metric, faults

    def _with_parameters(self, X: Any, metric: Metric) -> tuple[Any, Metric]:
        given = self.metric_params or {}
        if given and metric.function is not None:
            return X, find_metric(partial(metric.function, **given))
        for name in given.keys() - {_METRIC_PARAMETERS.get(metric.name)}:
            known = ", ".join(f"{key} for {owner}" for owner, key in _METRIC_PARAMETERS.items())
            raise ValueError(f"metric_params has {name!r}. gpuhc takes {known}.")
        if "p" in given:
            return X, find_metric(self.metric, given["p"])
        if given:
            return as_euclidean(X, metric.name, *given.values()), find_metric("euclidean")
        return X, metric

    def _build(self, points: Any, metric: Metric, min_samples: int, settings: Settings) -> Topology:
        # Where scikit-learn has no search tree, it divides the core distances by alpha too.
        has_tree = self.metric in BallTree.valid_metrics and not is_sparse(points)
        alpha = float(self.alpha) if has_tree and self.algorithm != "brute" else 1.0
        edges = reachability_edges(points, metric, min_samples, alpha, settings)
        edges.heights[:] *= alpha / self.alpha
        linkage = to_linkage(edges, slots_up_to(len(edges.kept)), settings.threads)
        linkage = in_prims_order(linkage, edges.kept, edges.gone)
        self._single_linkage_tree_ = np.empty(len(linkage), _MERGE)
        for (name, _), column in zip(_MERGE, linkage.T, strict=True):
            self._single_linkage_tree_[name] = column
        return Topology(linkage)

    def _by_input_row(self, labels: HostArray) -> HostArray:
        spread = self._faults.astype(np.intp)
        spread[self._faults == 0] = labels
        return spread


def _as_reachable(distances: Any) -> Any:
    """In a dense matrix inf marks a pair that is out of reach, as a gap does in a sparse one."""
    if is_sparse(distances) or is_on_gpu(distances):
        return distances
    lowest, highest = distances.min(), distances.max()
    if lowest < -rounding_slack(min(highest, 1.0), distances.dtype):
        row, column = np.unravel_index(distances.argmin(), distances.shape)
        raise ValueError(f"The distance at row {row}, column {column} is negative: {lowest}.")
    if highest != np.inf:
        return distances
    places = np.nonzero(distances != np.inf)
    return scipy.sparse.coo_array((distances[places], places), distances.shape)


def _readable(X: Any) -> Any:
    return X if is_sparse(X) else on_host(X)


def _dense(rows: Any) -> HostArray:
    return (rows.toarray() if is_sparse(rows) else rows).astype(np.float64, copy=False)


def _centroids(X: Any, labels: HostArray, strengths: HostArray) -> HostArray:
    members = np.flatnonzero(labels != NOISE)
    shape = labels.max() + 1, len(labels)
    weights = scipy.sparse.csr_array((strengths[members], (labels[members], members)), shape)
    return _dense(weights @ X) / weights.sum(axis=1)[:, None]


def _medoids(
    points: Any, metric: Metric, settings: Settings, labels: HostArray, strengths: HostArray
) -> HostArray:
    """Each cluster's row with the least sum of distances to the others, weighted by strength."""
    order, totals = labels.argsort(kind="stable").astype(np.int32), np.zeros(len(labels))
    clusters = np.split(order, np.searchsorted(labels[order], np.arange(labels.max() + 1)))[1:]
    with open_distances(points, metric, settings) as source:

        def add_up(task: tuple[Any, list[Any]]) -> None:
            rows, blocks = task
            for columns in blocks:
                tile = source.device.download(source.tile(rows, columns))
                totals[rows.slots] += np.einsum("ij,j->i", tile, strengths[columns.slots])

        source.call.progress.stage("Finding medoids", 1.0)
        sides = map(source.blocks, clusters)
        source.call.each(add_up, [(rows, blocks) for blocks in sides for rows in blocks])
    return np.array([members[totals[members].argmin()] for members in clusters], np.intp)
