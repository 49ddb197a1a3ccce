"""A user's table, reduced to what gets clustered and what the user asked to keep beside it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from gpuhc.tables.prepare.encoding import Encoding
from gpuhc.tables.read.table import series_text


@dataclass(frozen=True)
class PreparedTable:
    """An item is an input row, or a variable under target="columns". A leaf is a kept item.

    Read `points` and `values` anew for each job, and keep no reference to them: that is when
    input which is used in place is checked for changes.
    """

    # (leaves, columns) as handed to linkage, or the distances under metric="precomputed".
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
    # (items, annotate= columns): float64 for numbers, and pandas categories for all else.
    annotations: pd.DataFrame | None = None
    # Whether the variables are the coordinates of an embedding, which mean nothing one by one.
    embedded: bool = False
    # The greatest similarity, where `points` are distances that were made from similarities.
    similarity: float | None = None
    # Name -> header as typed, of each column of a table that is kept, in the table's order.
    headers: dict[str, str] = field(default_factory=dict)
    # (items, columns) of those, as typed. A large table's plain numbers are only in `values`.
    as_typed: pd.DataFrame | None = None
    # The unused columns that a file of format 1 holds. Nothing shows them.
    carried: pd.DataFrame | None = None

    def kept_columns(self) -> dict[str, str]:
        """Name -> header of the naming, clustered, weighing and annotating columns."""
        before = [] if self.label is None or self.label in self.headers else [self.label]
        if not self.headers and self.encoding and not self.embedded and self.values is not None:
            before += self.encoding.variables
        after = [] if self.annotations is None else list(self.annotations.columns)
        own = {name: name for name in before} | self.headers
        return own | {name: name for name in after if name not in own}

    def cells(self, items: npt.ArrayLike, columns: Iterable[str] | None = None) -> pd.DataFrame:
        """Some items' cells in `kept_columns()` or in some of those, as text. Missing is ''."""
        items, values = np.asarray(items, np.int64), None if self.embedded else self.values
        leaves, texts = np.cumsum(self.kept)[items] - 1, {}
        for name in self.kept_columns() if columns is None else columns:
            if self.as_typed is not None and name in self.as_typed:
                texts[name] = series_text(self.as_typed[name].iloc[items]).tolist()
            elif name == self.label and self.names is not None:
                texts[name] = [self.names[item] for item in items.tolist()]
            elif values is not None:
                cells = zip(series_text(values[name].iloc[leaves]), self.kept[items], strict=True)
                whole = ".0" * (values[name].dtype.kind == "f")
                texts[name] = [
                    cell.removesuffix(whole) if is_kept else "" for cell, is_kept in cells
                ]
        return pd.DataFrame(texts, dtype=object)
