"""What `cluster` and `compare` print: the result, what was used and what was left out."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuhc.cli.cutting import Cut
from gpuhc.cli.results import item_names
from gpuhc.cli.terminal import as_options, show, show_table
from gpuhc.tables.prepare.selection import TEXT_REASON
from gpuhc.tables.read.cells import quoted

if TYPE_CHECKING:
    import pandas as pd

    from gpuhc.api.tree import Tree

_MOST_CLUSTERS = 20
_MOST_MEMBERS = 4


def as_json(tree: Tree, cut: Cut, files: list[Path], failures: list[str]) -> dict[str, Any]:
    table = tree.table
    sizes = np.bincount(cut.labels)[1:]
    return {
        **tree.info,
        "notes": [as_options(note) for note in tree.info["notes"]],
        "rows": len(table.kept),
        "clustered": int(table.kept.sum()),
        "k": len(sizes),
        "height": cut.where.get("height"),
        "suggested": cut.suggested,
        "tie": cut.tie,
        "sizes": sizes,
        "files": {path.name: str(path) for path in files},
        "failures": failures,
    }


def show_summary(tree: Tree, cut: Cut, files: list[Path]) -> None:
    info, table = tree.info, tree.table
    item = "row" if table.target == "rows" else "variable"
    sizes = np.bincount(cut.labels)[1:]
    height = f" at height {cut.where['height']:g}" if "height" in cut.where else ""
    show(
        f"{_count(len(sizes), 'cluster')}{height} among {_count(int(sizes.sum()), item)} "
        f"of {info['source']}",
        "bold",
    )
    for remark in cut.remarks:
        show(remark)
    show()
    _show_clusters(tree, cut.labels, sizes, item)
    show()
    _show_line("Method", _method(info))
    show_conditions(info)
    _show_line("Wrote", f"{', '.join(path.name for path in files)} in {files[0].parent}")


def ranking_as_json(ranking: pd.DataFrame) -> dict[str, Any]:
    return {"ranking": ranking.to_dict("records"), **ranking.attrs}


def show_ranking(ranking: pd.DataFrame) -> None:
    headers = ["Method", "Metric", "Fit", "Coefficient", "k", "Silhouette", "Largest"]
    rows = (
        (
            row.method,
            row.metric,
            f"{row.cophenetic_correlation:.3f}",
            f"{row.coefficient:.3f}",
            row.k,
            f"{row.silhouette:.3f}",
            f"{row.largest:.0%}",
        )
        for row in ranking.itertuples()
    )
    show_table(headers, rows, text=headers[:2])
    show()
    show("Fit is the cophenetic correlation, and Largest the share of the largest of k clusters.")
    if ranking["metric"].nunique() > 1:
        show("Only Fit can be compared across metrics.")
    if sampled := ranking["sampled"].max():
        show(f"The scores come from a sample of {sampled:,} rows.")
    if skipped := ranking.attrs["skipped"]:
        pairs = ", ".join(f"{method} on {metric}" for method, metric in skipped)
        show(f"Skipped {pairs}: only for Euclidean distances between rows.")
    # Metrics that take categories use other columns than the rest.
    by_columns = {tuple(info["columns"]): info for info in ranking.attrs["info"].values()}
    for info in by_columns.values():
        show()
        if len(by_columns) > 1:
            _show_line("Metric", info["metric"])
        show_conditions(info)


def _show_clusters(tree: Tree, labels: Any, sizes: Any, item: str) -> None:
    names = item_names(tree)
    rows = []
    for cluster in [*range(1, min(len(sizes), _MOST_CLUSTERS) + 1), 0]:
        if not (members := np.flatnonzero(labels == cluster)).size:
            continue
        first = [names[row] for row in members[:_MOST_MEMBERS]]
        shown = ", ".join(name if len(name) <= 30 else name[:27] + "..." for name in first)
        more = ", ..." if members.size > len(first) else ""
        share = f"{members.size / sizes.sum():.0%}" if cluster else "left out"
        rows.append((cluster, f"{members.size:,}", share, shown + more))
    show_table(["Cluster", f"{item.title()}s", "Share", "Members"], rows, text=["Members"])
    if len(sizes) > _MOST_CLUSTERS:
        show(f"and {_count(len(sizes) - _MOST_CLUSTERS, 'more cluster')}")


def show_conditions(info: dict[str, Any]) -> None:
    """Which columns and rows were used and left out, and what was inferred from the file."""
    columns, of_rows = info["columns"], info["target"] == "rows"
    if columns:
        _show_line("Used", f"{_count(len(columns), 'column')}: {quoted(columns, 15)}")
    if info["label"] is not None:
        _show_line("Names", f"column {quoted([info['label']])}")
    by_reason = defaultdict(list)
    for name, reason in info["unused_columns"].items():
        by_reason[reason].append(name)
    for reason, names in by_reason.items():
        way_in = ". --metric gower would use text as categories"
        pointer = way_in if reason == TEXT_REASON and of_rows else ""
        _show_line("Unused", f"{quoted(names, 15)} ({reason}){pointer}")
    if constant := info["constant_columns"]:
        _show_line("Constant", f"{quoted(constant)}: no effect on any distance")
    if info["missing_cells"]:
        _show_line("Missing", _missing(info))
    for note in info["notes"]:
        _show_line("Note", as_options(note))


def _missing(info: dict[str, Any]) -> str:
    cells, dropped = info["missing_cells"], info["dropped_rows"]
    text = f"{_count(sum(cells.values()), 'value')} in {quoted(cells)}."
    if info["missing"] == "pairwise":
        text += " Each pair is compared on the values that both have."
    if dropped:
        text += f" Left out {_count(len(dropped), 'row')}."
        text += " --missing pairwise would keep such rows." * (info["missing"] == "drop")
    return text


def _method(info: dict[str, Any]) -> str:
    text = f"{info['method']} linkage, {info['metric']} distances"
    if info["metric"] not in ("gower", "precomputed"):
        text += f", columns {'' if info['standardized'] else 'not '}standardized"
    place, dask = info["backend"], info.get("dask")
    if dask and dask["workers"]:
        place = _count(dask["workers"], "Dask worker")
    elif dask:
        place += f", because {dask['ran_locally']}"
    return f"{text}; on {place}"


def _show_line(heading: str, text: str) -> None:
    show(f"{heading + ':':10} {text}")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
