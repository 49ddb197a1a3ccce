"""A user's table, reduced to what gets clustered."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from gpuhc.tables.prepare.encoding import Encoding

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class PreparedTable:
    """An item is an input row, or a variable under target="columns". A leaf is a kept item."""

    # (leaves, variables) as handed to linkage, or the distances under metric="precomputed".
    points: Any
    # One name per item, as typed. None where the items are only numbered.
    names: list[str] | None
    # (items,) False for an item that was dropped for its missing values.
    kept: npt.NDArray[np.bool_]
    # (leaves, variables) in the original units. None for distances, sparse and GPU input.
    values: pd.DataFrame | None
    encoding: Encoding | None
    target: str = "rows"
    standardized: bool = False
    # Column name -> why it is not among the variables.
    unused_columns: dict[str, str] = field(default_factory=dict)
    constant_columns: list[str] = field(default_factory=list)
    # The header above the names.
    label: str | None = None
    # (items, columns) of the text that stands beside the variables, as typed.
    carried: pd.DataFrame | None = None
