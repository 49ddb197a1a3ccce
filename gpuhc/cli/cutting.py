"""Where a command cuts a tree: at k, at a height, or at the suggested k."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuhc.api.tree import Tree

_REASONS = {
    "silhouette": "the best mean silhouette",
    "gap": "the longest gap between merges",
    "elbow": "the elbow of the within-cluster sum of squares",
}


@dataclass(frozen=True)
class Cut:
    labels: Any  # per item
    where: dict[str, Any]  # k or height, as a keyword for figures and the report
    suggested: bool
    tie: bool
    remarks: list[str]


def check_cut(k: int | None, height: float | None, by: str) -> None:
    """What can be refused before any work is done."""
    if k is not None and height is not None:
        raise ValueError("Give either -k or --height, not both.")
    if k is not None and k < 1:
        raise ValueError(f"-k must be 1 or more, not {k}.")
    if height is not None and not 0 <= height < math.inf:
        raise ValueError(f"--height must be a number of 0 or more, not {height}.")
    if by not in _REASONS:
        raise ValueError(f"--by is one of {', '.join(_REASONS)}, not {by!r}.")


def check_enough_items(k: int | None, count: int) -> None:
    if k is not None and k > count:
        raise ValueError(f"-k {k} is more than the {count:,} items to cluster. Choose a smaller k.")


def make_cut(tree: Tree, k: int | None, height: float | None, by: str) -> Cut:
    from gpuhc.tree.cuts.flat import falls_in_tie

    check_cut(k, height, by)
    if height is not None:
        return Cut(tree.cut(height=height), {"height": height}, False, False, [])
    check_enough_items(k, len(tree.rows))
    remarks = []
    suggested = k is None
    if k is None:
        k = tree.suggest_k(by)
        remarks.append(f"Used the suggested k = {k}{_reason(tree, k, by)}. Choose another with -k.")
    labels = tree.cut(k)
    if tie := falls_in_tie(tree.topology, k):
        remarks.append(
            f"The cut at k = {k} falls within a tie: merges of the same height lie on both sides "
            "of it, so other groupings are as good."
        )
    return Cut(labels, {"k": k}, suggested, tie, remarks)


def _reason(tree: Tree, k: int, by: str) -> str:
    if k == 1:
        return ", as there is nothing to separate"
    if by != "silhouette":
        return f", which has {_REASONS[by]}"
    scores = tree.scores()
    sample = f", on a sample of {n:,} rows" if (n := scores.attrs["sampled"]) else ""
    return f", which has {_REASONS[by]} ({scores.loc[k, 'silhouette']:.2f}{sample})"
