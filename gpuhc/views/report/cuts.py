"""Everything that the page shows for each stop of its slider."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuhc.tree.clustering import Clustering
from gpuhc.tree.cuts import flat
from gpuhc.views.grouping import Grouping, Indices, counted, item_word, shortened
from gpuhc.views.outline import Outline
from gpuhc.views.report.encoding import rounded
from gpuhc.views.score_words import sample_words, score_text, structure_words
from gpuhc.views.variables import (
    box_limits,
    common_categories,
    describing_values,
    is_categorical,
    mean_and_deviation,
    standard_means,
    strongest_variables,
)

MOST_LISTED_CLUSTERS = 50
MOST_PROFILED_CLUSTERS = 20
MOST_VARIABLES = 24
MOST_TRAITS = 3
# How far a cluster's mean must lie from the overall one, in standard deviations, to be named.
NOTABLE = 0.5
# Splitting off a few outliers earns a high silhouette, and finds no groups.
DOMINANT = 0.95


@dataclass
class CutWriter:
    """Describes cuts, and collects the names of the variables that they turn out to need."""

    tree: Clustering
    outline: Outline
    # By the variable's position in the table.
    variable_names: dict[int, str] = field(default_factory=dict)
    categories: dict[int, list[str]] = field(default_factory=dict)
    _scales: dict[str, tuple[float, float]] = field(default_factory=dict)
    _common: dict[str, list[str]] = field(default_factory=dict)

    def describe(self, grouping: Grouping) -> dict[str, Any]:
        topology, k = self.tree.topology, grouping.k
        listed = grouping.largest(MOST_LISTED_CLUSTERS)
        profiled = grouping.largest(MOST_PROFILED_CLUSTERS)
        node_clusters = grouping.codes_of(self.outline.nodes)
        variables, traits = self._variables(k, listed, profiled)
        colored = np.unique(np.concatenate([[0], listed, node_clusters]))
        cut = {
            "k": k,
            "height": rounded(grouping.height),
            # The heights between which the cut line gives this k.
            "lowest": rounded(topology.levels[-k]),
            "highest": rounded(topology.levels[1 - k]) if k > 1 else None,
            "clusters": self._clusters(grouping, listed, profiled, traits),
            "nodeClusters": node_clusters.tolist(),
            "colors": [[number, grouping.colors[number]] for number in colored.tolist()],
            "variables": variables,
        }
        return cut | self._words(grouping, listed)

    def _clusters(
        self, grouping: Grouping, listed: Indices, profiled: Indices, traits: dict[int, Any]
    ) -> list[dict[str, Any]]:
        profile = self.tree.profile(grouping.k)
        drawn = {node: index for index, node in enumerate(self.outline.nodes.tolist())}
        weighted = self.tree.sample_weight is not None
        return [
            {
                "number": number,
                "node": drawn.get(int(grouping.cut.nodes[number - 1])),
                "size": int(grouping.sizes[number - 1]),
                "weight": rounded(profile.sizes[number]) if weighted else None,
                "silhouette": rounded(profile.silhouettes[number]),
                "medoid": shortened(profile.medoids[number], 60),
                "profiled": bool(number in profiled),
                "traits": traits.get(number, []),
            }
            for number in listed.tolist()
        ]

    def _words(self, grouping: Grouping, listed: Indices) -> dict[str, str]:
        tree, k = self.tree, grouping.k
        profile = tree.profile(k)
        sample = sample_words(tree, profile.sampled)
        verdict = "One cluster has no silhouette."
        if k > 1:
            found = tree.describe(k).widths
            mean = float(np.average(found.widths, weights=found.weights))
            verdict = f"Mean silhouette {score_text(mean)}{' (sampled)' * bool(found.sampled)}, "
            verdict += f"which points to {structure_words(mean)}."
        if k > 1 and grouping.sizes.max() >= DOMINANT * tree.topology.n_leaves:
            verdict += (
                f" Nearly all {item_word(tree)}s are in one cluster, so the score says little."
            )
        if flat.falls_in_tie(tree.topology, k):
            verdict += " The cut falls within a tie, so another split is as good."
        note = "A silhouette runs from −1 to 1, and is high for a cluster that stands well apart."
        note += f" The typical {item_word(tree)} is the medoid, the nearest to all the others."
        if sample:
            note += f" Both come {sample}."
        if len(listed) < k:
            note += f" Listed are the {len(listed)} largest of {counted(k, 'cluster')}."
        return {"verdict": verdict, "note": note}

    def _variables(
        self, k: int, listed: Indices, profiled: Indices
    ) -> tuple[list[dict[str, Any]], dict[int, Any]]:
        """The strongest variables' charts, and by cluster the traits that mark it most."""
        tree, values = self.tree, describing_values(self.tree)
        if values is None:
            return [], {}
        profile = tree.profile(k)
        strength = strongest_variables(tree.describe(k), MOST_VARIABLES)
        numeric = [name for name in strength.index if not is_categorical(values[name])]
        for name in numeric:
            if name not in self._scales:
                self._scales[name] = mean_and_deviation(tree, values[name])
        scores = standard_means(profile, {name: self._scales[name] for name in numeric})

        variables = []
        # (how far each listed cluster stands out, the words for it)
        candidates: list[tuple[Any, list[str]]] = []
        for name, eta in strength.items():
            column = int(values.columns.get_loc(name))
            self.variable_names[column] = shortened(name, 120)
            variable = {"column": column, "eta": rounded(eta, 4)}
            if name in numeric:
                quartiles = profile.quartiles[name].to_numpy().reshape(k, 5)[profiled - 1]
                score = scores[name].to_numpy()
                variable |= {
                    "means": rounded(profile.means[name].to_numpy()[profiled - 1]),
                    "scores": rounded(score[profiled - 1], 3),
                    "quartiles": rounded(quartiles, 12),
                    "limits": rounded(box_limits(quartiles), 12),
                }
                candidates += [
                    (sign * score[listed - 1], [quality, shortened(name, 24)])
                    for sign, quality in ((1, "high"), (-1, "low"))
                ]
            else:
                if name not in self._common:
                    self._common[name] = common_categories(values[name])
                common = self._common[name]
                self.categories[column] = [shortened(category, 60) for category in common]
                shares = profile.shares[name][common].to_numpy()
                overall = tree.profile(1).shares[name][common].to_numpy()[0]
                variable["shares"] = rounded(shares[profiled - 1], 4)
                for index, category in enumerate(common):
                    share, usual = shares[listed - 1, index], overall[index]
                    score = (share > 0.5) * (share - usual) / (np.sqrt(usual * (1 - usual)) or 1)
                    candidates.append((score, [shortened(name, 20), shortened(category, 20)]))
            variables.append(variable)

        marks = np.nan_to_num([score for score, _ in candidates]).reshape(-1, len(listed)).T
        traits = {
            number: [
                candidates[index][1]
                for index in np.argsort(-mark, kind="stable")[:MOST_TRAITS]
                if mark[index] >= NOTABLE
            ]
            for number, mark in zip(listed.tolist(), marks, strict=True)
        }
        return variables, traits


def row_clusters(grouping: Grouping, leaves: Indices) -> dict[str, Any]:
    """For a cut below the drawn branches, where a row's tip does not tell its cluster."""
    numbers = np.where(leaves >= 0, grouping.codes_of(np.maximum(leaves, 0)), 0)
    return {
        "rowClusters": numbers.tolist(),
        "rowColors": [[number, grouping.colors[number]] for number in np.unique(numbers).tolist()],
    }
