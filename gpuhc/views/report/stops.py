"""The cuts that the reader can choose among, and the scores that help to choose."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuhc.tree.clustering import Clustering
from gpuhc.tree.cut import Cut
from gpuhc.tree.cuts import flat
from gpuhc.tree.scores.scorer import K_MAX
from gpuhc.views.report.encoding import numbers

# The slider stops at every k up to the report's own, unless that lies past this.
MOST_STOPS = 50


@dataclass(frozen=True)
class Stops:
    # By k. The report's own cut takes the place of any other with its k.
    slider: list[Cut]
    own: Cut
    suggested: Cut
    # Where the own cut sets small branches aside, so do the others.
    min_size: int | None
    # By k: the plain cuts' scores, or else the silhouette and the rows set aside.
    scores: pd.DataFrame

    @property
    def cuts(self) -> list[Cut]:
        """The slider's, and then the suggested one if it is none of those."""
        is_stop = any(are_same(cut, self.suggested) for cut in self.slider)
        return self.slider + [self.suggested] * (not is_stop)

    def place(self, cut: Cut) -> int:
        return next(i for i, other in enumerate(self.cuts) if are_same(cut, other))

    def is_scored(self, cut: Cut) -> bool:
        """Whether the row of `scores` for its k describes it."""
        return cut.rule.get("min_size") == self.min_size if self.min_size else bool(cut.is_plain)

    def score_rows(self) -> list[dict[str, Any]]:
        columns = self.scores.reset_index()
        return [dict(zip(columns, row, strict=True)) for row in numbers(columns)]


def choose_stops(tree: Clustering, own: Cut, by: str) -> Stops:
    k_max = own.k if K_MAX < own.k <= MOST_STOPS else K_MAX
    suggested = own if own.suggested else tree.suggested_cut(by, k_max)
    min_size = own.rule.get("min_size") if own.left_out and _sets_aside(own) else None
    if min_size:
        fewest, most = flat.most_clusters(tree.topology, min_size, tree.sample_weight)
        ks = range(max(fewest, 2), min(most, K_MAX) + 1)
        others = [tree.describe(k, min_size=min_size) for k in ks]
        columns = {
            "set_aside": [cut.left_out for cut in others],
            "silhouette": [cut.silhouette for cut in others],
        }
        scores = pd.DataFrame(columns, pd.Index(ks, name="k"), dtype=float)
        scores.attrs["sampled"] = max((cut.widths.sampled for cut in others), default=0)
    else:
        scores = tree.scores(k_max)
        others = [tree.describe(k) for k in scores.index if k <= MOST_STOPS]
    slider = {cut.k: cut for cut in [*others, own]}
    return Stops([slider[k] for k in sorted(slider)], own, suggested, min_size, scores)


def are_same(cut: Cut, other: Cut) -> bool:
    return cut.k == other.k and np.array_equal(cut.codes, other.codes)


def _sets_aside(cut: Cut) -> bool:
    return cut.rule.keys() <= {"k", "height", "min_size"}
