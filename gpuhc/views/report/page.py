"""Puts the report together: one HTML file with its data, style and script inside."""

from __future__ import annotations

import base64
import hashlib
import os
from importlib import resources
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

from gpuhc.support.output import FORMULA_PATTERN, SIGNED_NUMBER_PATTERN, atomic_write
from gpuhc.tree.clustering import Clustering
from gpuhc.tree.cut import Cut
from gpuhc.views.grouping import Grouping, item_word, shortened
from gpuhc.views.maps import map_view
from gpuhc.views.outline import Outline, evenly_spaced_leaves
from gpuhc.views.report import pictures, words
from gpuhc.views.report.columns import add_columns, name_ranks
from gpuhc.views.report.cuts import CutWriter
from gpuhc.views.report.encoding import Parts
from gpuhc.views.report.levels import Level, outline_of, topic_cuts, typical_leaves
from gpuhc.views.report.palette import Palette
from gpuhc.views.report.rows import add_names, hold_rows, map_parts
from gpuhc.views.report.stops import MOST_STOPS, Stops, choose_stops
from gpuhc.views.variables import MOST_DEVIATIONS, describing_values

# Of the data. The script, the style and the sentences take the rest of 10 MB.
MOST_BYTES = 9_500_000
# Names come first. Of what they leave, the other columns get no more than this.
MOST_COLUMN_BYTES = 4_000_000
# Past this many rows, the data is packed.
MOST_PLAIN_ROWS = 1_000
MOST_TIPS = 1_001
MOST_DISTANCE_ROWS = 100
STYLES = ("page", "controls", "tables", "charts")
# They share one scope, and only the last sets anything going.
SCRIPTS = (
    *("load", "elements", "formats", "model", "state", "selection", "clusters", "charts"),
    *("tooltip", "layout", "dendrogram", "gestures", "cutline", "scatter", "stepper"),
    *("summary", "known", "outline", "hierarchy", "choosing", "panels", "radar", "distances"),
    *("profile", "map", "data", "download", "search", "main"),
)


