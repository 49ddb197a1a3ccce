"""Rows with their clusters, and a sheet that describes the clusters, to hand to someone else."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gpuhc.kernels.arrays import HostArray
from gpuhc.support.output import make_way, refuse_overwriting
from gpuhc.tables.prepare.sources import as_source
from gpuhc.tables.read.cells import MISSING_CATEGORY, TEXT
from gpuhc.tables.read.table import Table
from gpuhc.tree.clustering import Clustering
from gpuhc.tree.cut import Cut
from gpuhc.tree.storage.sheets import PARQUET, WORKBOOK, Sheet, table_format, write_sheets

_MOST_VARIABLES = 100
# The sheet of a cut into more clusters has no variables or silhouettes, which nobody would read.
_MOST_PROFILED = 1000


def label_columns(tree: Clustering, cuts: Sequence[Cut], describe: bool | None) -> pd.DataFrame:
    """Titles and representatives come by themselves where a number alone would say too little."""
    if describe is None:
        describe = has_named_embeddings(tree) or len(cuts) > 1 or bool(cuts[0].own_titles)
    if describe:
        return tree.table(list(cuts) if len(cuts) > 1 else cuts[0]).drop(columns="name")
    return pd.DataFrame({heading("cluster", cut, cuts): cut.labels for cut in cuts})


def has_named_embeddings(tree: Clustering) -> bool:
    return tree.has_embeddings and tree.prepared.label is not None


def heading(stem: str, cut: Cut, cuts: Sequence[Cut]) -> str:
    return stem if len(cuts) == 1 else f"{stem}_{cut.k}"


def titles_by_row(cut: Cut, numbers: HostArray) -> list[str]:
    """Only the clusters that occur are given a title, and label 0 has none."""
    used = np.unique(numbers[numbers > 0])
    titles = dict(
        zip(used.tolist(), cut.titles_of(np.searchsorted(cut.numbers, used) + 1), strict=True)
    )
    return [titles.get(number, "") for number in numbers.tolist()]


def item_names(tree: Clustering) -> list[str]:
    return tree.prepared.names or [str(item) for item in range(len(tree.prepared.kept))]


def own_rows(tree: Clustering, source: Any, suffix: str) -> Sheet:
    """The clustered items: the input's whole rows if there are any, or else their names."""
    prepared = tree.prepared
    header = prepared.label or ("name" if "unlisted" in tree.info else "row")
    names = Sheet([header], [np.array(item_names(tree), TEXT)])
    if not isinstance(source, Table) or prepared.encoding is None:
        return names
    rows = whole_rows(source, suffix)
    if prepared.label in (None, *source.columns) or source.index is not None:
        return rows
    return Sheet([header, *rows.headers], [*names.columns, *rows.columns])  # from a file of names


def whole_rows(source: Table, suffix: str) -> Sheet:
    """A text file gets the cells as typed. No cell can hold an embedding, but for Parquet's."""
    cells = partial(_typed, source) if suffix in (*WORKBOOK, *PARQUET) else source.text
    named = zip(source.headers or source.columns, source.columns, strict=True)
    shown = [pair for pair in named if suffix in PARQUET or not source.is_vectors(pair[1])]
    headers, columns = [header for header, _ in shown], [cells(name) for _, name in shown]
    if source.index is not None:
        index = pd.Series(source.index.to_flat_index())
        headers, columns = [str(source.index.name or ""), *headers], [index, *columns]
    return Sheet(headers, columns) if columns else numbered_rows(source.length)


def _typed(source: Table, name: str) -> pd.Series:
    """A text file has no types. Plain numbers become numbers, and such as 007 stay text."""
    cells = source.typed(name)
    if source.columns[name].dtype != TEXT:
        return cells
    present, mark = cells[~cells.isin(MISSING_CATEGORY)].dropna().astype(str), source.decimal
    fraction = rf"(?:[{mark}][0-9]+)?" if mark else ""
    if not present.str.fullmatch(rf"-?(?:0|[1-9][0-9]{{0,14}}){fraction}(?:e[+-][0-9]+)?").all():
        return cells
    numbers = present.str.replace(",", ".").astype(float).reindex(cells.index)
    return numbers.convert_dtypes()


