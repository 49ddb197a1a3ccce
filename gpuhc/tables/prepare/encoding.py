"""Variables turned into the matrix that a metric reads, now and for rows that come later."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from gpuhc.tables.prepare import matrices
from gpuhc.tables.prepare.matrices import Floats
from gpuhc.tables.read import limits

# What a variable becomes. A rank is an ordered category's position, and is scaled like a number.
NUMBER, RANK, CATEGORY, FLAG, INDICATORS = "number", "rank", "category", "flag", "indicators"


@dataclass(frozen=True)
class Encoding:
    """Gaps are filled, logarithms taken, and then (value - center) / scale."""

    variables: list[str]
    center: Floats
    scale: Floats  # infinite for a constant column, which so adds nothing to any distance
    categories: dict[str, list[str]] = field(default_factory=dict)
    kinds: list[str] = field(default_factory=list)  # per variable; empty if all are numbers
    # The variables that are taken as log(1 + x).
    log: list[str] = field(default_factory=list)
    # What stands in for a missing value of each variable, in its own units.
    fill: Floats | None = None
    # The length of each column of vectors, whose variables are name[0], name[1], ...
    vectors: dict[str, int] = field(default_factory=dict)

    def apply(self, raw: Any) -> Any:
        """The points for `raw`: numbers in their own units, category codes and 0/1 flags."""
        points = matrices.rescale(self.before_scaling(raw), self.center, self.scale)
        if INDICATORS not in self.kinds:
            return points
        owners = self.owners()
        limits.check_memory(16 * len(points) * len(owners), "Indicators", "Use fewer categories.")
        wide = points[:, owners].astype(np.float64, order="C")
        for variable in np.flatnonzero(np.array(self.kinds) == INDICATORS):
            block = wide[:, slice(*np.searchsorted(owners, [variable, variable + 1]))]
            block[:] = np.where(np.isnan(block), np.nan, block == np.arange(block.shape[1]))
        return wide

    def before_scaling(self, raw: Any) -> Any:
        if self.fill is not None:
            raw = matrices.filled(raw, self.fill)
        return matrices.logged(raw, self.is_logged()) if self.log else raw

    def is_logged(self) -> npt.NDArray[np.bool_]:
        logged = set(self.log)
        return np.array([name in logged for name in self.variables])

    def owners(self) -> npt.NDArray[np.int64]:
        """For each column of the points, the position of the variable that it comes from."""
        kinds = zip(self.variables, self.kinds or [NUMBER] * len(self.variables), strict=True)
        widths = [len(self.categories[name]) if kind == INDICATORS else 1 for name, kind in kinds]
        return np.repeat(np.arange(len(widths)), widths)

    def columns(self) -> list[str]:
        """The input's columns that the variables come from."""
        owner = {v: name for name in self.vectors for v in spread_out([name], self.vectors)}
        return list(dict.fromkeys(owner.get(name, name) for name in self.variables))

    def raw(self, values: pd.DataFrame) -> Any:
        """What `apply` takes, from a prepared table's values."""
        if not self.categories:
            return values.to_numpy()
        codes = {name: values[name].cat.codes for name in self.categories}
        coded = values.assign(**{name: code.where(code >= 0) for name, code in codes.items()})
        return coded.to_numpy(np.float64)


def spread_out(columns: Iterable[str], vectors: dict[str, int]) -> list[str]:
    """The variables that these columns give."""
    return [
        variable
        for name in columns
        for variable in (
            [f"{name}[{at}]" for at in range(vectors[name])] if name in vectors else [name]
        )
    ]
