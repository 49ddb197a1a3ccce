"""Everything that the page shows for one stop of its slider."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpuhc.tree.clustering import Clustering
from gpuhc.tree.cut import Cut
from gpuhc.tree.describing.traits import Trait
from gpuhc.tree.evidence.agreement import Agreement
from gpuhc.views.annotations import group_labels
from gpuhc.views.evidence_words import agreement_word, known_groups, stability_word
from gpuhc.views.grouping import Grouping
from gpuhc.views.outline import Indices, Outline
from gpuhc.views.report import words
from gpuhc.views.report.encoding import numbers
from gpuhc.views.report.levels import Level
from gpuhc.views.score_words import score_text
from gpuhc.views.variables import (
    box_limits,
    category_shares,
    describing_values,
    is_categorical,
    mean_and_deviation,
    standard_means,
    strongest_variables,
)

MOST_LISTED_CLUSTERS = 50
MOST_PROFILED_CLUSTERS = 20
MOST_VARIABLES = 24


@dataclass
class CutWriter:
    """Describes cuts, and collects the names of the variables that they turn out to need."""

    tree: Clustering
    outline: Outline
    # By the variable's position in the table.
    variable_names: dict[int, str] = field(default_factory=dict)
    _scales: dict[str, tuple[float, float]] = field(default_factory=dict)

    def describe(self, level: Level, stability: pd.Series | None) -> dict[str, Any]:
        grouping, cut = level.grouping, level.grouping.cut
        listed, profiled = np.arange(1, cut.k + 1), cut.largest(MOST_PROFILED_CLUSTERS)
        if cut.k > MOST_LISTED_CLUSTERS:
            listed = profiled = profiled[np.argsort(-cut.counts[profiled - 1], kind="stable")]
        traits = cut.traits_of(listed)
        titles = zip(cut.numbers[listed - 1].tolist(), cut.titles_of(listed), traits, strict=True)
        return {
            "k": cut.k,
            "titlesAreTraits": any(traits)
            and all(
                number in cut.own_titles or not found or title == ", ".join(map(str, found))
                for number, title, found in titles
            ),
            **self._heights(grouping),
            "clusters": self._clusters(level, listed, profiled, traits, stability),
            "nodeClusters": level.codes[grouping.codes_of(self.outline.nodes)].tolist(),
            "variables": self._variables(cut, profiled),
            "agreements": self._agreements(cut, profiled),
            "verdict": words.verdict(self.tree, cut, stability),
            "cautions": cut.cautions,
            "note": words.clusters_note(self.tree, level, len(listed), stability),
            "command": words.command(self.tree, cut),
        }

    def _heights(self, grouping: Grouping) -> dict[str, Any]:
        """The cut line's place, and the heights between which it gives these clusters."""
        topology, nodes = self.tree.topology, grouping.cut.nodes
        if grouping.height is None or nodes is None or grouping.k == 0:
            return {"height": None, "lowest": None, "highest": None}
        return {
            "height": grouping.height,
            "lowest": numbers(topology.levels[nodes].max()),
            "highest": numbers(topology.levels[topology.parents[nodes]].min()),
        }

    def _clusters(
        self,
        level: Level,
        listed: Indices,
        profiled: Indices,
        traits: list[list[Trait]],
        stability: pd.Series | None,
    ) -> list[dict[str, Any]]:
        cut = level.grouping.cut
        profile, weighted = cut.profile.of(listed), self.tree.sample_weight is not None
        return [
            {
                "code": int(level.codes[code]),
                "weight": numbers(profile.sizes[number]) if weighted else None,
                "silhouette": numbers(profile.silhouettes[number]),
                "stability": None if stability is None else _stability_text(stability[number]),
                "profiled": bool(code in profiled),
                "traits": [
                    [f"{variable}:", quality] if is_category else [quality, variable]
                    for variable, quality, is_category in found
                ],
            }
            for code, number, found in zip(listed, cut.numbers[listed - 1], traits, strict=True)
        ]

    def _variables(self, cut: Cut, profiled: Indices) -> list[dict[str, Any]]:
        """The charts of the strongest variables."""
        tree, values = self.tree, describing_values(self.tree)
        if values is None or cut.k == 0:
            return []
        profile, strength = cut.profile.of(profiled), strongest_variables(cut, MOST_VARIABLES)
        numeric = [name for name in strength.index if not is_categorical(values[name])]
        for name in numeric:
            if name not in self._scales:
                self._scales[name] = mean_and_deviation(tree, values[name])
        scores = standard_means(profile, {name: self._scales[name] for name in numeric})

        variables = []
        for name, eta in strength.items():
            column = int(values.columns.get_loc(name))
            self.variable_names[column] = str(name)
            variable = {"column": column, "eta": numbers(round(eta, 4))}
            if name in numeric:
                quartiles = profile.quartiles[name].to_numpy().reshape(-1, 5)
                variable |= {
                    "means": numbers(profile.means[name]),
                    "scores": numbers(scores[name].round(3)),
                    "quartiles": numbers(quartiles),
                    "limits": numbers(box_limits(quartiles)),
                }
            else:
                shares = category_shares(profile, name)
                variable |= {"categories": list(map(str, shares)), "shares": numbers(shares)}
            variables.append(variable)
        return variables

    def _agreements(self, cut: Cut, profiled: Indices) -> list[dict[str, Any]]:
        found = []
        for name, known in self._known_groups.items():
            if not known[cut.codes > 0].notna().any():
                continue
            agreement = Agreement(cut.codes, known, self.tree.sample_weight)
            table, rand = agreement.table.reindex(profiled, fill_value=0), agreement.adjusted_rand
            text = f"Adjusted Rand index {score_text(rand)}: {agreement_word(rand)}."
            text += " The table adds up weights." * (self.tree.sample_weight is not None)
            if agreement.left_out:
                text += (
                    f" Without a cluster or a group, and so not counted: {agreement.left_out:,}."
                )
            groups = group_labels(self.tree, name, table.columns)
            found.append({"name": name, "words": text, "groups": groups, "counts": numbers(table)})
        return found

    @cached_property
    def _known_groups(self) -> dict[str, pd.Series]:
        """By leaf."""
        annotations = self.tree.prepared.annotations
        if annotations is None:
            return {}
        return {name: annotations[name].iloc[self.tree.rows] for name in known_groups(annotations)}


def _stability_text(jaccard: float) -> str:
    return stability_word(jaccard) + ("" if np.isnan(jaccard) else f" ({score_text(jaccard)})")
