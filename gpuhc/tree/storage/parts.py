"""A tree as named plain parts, for its file and for pickle."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np

from gpuhc.distances.methods import find_method
from gpuhc.distances.metrics import Metric, find_metric
from gpuhc.support.validation import as_weights, count_rows
from gpuhc.tables.prepare.encoding import Encoding
from gpuhc.tables.prepare.matrices import to_host
from gpuhc.tables.prepare.prepared import PreparedTable
from gpuhc.tree.clustering import Clustering
from gpuhc.tree.storage.archive import Linked, stays_in_its_file


class _SavedTable(PreparedTable):
    """Data that stayed in the user's own file is checked and mapped only once it is needed."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if isinstance(value, Linked):
            value = vars(self)[name] = value.read()
        elif name == "points" and value is None and self.encoding and self.values is not None:
            value = vars(self)[name] = self.encoding.apply(self.values.to_numpy())
        return value


def take_apart(tree: Clustering) -> dict[str, Any]:
    table, metric = tree.table, tree.metric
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
        **_fields("table", table),
        **(_fields("encoding", table.encoding) if table.encoding else {}),
    }
    del parts["table.encoding"]
    # Scaled points would be as large as the file that they can be made from again.
    values = table.values if table.encoding and not table.encoding.categories else None
    if values is not None and stays_in_its_file(values.to_numpy()):
        return parts | {"table.points": None}
    return parts | {"table.points": to_host(table.points)}


def put_together(parts: dict[str, Any], function: Callable[..., float] | None) -> dict[str, Any]:
    """The arguments of `Tree`, but for the settings."""
    encoding = _section("encoding", parts)
    table = _SavedTable(
        **_section("table", parts), encoding=Encoding(**encoding) if encoding else None
    )
    metric, n = _metric(parts["metric"], function), len(parts["linkage"]) + 1
    counts = {int(np.count_nonzero(table.kept))}
    if not any(isinstance(parts[name], Linked) for name in ("table.points", "table.values")):
        counts.add(count_rows(table.points, metric.name == "precomputed"))
    if counts != {n} or len(table.names or table.kept) != len(table.kept):
        raise ValueError("its parts have different numbers of rows")
    if not (parts["linkage"][:, 2] >= 0).all():
        raise ValueError("a height is not a distance")
    weights = parts["sample_weight"]
    return {
        "linkage": parts["linkage"],
        "table": table,
        "info": dict(parts["info"]),
        "metric": metric,
        "method": find_method(parts["method"]),
        "sample_weight": None if weights is None else as_weights(weights, n),
    }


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
