"""`linkage` and `pdist`, with SciPy's arguments and results, and `linkage_many`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gpuhc.distances.methods import find_method
from gpuhc.distances.metrics import Metric, find_metric
from gpuhc.engine.build import build_linkage
from gpuhc.engine.clusters.matrix import condensed_matrix
from gpuhc.engine.constraints import UNCONSTRAINED, Constraints
from gpuhc.engine.loading import open_job
from gpuhc.engine.many import build_many
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.settings import Settings
from gpuhc.support.validation import as_numbers, count_rows, warn_if_distances


def linkage(
    y: Any,
    method: str = "single",
    metric: str | Callable[..., float] = "euclidean",
    optimal_ordering: bool = False,
    *,
    p: float | None = None,
    sample_weight: Any = None,
    max_height: float | None = None,
    connectivity: Any = None,
    unlisted: float | None = None,
    preserve_input: bool = True,
    backend: Any = "auto",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    progress: bool | Callable[[float], Any] | None = None,
) -> HostArray:
    """Cluster hierarchically, and return SciPy's float64 linkage matrix of shape (n - 1, 4).

    Parameters
    ----------
    y
        A row for each observation, a condensed distance matrix, or a square one with
        metric="precomputed", which may be sparse. It is never changed or standardized.
    method
        single, complete, average, weighted, ward, centroid, median or diana; or R's ward.D,
        ward.D2 or mcquitty.
    metric
        The name of a distance, or a function of two rows.
    optimal_ordering
        Flip branches so that the distances between neighbouring leaves have the least sum.
    p
        The power of metric="minkowski".
    sample_weight
        A row of weight 3 counts as if it stood three times.
    max_height
        Stop before the first merge above this height. The clusters that are left join at inf.
    connectivity
        A sparse n × n graph. Only clusters with an edge between them may merge, at the method's
        own distance. Separate parts join at inf.
    unlisted
        Where y is a sparse matrix of distances, the distance of the pairs that it leaves out.
    preserve_input
        fastcluster's keyword. The input is preserved either way.
    backend
        "auto", "cpu", "cuda", or a `distributed.Client`.
    threads
        The default is every core that the process may use.
    memory_limit
        Bytes, or text such as "2GB", beyond the input. The default is 75% of the free memory.
    progress
        True, False, or a function that takes the fraction done. The default shows a bar after a
        second, on a terminal or in a notebook.
    """
    rule, settings = find_method(method), Settings(backend, threads, memory_limit, progress)
    data, distance = _as_points(y, find_metric(metric, p))
    if not distance.is_given:
        warn_if_distances(data)
    job = data, rule, distance, sample_weight, settings
    is_free = max_height is None and connectivity is None and unlisted is None
    constraints = UNCONSTRAINED if is_free else Constraints(max_height, connectivity, unlisted)
    if not optimal_ordering:
        return build_linkage(*job, constraints)[0]
    from gpuhc.tree.leaf_order import reorder
    from gpuhc.tree.ordering import check_size

    check_size(count_rows(data, distance.is_given))
    tree, _ = build_linkage(*job, constraints)
    distance = replace(distance.weighted(sample_weight), unlisted=unlisted)
    return reorder(tree, data, distance, settings)


def linkage_many(
    arrays: Any,
    method: str = "single",
    metric: str | Callable[..., float] = "euclidean",
    *,
    p: float | None = None,
    sample_weight: Any = None,
    max_height: float | None = None,
    backend: Any = "auto",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    progress: bool | Callable[[float], Any] | None = None,
) -> list[HostArray]:
    """A linkage matrix for each of many inputs, built side by side.

    `arrays` is a 3-D array, or a list of inputs as `linkage` takes them, of any lengths. One of a
    single row gets a matrix with no merges. `sample_weight` has an array for each input, and the
    other arguments are `linkage`'s.
    """
    rule, settings = find_method(method), Settings(backend, threads, memory_limit, progress)
    distance = find_metric(metric, p)
    if not hasattr(arrays, "shape"):
        arrays = list(arrays)
    elif len(arrays.shape) != 3:
        raise ValueError(
            "linkage_many takes a list of arrays, or one of shape (trees, rows, columns), not "
            f"{tuple(arrays.shape)}. For one tree, use gpuhc.linkage."
        )
    if distance.takes_categories and all(hasattr(array, "columns") for array in arrays):
        arrays = [_as_points(array, distance)[0] for array in arrays]
    else:
        distance = distance.on_numbers()
    return build_many(arrays, rule, distance, settings, sample_weight, Constraints(max_height))


def pdist(
    X: Any,
    metric: str | Callable[..., float] = "euclidean",
    *,
    p: float | None = None,
    backend: Any = "auto",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    progress: bool | Callable[[float], Any] | None = None,
) -> HostArray:
    """The distances between the rows of X, condensed as SciPy's. Keywords are `linkage`'s."""
    data, distance = _as_points(X, find_metric(metric, p))
    settings = Settings(backend, threads, memory_limit, progress)
    if len(data.shape) != 2:
        raise ValueError(f"X must have a row for each observation, not shape {tuple(data.shape)}.")
    count = data.shape[0]
    if count < 2:
        return np.empty(0)
    with open_job(data, distance, settings) as opened:
        opened.reserve(f"the distance matrix of {count:,} rows", 4 * count * count)
        opened.source.call.progress.stage("Computing distances", 1.0)
        return condensed_matrix(opened.source)


def _as_points(data: Any, metric: Metric) -> tuple[Any, Metric]:
    """Numbers, and the form of the metric that reads them. A data frame may hold categories."""
    if (metric.categorical or metric.binary) and hasattr(data, "columns"):
        from gpuhc.tables.prepare.fitting import encode_for_metric

        return encode_for_metric(data, metric), metric
    return as_numbers(data), metric.on_numbers()
