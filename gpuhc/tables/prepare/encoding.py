"""Variables turned into the matrix that a metric reads, now and for rows that come later."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuhc.tables.prepare.matrices import Floats, rescale

# What a variable becomes. A rank is an ordered category's position, and is scaled like a number.
NUMBER, RANK, CATEGORY, FLAG, INDICATORS = "number", "rank", "category", "flag", "indicators"


@dataclass(frozen=True)
class Encoding:
    """How the variables become numbers: (value - center) / scale, or a category's code."""

    variables: list[str]
    center: Floats
    scale: Floats  # infinite for a constant column, which so adds nothing to any distance
    categories: dict[str, list[str]] = field(default_factory=dict)
    kinds: list[str] = field(default_factory=list)  # per variable; empty if all are numbers

    def apply(self, raw: Any) -> Any:
        """The points for `raw`: numbers in their own units, category codes and 0/1 flags."""
        points = rescale(raw, self.center, self.scale)
        if INDICATORS not in self.kinds:
            return points
        blocks = []
        for name, kind, column in zip(self.variables, self.kinds, points.T, strict=True):
            block = column[:, None]
            if kind == INDICATORS:
                block = np.where(
                    np.isnan(block), np.nan, block == np.arange(len(self.categories[name]))
                )
            blocks.append(block)
        return np.hstack(blocks)
