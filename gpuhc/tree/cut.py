"""A plain description of one cut, by any rule or by the user's own labels. Views draw from it."""

from __future__ import annotations

import copy
import math
from functools import cached_property
from typing import Any

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.support.keywords import keyword
from gpuhc.tree.cuts import flat
from gpuhc.tree.describing.leaves import Leaves
from gpuhc.tree.describing.profile import Profile
from gpuhc.tree.describing.titles import check_titles, make_titles
from gpuhc.tree.describing.traits import Trait
from gpuhc.tree.scores.scorer import CutScores, Score
from gpuhc.tree.scores.widths import Widths
from gpuhc.tree.suggesting import DOMINANT, small_size

REASONS = {
    "silhouette": "the best mean silhouette",
    "gap": "the longest gap between merges",
    "elbow": "the elbow of the within-cluster sum of squares",
    "calinski_harabasz": "the highest variance ratio",
    "gap_statistic": "the gap statistic",
}


class Cut:
    """The clusters of one cut. Scores and titles are made on first use.

    A cluster's code is its place in the cut, from 1, and indexes the arrays here. Its number is
    the label that the user sees. They differ only where the user's own labels skip numbers.
    """

    def __init__(
        self,
        leaves: Leaves,
        scores: CutScores,
        rule: dict[str, Any],
        numbers: HostArray | None = None,
    ) -> None:
        self.leaves, self._scores, self.partition = leaves, scores, scores.partition
        # The keywords of `describe` that make it; none for the user's own labels.
        self.rule = rule
        # By leaf; the leaves in each cluster, and in none.
        self.codes, self.counts = self.partition.codes, self.partition.counts
        self.k, self.left_out = self.partition.k, self.partition.left_out
        self.numbers = np.arange(1, self.k + 1) if numbers is None else numbers
        self.profile = Profile(leaves, scores, self.numbers)
        # The rule of `suggest_k` that chose it, if the user did not.
        self.suggested_by: str | None = None
        self.own_titles: dict[int, str] = {}
        self._made_titles: dict[int, str] = {}

    def with_titles(self, titles: Any) -> Cut:
        twin = copy.copy(self)
        twin.own_titles = self.own_titles | check_titles(titles, self.numbers)
        return twin

    def as_suggested(self, by: str | None) -> Cut:
        twin = copy.copy(self)
        twin.suggested_by = by
        return twin

    @property
    def suggested(self) -> bool:
        return self.suggested_by is not None

    @property
    def labels(self) -> HostArray:
        """By input row: the cluster's number, or 0."""
        return self.leaves.by_row(self.numbers_of(self.codes), 0)

    def numbers_of(self, codes: HostArray) -> HostArray:
        return np.append(0, self.numbers)[codes]

    def columns(self) -> dict[str, HostArray]:
        """By input row: its `cluster`, that one's `title`, and if it is the `representative`."""
        titles = np.array(["", *self.titles_of(np.arange(1, self.k + 1))], object)
        is_medoid = np.zeros(len(self.codes), np.bool_)
        is_medoid[self.medoids] = True
        return {
            "cluster": self.labels,
            "title": titles[self.leaves.by_row(self.codes, 0)],
            "representative": self.leaves.by_row(is_medoid, False),
        }

    @property
    def nodes(self) -> HostArray | None:
        """Each cluster's top node, if every cluster is a whole branch."""
        return self.partition.nodes

    @property
    def is_plain(self) -> bool:
        """Whether `cut(k)` gives these labels."""
        return self.partition.is_plain and self.numbers[-1] == self.k

    @cached_property
    def height(self) -> float | None:
        """Where a level line makes this cut, if one does."""
        topology, asked = self.partition.topology, self.rule.get("height")
        if asked is not None and math.isfinite(asked):
            return float(asked)
        if self.is_plain:
            return flat.cut_height(topology, self.k)
        if self.nodes is None or self.k < 2:
            return None
        bottom = topology.levels[self.nodes].max()
        top = topology.levels[topology.parents[self.nodes]].min()
        if math.isinf(top) and math.isfinite(bottom):
            return flat.cut_height(topology, 1)
        return float(bottom / 2 + top / 2) if bottom < top else None

    def largest(self, count: int) -> HostArray:
        """The codes of the largest clusters, in ascending order."""
        return np.sort(np.argsort(-self.counts, kind="stable")[:count]) + 1

    @property
    def medoids(self) -> HostArray:
        """Each cluster's leaf with the least total distance to the rest of it."""
        return self._scores.medoids

    @property
    def widths(self) -> Widths:
        return self._scores.widths

    @property
    def silhouette(self) -> Score:
        """The mean width of the clustered rows."""
        return Score(self.widths.mean, self.widths.sampled) if self.k > 1 else Score(math.nan)

    @property
    def titles(self) -> dict[int, str]:
        titles = self.titles_of(np.arange(1, self.k + 1))
        return dict(zip(self.numbers.tolist(), titles, strict=True))

    def titles_of(self, codes: HostArray) -> list[str]:
        places = np.asarray(codes, np.int64) - 1
        made, own, numbers = self._made_titles, self.own_titles, self.numbers[places].tolist()
        new = places[[number not in made and number not in own for number in numbers]]
        if len(new):
            titles = make_titles(self.leaves, self._scores, new)
            made.update(zip(self.numbers[new].tolist(), titles, strict=True))
        return [own[number] if number in own else made[number] for number in numbers]

    def traits_of(self, codes: HostArray) -> list[list[Trait]]:
        """Up to three for each cluster, the strongest first."""
        if not self.leaves.has_traits:
            return [[] for _ in codes]
        return self.leaves.traits.of(self.partition, np.asarray(codes, np.int64) - 1)

    @property
    def tie(self) -> bool:
        return self._is_by_count and flat.falls_in_tie(self.partition.topology, self.k)

    @property
    def inversion(self) -> bool:
        return self._is_by_count and flat.falls_in_inversion(self.partition.topology, self.k)

    @property
    def how(self) -> str:
        """How the cut was made, in a sentence."""
        rule, noun = self.rule, self.leaves.noun
        if not rule:
            return "The clusters are the labels that were given."
        if rule.get("dynamic"):
            return (
                f"Cut by the shape of the branches, with at least {rule['min_size']:,} {noun}s in "
                f"a cluster and a deep split of {rule['deep_split']}."
            )
        limits = [
            f"{word} {rule[name]:,}"
            for name, word in (("min_size", "at least"), ("max_size", "at most"))
            if name in rule
        ]
        sizes = f" of {' and '.join(limits)} {noun}s" if limits else ""
        clusters = f"{self.k:,} cluster{'s' * (self.k != 1)}{sizes}"
        if "height" in rule:
            return f"Cut at height {rule['height']:g}, into {clusters}."
        return f"Cut into {clusters}{self._reason}."

    @property
    def cautions(self) -> list[str]:
        """What a reader should know before trusting the clusters, in sentences."""
        topology, noun, found = self.partition.topology, self.leaves.noun, []
        if self._is_by_count and self.k < topology.n_parts:
            found.append(
                f"The tree has {topology.n_parts:,} separate parts, so a cut into fewer clusters "
                "joins some of them for no reason."
            )
        elif self.tie:
            found.append(
                f"The cut at k = {self.k} falls within a tie: merges of the same height lie on "
                "both sides of it, so other groupings are as good."
            )
        elif self.inversion:
            found.append(
                f"The cut at k = {self.k} falls within an inversion: it undoes a merge that is "
                "lower than one that it keeps, so no height gives these clusters."
            )
        if self.left_out:
            count = f"{self.left_out:,} {noun}{'s are' if self.left_out > 1 else ' is'}"
            small = "min_size" in self.rule and not self.rule.get("dynamic")
            why = f"set aside, in branches of fewer than {self.rule['min_size']:,}" if small else ""
            found.append(f"{count} {why or 'in no cluster'}: label 0.")
        masses = self.partition.masses
        if self.k > 1 and masses.max() >= DOMINANT * masses.sum():
            share = f"{math.floor(1000 * masses.max() / masses.sum()) / 10:g}%"
            found.append(f"One cluster holds {share} of the {noun}s. {self._way_out}")
        elif self.k == 1 and self.suggested_by == "silhouette" and topology.top > 0:
            found.append(f"For clusters of even sizes, try {keyword('method', 'ward')}.")
        return found

    def __repr__(self) -> str:
        return f"<{' '.join([self.how, *self.cautions])}>"

    @property
    def _is_by_count(self) -> bool:
        return self.rule.keys() == {"k"}

    @property
    def _reason(self) -> str:
        by, topology = self.suggested_by, self.partition.topology
        if by is None:
            return ""
        if topology.n_parts == self.k > 1:
            return ", the tree's separate parts"
        if self.k == 1 and by != "gap_statistic":
            peels = "every split of this tree only peels off outliers"
            return f", as {peels if topology.top else 'there is nothing to separate'}"
        if by != "silhouette":
            return f", as suggested by {REASONS[by]}"
        score = self.silhouette
        sample = f", on a sample of {score.sampled:,}" if score.sampled else ""
        among = " once outliers are set aside" * ("min_size" in self.rule)
        return f", as suggested by {REASONS[by]}{among} ({score:.2f}{sample})"

    @property
    def _way_out(self) -> str:
        even = f"{keyword('method', 'ward')} gives clusters of more even sizes."
        if "min_size" in self.rule or not self.rule:
            return f"A tree by {even}"
        min_size = keyword("min_size", small_size(self.partition.masses.sum()))
        return f"To split it, {min_size} sets small branches aside, and {even}"
