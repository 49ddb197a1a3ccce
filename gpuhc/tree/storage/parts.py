"""A tree as named plain parts, for its file and for pickle."""

from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gpuhc.distances.methods import find_method
from gpuhc.distances.metrics import Metric, find_metric
from gpuhc.support.settings import Settings
from gpuhc.support.validation import as_weights, count_rows
from gpuhc.tables.prepare.encoding import Encoding
from gpuhc.tables.prepare.matrices import to_host
from gpuhc.tables.prepare.watching import WatchedTable
from gpuhc.tree.clustering import Clustering
from gpuhc.tree.storage.archive import Linked

_Tree = TypeVar("_Tree", bound=Clustering)
_CHECKED_ROWS = 256


class _SavedTable(WatchedTable):
    """The points are made, and data in the user's own file is mapped, only once they are needed."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if isinstance(value, Linked):
            value = vars(self)[name] = value.read()
            self.watch(value.to_numpy() if name == "values" else value)
        elif name == "points" and value is None:
            value = vars(self)[name] = _points_from(self.values, self.encoding)
        return value


def take_apart(tree: Clustering) -> dict[str, Any]:
    table, metric = tree.prepared, tree.metric
    parts = {
        "linkage": tree.linkage,
        "info": tree.info,
        "method": tree.method.name,
        "metric": {
            "name": metric.name,
            "p": metric.p,
            "pairwise": metric.pairwise,
            "function": metric.function is not None,
        },
        "sample_weight": tree.sample_weight,
        "cut.rule": tree.remembered_rule,
        "cut.labels": tree.remembered_labels,
        "cut.titles": list(tree.remembered_titles.items()),
        **_fields("table", table),
        **(_fields("encoding", table.encoding) if table.encoding else {}),
    }
    # Format 1's unasked columns stay in the file that has them, and go into no other.
    del parts["table.encoding"], parts["table.carried"]
    points = to_host(parts["table.points"])
    is_repeated = _can_remake(points, parts["table.values"], table.encoding)
    return parts | {"table.points": None if is_repeated else points}


def put_together(
    kind: type[_Tree],
    parts: dict[str, Any],
    function: Callable[..., float] | None,
    settings: Settings,
) -> _Tree:
    table = _SavedTable(**_section("table", parts), encoding=saved_encoding(parts))
    metric, n = _metric(parts["metric"], function), len(parts["linkage"]) + 1
    points, values, labels = parts["table.points"], parts["table.values"], parts["cut.labels"]
    leaves = {n, int(np.count_nonzero(table.kept))}
    if points is not None and not isinstance(points, Linked):
        leaves.add(count_rows(points, metric.is_given))
    if (points is None or values is not None) and not isinstance(values, Linked):
        leaves.add(len(values))
    by_item = (table.kept, table.names, table.annotations, labels)
    if len(leaves) > 1 or len({len(part) for part in by_item if part is not None}) > 1:
        raise ValueError("its parts have different numbers of rows")
    if not (parts["linkage"][:, 2] >= 0).all():
        raise ValueError("a height is not a distance")
    weights = None if parts["sample_weight"] is None else as_weights(parts["sample_weight"], n)
    method = find_method(parts["method"])
    tree = kind(parts["linkage"], table, dict(parts["info"]), metric, method, settings, weights)
    tree.remembered_rule, tree.remembered_labels = parts["cut.rule"], labels
    tree.remembered_titles = dict(parts["cut.titles"])
    return tree


def saved_encoding(parts: dict[str, Any]) -> Encoding | None:
    section = _section("encoding", parts)
    return Encoding(**section) if section else None


def linked_files(tree: Clustering) -> list[Path]:
    """Where a tree that was just loaded looks for the data that stayed in the user's own file."""
    links = (part for part in vars(tree.prepared).values() if isinstance(part, Linked))
    return [place for link in links for place in link.places]


def _points_from(values: Any, encoding: Encoding | None) -> Any:
    if encoding is None:
        return np.ascontiguousarray(values.to_numpy())
    return encoding.apply(encoding.raw(values))


def _can_remake(points: Any, values: Any, encoding: Encoding | None) -> bool:
    """All rows are encoded alike, so a few tell. Variables may have been scaled in any way."""
    if values is None:
        return False
    rows = slice(None if encoding is None else _CHECKED_ROWS)
    remade = _points_from(values.iloc[rows], encoding)
    return remade.dtype == points.dtype and np.array_equal(remade, points[rows], equal_nan=True)


def _fields(prefix: str, record: Any) -> dict[str, Any]:
    return {f"{prefix}.{field.name}": getattr(record, field.name) for field in fields(record)}


def _section(prefix: str, parts: dict[str, Any]) -> dict[str, Any]:
    split = ((name.partition("."), value) for name, value in parts.items())
    return {name: value for (owner, _, name), value in split if owner == prefix}


def _metric(saved: dict[str, Any], function: Callable[..., float] | None) -> Metric:
    if not saved["function"]:
        return find_metric(saved["name"], saved["p"], pairwise=saved["pairwise"])
    found = find_metric(function or AbsentFunction(saved["name"]), pairwise=saved["pairwise"])
    return replace(found, name=saved["name"])


class AbsentFunction:
    """Stands in for a metric that was a function, since a file holds no code."""

    def __init__(self, name: str) -> None:
        self._name = name.removesuffix("()")

    def __call__(self, *_: Any) -> float:
        raise ValueError(
            f"This needs the tree's metric, the function {self._name}, which a file cannot hold. "
            f"Give it again: gpuhc.load(path, metric={self._name})."
        )
