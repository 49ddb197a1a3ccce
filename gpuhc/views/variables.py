"""What a picture has room for: which variables and categories, and on what scale."""

from __future__ import annotations

import numpy as np
import pandas as pd

from gpuhc.tree.clustering import Clustering
from gpuhc.tree.cut import Cut
from gpuhc.tree.describing.profile import Profile
from gpuhc.views.outline import Floats

# Further than this from the mean, in standard deviations, a value is drawn at the scale's end.
MOST_DEVIATIONS = 3.0
MOST_CATEGORIES = 6
# A deviation below this share of the values' size is rounding.
_ROUNDING = 1e-13


def describing_values(tree: Clustering) -> pd.DataFrame | None:
    """The leaves' values, where their means say something about a cluster.

    They do not for clustered variables, each of which has its own unit, nor for embeddings.
    """
    prepared = tree.prepared
    return None if prepared.target == "columns" or prepared.embedded else prepared.values


def is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def strongest_variables(cut: Cut, count: int) -> pd.Series:
    """η² of the variables that separate the clusters most, strongest first."""
    return cut.profile.eta_squared.sort_values(ascending=False, kind="stable").iloc[:count]


def means_and_deviations(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """By column, of the values that are present. A constant column's deviation is exactly 0."""
    present = ~np.isnan(values)
    shares = present * (1.0 if weights is None else weights[:, None])
    shares /= np.where(present.any(axis=0), shares.sum(axis=0), 1)
    values = np.where(present, values, 0)
    # Squares of huge or tiny values would leave float64's range.
    units = np.abs(values).max(axis=0)
    values /= np.where(units > 0, units, 1)
    means = np.einsum("ij,ij->j", shares, values)
    values -= means
    deviations = np.sqrt(np.einsum("ij,ij,ij->j", shares, values, values))
    return means * units, np.where(deviations > _ROUNDING, deviations * units, 0)


def mean_and_deviation(tree: Clustering, column: pd.Series) -> tuple[float, float]:
    """A constant column gets a deviation of 1."""
    mean, deviation = means_and_deviations(column.to_numpy(float)[:, None], tree.sample_weight)
    return float(mean[0]), float(deviation[0]) or 1.0


def standard_means(profile: Profile, scales: dict[str, tuple[float, float]]) -> pd.DataFrame:
    """Cluster means in deviations from the overall mean, given `mean_and_deviation` by variable."""
    centers, deviations = np.array(list(scales.values())).reshape(-1, 2).T
    return (profile.means[list(scales)] - centers) / deviations


def box_limits(quartiles: Floats) -> tuple[float, float]:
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


def common_categories(column: pd.Series, weights: Floats | None = None) -> list[str]:
    """The categories of most weight, in the column's own order."""
    codes, categories = column.cat.codes.to_numpy(), column.cat.categories
    masses = np.bincount(codes.astype(np.int64) + 1, weights, len(categories) + 1)[1:]
    return list(categories[np.sort(np.argsort(-masses, kind="stable")[:MOST_CATEGORIES])])


def category_shares(profile: Profile, name: str) -> pd.DataFrame:
    """By cluster, the shares of the commonest categories and of any that holds most of a cluster.

    The rest are "others" and "missing", where there are any.
    """
    shares = profile.shares[name].fillna(0)
    masses = shares.mul(profile.sizes, axis=0).sum().to_numpy()
    is_shown = (shares > 0.5).any().to_numpy(copy=True)
    is_shown[np.argsort(-masses, kind="stable")[:MOST_CATEGORIES]] = True
    rest = {"others": shares.loc[:, ~is_shown].sum(axis=1), "missing": 1 - shares.sum(axis=1)}
    rests = [share.rename(word) for word, share in rest.items() if share.max() > 1e-9]
    return pd.concat([shares.loc[:, is_shown], *rests], axis=1)
