"""What describes the clusters of one cut."""

from functools import cached_property

import numpy as np
import pandas as pd

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.describing.leaves import Leaves
from gpuhc.tree.describing.variables import QUARTILES
from gpuhc.tree.scores.scorer import CutScores


class Profile:
    """Tables by cluster number, in the variables' original units. Each is made on first use."""

    def __init__(
        self, leaves: Leaves, scores: CutScores, numbers: HostArray, places: HostArray | None = None
    ) -> None:
        self._leaves, self._scores, self._partition = leaves, scores, scores.partition
        self._numbers, self._places = numbers, places
        self._chosen = slice(None) if places is None else places
        self._index = pd.Index(numbers[self._chosen], name="cluster")

    def of(self, codes: HostArray) -> "Profile":
        """The same tables for some of the clusters, by their place in the cut from 1."""
        return Profile(self._leaves, self._scores, self._numbers, np.asarray(codes, np.int64) - 1)

    @property
    def left_out(self) -> int:
        """The number of the tree's rows that have label 0, and so are in no table here."""
        return self._partition.left_out

    @cached_property
    def sizes(self) -> pd.Series:
        """The number of rows, or their total weight."""
        return pd.Series(self._partition.masses[self._chosen], self._index, name="size")

    @cached_property
    def means(self) -> pd.DataFrame:
        variables = self._leaves.variables
        means = variables.means(self._partition, self._places)
        return pd.DataFrame(means, self._index, variables.numeric)

    @cached_property
    def quartiles(self) -> pd.DataFrame:
        """The least value, the three quartiles and the greatest, by (cluster, quantile)."""
        variables = self._leaves.variables
        index = pd.MultiIndex.from_product([self._index, QUARTILES], names=["cluster", "quantile"])
        cells = variables.quartiles(self._partition, self._places)
        return pd.DataFrame(cells.reshape(len(index), cells.shape[2]), index, variables.numeric)

    @cached_property
    def shares(self) -> pd.DataFrame:
        """A column for each (variable, category). Missing cells make up the rest to 1."""
        members = self._partition.members.only(np.arange(self._partition.k)[self._chosen])
        cells, columns = self._leaves.variables.shares(members)
        header = pd.MultiIndex.from_tuples(columns, names=["variable", "category"])
        return pd.DataFrame(cells, self._index, header)

    @cached_property
    def eta_squared(self) -> pd.Series:
        """The share of each variable's variance that lies between all the clusters."""
        variables = self._leaves.variables
        shares = variables.eta_squared(self._partition)
        return pd.Series(shares, variables.names, name="eta_squared")

    @cached_property
    def medoids(self) -> pd.Series:
        """The name of the row with the least total distance to the rest of its cluster."""
        names = self._leaves.names_of(self._scores.medoids[self._chosen])
        return pd.Series(names, self._index, name="medoid")

    @cached_property
    def silhouettes(self) -> pd.Series:
        found, slots = self._scores.widths, self._partition.k + 1
        totals = np.bincount(found.labels, found.weights * found.widths, slots)[1:]
        with np.errstate(invalid="ignore"):
            means = totals / np.bincount(found.labels, found.weights, slots)[1:]
        return pd.Series(means[self._chosen], self._index, name="silhouette")

    @property
    def sampled(self) -> int:
        """The size of the sample behind `silhouettes`, or 0 if they are exact."""
        return self._scores.widths.sampled

    @property
    def exact_medoids(self) -> bool:
        """False if a medoid is only the best of a shortlist, in a cluster with too many pairs."""
        return self._scores.exact_medoids

    def __repr__(self) -> str:
        table = pd.concat([self.sizes, self.silhouettes, self.medoids, self.means], axis=1)
        notes = {
            f"Silhouettes are from a sample of {self.sampled:,}.": self.sampled,
            "The largest clusters' medoids are the best of a shortlist.": not self.exact_medoids,
            f"In no cluster: {self.left_out:,}.": self.left_out,
        }
        return "\n".join([repr(table), *(note for note, holds in notes.items() if holds)])
