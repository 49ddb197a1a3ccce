"""Scores in words, as the figures and the report both say them."""

from __future__ import annotations

from gpuhc.tree.clustering import Clustering
from gpuhc.views.grouping import counted, item_word

RULES = ("silhouette", "gap", "elbow")


def suggestions(tree: Clustering, k_max: int) -> dict[str, int]:
    return {rule: tree.suggest_k(rule, k_max) for rule in RULES}


def score_text(score: float) -> str:
    return f"{score:z.2f}".replace("-", "−")


def structure_words(silhouette: float) -> str:
    """Kaufman and Rousseeuw's reading of a mean silhouette."""
    if silhouette > 0.7:
        return "strong structure"
    if silhouette > 0.5:
        return "reasonable structure"
    return "weak structure" if silhouette > 0.25 else "little or no structure"


def sample_words(tree: Clustering, sampled: int) -> str:
    """The mark of a sampled score, or nothing for an exact one."""
    return f"from a sample of {counted(sampled, item_word(tree))}" if sampled else ""
