"""What a picture has room for: which variables, categories and leaves, and on what scale."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt
import pandas as pd

from gpuhc.tree.clustering import Clustering
from gpuhc.views.grouping import Indices

# Further than this from the mean, in standard deviations, a value is drawn at the scale's end.
MOST_DEVIATIONS = 3.0
MOST_CATEGORIES = 6


def describing_values(tree: Clustering) -> pd.DataFrame | None:
    """The leaves' values, where their means say something about a cluster.

    They do not for clustered variables, each of which has its own unit.
    """
    return None if tree.prepared.target == "columns" else tree.prepared.values


def is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def strongest_variables(tree: Clustering, k: int, count: int) -> pd.Series:
    """η² of the variables that separate the clusters most, strongest first."""
    return tree.profile(k).eta_squared.sort_values(ascending=False, kind="stable").iloc[:count]


def mean_and_deviation(tree: Clustering, column: pd.Series) -> tuple[float, float]:
    """Of the values that are present. A constant column gets a deviation of 1."""
    values = column.to_numpy(float)
    present = ~np.isnan(values)
    values = values[present]
    if len(values) == 0 or values.min() == values.max():
        return (float(values[0]) if len(values) else 0.0), 1.0
    weights = None if tree.sample_weight is None else np.asarray(tree.sample_weight)[present]
    # Squares of huge or tiny values would leave float64's range.
    unit = np.abs(values).max()
    mean = np.average(values / unit, weights=weights)
    deviation = np.sqrt(np.average((values / unit - mean) ** 2, weights=weights))
    return float(mean * unit), float(deviation * unit) or 1.0


def standard_means(
    tree: Clustering, k: int, scales: dict[str, tuple[float, float]]
) -> pd.DataFrame:
    """Cluster means in deviations from the overall mean, given `mean_and_deviation` by variable."""
    centers, deviations = np.array(list(scales.values())).reshape(-1, 2).T
    return (tree.profile(k).means[list(scales)] - centers) / deviations


def box_limits(quartiles: npt.NDArray[np.float64]) -> tuple[float, float]:
    """The range to draw (clusters, 5) quartiles in. Far outliers would flatten every box."""
    quartiles = quartiles[~np.isnan(quartiles).any(axis=1)]
    if len(quartiles) == 0:
        return 0.0, 1.0
    lowest, highest = quartiles.min(), quartiles.max()
    bottom, top = quartiles[:, 1].min(), quartiles[:, 3].max()
    if bottom < top:
        reach = 1.5 * (top - bottom)
        return float(max(lowest, bottom - reach)), float(min(highest, top + reach))
    margin = 0 if lowest < highest else abs(lowest) / 2 or 1
    return float(lowest - margin), float(highest + margin)


def map_frame(points: npt.NDArray[np.float64]) -> npt.NDArray[np.float64]:
    """The low and high corner of a map. A few far outliers would shrink a crowd to a spot."""
    if len(points) == 0:
        return np.zeros((2, 2))
    whole = np.array([points.min(axis=0), points.max(axis=0)])
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    reach = 0.25 * (high - low).max()
    if len(points) < 1_000 or reach == 0:
        return whole
    return np.clip([low - reach, high + reach], *whole)


def common_categories(column: pd.Series) -> list[str]:
    """The most frequent categories, in the column's own order."""
    counts = column.value_counts(sort=False)
    frequent = np.argsort(-counts.to_numpy(), kind="stable")[:MOST_CATEGORIES]
    return list(counts.index[np.sort(frequent)])


def evenly_spaced_leaves(tree: Clustering, count: int) -> Indices:
    """At most `count` leaves, from left to right, each standing for an equal stretch."""
    n = tree.topology.n_leaves
    count = min(count, n)
    return tree.topology.order[((np.arange(count) + 0.5) * n / count).astype(np.int64)]
