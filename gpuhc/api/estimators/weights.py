"""`sample_weight` as scikit-learn means it: a row of weight w stands w times, and 0 is allowed."""

from typing import Any

import numpy as np
import scipy.sparse

from gpuhc.distances.metrics import Metric
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.validation import as_numbers, as_weights, is_sparse, on_host

# These sum a power of each coordinate, so a weight is a factor on the coordinate.
_POWERS = {"euclidean": 2, "sqeuclidean": 2, "cosine": 2, "correlation": 2, "cityblock": 1}


def as_sample_weights(sample_weight: Any, count: int) -> HostArray | None:
    if sample_weight is None:
        return None
    weights = on_host(as_numbers(sample_weight, "sample_weight")).astype(np.float64)
    weights = np.full(count, weights) if weights.ndim == 0 else weights
    as_weights(np.where(weights == 0, 1, weights), count)
    if np.count_nonzero(weights) < min(count, 2):
        raise ValueError("sample_weight must be non-zero for at least two samples.")
    return weights


def weigh_coordinates(X: Any, weights: HostArray, metric: Metric) -> tuple[Any, str | None]:
    """For clustering X's columns: a table that needs no weights, and a metric if another is due."""
    if metric.is_given:
        raise ValueError("sample_weight cannot change distances that are precomputed. Omit it.")
    X = X if is_sparse(X) else on_host(X)
    power = metric.p or _POWERS.get(metric.name)
    if power is None or metric.function is not None or metric.pairwise:
        if (weights % 1).any():
            raise ValueError(
                f"With the {metric.name} distance, sample_weight must be whole numbers. "
                f"Fractions work with: {', '.join(_POWERS)}, minkowski."
            )
        return X[np.repeat(np.arange(len(weights)), weights.astype(np.int64))], None
    X, weights = X[weights > 0].astype(np.float64), weights[weights > 0]
    factors = weights ** (1 / power)
    if is_sparse(X):
        return scipy.sparse.diags_array(factors) @ X, None
    if metric.name != "cosine":  # Scaling values far from 0 would round their differences.
        X -= X[0] if metric.name == "correlation" else X[:, :1]
    if metric.name != "correlation":
        return X * factors[:, None], None
    if not X.any(axis=0).all():
        raise ValueError(
            f"Column {X.any(axis=0).argmin()} is constant, so it has no correlation with any "
            "other. Leave it out, or use another metric."
        )
    return (X - np.average(X, axis=0, weights=weights)) * factors[:, None], "cosine"
