"""Evidence in plain words, as the summary, the report and the figures all say it."""

from __future__ import annotations

import math

import pandas as pd

# A column with more groups than this names rows, and makes no readable cross table.
MOST_KNOWN_GROUPS = 50
# A column of whole numbers with at most this many values is taken for codes, such as a cultivar's.
MOST_CODES = 12


def stability_word(jaccard: float) -> str:
    """Hennig's reading of a cluster's mean Jaccard index."""
    if math.isnan(jaccard):
        return "too small to test"
    jaccard = round(jaccard, 2)  # As it is shown beside the word.
    if jaccard >= 0.75:
        return "highly stable" if jaccard >= 0.85 else "stable"
    if jaccard >= 0.6:
        return "doubtful"
    return "unstable" if jaccard > 0.5 else "dissolves"


def stability_note(stability: pd.Series, word: str = "row") -> str:
    draws, sampled = stability.attrs["draws"], stability.attrs["sampled"]
    samples = f"subsamples of {sampled:,} {word}s" if sampled else f"resamples of the {word}s"
    return (
        f"Stability is how much of a cluster comes back, from 0 to 1, in {draws:,} {samples}. "
        "Trust a cluster from 0.75, and do not trust one below 0.6."
    )


def agreement_word(adjusted_rand: float) -> str:
    adjusted_rand = round(adjusted_rand, 2)
    if adjusted_rand >= 0.65:
        return "almost the same groups" if adjusted_rand >= 0.9 else "strong agreement"
    if adjusted_rand >= 0.3:
        return "partial agreement"
    return "weak agreement" if adjusted_rand >= 0.05 else "hardly better than chance"


def holds_groups(column: pd.Series) -> bool:
    """Whether an annotation sorts the rows into groups, rather than measuring or naming them."""
    values = column.dropna()
    distinct = values.nunique()
    if not 0 < distinct < len(values) or pd.api.types.is_datetime64_any_dtype(values):
        return False
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        return distinct <= MOST_CODES and bool((values % 1 == 0).all())
    return distinct <= MOST_KNOWN_GROUPS


def known_groups(annotations: pd.DataFrame | None) -> list[str]:
    """The annotations to compare with the clusters."""
    if annotations is None:
        return []
    return [name for name, column in annotations.items() if holds_groups(column)]
