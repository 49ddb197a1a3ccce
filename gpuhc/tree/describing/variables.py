"""The variables of a tree's clusters, in their original units."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
import pandas as pd

from gpuhc.kernels.arrays import HostArray
from gpuhc.tables.prepare.matrices import constant_columns
from gpuhc.tree.partition import LeafGroups, Partition
from gpuhc.tree.scores.moments import add_by_group

QUARTILES = (0.0, 0.25, 0.5, 0.75, 1.0)
# Cells in a working copy, so that describing a table never doubles it.
_CELLS = 1 << 20


class Variables:
    """Statistics by cluster. `places` picks some of the clusters, counted from 0.

    With a `full_turn`, the second variable is a longitude, which comes round after so much.
    """

    def __init__(self, values: Callable[[], pd.DataFrame], full_turn: float | None = None) -> None:
        # Asked anew for each job, which is when input that is used in place is checked.
        self._values, self._full_turn = values, full_turn
        dtypes = values().dtypes
        self.is_category = np.array([dtype.kind not in "fiub" for dtype in dtypes], bool)
        self.names, self.numeric = dtypes.index, dtypes.index[~self.is_category]
        self._moments: dict[int, HostArray] = {}
        self._quartiles: dict[int, HostArray] = {}
        self._whole_spread: tuple[HostArray, HostArray] | None = None

    def numbers(self) -> HostArray:
        """(leaves, numeric variables), in a type that they share."""
        values = self._values()
        values = values.loc[:, ~self.is_category] if self.is_category.any() else values
        dtypes = set(values.dtypes)
        is_one_array = len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype)
        return values.to_numpy() if is_one_array else values.to_numpy(float, na_value=np.nan)

    def means(self, partition: Partition, places: HostArray | None = None) -> HostArray:
        means = partition.by_cluster(self._find_moments, self._moments, places)[:, 1]
        if self._full_turn:
            means[:, 1] -= self._turns_beyond(means[:, 1])
        return means

    def quartiles(self, partition: Partition, places: HostArray | None = None) -> HostArray:
        """(clusters, 5, variables)"""
        quartiles = partition.by_cluster(self._find_quartiles, self._quartiles, places)
        if self._full_turn:
            quartiles[:, :, 1] -= self._turns_beyond(quartiles[:, 2:3, 1])
        return quartiles

    def categories(self) -> Iterator[tuple[str, pd.Categorical]]:
        for position in np.flatnonzero(self.is_category):
            yield self.names[position], pd.Categorical(self._values().iloc[:, position])

    def shares(self, groups: LeafGroups) -> tuple[HostArray, list[tuple[str, str]]]:
        """(groups, columns), with a column for each (variable, category)."""
        blocks, columns = [np.empty((groups.n_groups, 0))], []
        for name, column in self.categories():
            owners, codes, masses = tally(groups, column)
            counts = np.zeros((groups.n_groups, len(column.categories) + 1))
            counts[owners, codes] = masses  # The last column takes the missing cells.
            blocks.append(counts[:, :-1] / groups.masses[:, None])
            columns += [(name, category) for category in column.categories]
        return np.hstack(blocks), columns

    def eta_squared(self, partition: Partition) -> HostArray:
        """The share of each variable's variance that lies between the clusters.

        A category's variance is that of its indicator columns, which gives Goodman and Kruskal's τ.
        """
        center, variance = self.spread(partition)
        present, between = np.zeros((2, len(center)))
        step = _CELLS // (len(center) + 1) + 1
        for start in range(0, partition.k, step):
            places = np.arange(start, min(start + step, partition.k))
            found = partition.by_cluster(self._find_moments, self._moments, places)
            gaps = self._near(found[:, 1], center) - center
            present += found[:, 0].sum(axis=0)
            between += np.nansum(found[:, 0] * (gaps / self.unit) ** 2, axis=0)
        shares, total = np.zeros(len(self.is_category)), present * variance
        shares[~self.is_category] = between / np.where(total > 0, total, np.inf)
        shares[self.is_category] = [
            _tau(partition.members, cells) for _, cells in self.categories()
        ]
        return shares.clip(0, 1)

    @cached_property
    def unit(self) -> HostArray:
        """By variable, a size in which its squares cannot overflow; inf for a constant one."""
        numbers = self.numbers()
        low, high = (fold.reduce(numbers).astype(np.float64) for fold in (np.fmin, np.fmax))
        return np.where(constant_columns(low, high) | np.isnan(low), np.inf, high - low)

    def spread(self, partition: Partition) -> tuple[HostArray, HostArray]:
        """Over the clustered leaves: each variable's mean, and its variance in `unit`s."""
        if self._whole_spread and not partition.left_out:
            return self._whole_spread
        leaves, starts, shares = partition.members
        everyone = LeafGroups(leaves, starts[[0, -1]], shares)
        (present, center), total = self._find_moments(everyone)[0], np.zeros(len(self.numeric))
        for block, _, weights in self._row_blocks(everyone):
            block -= center
            block /= self.unit
            total += np.einsum("i,ij,ij->j", weights, np.nan_to_num(block, copy=False), block)
        spread = center, total / np.where(present > 0, present, 1)
        if not partition.left_out:
            self._whole_spread = spread
        return spread

    def _find_moments(self, groups: LeafGroups) -> HostArray:
        """(groups, 2, variables): the weight of the cells that are present, and their mean."""
        found = np.zeros((groups.n_groups, 2, len(self.numeric)))
        present, sums = found[:, 0], found[:, 1]
        for block, owners, weights in self._row_blocks(groups):
            missing = np.isnan(block)
            block[missing] = 0
            add_by_group(sums, block, owners, weights)
            add_by_group(present, ~(missing if missing.any() else missing[:, :1]), owners, weights)
        sums /= np.where(present > 0, present, np.nan)
        return found

    def _row_blocks(self, groups: LeafGroups) -> Iterator[tuple[HostArray, HostArray, HostArray]]:
        owners, step = groups.owners, _CELLS // (len(self.numeric) + 1) + 1
        numbers, centers = self.numbers(), self._centers(groups)
        for start in range(0, len(owners), step):
            part = slice(start, start + step)
            block = numbers[groups.leaves[part]].astype(np.float64, copy=False)
            yield self._near(block, centers[owners[part]]), owners[part], groups.shares[part]

    def _find_quartiles(self, groups: LeafGroups) -> HostArray:
        """Clusters of one size are sorted together, so many small ones cost no more than few."""
        width, counts, centers = len(self.numeric), groups.counts, self._centers(groups)
        found = np.empty((groups.n_groups, width, len(QUARTILES)))
        numbers, weighted = self.numbers(), bool((groups.shares != 1).any())
        for size in np.unique(counts).tolist() if width else ():
            alike, step = np.flatnonzero(counts == size), _CELLS // size + 2
            for places in np.array_split(alike, min(len(alike) * width // step + 1, len(alike))):
                leaves, _, shares = groups.only(places)
                for start in range(0, width, step):
                    block = numbers[leaves, start : start + step].astype(np.float64)
                    block = self._near(block, np.repeat(centers[places], size, axis=0))
                    rows = block.reshape(len(places), size, -1).transpose(0, 2, 1).copy()
                    weights = shares.reshape(-1, 1, size) if weighted else None
                    found[places, start : start + step] = _quartiles(rows, weights)
        return found.transpose(0, 2, 1)

    def _centers(self, groups: LeafGroups) -> HostArray:
        """(groups, 2) with the mean direction of the longitudes, or else (groups, 0)."""
        if not self._full_turn:
            return np.empty((groups.n_groups, 0))
        radians = math.tau / self._full_turn
        angles = self.numbers()[groups.leaves, 1].astype(np.float64) * radians
        total = partial(np.bincount, groups.owners)
        sines, cosines = (total(groups.shares * wave(angles)) for wave in (np.sin, np.cos))
        return np.column_stack([np.zeros(len(sines)), np.arctan2(sines, cosines) / radians])

    def _near(self, rows: HostArray, centers: HostArray) -> HostArray:
        """Move longitudes by whole turns to the side of their centres, in place."""
        if self._full_turn:
            rows[:, 1] += self._full_turn * np.round(
                (centers[..., 1] - rows[:, 1]) / self._full_turn
            )
        return rows

    def _turns_beyond(self, longitudes: HostArray) -> HostArray:
        """What to subtract to land in the table's own range: up to 180 degrees, or up to 360."""
        assert self._full_turn is not None
        top = 1.0 if self.numbers()[:, 1].max() > 0.5001 * self._full_turn else 0.5
        rounding = 1e-12 if top < 1 else -1e-12
        return self._full_turn * np.ceil(longitudes / self._full_turn - top - rounding)


def tally(groups: LeafGroups, column: pd.Categorical) -> tuple[HostArray, HostArray, HostArray]:
    """The group, the category's code and the mass of each pair that occurs. Missing is code -1."""
    slots = len(column.categories) + 1
    cells = groups.owners * slots + column.codes[groups.leaves] + 1
    cells, places = np.unique(cells, return_inverse=True)
    return cells // slots, cells % slots - 1, np.bincount(places, groups.shares)


def _quartiles(rows: HostArray, weights: HostArray | None) -> HostArray:
    """R's and NumPy's default quantiles along the last axis, each cell counted `weights` times."""
    if weights is None:
        rows.sort()  # NaN goes last.
        counts = np.count_nonzero(~np.isnan(rows), axis=-1)
    else:
        order = rows.argsort()
        rows = np.take_along_axis(rows, order, axis=-1)
        weights = weights / np.minimum(weights.min(axis=-1, keepdims=True), 1)
        passed = np.where(np.isnan(rows), 0, np.take_along_axis(weights, order, -1)).cumsum(axis=-1)
        counts = passed[..., -1]
    last = np.maximum(counts[..., None] - 1, 0)
    ranks = last * np.array(QUARTILES)
    sides = np.concatenate([np.floor(ranks), np.minimum(np.ceil(ranks), last)], axis=-1)
    sides[..., len(QUARTILES) - 1] = last[..., 0]
    if weights is not None:
        sides = np.count_nonzero(passed[..., None, :] <= sides[..., None], axis=-1)
    cells = np.take_along_axis(rows, sides.astype(np.int64).clip(0, rows.shape[-1] - 1), axis=-1)
    below, above = np.split(cells, 2, axis=-1)
    return below + (above - below) * (ranks % 1)


def _tau(groups: LeafGroups, column: pd.Categorical) -> float:
    found = tally(groups, column)
    owners, codes, masses = (part[found[1] >= 0] for part in found)
    sizes, overall = np.bincount(owners, masses), np.bincount(codes, masses)
    if np.count_nonzero(overall) < 2:
        return 0.0
    chance, matched = (overall**2).sum() / sizes.sum(), (masses**2 / sizes[owners]).sum()
    return float((matched - chance) / (sizes.sum() - chance))
