"""The variables in which a cluster stands out: "high income", or "region North"."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.describing.variables import Variables, tally
from gpuhc.tree.partition import Partition

_MOST_TRAITS = 3
# How far a cluster's mean must lie from the overall one, in standard deviations, to be named.
_NOTABLE = 0.5
# Ranks take a sort and a copy, which only a table this narrow is given.
_RANKED_COLUMNS = 64
_CELLS = 1 << 20


class Trait(NamedTuple):
    variable: str
    # "high" or "low" for a number, or else the category that most members have.
    quality: str
    is_category: bool

    def __str__(self) -> str:
        if self.is_category:
            return f"{self.variable}: {self.quality}"
        return f"{self.quality} {self.variable}"


class Traits:
    """With `by_shape`, the metric ignores each row's level and spread, and so do the traits."""

    def __init__(
        self, variables: Variables, weights: HostArray | None, by_shape: bool, flags: set[str]
    ) -> None:
        """`flags` names the variables that are true or false, and held as 1 or 0."""
        self._variables, self._weights, self._by_shape = variables, weights, by_shape
        self._flags = flags

    def of(self, partition: Partition, places: HostArray) -> list[list[Trait]]:
        """For the clusters at `places`, the strongest first."""
        views = [(view, *view.spread(partition)) for view in self._views]
        step = _CELLS // (len(self._variables.is_category) + 1) + 1
        parts = (places[start : start + step] for start in range(0, len(places), step))
        return [traits for part in parts for traits in self._strongest(partition, part, views)]

    def _strongest(
        self,
        partition: Partition,
        places: HostArray,
        views: list[tuple[Variables, HostArray, HostArray]],
    ) -> list[list[Trait]]:
        names = [str(name) for name in self._variables.numeric]
        deviations = np.zeros((len(places), len(names)))
        for view, center, variance in views:
            with np.errstate(invalid="ignore", divide="ignore"):
                found = (view.means(partition, places) - center) / view.unit / np.sqrt(variance)
            deviations = np.where(np.abs(found) > np.abs(deviations), found, deviations)
        majorities = [
            (str(name), *_majorities(partition, places, column))
            for name, column in self._variables.categories()
        ]
        strengths = np.column_stack([np.abs(deviations), *(found[2] for found in majorities)])

        shares = self._variables.means(partition, places) if self._flags else deviations

        def trait(row: int, column: int) -> Trait:
            if column < len(names):
                name, is_high = names[column], bool(deviations[row, column] > 0)
                if name not in self._flags:
                    return Trait(name, "high" if is_high else "low", False)
                if (shares[row, column] > 0.5) == is_high:
                    return Trait(name, "yes" if is_high else "no", True)
                return Trait(name, "more often" if is_high else "less often", False)
            name, categories, _ = majorities[column - len(names)]
            return Trait(name, categories[row], True)

        best = np.argsort(-strengths.round(9), axis=1, kind="stable")[:, :_MOST_TRAITS].tolist()
        return [
            [trait(row, column) for column in columns if strengths[row, column] >= _NOTABLE]
            for row, columns in enumerate(best)
        ]

    @cached_property
    def _views(self) -> list[Variables]:
        """In a skewed variable even the lowest values lie near the mean, so ranks count too."""
        variables = self._variables
        if self._by_shape:
            rows = variables.numbers().astype(np.float64)
            rows -= np.nanmean(rows, axis=1, keepdims=True)
            rows /= np.nanmax(np.abs(rows), axis=1, keepdims=True).clip(np.finfo(float).tiny)
            rows /= np.sqrt(np.nanmean(rows**2, axis=1, keepdims=True)).clip(np.finfo(float).tiny)
            shapes = pd.DataFrame(rows)
            return [Variables(lambda: shapes)]
        if not 0 < len(variables.numeric) <= _RANKED_COLUMNS:
            return [variables]
        columns = zip(variables.numbers().T, np.isfinite(variables.unit), strict=True)
        ranks = pd.DataFrame(
            np.array([_ranks(cells, self._weights) * varies for cells, varies in columns]).T
        )
        return [variables, Variables(lambda: ranks)]


def _ranks(column: HostArray, weights: HostArray | None) -> HostArray:
    """The mass below each value, and half of that at it."""
    places = np.unique(column, return_inverse=True)[1]
    masses = np.bincount(places, weights)
    return np.where(np.isnan(column), np.nan, (masses.cumsum() - masses / 2)[places])


def _majorities(
    partition: Partition, places: HostArray, column: pd.Categorical
) -> tuple[HostArray, HostArray]:
    """By cluster, the category that most members have, and how unusual that is."""
    members, (owners, codes, masses) = (
        partition.members,
        tally(partition.members.only(places), column),
    )
    overall = np.bincount(column.codes[members.leaves].astype(np.int64) + 1, members.shares)
    shares, usual = masses / partition.masses[places][owners], overall[codes + 1] / overall.sum()
    major = (shares > 0.5) & (usual < 1)
    chosen, strengths = np.zeros(len(places), np.int64), np.zeros(len(places))
    chosen[owners[major]] = codes[major]
    strengths[owners[major]] = (shares - usual)[major] / np.sqrt((usual * (1 - usual))[major])
    return np.array([*map(str, column.categories), "missing"], object)[chosen], strengths
