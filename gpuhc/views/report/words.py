"""The page's sentences."""

from __future__ import annotations

import math
import shlex
from collections.abc import Sequence

import pandas as pd

from gpuhc.support.keywords import option_words
from gpuhc.tree.clustering import Clustering
from gpuhc.tree.cut import REASONS, Cut
from gpuhc.tree.scores.scorer import K_MAX
from gpuhc.tree.suggesting import DOMINANT
from gpuhc.views.evidence_words import stability_note, stability_word
from gpuhc.views.grouping import counted, item_word, method_words, metric_words, shortened
from gpuhc.views.maps import MapView
from gpuhc.views.report.columns import weight_column
from gpuhc.views.report.levels import Level
from gpuhc.views.report.rows import HeldRows
from gpuhc.views.report.stops import Stops
from gpuhc.views.score_words import sample_words, score_text, structure_words

MOST_NAMED = 12
_LOW_SILHOUETTE = 0.25
_MISSING = {
    "median": "Each was filled in with its column's median or commonest category.",
    "pairwise": "Each pair was compared on the values that both have.",
}


def conditions(tree: Clustering) -> list[tuple[str, str, str]]:
    """(term, value, note) for how the tree was built and how well it fits."""
    table, word, n = tree.prepared, item_word(tree), tree.topology.n_leaves
    dropped = len(table.kept) - n
    found = [("Clustered", counted(n, word), f"{dropped:,} left out" * (dropped > 0))]
    if not tree.metric.is_given and not tree.metric.on_globe and len(table.points.shape) == 2:
        width = (table.points if table.values is None else table.values).shape[1]
        noun = "row" if word == "variable" else "dimension" if table.embedded else "variable"
        found.append(("By", counted(width, noun), _scaling_words(tree)))
    if tree.sample_weight is not None:
        total = f"{tree.sample_weight.sum():,.12g} in all"
        found.append(("Weighted by", weight_column(tree) or "given weights", total))
    limit = tree.info.get("max_height")
    stop = "" if limit is None else f"up to height {limit:g}"
    found.append(("Method", _capitalized(method_words(tree)), stop))
    found.append(("Metric", _capitalized(metric_words(tree)), ""))
    if n > 2 and math.isfinite(fit := tree.cophenetic_correlation()):
        note = sample_words(tree, fit.sampled) or "how well heights match distances"
        found.append(("Cophenetic correlation", score_text(fit), note))
    return found


def notices(tree: Clustering) -> list[str]:
    """What was left out or had no effect. Unused columns are only counted: names can tell much."""
    table, found = tree.prepared, []
    if dropped := len(table.kept) - tree.topology.n_leaves:
        found.append(
            f"Left out for missing values: {counted(dropped, item_word(tree))}. "
            "The Data section lists them, and their cluster is 0 in a CSV."
        )
    if unused := len(table.unused_columns.keys() - table.kept_columns().keys()):
        found.append(f"Not used, and not in this file: {counted(unused, 'column')} of the input.")
    if logged := tree.info.get("log"):
        found.append(f"Clustered as log(1 + x), and shown in their own units: {_listed(logged)}.")
    if blanks := sum(tree.info.get("missing_cells", {}).values()):
        treatment = _MISSING.get(tree.info.get("missing", ""))
        found += [f"Missing: {counted(blanks, 'cell')}. {treatment}"] * bool(treatment)
    if table.constant_columns:
        found.append(f"Constant, so without effect: {_listed(table.constant_columns)}.")
    return found


def verdict(tree: Clustering, cut: Cut, stability: pd.Series | None) -> str:
    """How the cut was made, and how far its clusters stand apart."""
    said = [] if cut.rule.keys() == {"k"} else [cut.as_suggested(None).how]
    if cut.suggested:
        said = [*said, _reason(tree, cut)] if _was_compared(tree, cut) else [cut.how]
    if cut.k < 2 or math.isnan(score := cut.silhouette):
        return " ".join(said or ["One cluster has no silhouette."])
    text = f"Mean silhouette {score_text(score)}{' (sampled)' * bool(score.sampled)}"
    masses = cut.partition.masses
    if masses.max() >= DOMINANT * masses.sum():
        # Splitting off a few outliers earns a high silhouette, and finds no groups.
        said.append(f"{text}, which says little with nearly all {item_word(tree)}s in one cluster.")
    elif 2 * (cut.counts == 1).sum() > cut.counts.sum():
        said.append(f"{text}, which says little with most {item_word(tree)}s on their own.")
    elif tree.has_embeddings and score <= _LOW_SILHOUETTE:
        said.append(
            f"{text}. Low scores are usual for embeddings, so judge clusters by their rows."
        )
    else:
        said.append(f"{text}, which points to {structure_words(score)}.")
    if stability is not None:
        trusted = sum(
            stability_word(jaccard) in ("stable", "highly stable") for jaccard in stability
        )
        said.append(f"Stable when {item_word(tree)}s are resampled: {trusted:,} of {cut.k:,}.")
    return " ".join(said)