def numbered_rows(count: int) -> Sheet:
    return Sheet(["row"], [np.arange(count)])


def joined(rows: Sheet, added: pd.DataFrame) -> Sheet:
    more = Sheet.of(added)
    headers = [*make_way(rows.headers, more.headers), *more.headers]
    return Sheet(headers, [*rows.columns, *more.columns])


def write_tree_labels(
    path: str | os.PathLike[str], tree: Clustering, cuts: Sequence[Cut], rows: Any
) -> None:
    """`rows` is the table that was clustered, or None for the names alone."""
    if isinstance(rows, str | os.PathLike):
        refuse_overwriting([rows], [path])
    source, suffix = None if rows is None else as_source(rows), table_format(path)
    if isinstance(source, Table) and tree.prepared.encoding is not None:
        _check_same_rows(tree, source)
    added = label_columns(tree, cuts, describe=True)
    write_labels(path, joined(own_rows(tree, source, suffix), added), tree, cuts)


def _check_same_rows(tree: Clustering, source: Table) -> None:
    prepared, count = tree.prepared, len(tree.prepared.kept)
    is_same = source.length == count
    if is_same and prepared.names is not None and prepared.label in source.columns:
        is_same = source.text(str(prepared.label)).tolist() == prepared.names
    if not is_same:
        raise ValueError(
            f"rows= must be the {count:,} rows that were clustered, in their order. "
            "For other rows, use predict."
        )


def write_labels(
    path: str | os.PathLike[str],
    rows: Sheet,
    tree: Clustering,
    cuts: Sequence[Cut],
    stability: pd.Series | None = None,
) -> None:
    """A workbook also gets a sheet for each cut. `stability` is that of the first."""
    sheets = {"Rows": rows}
    for cut in cuts if table_format(path) in WORKBOOK else ():
        described = describe_clusters(tree, cut, stability if cut is cuts[0] else None)
        sheets[heading("Clusters", cut, cuts)] = described
    write_sheets(path, sheets)


def describe_clusters(tree: Clustering, cut: Cut, stability: pd.Series | None) -> Sheet:
    """A row for each cluster: its title, how large and how sound it is, and typical values."""
    profile = cut.profile
    columns: dict[str, Any] = {
        "cluster": cut.numbers,
        "title": np.array(list(cut.titles.values()), TEXT),
        f"{cut.leaves.noun}s": cut.counts,
        "share (%)": (100 * profile.sizes / profile.sizes.sum()).round(1),
        "representative": profile.medoids,
    }
    if 1 < cut.k <= _MOST_PROFILED:
        columns["silhouette"] = profile.silhouettes.round(2)
    if stability is not None:
        columns["stability"] = stability.round(2)
    if cut.k <= _MOST_PROFILED and tree.prepared.target == "rows" and not tree.has_embeddings:
        columns |= _typical_values(cut)
    return Sheet(list(columns), list(columns.values()))


def _typical_values(cut: Cut) -> dict[str, pd.Series]:
    """The variables that part the clusters best come first."""
    profile, found = cut.profile, {}
    medians = profile.quartiles.xs(0.5, level="quantile")
    for name in profile.eta_squared.fillna(0).nlargest(_MOST_VARIABLES).index:
        if name in medians:
            found[f"{name} (mean)"] = profile.means[name].map(_for_reading)
            found[f"{name} (median)"] = medians[name].map(_for_reading)
        else:
            shares = profile.shares[name].fillna(0)
            most = shares.max(axis=1)
            found[f"{name} (most common)"] = shares.idxmax(axis=1).where(most > 0)
            found[f"{name} (% with it)"] = (100 * most).round(1)
    return found


def _for_reading(value: float) -> float:
    return round(value, 2) if abs(value) >= 100 else float(f"{value:.5g}")
