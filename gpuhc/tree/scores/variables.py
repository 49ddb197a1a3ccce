"""The variables of a tree's nodes, in their original units."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.topology import Topology

QUARTILES = (0.0, 0.25, 0.5, 0.75, 1.0)
# Cells in a working copy, so that describing a table never doubles it.
_CELLS = 1 << 22


class Variables:
    """Statistics by node, each computed once. The cuts for k = 1 to 20 share 39 nodes."""

    def __init__(
        self, topology: Topology, values: pd.DataFrame | None, weights: HostArray | None
    ) -> None:
        self._topology, self._weights = topology, weights
        self._values = pd.DataFrame(index=range(topology.n_leaves)) if values is None else values
        self._is_category = np.array([dtype.kind != "f" for dtype in self._values.dtypes], bool)
        self._numeric = self._values.columns[~self._is_category]
        self._means: dict[int, HostArray] = {}
        self._quartiles: dict[int, HostArray] = {}

    def means(self, nodes: HostArray) -> pd.DataFrame:
        return pd.DataFrame(self._stacked_means(nodes)[1], _clusters(nodes), self._numeric)

    def quartiles(self, nodes: HostArray) -> pd.DataFrame:
        for node in set(nodes.tolist()) - self._quartiles.keys():
            self._quartiles[node] = self._find_quartiles(node)
        index = pd.MultiIndex.from_product([_clusters(nodes), QUARTILES], names=_QUARTILE_LEVELS)
        stacked = np.concatenate([self._quartiles[node] for node in nodes.tolist()])
        return pd.DataFrame(stacked, index, self._numeric)

    def shares(self, labels: HostArray, nodes: HostArray) -> pd.DataFrame:
        blocks, columns = [np.empty((len(nodes), 0))], []
        for name, categories, counts in self._category_counts(labels, len(nodes)):
            with np.errstate(invalid="ignore"):
                blocks.append(counts / counts.sum(axis=1, keepdims=True))
            columns += [(name, category) for category in categories]
        header = pd.MultiIndex.from_tuples(columns, names=["variable", "category"])
        return pd.DataFrame(np.hstack(blocks), _clusters(nodes), header)

    def eta_squared(self, labels: HostArray, nodes: HostArray) -> pd.Series:
        """The share of each variable's variance that lies between the clusters.

        A category's variance is that of its indicator columns, which gives Goodman and Kruskal's τ.
        """
        center, unit, total = self._spread
        present, means = self._stacked_means(nodes)
        between = np.nansum(present * ((means - center) / unit) ** 2, axis=0)
        shares = np.zeros(len(self._is_category))
        shares[~self._is_category] = between / np.where(total > 0, total, np.inf)
        shares[self._is_category] = [
            _tau(counts) for _, _, counts in self._category_counts(labels, len(nodes))
        ]
        return pd.Series(shares.clip(0, 1), self._values.columns, name="eta_squared")

    @cached_property
    def _numbers(self) -> HostArray:
        if self._is_category.any():
            return self._values.loc[:, ~self._is_category].to_numpy()
        return self._values.to_numpy()

    @cached_property
    def _spread(self) -> tuple[HostArray, HostArray, HostArray]:
        """Each variable's mean, a unit in which its squares cannot overflow, and their sum."""
        center = self._stacked_means(np.array([self._topology.root]))[1, 0]
        span = np.fmax.reduce(self._numbers).astype(np.float64) - np.fmin.reduce(self._numbers)
        unit = np.where(span > 0, span, np.inf)
        total = np.zeros(len(center))
        for block, weights in self._row_blocks(self._topology.root):
            total += weights @ np.nan_to_num((block - center) / unit) ** 2
        return center, unit, total

    def _stacked_means(self, nodes: HostArray) -> HostArray:
        """(2, nodes, variables): the weight of the cells that are present, and their mean."""
        for node in set(nodes.tolist()) - self._means.keys():
            present, sums = np.zeros((2, len(self._numeric)))
            for block, weights in self._row_blocks(node):
                known = ~np.isnan(block)
                present += weights @ known
                sums += weights @ np.where(known, block, 0)
            self._means[node] = np.stack([present, sums / np.where(present > 0, present, np.nan)])
        return np.stack([self._means[node] for node in nodes.tolist()], axis=1)

    def _row_blocks(self, node: int) -> Iterator[tuple[HostArray, HostArray]]:
        members = np.sort(self._topology.members(node))
        step = _CELLS // (len(self._numeric) + 1) + 1
        for start in range(0, len(members), step):
            leaves = members[start : start + step]
            weights = np.ones(len(leaves)) if self._weights is None else self._weights[leaves]
            yield self._numbers[leaves].astype(np.float64, copy=False), weights

    def _find_quartiles(self, node: int) -> HostArray:
        members = np.sort(self._topology.members(node))
        step = _CELLS // len(members) + 1
        weights = None if self._weights is None else self._weights[members]
        blocks = [
            _quartiles(self._numbers[members, start : start + step].T.copy(), weights)
            for start in range(0, len(self._numeric), step)
        ]
        return np.concatenate([np.empty((0, len(QUARTILES))), *blocks]).T

    def _category_counts(
        self, labels: HostArray, k: int
    ) -> Iterator[tuple[str, pd.Index, HostArray]]:
        for position in np.flatnonzero(self._is_category):
            column = pd.Categorical(self._values.iloc[:, position])
            slots = len(column.categories) + 1  # The first takes the missing cells.
            cells = (labels - 1) * slots + column.codes + 1
            counts = np.bincount(cells, self._weights, k * slots).reshape(k, slots)
            yield self._values.columns[position], column.categories, counts[:, 1:].astype(float)


_QUARTILE_LEVELS = ["cluster", "quantile"]


def _clusters(nodes: HostArray) -> pd.Index:
    return pd.RangeIndex(1, len(nodes) + 1, name="cluster")


def _quartiles(rows: HostArray, weights: HostArray | None) -> HostArray:
    """R's and NumPy's default quantiles of each row, as if each cell stood `weights` times."""
    if weights is None:
        rows.sort()  # NaN goes last.
        counts = np.count_nonzero(~np.isnan(rows), axis=1)
    else:
        order = rows.argsort()
        rows = np.take_along_axis(rows, order, axis=1)
        repeats = np.where(np.isnan(rows), 0, weights[order] / min(weights.min(), 1))
        passed = repeats.cumsum(axis=1)
        counts = passed[:, -1]
    last = np.maximum(counts[:, None] - 1, 0)
    ranks = last * np.array(QUARTILES)
    sides = np.hstack([np.floor(ranks), np.minimum(np.ceil(ranks), last)])
    sides[:, len(QUARTILES) - 1] = last[:, 0]
    if weights is not None:
        sides = np.array(
            [np.searchsorted(*pair, "right") for pair in zip(passed, sides, strict=True)]
        )
    cells = np.take_along_axis(rows, sides.astype(np.int64).clip(0, rows.shape[1] - 1), axis=1)
    below, above = np.hsplit(cells.astype(np.float64), 2)
    return below + (above - below) * (ranks % 1)


def _tau(counts: HostArray) -> float:
    """`counts` is (clusters, categories)."""
    sizes, overall = counts.sum(axis=1), counts.sum(axis=0)
    if np.count_nonzero(overall) < 2:
        return 0.0
    chance = (overall**2).sum() / sizes.sum()
    matched = ((counts**2).sum(axis=1) / np.where(sizes > 0, sizes, 1)).sum()
    return float((matched - chance) / (sizes.sum() - chance))
