"""A tree cut into clusters, with the numbers, colours and words that every picture shares."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpuhc.support.output import terminal_text
from gpuhc.tree.clustering import Clustering
from gpuhc.tree.cut import Cut
from gpuhc.views.colors import TRUNK, cluster_colors
from gpuhc.views.outline import Indices

_SURNAMES = {
    *("ward", "mcquitty", "euclidean", "manhattan", "chebyshev", "minkowski", "gower", "jaccard"),
    *("hamming", "canberra", "mahalanobis", "pearson", "spearman", "dice", "yule"),
}
# Text with this many spaces is a sentence, and is read from its start.
_SENTENCE_SPACES = 5
_METRIC_WORDS = {
    "precomputed": "precomputed distances",
    "km": "great-circle kilometres",
    "abs_correlation": "1 − |r| as distance",
}


@dataclass(frozen=True)
class Grouping:
    """Arrays are indexed by a cluster's code, from 1 to k. What a reader sees is its number."""

    tree: Clustering
    cut: Cut

    @classmethod
    def of(
        cls,
        tree: Clustering,
        k: Any = None,
        height: float | None = None,
        titles: Mapping[int, str] | None = None,
    ) -> Grouping:
        """`k` is a count, the labels of any cut, or a `Cut`. The default is the tree's own."""
        return cls(tree, tree.describe(k, height=height, titles=titles))

    @property
    def k(self) -> int:
        return self.cut.k

    @property
    def numbers(self) -> Indices:
        return self.cut.numbers

    @property
    def sizes(self) -> Indices:
        return self.cut.counts

    @property
    def height(self) -> float | None:
        """Where the cut line stands, if a level line makes this cut."""
        return None if self.cut.inversion else self.cut.height

    @cached_property
    def colors(self) -> list[str]:
        """By code. Entry 0 is for rows in no cluster, and for branches that hold several."""
        return [TRUNK, *cluster_colors(self.tree.topology, self.cut.codes)]

    def number(self, code: int) -> str:
        return str(self.numbers[code - 1])

    def codes_of(self, nodes: Indices) -> Indices:
        """The cluster that holds all of each leaf or branch, or 0 where none does."""
        topology, (starts, codes) = self.tree.topology, self.runs
        first, last = topology.starts[nodes], topology.starts[nodes] + topology.sizes[nodes] - 1
        first, last = np.searchsorted(starts, [first, last], side="right") - 1
        return np.where(first == last, codes[first], 0)

    def largest(self, count: int) -> Indices:
        """The codes of the largest clusters, in ascending order."""
        return self.cut.largest(count)

    @cached_property
    def runs(self) -> tuple[Indices, Indices]:
        """Where in the leaf order each stretch of one code starts, and that code."""
        along = self.cut.codes[self.tree.topology.order]
        starts = np.flatnonzero(np.diff(along, prepend=-1))
        return starts, along[starts]

    @property
    def headline(self) -> str:
        """Such as "50 rows in 4 clusters, and 3 in none"."""
        left_out, word = self.cut.left_out, item_word(self.tree)
        text = f"{counted(len(self.cut.codes) - left_out, word)} in {counted(self.k, 'cluster')}"
        return text + f", and {left_out:,} in none" * bool(left_out)


def item_word(tree: Clustering) -> str:
    return "variable" if tree.prepared.target == "columns" else "row"


def counted(count: int, word: str) -> str:
    return f"{count:,} {word}" + ("" if count == 1 else "s")


def item_name(tree: Clustering, item: int) -> str:
    return str(item) if tree.prepared.names is None else tree.prepared.names[item]


def leaf_name(tree: Clustering, leaf: int) -> str:
    return item_name(tree, int(tree.rows[leaf]))


def shortened(name: object, length: int = 28) -> str:
    """One line that fits. Names often differ only at their end, so their middle goes."""
    text = str(name)
    if len(text) > length and text.count(" ") >= _SENTENCE_SPACES:
        text = f"{text[: length - 1].rstrip()}…"
    elif len(text) > length:
        text = f"{text[: length - 1 - length // 3]}…{text[-(length // 3) :]}"
    return terminal_text(text)


def method_words(tree: Clustering) -> str:
    name = tree.method.name
    return "divisive (DIANA)" if name == "diana" else f"{_spelled(name)} linkage"


def metric_words(tree: Clustering) -> str:
    name = tree.metric.name
    return _METRIC_WORDS.get(name) or f"{_spelled(name)} distance"


def conditions(tree: Clustering) -> str:
    """Such as "Ward linkage, Euclidean distance, standardized"."""
    text = f"{method_words(tree)}, {metric_words(tree)}"
    if tree.prepared.standardized:
        text += ", robustly scaled" if tree.info.get("scaling") == "robust" else ", standardized"
    return text[0].upper() + text[1:]


def _spelled(name: str) -> str:
    return name.capitalize() if name in _SURNAMES else name
