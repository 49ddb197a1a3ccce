"""What the page draws at every k: the top of the tree, the annotations and the distances."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpuhc.tree.clustering import Clustering
from gpuhc.tree.cut import Cut
from gpuhc.views.annotations import color_keys
from gpuhc.views.outline import Indices, Outline, drawn_heights
from gpuhc.views.report.encoding import Parts, indices, numbers
from gpuhc.views.report.palette import Palette
from gpuhc.views.report.rows import HeldRows

MOST_ANNOTATIONS = 6
_SHADES = 50


def drawn_tree(tree: Clustering, outline: Outline, finest: Cut) -> dict[str, Any]:
    """The outline, laid out from 0 to 1 so that every cluster of the finest cut can be seen."""
    topology, tips = tree.topology, outline.tips
    codes = finest.codes[topology.first_leaves[tips]]
    widths = np.maximum(1, min(0.02, 1 / max(finest.k, 1)) * len(tips) / np.bincount(codes)[codes])
    if len(tips) < topology.n_leaves:
        # A branch that holds most of the rows must not look like one more leaf.
        widths += len(tips) * topology.sizes[tips] / topology.n_leaves
    edges = np.append(0, np.cumsum(widths)) / widths.sum()
    return {
        "children": outline.children.tolist(),
        "heights": numbers(topology.heights[outline.nodes]),
        "top": float(topology.top),
        "rootHeight": float(drawn_heights(topology, outline.nodes).max()),
        "sizes": topology.sizes[outline.nodes].tolist(),
        "edges": edges.round(7).tolist(),
        "positions": outline.place((edges[:-1] + edges[1:]) / 2).round(7).tolist(),
    }


def add_annotations(
    parts: Parts, tree: Clustering, outline: Outline, rows: HeldRows, palette: Palette
) -> list[dict[str, Any]]:
    """Each annotation's colours, with a code for each row and the commonest in each tip."""
    found = []
    for place, key in enumerate(color_keys(tree)[:MOST_ANNOTATIONS]):
        tips = outline.tips_of(tree.topology, np.arange(tree.topology.n_leaves))
        slots = len(key.colors) + 1
        counts = np.bincount(tips * slots + key.codes + 1, minlength=len(outline.tips) * slots)
        parts.add(part := f"annotation-{place}", indices(rows.pick(key.codes, -1)))
        found.append(
            {
                "name": key.name,
                "part": part,
                "colors": palette.places(key.colors),
                "categories": key.labels,
                "limits": key.limits,
                "tipCodes": indices(counts.reshape(-1, slots).argmax(axis=1) - 1),
            }
        )
    return found


def distance_shades(tree: Clustering, leaves: Indices, rows: HeldRows) -> dict[str, Any]:
    """The distances among a few leaves, as shades from 0 to 100."""
    matrix = tree.scoring.distances(leaves)
    apart = matrix[np.triu_indices(len(leaves), 1)]
    apart = apart[np.isfinite(apart)]
    # In many dimensions all distances are alike, and shades from 0 would be one grey.
    low, high = np.quantile(apart, [0.01, 0.99]) if len(apart) else (0.0, 0.0)
    low = low if low < high else 0.0
    shares = ((matrix - low) / ((high - low) or 1)).clip(0, 1)
    return {
        "rows": rows.places[leaves].tolist(),
        "shades": (100 // _SHADES * np.rint(shares * _SHADES)).astype(int).tolist(),
        "lowest": numbers(low),
        "highest": numbers(high),
    }
