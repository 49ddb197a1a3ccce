"""The colours of the `annotate=` columns, the same in every figure."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count, cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuhc.tree.clustering import Clustering
from gpuhc.views.evidence_words import holds_groups
from gpuhc.views.outline import Indices

# Unlike the clusters' colours, so that a group is not taken for a cluster.
_GROUP_COLORS = (
    *("#332288", "#ddcc77", "#44aa99", "#cc6677", "#88ccee", "#117733", "#aa4499", "#ff9d3a"),
    *("#882255", "#a6d854", "#1a1a1a", "#f7b6d2", "#0a84e0", "#999933", "#e6261f", "#b39ddb"),
    *("#7a4a12", "#fff05a", "#00d9c0", "#4d6a79"),
)
_OTHER = "#b4b9c0"
# The dark end of each numeric annotation's shades.
_SHADE_ENDS = ((0, 88, 36), (74, 20, 134), (140, 45, 4), (8, 69, 148))
_PALE, _SHADES = (236, 238, 234), 32


class ColorKey(NamedTuple):
    name: str
    # By leaf, an index into `colors`, or -1 where the value is missing.
    codes: Indices
    colors: list[str]
    # A label for each colour. Numbers have none, and are shaded between `limits`.
    labels: list[str]
    limits: tuple[float, float] | None = None


def color_keys(tree: Clustering) -> list[ColorKey]:
    """One for each annotation that colours can show, which one that names the rows is not."""
    annotations, keys = tree.prepared.annotations, []
    turns, ends = count(), cycle(_SHADE_ENDS)
    for name, column in () if annotations is None else annotations.iloc[tree.rows].items():
        if pd.api.types.is_float_dtype(column) and not holds_groups(column):
            if np.isfinite(column).any():
                keys.append(_shaded(str(name), column, next(ends)))
        elif 0 < column.nunique() <= max(len(_GROUP_COLORS), column.count() / 2):
            codes, labels, has_others = _groups(tree, column)
            colors = [_GROUP_COLORS[next(turns) % len(_GROUP_COLORS)] for _ in labels]
            others = [_OTHER] * has_others, ["others"] * has_others
            keys.append(ColorKey(str(name), codes, colors + others[0], labels + others[1]))
    return keys


def group_labels(tree: Clustering, name: str, groups: Iterable[Any]) -> list[str]:
    """Some values of an annotation, each as its first row typed it: 1999 and 007 are not floats."""
    prepared = tree.prepared
    assert prepared.annotations is not None
    column = prepared.annotations[name]
    if not pd.api.types.is_float_dtype(column):
        return [str(group) for group in groups]
    if prepared.as_typed is None or name not in prepared.as_typed:
        return [f"{group:.15g}" for group in groups]
    items = [int((column == group).argmax()) for group in groups]
    return [cell.removesuffix(".0") for cell in prepared.cells(items, [name])[name]]


def _groups(tree: Clustering, column: pd.Series) -> tuple[Indices, list[str], bool]:
    """The commonest groups keep a code of their own, and the rest share the next."""
    codes, groups = pd.factorize(column, sort=True)
    common = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[: len(_GROUP_COLORS)]
    common.sort()
    recoded = np.append(np.full(len(groups), len(common)), -1)
    recoded[common] = np.arange(len(common))
    labels = group_labels(tree, column.name, groups[common])
    return recoded[codes], labels, len(common) < len(groups)


def _shaded(name: str, column: pd.Series, end: tuple[int, ...]) -> ColorKey:
    values = column.to_numpy(float)
    present = np.isfinite(values)
    # A few extreme values would leave all others pale.
    low, high = np.quantile(values[present], [0.01, 0.99], method="nearest")
    if low == high:
        low, high = values[present].min(), values[present].max()
    shares = (np.where(present, values, low) - low) / ((high - low) or 1)
    codes = np.where(present, np.clip(shares * _SHADES, 0, _SHADES - 1), -1).astype(np.int64)
    shades = np.linspace(_PALE, end, _SHADES).round().astype(np.uint8)
    colors = ["#" + shade.tobytes().hex() for shade in shades]
    return ColorKey(name, codes, colors, [], (float(low), float(high)))
