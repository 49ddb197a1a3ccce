"""fastcluster's `linkage_vector`."""

from typing import Any

import numpy as np

from gpuhc.api.linkage import linkage
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.validation import as_numbers, on_host


def linkage_vector(
    X: Any, method: str = "single", metric: Any = "euclidean", extraarg: Any = None
) -> HostArray:
    """Cluster the rows of X, with fastcluster's arguments, by any method and metric of `linkage`.

    `extraarg` is p for "minkowski", the variances for "seuclidean", and the inverse covariance
    matrix for "mahalanobis".
    """
    X = as_numbers(X, "X")
    if len(X.shape) != 2:
        raise ValueError(f"X must have a row for each observation, not shape {tuple(X.shape)}.")
    if X.shape[0] == 1:
        return np.empty((0, 4))
    if metric in ("matching", "sokalmichener"):  # fastcluster reads these rows as truth values.
        X, metric = X != 0, "hamming"
    if extraarg is None or metric == "minkowski":
        return linkage(X, method, metric, p=extraarg)
    if metric not in ("seuclidean", "mahalanobis"):
        raise ValueError(f"extraarg is for minkowski, seuclidean and mahalanobis, not {metric!r}.")
    return linkage(as_euclidean(X, metric, extraarg), method)


def as_euclidean(X: Any, metric: str, parameter: Any) -> HostArray:
    """Rows whose Euclidean distances are X's seuclidean or Mahalanobis ones."""
    X = on_host(X).astype(np.float64)
    X = X - X[0]  # Scaling rows that lie far from the origin would round their differences.
    given = np.asarray(parameter, dtype=np.float64)
    if metric == "seuclidean":
        return X / _deviations(given, X.shape[1])
    return X @ _square_root(given, X.shape[1])


def _deviations(variances: HostArray, columns: int) -> HostArray:
    if variances.shape != (columns,) or not (variances > 0).all():
        raise ValueError(f"For seuclidean, extraarg or V must be {columns} positive variances.")
    return np.sqrt(variances)


def _square_root(precision: HostArray, columns: int) -> HostArray:
    """A matrix W with W @ W.T equal to `precision`, which may be singular."""
    if precision.shape == (columns, columns) and np.isfinite(precision).all():
        values, vectors = np.linalg.eigh((precision + precision.T) / 2)
        if values[0] >= -1e-12 * values[-1]:
            return vectors * np.sqrt(values.clip(min=0))
    raise ValueError(
        f"For mahalanobis, extraarg or VI must be an inverse covariance matrix: "
        f"{columns} × {columns}, finite, and with no negative eigenvalue."
    )
