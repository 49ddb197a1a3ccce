"""Cells that cannot be clustered as they are: missing, infinite, or with no logarithm."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from gpuhc.support.keywords import keyword
from gpuhc.support.validation import is_sparse
from gpuhc.tables.prepare import matrices, statistics
from gpuhc.tables.prepare.selection import Selection
from gpuhc.tables.read.cells import quoted

Flags = npt.NDArray[np.bool_]


def rows_to_keep(selection: Selection, missing: str) -> tuple[Flags, dict[str, int]]:
    """The rows to cluster, and the count of missing cells in each column that has some."""
    matrix = selection.matrix

    def first_cell(rows: Flags, test: Any) -> str:
        row = int(rows.argmax())
        return selection.describe_cell(row, test(matrices.one_row(matrix, row)).argmax())

    incomplete = matrices.flagged_rows(matrix, lambda cells: ~np.isfinite(cells))
    if not incomplete.any():
        return ~incomplete, {}
    if (infinite := matrices.flagged_rows(matrix, np.isinf)).any():
        raise ValueError(
            f"The value in {first_cell(infinite, np.isinf)} is infinite. "
            "Correct it, or leave the cell empty to have it count as missing."
        )
    keeping = f"{keyword('missing', 'median')} or {keyword('missing', 'pairwise')}"
    if missing == "error":
        raise ValueError(
            f"The value in {first_cell(incomplete, np.isnan)} is missing. Fill it in; or use "
            f"{keyword('missing', 'drop')} to leave such rows out, or {keeping} to keep them."
        )
    counts = matrices.missing_per_column(matrix)
    missing_cells: dict[str, int] = {}
    for variable in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        name = selection.variables[variable]
        column = name.rpartition("[")[0]
        missing_cells.setdefault(
            column if column in selection.vectors else name, int(counts[variable])
        )
    if counts.max() == matrix.shape[0] or (missing == "drop" and incomplete.all()):
        raise ValueError(
            f"Every row has a missing value, most often in column {quoted(missing_cells, 1)}. "
            f"Choose other columns with {keyword('columns')}, or use {keeping}."
        )
    if missing == "drop":
        return ~incomplete, missing_cells
    if is_sparse(matrix):
        raise ValueError(
            f"Sparse rows cannot hold missing values. Use {keyword('missing', 'drop')}."
        )
    if missing == "median":
        return np.ones(len(incomplete), bool), missing_cells
    # A row with no value at all has no distance to anything.
    return matrices.flagged_rows(matrix, np.isfinite), missing_cells


def check_logarithms(matrix: Any, logged: Flags, describe: Callable[[int, int], str]) -> None:
    for column in np.flatnonzero(logged & (statistics.column_ranges(matrix)[0] <= -1))[:1]:
        values = matrices.one_row(matrix.T, column)
        row = int((values <= -1).argmax())
        raise ValueError(
            f"The value in {describe(row, column)} is {values[row]:g}, which has no log(1 + x). "
            f"Correct it, or take the column out of {keyword('log')}."
        )
