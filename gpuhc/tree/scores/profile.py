"""What describes the clusters of one cut."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.cuts.flat import cut_nodes, label_leaves
from gpuhc.tree.scores.scorer import Scorer
from gpuhc.tree.scores.variables import Variables
from gpuhc.tree.topology import Topology


class Profile:
    """Tables by cluster number, in the variables' original units. Each is made on first use."""

    def __init__(
        self,
        topology: Topology,
        k: int,
        variables: Variables,
        scorer: Scorer,
        name_leaves: Callable[[HostArray], list[str]],
        exact: bool | None,
    ) -> None:
        self._topology, self._nodes = topology, cut_nodes(topology, k)
        self._variables, self._scorer, self._name_leaves = variables, scorer, name_leaves
        self._k, self._exact = len(self._nodes), exact
        self._index = pd.RangeIndex(1, self._k + 1, name="cluster")

    @cached_property
    def sizes(self) -> pd.Series:
        """The number of rows, or their total weight."""
        return pd.Series(self._scorer.masses[self._nodes], self._index, name="size")

    @cached_property
    def means(self) -> pd.DataFrame:
        return self._variables.means(self._nodes)

    @cached_property
    def quartiles(self) -> pd.DataFrame:
        """The least value, the three quartiles and the greatest, by (cluster, quantile)."""
        return self._variables.quartiles(self._nodes)

    @cached_property
    def shares(self) -> pd.DataFrame:
        """For variables that are categories: a column for each (variable, category)."""
        return self._variables.shares(label_leaves(self._topology, self._nodes), self._nodes)

    @cached_property
    def eta_squared(self) -> pd.Series:
        """The share of each variable's variance that lies between the clusters."""
        return self._variables.eta_squared(label_leaves(self._topology, self._nodes), self._nodes)

    @cached_property
    def medoids(self) -> pd.Series:
        """The name of the row with the least total distance to the rest of its cluster."""
        leaves = self._scorer.curves(self._k, self._k, self._exact).medoids[self._k]
        return pd.Series(self._name_leaves(leaves), self._index, name="medoid")

    @cached_property
    def silhouettes(self) -> pd.Series:
        found = self._scorer.widths(self._k, self._exact)
        totals = np.bincount(found.labels, found.weights * found.widths)[1:]
        means = totals / np.bincount(found.labels, found.weights)[1:]
        return pd.Series(means, self._index, name="silhouette")

    @property
    def sampled(self) -> int:
        """The size of the sample behind `medoids` and `silhouettes`, or 0 if they are exact."""
        return self._scorer.curves(self._k, self._k, self._exact).sampled

    def __repr__(self) -> str:
        table = pd.concat([self.sizes, self.silhouettes, self.medoids, self.means], axis=1)
        mark = f"\nSilhouettes and medoids are from a sample of {self.sampled:,}."
        return repr(table) + mark * bool(self.sampled)