def write_report(
    tree: Clustering,
    path: str | os.PathLike[str],
    cut: Cut,
    by: str = "silhouette",
    stability: pd.Series | None = None,
) -> None:
    """Write the page, open at `cut`. `by` is the rule for its suggestion."""
    with atomic_write(path) as draft:
        script = "\n" + "\n".join(_asset(f"{name}.js") for name in SCRIPTS)
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        page = environment.from_string(_asset("page.html")).render(
            _Page(tree, choose_stops(tree, cut, by), stability).fields(),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        # Bytes, since translated line ends would no longer match the script's hash.
        draft.write_bytes(page.encode(errors="replace"))


class _Page:
    def __init__(self, tree: Clustering, stops: Stops, stability: pd.Series | None) -> None:
        self.tree, self.stops, self.stability = tree, stops, stability
        self.outline, self.topics = Outline.of(tree.topology, MOST_TIPS), topic_cuts(tree)
        self.values = describing_values(tree)
        # Without variables, the clusters are profiled by the distances among a few leaves.
        self.compared = evenly_spaced_leaves(tree.topology, MOST_DISTANCE_ROWS)
        self.cuts = stops.cuts
        typical = {
            cut: typical_leaves(tree, cut, cut is stops.own) for cut in [*self.cuts, *self.topics]
        }
        largest_first = (
            typical[cut].leaves[np.argsort(-cut.counts, kind="stable")]
            for cut in sorted(typical, key=lambda cut: cut.k)
        )
        self.rows = hold_rows(tree, self.outline, [self.compared, *largest_first])
        self.levels = [
            Level(Grouping(tree, cut), typical[cut], self.rows)
            for cut in [*self.cuts, *self.topics]
        ]
        self.own_level = self.levels[stops.place(stops.own)]
        self.parts, self.palette = Parts(len(self.rows.items) > MOST_PLAIN_ROWS), Palette()

    def fields(self) -> dict[str, Any]:
        """Fill the parts, the most needed first, and return all that the template takes."""
        tree, rows, parts, stops = self.tree, self.rows, self.parts, self.stops
        view = map_view(tree)
        frame, places = map_parts(tree, rows, view)
        parts.add("rows", places | {"nameRanks": name_ranks(tree, rows)})
        for place, level in enumerate(self.levels):
            parts.add(f"level-{place}", level.part(self.palette))
        annotations = pictures.add_annotations(parts, tree, self.outline, rows, self.palette)
        writer = CutWriter(tree, self.outline)
        cuts = [self._describe(writer, place) for place in range(len(self.cuts))]
        parts.add("cuts", cuts)
        longest_name = add_names(parts, tree, rows, MOST_BYTES - parts.size)
        room = min(MOST_BYTES - parts.size, MOST_COLUMN_BYTES)
        columns = add_columns(parts, tree, stops.own, rows, room)
        facts: dict[str, Any] = {
            "map": frame,
            "annotations": annotations,
            "columns": columns.described,
        }
        facts |= {"variableNames": writer.variable_names, "longestName": longest_name}
        parts.add("report", self._facts() | facts)

        suggestion, reason = words.suggestion(tree, stops)
        styles = [*(_asset(f"{name}.css") for name in STYLES), self.palette.css()]
        return {
            "title": shortened(tree.info.get("source") or "Hierarchical clustering", 200),
            "word": item_word(tree),
            "has_known_groups": any(cut["agreements"] for cut in cuts),
            "is_large": tree.topology.n_leaves > MOST_TIPS,
            "on_globe": view.on_globe,
            "has_squares": "within_ss" in stops.scores,
            "conditions": words.conditions(tree),
            "notices": words.notices(tree),
            "suggestion": suggestion,
            "reason": reason,
            "scores_note": words.scores_note(tree, stops),
            "outline_note": words.outline_note(tree, self.own_level.is_whole),
            "map_note": words.map_note(tree, view, rows),
            "data_note": words.data_note(tree, rows, columns.omitted, longest_name),
            "parts": parts,
            "stylesheet": Markup("\n".join(styles)),
        }

    def _describe(self, writer: CutWriter, place: int) -> dict[str, Any]:
        cut, level = self.cuts[place], self.levels[place]
        described = writer.describe(level, self.stability if level is self.own_level else None)
        outline = [
            place if part is cut else len(self.cuts) + self.topics.index(part)
            for part in outline_of(cut, self.topics)
        ]
        return described | {"outline": outline, "isScored": self.stops.is_scored(cut)}

    def _facts(self) -> dict[str, Any]:
        tree, stops, own = self.tree, self.stops, self.stops.own
        scores = stops.scores
        finest = [cut for cut in stops.slider if cut.k <= MOST_STOPS] or stops.slider
        given = own.own_titles.keys() & set(own.numbers.tolist())
        has_elbow = "within_ss" in scores and len(scores) > 2
        return {
            # A reload keeps the reader's choices, unless the file is another by then.
            "id": hashlib.sha256(repr(self.parts.texts["cuts"]).encode()).hexdigest()[:16],
            "word": item_word(tree),
            "rowCount": len(tree.prepared.kept),
            "isNamed": tree.prepared.names is not None,
            "tree": pictures.drawn_tree(tree, self.outline, finest[-1]),
            "levelCount": len(self.levels),
            "stopCount": len(stops.slider),
            "ownCut": stops.place(own),
            "suggestedCut": stops.place(stops.suggested),
            "givenTitles": [
                [
                    int(self.own_level.codes[own.numbers.searchsorted(number) + 1]),
                    own.own_titles[number],
                ]
                for number in sorted(given)
            ],
            "scores": stops.score_rows(),
            "elbow": tree.suggest_k("elbow", int(scores.index[-1])) if has_elbow else None,
            "variableCount": 0 if self.values is None else self.values.shape[1],
            "distances": None
            if self.values is not None
            else pictures.distance_shades(tree, self.compared, self.rows),
            "mostDeviations": MOST_DEVIATIONS,
            "formulaPattern": FORMULA_PATTERN,
            "signedNumberPattern": SIGNED_NUMBER_PATTERN,
        }


def _asset(name: str) -> str:
    folder = resources.files("gpuhc.views.report")
    return folder.joinpath("assets", name).read_text(encoding="utf-8")
