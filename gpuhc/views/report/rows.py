"""The rows that the page holds, with their names and their places on the map."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuhc.tree.clustering import Clustering
from gpuhc.tree.cuts import flat
from gpuhc.views.maps import MapView, map_frame
from gpuhc.views.outline import Floats, Indices, Outline
from gpuhc.views.report.encoding import Parts, indices, numbers

# Up to this many rows the page holds all. Past it, a sample: small if there are no names to find.
MOST_ROWS = 150_000
SAMPLED_NAMES = 100_000
MOST_DOTS = 20_000
# Names are cut to the first of these lengths at which they fit.
_NAME_LENGTHS = (5_000, 500, 200, 120, 80, 50, 30, 15)
_MAP_STEPS, _FARTHEST = 10_000, 10_000_000
# Rows that merge below this share of the tree's height differ only by rounding.
_IDENTICAL = 1e-12


@dataclass(frozen=True)
class HeldRows:
    # In input order.
    items: Indices
    # The leaf of each and the drawn tip that holds it, or -1 for a row that was left out.
    leaves: Indices
    tips: Indices
    # The leaves that are dots on the map.
    mapped: Indices
    # By leaf, its place among these rows, or -1.
    places: Indices

    def pick(self, by_leaf: Indices, absent: int) -> Indices:
        return np.where(self.leaves >= 0, by_leaf[self.leaves], absent)


def hold_rows(tree: Clustering, outline: Outline, wanted: Iterable[Indices]) -> HeldRows:
    """In a sample, the `wanted` leaves come after the dots and before any others."""
    kept, topology = tree.prepared.kept, tree.topology
    items = np.arange(len(kept))
    sample = outline.sample(topology, MOST_DOTS if tree.prepared.names is None else SAMPLED_NAMES)
    if len(kept) > MOST_ROWS:
        needed = pd.unique(np.concatenate([sample[:MOST_DOTS], *wanted]))[:MOST_ROWS]
        leaves = pd.unique(np.concatenate([needed, sample]))[: max(len(needed), len(sample))]
        dropped = np.random.default_rng(0).permutation(np.flatnonzero(~kept))[: MOST_DOTS // 10]
        items = np.sort(np.concatenate([tree.rows[leaves], dropped]))
    leaves = np.where(kept[items], np.searchsorted(tree.rows, items), -1)
    places = np.full(topology.n_leaves, -1)
    places[leaves[leaves >= 0]] = np.flatnonzero(leaves >= 0)
    tips = np.where(leaves >= 0, outline.tips_of(topology, leaves.clip(0)), -1)
    return HeldRows(items, leaves, tips, np.sort(sample[:MOST_DOTS]), places)


def add_names(parts: Parts, tree: Clustering, rows: HeldRows, room: int) -> int | None:
    """Returns the length that names were cut to, or None if all are whole."""
    given = tree.prepared.names
    names = list(map(str if given is None else given.__getitem__, rows.items.tolist()))
    lengths = np.fromiter(map(len, names), np.int64, len(names))
    for length in _NAME_LENGTHS:
        is_last = length == _NAME_LENGTHS[-1]
        # Text packs to about half, so there is no use in trying far more.
        if np.minimum(lengths, length).sum() > 4 * room and not is_last:
            continue
        held = [name if len(name) <= length else f"{name[:length]}…" for name in names]
        if parts.add("names", held, np.inf if is_last else room):
            break
    return length if lengths.max() > length else None


def map_parts(
    tree: Clustering, rows: HeldRows, view: MapView
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The map's frame, and each row's place in the tree and on the map, in whole steps."""
    low, high = frame = map_frame(view.points[rows.mapped])
    step = float((high - low).max()) / _MAP_STEPS or 1.0
    spots = np.rint((view.points - low) / step).clip(-_FARTHEST, _FARTHEST)
    x, y = np.where(rows.leaves >= 0, spots[rows.leaves].T, 0).astype(np.int64).tolist()
    twins = rows.pick(_twin_counts(tree, spots), 1)
    repeated = np.flatnonzero(twins > 1)
    return {
        "frame": numbers(frame),
        "step": step,
        "stretch": view.stretch,
        "axes": view.axes,
        "onGlobe": view.on_globe,
    }, {
        "tips": indices(rows.tips),
        "x": x,
        "y": y,
        "mapped": rows.places[rows.mapped].tolist(),
        "twins": dict(zip(repeated.tolist(), twins[repeated].tolist(), strict=True)),
    }


def _twin_counts(tree: Clustering, spots: Floats) -> Indices:
    """By leaf, how many rows are at no distance from it and on its spot, itself among them."""
    topology = tree.topology
    height = _IDENTICAL * topology.top
    if not (topology.levels[topology.n_leaves :] <= height).any():
        return np.ones(topology.n_leaves, np.int64)
    # A row with missing values can be at no distance from one that lies elsewhere.
    groups = pd.DataFrame(spots).assign(
        branch=flat.label_leaves(topology, flat.cut_nodes(topology, height=height))
    )
    codes = groups.groupby(list(groups), sort=False).ngroup().to_numpy()
    return np.bincount(codes)[codes]
