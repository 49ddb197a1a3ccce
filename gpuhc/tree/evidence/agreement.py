"""How well clusters match groups that were known beforehand."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpuhc.kernels.arrays import HostArray
from gpuhc.support.keywords import keyword
from gpuhc.tables.prepare.prepared import PreparedTable


class Agreement:
    """Rows in no cluster, or without a known group, are left out and counted in `left_out`.

    `adjusted_rand` is 1 for the same partition and near 0 for chance (Hubert and Arabie 1985).
    `mutual_information` is divided by the mean of the two entropies, so it runs from 0 to 1.
    """

    def __init__(self, labels: HostArray, known: Any, weights: HostArray | None = None) -> None:
        if np.ndim(known) != 1 or len(known) != len(labels):
            raise ValueError(
                f"The known groups need one entry for each of the {len(labels):,} rows, "
                f"and have the shape {np.shape(known)}."
            )
        known = pd.Series(known)
        used = (labels > 0) & known.notna().to_numpy()
        if not used.any():
            raise ValueError("No row has both a cluster and a known group.")
        self.left_out = int(len(used) - used.sum())
        rows, clusters = pd.factorize(labels[used], sort=True)
        columns, groups = pd.factorize(known[used], sort=True)
        self._axes = pd.Index(clusters, name="cluster"), pd.Index(list(groups), name=known.name)
        self._cells = overlaps(rows, columns, None if weights is None else weights[used])
        rows, columns, counts = self._cells
        margins = np.bincount(rows, counts), np.bincount(columns, counts)
        self.adjusted_rand = _adjusted_rand(counts.astype(np.float64), *margins)
        self.mutual_information = _mutual_information(counts, *margins)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The number of rows, or their weight, by cluster and known group."""
        rows, columns, counts = self._cells
        table = np.zeros([len(axis) for axis in self._axes], counts.dtype)
        table[rows, columns] = counts
        return pd.DataFrame(table, *self._axes)

    def __repr__(self) -> str:
        return (
            f"<Agreement of {len(self._axes[0]):,} clusters with {len(self._axes[1]):,} groups: "
            f"adjusted Rand {self.adjusted_rand:.3f}, "
            f"mutual information {self.mutual_information:.3f}>"
        )


def known_groups_of(prepared: PreparedTable, known: Any) -> Any:
    """The annotation that `known` names, or else `known` itself."""
    if not isinstance(known, str):
        return known
    annotations = prepared.annotations
    if annotations is None or known not in annotations:
        kept = "none" if annotations is None else ", ".join(map(repr, annotations.columns))
        raise ValueError(
            f"The tree has no annotation {known!r}; it has {kept}. Build it with "
            f"{keyword('annotate', known)}, or pass the groups themselves, one for each row."
        )
    column = annotations[known]
    is_whole = (
        column.dtype == np.float64 and ((column.fillna(0) % 1 == 0) & ~(column.abs() > 2**53)).all()
    )
    return column.astype("Int64") if is_whole else column


def overlaps(
    first: HostArray, second: HostArray, weights: HostArray | None
) -> tuple[HostArray, HostArray, HostArray]:
    """Row, column and total of each cell of two labellings' cross table that is not empty."""
    width = int(second.max()) + 1
    cells, places = np.unique(first.astype(np.int64) * width + second, return_inverse=True)
    return cells // width, cells % width, np.bincount(places, weights)


def _adjusted_rand(cells: HostArray, rows: HostArray, columns: HostArray) -> float:
    # Weights below 1 are shares, not counts, so the lightest cell stands for one row.
    unit = min(cells.min(), 1.0)
    both, first, second, every = (
        float(((counts / unit) * (counts / unit - 1)).sum())
        for counts in (cells, rows, columns, cells.sum(keepdims=True))
    )
    if len(cells) == len(rows) == len(columns):
        return 1.0
    expected = first * second / every
    return (both - expected) / ((first + second) / 2 - expected)


def _mutual_information(cells: HostArray, rows: HostArray, columns: HostArray) -> float:
    if len(cells) == len(rows) == len(columns):
        return 1.0
    joint, first, second = (
        float(-(shares * np.log(shares)).sum())
        for shares in (counts / counts.sum() for counts in (cells, rows, columns))
    )
    return max(2 * (first + second - joint) / (first + second), 0.0)
