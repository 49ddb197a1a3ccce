"""The rows that the page holds: all of them where they fit, or else a seeded sample."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuhc.tree.clustering import Clustering
from gpuhc.views.grouping import Indices, item_name
from gpuhc.views.outline import Outline
from gpuhc.views.report.encoding import as_json, rounded
from gpuhc.views.variables import describing_values, is_categorical, strongest_variables

MOST_ROWS = 20_000
MOST_VARIABLES = 60
MOST_CARRIED = 20
LONGEST_HEADING = 500


@dataclass(frozen=True)
class PageRows:
    # [name, tip, x, y, *cells] in input order. A row that was left out has no tip, x or y.
    rows: list[list[Any]]
    # The leaf of each row, or -1.
    leaves: Indices
    columns: list[dict[str, Any]]
    omitted_columns: int


def page_rows(tree: Clustering, outline: Outline, k: int, most_bytes: int) -> PageRows:
    items = _candidates(tree, outline)
    leaves = np.where(tree.table.kept[items], np.searchsorted(tree.rows, items), -1)
    tips = outline.tips_of(tree.topology, np.maximum(leaves, 0))
    x, y = rounded(tree.scoring.map().points[leaves].T, 4)
    names = [item_name(tree, item) for item in items.tolist()]
    columns, cells, omitted = _columns(tree, k, items, leaves)
    rows = list(map(list, zip(names, tips.tolist(), x, y, *cells, strict=True)))
    for index in np.flatnonzero(leaves < 0).tolist():
        rows[index][1:4] = None, None, None

    chosen = []
    for index, row in enumerate(rows):
        size = len(as_json(row)) + 1
        if size <= most_bytes:
            most_bytes -= size
            chosen.append(index)
    chosen.sort(key=items.__getitem__)
    return PageRows([rows[index] for index in chosen], leaves[chosen], columns, omitted)


def _candidates(tree: Clustering, outline: Outline) -> Indices:
    """Items in the order in which they get a place, with dropped ones spread through it."""
    dropped = np.flatnonzero(~tree.table.kept)
    room = max(MOST_ROWS // 10, MOST_ROWS - tree.topology.n_leaves)
    dropped = np.random.default_rng(0).permutation(dropped)[:room]
    kept = tree.rows[outline.sample(tree.topology, MOST_ROWS - len(dropped))]
    return np.insert(kept, np.linspace(1, len(kept), len(dropped)).astype(np.int64), dropped)


def _columns(
    tree: Clustering, k: int, items: Indices, leaves: Indices
) -> tuple[list[dict[str, Any]], list[list[Any]], int]:
    """The headings and cells of the carried text and the variables, and how many did not fit."""
    carried, values = tree.table.carried, describing_values(tree)
    found: list[tuple[Any, bool, list[Any]]] = []
    total = 0
    if carried is not None:
        total += carried.shape[1]
        for name, column in carried.iloc[items, :MOST_CARRIED].items():
            found.append((name, True, _text_cells(column)))
    if values is not None:
        total += values.shape[1]
        if values.shape[1] > MOST_VARIABLES:
            strongest = strongest_variables(tree.describe(k), MOST_VARIABLES).index
            shown = np.flatnonzero(values.columns.isin(strongest)).tolist()
        else:
            shown = list(range(values.shape[1]))
        for position in shown:
            column = values.iloc[:, position].iloc[leaves]
            is_text = is_categorical(column)
            cells = _text_cells(column) if is_text else _number_cells(column)
            for index in np.flatnonzero(leaves < 0).tolist():
                cells[index] = None
            found.append((column.name, is_text, cells))
    headings = [
        {"name": str(name)[:LONGEST_HEADING], "isText": is_text} for name, is_text, _ in found
    ]
    return headings, [cells for _, _, cells in found], total - len(found)


def _text_cells(column: pd.Series) -> list[str | None]:
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return [None if absent else str(cell) for cell, absent in cells]


def _number_cells(column: pd.Series) -> list[float | None]:
    numbers = column.to_numpy()
    if numbers.dtype.kind == "f" and numbers.dtype.itemsize < 8:
        # Through text, a float32 keeps the few digits that it was typed with.
        numbers = numbers.astype(str)
    return [number if math.isfinite(number) else None for number in numbers.astype(float).tolist()]