def clusters_note(tree: Clustering, level: Level, listed: int, stability: pd.Series | None) -> str:
    cut, word = level.grouping.cut, item_word(tree)
    said = ["A silhouette runs from −1 to 1, and is high for a cluster that stands well apart."]
    if sample := sample_words(tree, cut.widths.sampled):
        said.append(f"These come {sample}.")
    among = "all the others" if level.typical.are_medoids else "the others in a sample"
    said.append(f"The typical {word} is the medoid, the nearest to {among}.")
    if stability is not None:
        said.append(stability_note(stability, word))
    if listed < cut.k:
        said.append(f"Listed are the {listed} largest of {counted(cut.k, 'cluster')}.")
        said.append("The Outline has the others.")
    return " ".join(said)


def suggestion(tree: Clustering, stops: Stops) -> tuple[str, str]:
    """The suggested k and the reason for it."""
    cut, scores = stops.suggested, stops.scores
    said = [cut.how]
    if _was_compared(tree, cut):
        sample = sample_words(tree, cut.silhouette.sampled)
        score = ", ".join(filter(None, [score_text(cut.silhouette), sample]))
        said = [_reason(tree, cut), f"Its mean silhouette is {score}."]
    said += cut.cautions
    if len(scores) > 1 and stops.min_size is None and cut.is_plain:
        for rule, name in (("gap", "The longest gap"), ("elbow", "The elbow")):
            k = tree.suggest_k(rule, int(scores.index[-1]))
            if rule != cut.suggested_by:
                said.append(f"{name} {'agrees' if k == cut.k else f'is at k = {k}'}.")
    return f"Suggested: {counted(cut.k, 'cluster')}.", " ".join(said)


def scores_note(tree: Clustering, stops: Stops) -> str:
    sample = sample_words(tree, stops.scores.attrs["sampled"])
    said = [f"Estimated {sample}."] * bool(sample)
    if stops.min_size:
        said.append(f"Branches of fewer than {stops.min_size:,} are set aside at every k.")
    elif not stops.own.is_plain:
        said.append("These are level cuts of the whole tree, which the report's own cut is not.")
    return " ".join(said)


def outline_note(tree: Clustering, is_whole: bool) -> str:
    note = (
        "The numbered entries are the clusters. Each entry opens level by level, "
        f"down to its {item_word(tree)}s, with the typical one first."
    )
    return note + " The page has no room for the smallest clusters." * (not is_whole)


def map_note(tree: Clustering, view: MapView, rows: HeldRows) -> str:
    word = item_word(tree)
    alike = f"{word.capitalize()}s that are alike lie close together, as far as two axes can show."
    said = [f"Each {word} at its place on the globe." if view.on_globe else alike]
    if len(rows.mapped) < tree.topology.n_leaves:
        said.append(f"Shown is a sample of {counted(len(rows.mapped), word)}.")
    if view.sampled:
        said.append(f"The axes come {sample_words(tree, view.sampled)}.")
    return " ".join(said)


def data_note(tree: Clustering, rows: HeldRows, omitted: int, longest_name: int | None) -> str:
    word, total, said = item_word(tree), len(tree.prepared.kept), []
    if len(rows.items) < total:
        said.append(
            f"A sample of {len(rows.items):,} of {counted(total, word)}: the typical ones, one "
            f"from each branch, and others at random. The command below gives every {word}."
        )
    if omitted:
        said.append(f"No room here or in the download for {counted(omitted, 'column')}.")
    if longest_name:
        said.append(f"Names are cut off after {longest_name:,} letters, in the download too.")
    return " ".join(said)


def command(tree: Clustering, cut: Cut) -> str:
    """What gives these labels again."""
    rule = dict(cut.rule)
    if not rule:
        return "# These clusters are the labels that were given to tree.report."
    if "command" in tree.info:
        options = [word for name, value in rule.items() for word in option_words(name, value)]
        return f"{tree.info['command']} {shlex.join(options)}"
    method = "dynamic_cut" if rule.pop("dynamic", False) else "cut"
    arguments = (
        f"{value!r}" if name == "k" else f"{name}={value!r}" for name, value in rule.items()
    )
    return f"labels = tree.{method}({', '.join(arguments)})"


def _was_compared(tree: Clustering, cut: Cut) -> bool:
    """Whether a score chose it among other cuts."""
    return cut.suggested and cut.k > tree.topology.n_parts


def _reason(tree: Clustering, cut: Cut) -> str:
    peels = cut.suggested_by == "silhouette" and (
        not cut.is_plain or tree.scores(max(cut.k, K_MAX))["silhouette"].idxmax() != cut.k
    )
    among = ", among cuts that do more than peel off outliers" * bool(peels)
    return f"Chosen by {REASONS[str(cut.suggested_by)]}{among}."


def _scaling_words(tree: Clustering) -> str:
    if tree.metric.name == "gower":
        return "each scaled by its range"
    if tree.info.get("scaling") == "robust":
        return "scaled by median and quartiles"
    return "standardized" if tree.prepared.standardized else "not standardized"


def _capitalized(text: str) -> str:
    return text[0].upper() + text[1:]


def _listed(names: Sequence[str]) -> str:
    text = ", ".join(shortened(name, 60) for name in names[:MOST_NAMED])
    return text + (f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else "")
