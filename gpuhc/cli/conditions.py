"""How a tree was built: the method, and the columns and rows that were used and left out."""

from collections import defaultdict
from typing import Any

from gpuhc.cli.terminal import show_line
from gpuhc.tables.prepare.selection import TEXT_REASON
from gpuhc.tables.read.cells import quoted
from gpuhc.views.grouping import counted

_SCALINGS = {
    "standard": "standardized",
    "robust": "scaled by median and interquartile range",
    None: "not standardized",
}


def show_conditions(info: dict[str, Any]) -> None:
    """Which columns and rows were used and left out, and what was inferred from the file."""
    columns, of_rows = info["columns"], info["target"] == "rows"
    if info["embeddings"] and len(columns) > 1:
        show_line("Used", f"embeddings of {len(columns):,} dimensions")
    elif columns:
        show_line("Used", f"{counted(len(columns), 'column')}: {quoted(columns, 15)}")
    if info["label"] is not None:
        show_line("Names", f"column {quoted([info['label']])}")
    if info["annotations"]:
        show_line("Beside", f"{quoted(info['annotations'], 15)}: shown, but not clustered")
    by_reason = defaultdict(list)
    for name, reason in info["unused_columns"].items():
        by_reason[reason].append(name)
    for reason, names in by_reason.items():
        way_in = ". --categories would cluster on text, and --annotate compare with it"
        pointer = way_in if reason == TEXT_REASON and of_rows and not info["embeddings"] else ""
        show_line("Unused", f"{quoted(names, 15)} ({reason}){pointer}")
    if constant := info["constant_columns"]:
        show_line("Constant", f"{quoted(constant)}: no effect on any distance")
    if info["missing_cells"]:
        show_line("Missing", _missing(info))
    for note in info["notes"]:
        show_line("Note", note)


def _missing(info: dict[str, Any]) -> str:
    cells, dropped = info["missing_cells"], info["dropped_rows"]
    text = f"{counted(sum(cells.values()), 'value')} in {quoted(cells)}."
    if info["missing"] == "pairwise":
        text += " Each pair is compared on the values that both have."
    if info["missing"] == "median":
        text += " Filled with each column's median, or its commonest category."
    if dropped:
        text += f" Left out {counted(len(dropped), 'row')}."
        text += " --missing median or pairwise would keep such rows." * (info["missing"] == "drop")
    return text


def method_line(info: dict[str, Any]) -> str:
    text = f"{info['method']} linkage, {info['metric']} distances"
    if info["log"]:
        text += f", logarithms of {quoted(info['log'])}"
    if info["metric"] not in ("gower", "precomputed", "km", "haversine"):
        text += f", columns {_SCALINGS[info['scaling']]}"
    if info.get("connectivity"):
        text += ", merging only neighbours"
    place, dask = info["backend"], info.get("dask")
    if dask and dask["workers"]:
        place = counted(dask["workers"], "Dask worker")
    elif dask:
        place += f", because {dask['ran_locally']}"
    return f"{text}; on {place}"
