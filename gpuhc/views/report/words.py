"""The page's sentences that do not change with the slider."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpuhc.tree.scores.scorer import K_MAX
from gpuhc.views.grouping import counted, item_word, method_words, metric_words, shortened
from gpuhc.views.report.rows import PageRows
from gpuhc.views.score_words import sample_words, score_text, structure_words

if TYPE_CHECKING:
    import pandas as pd

    from gpuhc.tree.clustering import Clustering

MOST_NAMED = 12


def conditions(tree: Clustering) -> list[tuple[str, str, str]]:
    """(term, value, note) for how the tree was built and how well it fits."""
    table, word = tree.table, item_word(tree)
    dropped = len(table.kept) - tree.topology.n_leaves
    found = [
        (
            "Clustered",
            counted(tree.topology.n_leaves, word),
            f"{dropped:,} left out" * (dropped > 0),
        )
    ]
    if len(table.points.shape) == 2 and tree.metric.name != "precomputed":
        width = (table.points if table.values is None else table.values).shape[1]
        scaling = "standardized" if table.standardized else "not standardized"
        scaling = "each scaled by its range" if tree.metric.name == "gower" else scaling
        found.append(("By", counted(width, "row" if word == "variable" else "variable"), scaling))
    found.append(("Method", _capitalized(method_words(tree)), ""))
    found.append(("Metric", _capitalized(metric_words(tree)), ""))
    if tree.topology.n_leaves > 2:
        fit = tree.cophenetic_correlation()
        if math.isfinite(fit):
            note = sample_words(tree, fit.sampled) or "how well heights match distances"
            found.append(("Cophenetic correlation", score_text(fit), note))
    return found


def notices(tree: Clustering) -> list[str]:
    """What was left out or had no effect."""
    table, found = tree.table, []
    dropped = len(table.kept) - tree.topology.n_leaves
    if dropped:
        found.append(
            f"Left out for missing values: {counted(dropped, item_word(tree))}. "
            "The Data section lists them without values, and their cluster is 0 in a CSV."
        )
    by_reason: dict[str, list[str]] = {}
    for name, reason in table.unused_columns.items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in list(by_reason.items())[:MOST_NAMED]:
        found.append(f"Not used ({shortened(reason, 200)}): {_listed(names)}.")
    if table.constant_columns:
        found.append(f"Constant, so without effect: {_listed(table.constant_columns)}.")
    return found + [shortened(note, 500) for note in tree.info.get("notes", [])[:MOST_NAMED]]


def suggestion(tree: Clustering, scores: pd.DataFrame, best: dict[str, int]) -> tuple[str, str]:
    """The suggested k and the reason for it."""
    k = best["silhouette"]
    title = f"Suggested: {counted(k, 'cluster')}."
    if k == 1:
        return title, f"No two {item_word(tree)}s differ, so there is nothing to split."
    value = scores.loc[k, "silhouette"]
    sample = sample_words(tree, scores.attrs["sampled"])
    reason = f"Its mean silhouette, {score_text(value)}{' ' * bool(sample)}{sample}, is the highest"
    reason += f" for k up to {min(scores.index[-1], K_MAX)}"
    reason += f" and points to {structure_words(value)}."
    if best["gap"] == best["elbow"] == k:
        reason += " The longest gap and the elbow agree."
    else:
        for rule, name in (("gap", "The longest gap"), ("elbow", "The elbow")):
            reason += f" {name} {'agrees' if best[rule] == k else f'is at k = {best[rule]}'}."
    return title, reason


def data_note(tree: Clustering, rows: PageRows) -> str:
    word, total = item_word(tree), len(tree.table.kept)
    note = f"Every {word} with its cluster. Click a heading to sort."
    if len(rows.rows) < total:
        note = f"A sample of {len(rows.rows):,} of {counted(total, word)}, drawn at random after"
        note += f" one from each branch. The command below gives the cluster of every {word}."
    if rows.omitted_columns:
        note += f" Not shown here or in the download: {counted(rows.omitted_columns, 'column')}."
    return note


def command(tree: Clustering) -> list[str]:
    """The text before and after k."""
    if "command" in tree.info:
        return [f"{tree.info['command']} -k ", ""]
    return ["labels = tree.cut(", ")"]


def _capitalized(text: str) -> str:
    return text[0].upper() + text[1:]


def _listed(names: Sequence[str]) -> str:
    text = ", ".join(shortened(name, 60) for name in names[:MOST_NAMED])
    return text + (f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else "")
