"""What restricts a tree's merges, beyond the method."""

import math
import numbers
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Constraints:
    # Stop before the first merge above this height.
    max_height: float | None = None
    # A sparse graph: only clusters with an edge between them may merge.
    connectivity: Any = None
    # The distance of the pairs that a sparse matrix of distances leaves out.
    unlisted: float | None = None

    def __post_init__(self) -> None:
        for name in ("max_height", "unlisted"):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, numbers.Real | None):
                raise TypeError(f"{name} must be a number, not {value!r}")
        if math.isnan(self.ceiling):
            raise ValueError("max_height must be a number, not nan")

    @property
    def ceiling(self) -> float:
        return math.inf if self.max_height is None else float(self.max_height)


UNCONSTRAINED = Constraints()
