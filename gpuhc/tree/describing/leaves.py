"""What is known of a tree's leaves, whatever the cut: their rows, names, variables and words."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from gpuhc.distances.metrics import Metric
from gpuhc.kernels.arrays import HostArray
from gpuhc.tables.prepare.encoding import FLAG
from gpuhc.tables.prepare.prepared import PreparedTable
from gpuhc.tree.describing.traits import Traits
from gpuhc.tree.describing.variables import Variables
from gpuhc.tree.describing.words import Vocabulary

_SAMPLED_NAMES = 5_000


class Leaves:
    def __init__(self, prepared: PreparedTable, metric: Metric, weights: HostArray | None) -> None:
        self._prepared, self._metric, self._weights = prepared, metric, weights
        self.rows = np.flatnonzero(prepared.kept)
        self.noun = "variable" if prepared.target == "columns" else "row"
        self.are_named, self.has_embeddings = prepared.names is not None, prepared.embedded

    def names_of(self, leaves: HostArray) -> list[str]:
        """A leaf's name is its row's number where the input has no names."""
        names = self._prepared.names
        return list(map(str if names is None else names.__getitem__, self.rows[leaves].tolist()))

    def by_row(self, by_leaf: HostArray, absent: float) -> HostArray:
        """An entry for each input row, also for those that were left out of the tree."""
        kept = self._prepared.kept
        out = np.full((len(kept), *by_leaf.shape[1:]), absent, by_leaf.dtype)
        out[kept] = by_leaf
        return out

    @cached_property
    def full_turn(self) -> float | None:
        """For places, 360 or 2π: the unit in which their values go once round the globe."""
        encoding = self._prepared.encoding
        if not self._metric.on_globe or encoding is None or self._prepared.values is None:
            return None
        return math.tau if self._metric.name == "haversine" and encoding.scale[1] == 1 else 360.0

    @cached_property
    def variables(self) -> Variables:
        prepared, nothing = self._prepared, pd.DataFrame(index=range(len(self.rows)))

        def values() -> pd.DataFrame:
            found = prepared.values
            return nothing if found is None else found

        return Variables(values, self.full_turn)

    @property
    def has_traits(self) -> bool:
        """Embeddings and places have none, nor have clustered variables, each in its own unit."""
        if self.has_embeddings or self.full_turn or self.noun != "row":
            return False
        return len(self.variables.is_category) > 0 and self._metric.name != "abs_correlation"

    @cached_property
    def traits(self) -> Traits:
        encoding, by_shape = (
            self._prepared.encoding,
            self._metric.name in ("correlation", "spearman"),
        )
        kinds = zip(encoding.variables, encoding.kinds, strict=False) if encoding else ()
        flags = {name for name, kind in kinds if kind == FLAG}
        return Traits(self.variables, self._weights, by_shape, flags)

    @cached_property
    def vocabulary(self) -> Vocabulary | None:
        """None without names, or where a sample shows that they are only identifiers."""
        count = len(self.rows)
        if not self.are_named:
            return None
        if count > 4 * _SAMPLED_NAMES:
            some = np.random.default_rng(0).choice(count, _SAMPLED_NAMES, replace=False)
            if not Vocabulary(self.names_of(some)).has_shared_words:
                return None
        return Vocabulary(self.names_of(np.arange(count)))
