"""A tree cut into clusters, with the numbers, colours and words that every picture shares."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import numpy.typing as npt

from gpuhc.support.output import terminal_text
from gpuhc.tree.clustering import Clustering
from gpuhc.tree.cuts import flat
from gpuhc.views.colors import TRUNK, branch_colors

Indices = npt.NDArray[np.int64]

_SURNAMES = {
    *("ward", "mcquitty", "euclidean", "manhattan", "chebyshev", "minkowski", "gower", "jaccard"),
    *("hamming", "canberra", "mahalanobis", "pearson", "spearman", "dice", "yule"),
}


@dataclass(frozen=True)
class Grouping:
    tree: Clustering
    # nodes[c - 1] is cluster c.
    nodes: Indices
    # Where the cut line stands.
    height: float

    @classmethod
    def of(cls, tree: Clustering, k: int | None = None, height: float | None = None) -> Grouping:
        """Cut into k clusters or at a height. With neither, use the suggested k."""
        if k is None and height is None:
            k = tree.suggest_k()
        nodes = flat.cut_nodes(tree.topology, k, height=height)
        if height is None or math.isinf(height):
            height = flat.cut_height(tree.topology, len(nodes))
        return cls(tree, nodes, float(height))

    @property
    def k(self) -> int:
        return len(self.nodes)

    @cached_property
    def sizes(self) -> Indices:
        return self.tree.topology.sizes[self.nodes]

    @cached_property
    def colors(self) -> list[str]:
        """By cluster number. Entry 0 is for branches that hold several clusters."""
        by_node = branch_colors(self.tree.topology, self.k)
        return [TRUNK, *(by_node[node] for node in self.nodes.tolist())]

    def numbers_of(self, nodes: Indices) -> Indices:
        """The cluster that each leaf or branch lies in, or 0 where it holds several."""
        topology = self.tree.topology
        starts = topology.starts[self.nodes]
        left_to_right = np.argsort(starts)
        found = np.searchsorted(starts[left_to_right], topology.starts[nodes], side="right") - 1
        return np.where(nodes < 2 * topology.n_leaves - self.k, left_to_right[found] + 1, 0)

    def largest(self, count: int) -> Indices:
        """The numbers of the largest clusters, in ascending order."""
        return np.sort(np.argsort(-self.sizes, kind="stable")[:count]) + 1


def item_word(tree: Clustering) -> str:
    return "variable" if tree.prepared.target == "columns" else "row"


def counted(count: int, word: str) -> str:
    return f"{count:,} {word}" + ("" if count == 1 else "s")


def item_name(tree: Clustering, item: int) -> str:
    return str(item) if tree.prepared.names is None else tree.prepared.names[item]


def leaf_name(tree: Clustering, leaf: int) -> str:
    return item_name(tree, int(tree.rows[leaf]))


def shortened(name: object, length: int = 28) -> str:
    """One line that fits. Names often differ only at their end, so the middle goes."""
    text = str(name)
    if len(text) > length:
        text = f"{text[: length - 1 - length // 3]}…{text[-(length // 3) :]}"
    return terminal_text(text)


def method_words(tree: Clustering) -> str:
    name = tree.method.name
    return "divisive (DIANA)" if name == "diana" else f"{_spelled(name)} linkage"


def metric_words(tree: Clustering) -> str:
    name = tree.metric.name
    return "precomputed distances" if name == "precomputed" else f"{_spelled(name)} distance"


def conditions(tree: Clustering) -> str:
    """Such as "Ward linkage, Euclidean distance, standardized"."""
    text = f"{method_words(tree)}, {metric_words(tree)}"
    return text[0].upper() + text[1:] + (", standardized" if tree.prepared.standardized else "")


def _spelled(name: str) -> str:
    return name.capitalize() if name in _SURNAMES else name
