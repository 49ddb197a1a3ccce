"""Some metrics' first step, on the host: (all rows, the rows to fit on, their weights) -> rows."""

from typing import Any

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.support.errors import Column, InputError
from gpuhc.support.keywords import keyword
from gpuhc.support.validation import as_counts, as_weights


def ranks(values: HostArray, _: HostArray, weights: Any = None) -> HostArray:
    """Within each row. Equal values share the mean of their ranks."""
    order = values.argsort(axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    is_new = np.ones(values.shape, np.bool_)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_new)
    lengths = np.diff(starts, append=values.size)
    means = np.repeat(starts % values.shape[1] + lengths / 2, lengths)
    np.put_along_axis(ordered, order, means.reshape(values.shape), axis=1)
    return ordered


def to_radians(values: HostArray, _: HostArray, weights: Any = None) -> HostArray:
    if values.shape[1] != 2:
        raise ValueError(
            f"Kilometres need two columns, latitude and longitude, not {values.shape[1]}."
        )
    return np.radians(values)


def by_range(values: HostArray, fitted: HostArray, weights: Any = None) -> HostArray:
    low, high = np.fmin.reduce(fitted), np.fmax.reduce(fitted)
    return (values - low) / np.where(high > low, high - low, 1.0)


def by_deviation(values: HostArray, fitted: HostArray, weights: Any = None) -> HostArray:
    origin = fitted[0]
    span = np.abs(fitted - origin).max(axis=0)
    if not span.all():
        problem = " is constant, so it has no variance to divide by. Leave it out."
        raise InputError(Column(int(span.argmin())), problem)
    values = (values - origin) / span  # Now squares neither overflow nor vanish.
    values /= np.linalg.norm(_deviations(values[: len(fitted)], weights), axis=0)
    return values


def whiten(values: HostArray, fitted: HostArray, weights: Any = None) -> HostArray:
    values = by_deviation(values, fitted, weights)
    triangle = np.linalg.qr(_deviations(values[: len(fitted)], weights), mode="r")
    _, spreads, axes = np.linalg.svd(triangle, full_matrices=False)
    if len(fitted) <= fitted.shape[1] or spreads[-1] < 1e-12 * spreads[0]:
        raise ValueError(
            "The Mahalanobis distance needs more rows than columns, and no column that is a "
            "combination of others. Leave such columns out, or use "
            f"{keyword('metric', 'seuclidean')}."
        )
    # einsum treats every row alike, where BLAS could round two identical rows apart.
    return np.einsum("ij,kj->ik", values, axes / spreads[:, None])


def _deviations(rows: HostArray, weights: Any) -> HostArray:
    """From the mean, scaled so that D.T @ D is the sample covariance."""
    counts = np.ones(len(rows)) if weights is None else as_counts(as_weights(weights, len(rows)))
    deviations = rows - np.average(rows, axis=0, weights=counts)
    deviations *= np.sqrt(counts / (counts.sum() - 1))[:, None]
    return deviations
