"""Puts the report together: one HTML file with its data, style and script inside."""

from __future__ import annotations

import base64
import hashlib
import os
from importlib import resources
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from gpuhc.support.output import FORMULA_PATTERN, SIGNED_NUMBER_PATTERN, atomic_write
from gpuhc.tree.clustering import Clustering
from gpuhc.tree.scores.scorer import K_MAX
from gpuhc.views.colors import INK, PALETTE, text_color_on
from gpuhc.views.grouping import Grouping, counted, item_word, shortened
from gpuhc.views.maps import map_frame, map_view
from gpuhc.views.outline import Outline, evenly_spaced_leaves
from gpuhc.views.report import words
from gpuhc.views.report.cuts import CutWriter, row_clusters
from gpuhc.views.report.encoding import as_json, rounded
from gpuhc.views.report.rows import MOST_ROWS, page_rows
from gpuhc.views.score_words import sample_words, suggestions
from gpuhc.views.variables import (
    MOST_DEVIATIONS,
    describing_values,
)

MOST_BYTES = 4_800_000
# Kept back from the rows for the script, the style, headings and sentences.
RESERVED_BYTES = 500_000
MOST_TIPS = 1_001
# The slider stops at every k up to the chosen one, unless that lies past this.
MOST_STOPS = 50
MOST_DISTANCE_ROWS = 100
# They share one scope, and each uses only those before it.
SCRIPTS = (
    *("state", "parts", "dendrogram"),
    *("summary", "hierarchy", "choosing", "profile", "map", "data", "main"),
)


def write_report(
    tree: Clustering,
    path: str | os.PathLike[str],
    k: int | None = None,
    *,
    height: float | None = None,
) -> None:
    """Write the page, open at k clusters or at a height (by default, at the suggested k)."""
    with atomic_write(path) as draft:
        # Bytes, since translated line ends would no longer match the script's hash.
        draft.write_bytes(
            _render(
                Grouping.of(tree, tree.suggest_k() if k is None and height is None else k, height)
            ).encode(errors="replace")
        )


def _render(chosen: Grouping) -> str:
    tree = chosen.tree
    n, word = tree.topology.n_leaves, item_word(tree)
    last_k = min(n, max(K_MAX, chosen.k if chosen.k <= MOST_STOPS else 0))
    scores = tree.scores(max(2, last_k))
    best = suggestions(tree, K_MAX)
    stops = sorted({*range(2, last_k + 1), chosen.k, best["silhouette"]})
    groupings = [chosen if k == chosen.k else Grouping.of(tree, k) for k in stops]
    outline = Outline.of(tree.topology, MOST_TIPS)
    writer = CutWriter(tree, outline)
    cuts = [writer.describe(grouping) for grouping in groupings]
    values, found = describing_values(tree), map_view(tree)
    data = {
        "word": word,
        "k": chosen.k,
        "tree": _drawn_tree(outline, Grouping.of(tree, last_k)),
        "cuts": cuts,
        "scores": [
            {"k": int(k)} | {name: rounded(row[name]) for name in scores.columns}
            for k, row in scores.iterrows()
        ],
        "suggested": best,
        "variableCount": 0 if values is None else values.shape[1],
        "variableNames": writer.variable_names,
        "categories": writer.categories,
        "distances": _distances(tree, outline) if values is None else None,
        "mostDeviations": MOST_DEVIATIONS,
        "axes": found.axes,
        "paleColors": [color for color in PALETTE if text_color_on(color) == INK],
        "formulaPattern": FORMULA_PATTERN,
        "signedNumberPattern": SIGNED_NUMBER_PATTERN,
        "command": words.command(tree),
    }

    below_tips = chosen.k > len(outline.tips)
    room = MOST_BYTES - RESERVED_BYTES - len(as_json(data)) - below_tips * 26 * MOST_ROWS
    rows = page_rows(tree, outline, chosen.k, room)
    if below_tips:
        cuts[-1] |= row_clusters(chosen, rows.leaves)
    name_heading = shortened(tree.table.label or word, 200)
    taken = {name_heading, *(column["name"] for column in rows.columns)}
    data |= {
        "rows": rows.rows,
        "frame": rounded(map_frame(found.points[rows.leaves[rows.leaves >= 0]])),
        "columns": rows.columns,
        "sampled": len(rows.rows) < len(tree.table.kept),
        "nameHeading": name_heading,
        "clusterHeading": _unused_heading("cluster", taken),
    }

    mapped = int(np.sum(rows.leaves >= 0))
    map_notes = [f"Shown is a sample of {counted(mapped, word)}."] * (mapped < n)
    map_notes += [f"The axes come {sample_words(tree, found.sampled)}."] * bool(found.sampled)
    score_sample = sample_words(tree, scores.attrs["sampled"])
    suggestion, reason = words.suggestion(tree, scores, best)
    script = '\n"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in SCRIPTS)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(_asset("page.html")).render(
        title=shortened(tree.info.get("source") or "Hierarchical clustering", 200),
        word=word,
        conditions=words.conditions(tree),
        notices=words.notices(tree),
        suggestion=suggestion,
        reason=reason,
        scores_note=score_sample and f"Estimated {score_sample}.",
        map_note=" ".join(map_notes),
        data_note=words.data_note(tree, rows),
        data=as_json(data),
        stylesheet=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return (
        resources.files("gpuhc.views.report").joinpath("assets", name).read_text(encoding="utf-8")
    )


def _unused_heading(heading: str, taken: set[str]) -> str:
    while heading in taken:
        heading = f"new_{heading}"
    return heading


def _drawn_tree(outline: Outline, finest: Grouping) -> dict[str, Any]:
    """The outline, laid out from 0 to 1 so that every cluster of the finest cut can be seen."""
    topology = finest.tree.topology
    numbers = finest.codes_of(outline.tips)
    widths = np.maximum(1, 0.02 * len(numbers) / np.bincount(numbers)[numbers])
    if len(numbers) < topology.n_leaves:
        # A branch that holds most of the rows must not look like one more leaf.
        widths += 0.25 * len(numbers) * topology.sizes[outline.tips] / topology.n_leaves
    edges = np.append(0, np.cumsum(widths)) / widths.sum()
    return {
        "children": outline.children.tolist(),
        "heights": rounded(topology.heights[outline.nodes]),
        "sizes": topology.sizes[outline.nodes].tolist(),
        "edges": rounded(edges),
        "positions": rounded(outline.place((edges[:-1] + edges[1:]) / 2)),
    }


def _distances(tree: Clustering, outline: Outline) -> dict[str, Any]:
    """A small distance matrix in the order of the tree, as shades from 0 to 100."""
    leaves = evenly_spaced_leaves(tree.topology, MOST_DISTANCE_ROWS)
    matrix = tree.scoring.distances(leaves)
    greatest = float(matrix.max())
    return {
        "tips": outline.tips_of(tree.topology, leaves).tolist(),
        "shades": (2 * np.rint(matrix / (greatest or 1) * 50)).astype(int).tolist(),
        "greatest": rounded(greatest),
    }
