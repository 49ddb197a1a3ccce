"""Where a command cuts a tree, and what it calls the clusters."""

import math
import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Self

from gpuhc.cli.options import CUT, Names, Options, option, split_lists

if TYPE_CHECKING:
    from gpuhc.api.tree import Tree
    from gpuhc.tree.cut import Cut

_RULES = ("silhouette", "calinski_harabasz", "elbow", "gap", "gap_statistic")
# A comma starts another title only before "N=", so a title may hold commas.
_NEXT_TITLE = re.compile(r",(?=\s*\d+\s*=)")


@dataclass(frozen=True)
class Cutting(Options):
    """What can be refused is refused here, before any work is done."""

    k: Annotated[
        Names, option(CUT, "The number of clusters, or several: 10,100,1000.", "K", "-k", "--k")
    ] = None
    height: Annotated[float | None, option(CUT, "Keep the merges up to this height.", "H")] = None
    min_size: Annotated[int | None, option(CUT, "Smaller clusters get the label 0.", "N")] = None
    max_size: Annotated[int | None, option(CUT, "Larger clusters are split.", "N")] = None
    dynamic: Annotated[
        bool, option(CUT, "Cut by the shape of the branches.", None, "--dynamic")
    ] = False
    deep_split: Annotated[
        int | None, option(CUT, "How finely --dynamic splits: 0 to 4, default 2.", "N")
    ] = None
    titles: Annotated[
        Names, option(CUT, "Your own names for clusters.", '"1=Families,2=Students"')
    ] = None

    def __post_init__(self) -> None:
        if self.counts and self.height is not None:
            raise ValueError("Give either -k or --height, not both.")
        if self.height is not None and not 0 <= self.height < math.inf:
            raise ValueError(f"--height must be a number of 0 or more, not {self.height}.")
        for flag, size in (("--min-size", self.min_size), ("--max-size", self.max_size)):
            if size is not None and size < 1:
                raise ValueError(f"{flag} must be 1 or more, not {size}.")
        if self.dynamic and (self.k, self.height, self.max_size) != (None, None, None):
            raise ValueError("--dynamic finds its own cut. Leave out -k, --height and --max-size.")
        if self.deep_split is not None and not (self.dynamic and 0 <= self.deep_split <= 4):
            raise ValueError("--deep-split is from 0 to 4, and needs --dynamic.")
        highest = max(self.own_titles, default=0)
        if self.counts and self.max_size is None and highest > self.counts[0]:
            raise ValueError(f"--titles names cluster {highest}, but -k is {self.counts[0]}.")

    @property
    def counts(self) -> list[int]:
        typed = split_lists(self.k) or self.k or []
        for text in typed:
            if not text.isdecimal() or int(text) < 1:
                raise ValueError(f"-k takes numbers of 1 or more, as in 10,1000, not {text!r}.")
        return list(dict.fromkeys(map(int, typed)))

    @property
    def own_titles(self) -> dict[int, str]:
        titles: dict[int, str] = {}
        for part in (part for text in self.titles or () for part in _NEXT_TITLE.split(text)):
            number, _, title = (piece.strip() for piece in part.partition("="))
            if not (number.isdecimal() and int(number) and title) or int(number) in titles:
                raise ValueError(
                    f'--titles names each cluster once, as in "1=Young,2=Old", not {part!r}.'
                )
            titles[int(number)] = title
        return titles

    def below(self, max_height: float | None, by: str | None) -> Self:
        """A tree that stops at a height is cut there, unless another cut is asked for."""
        if max_height is None or not 0 <= max_height < math.inf:
            return self
        if self.height is not None and self.height > max_height:
            raise ValueError(f"--height {self.height:g} is above --max-height {max_height:g}.")
        is_placed = self.k or self.height is not None or self.dynamic or by
        return self if is_placed else replace(self, height=max_height)

    def check_items(self, count: int) -> None:
        if (k := max(self.counts, default=0)) > count:
            raise ValueError(
                f"-k {k} is more than the {count:,} items to cluster. Choose a smaller k."
            )

    def cuts(self, tree: "Tree", by: str | None = None) -> "list[Cut]":
        """A cut for each k, the first with the titles. With no option, the tree's own cut."""
        self.check_items(len(tree.rows))
        rule = {name: value for name, value in self.given().items() if name not in ("k", "titles")}
        unasked = tree.suggested_cut(by) if by and not (rule or self.counts) else None
        counts = self.counts
        return [
            tree.describe(counts[0] if counts else unasked, titles=self.own_titles or None, **rule),
            *(tree.describe(k, **rule) for k in counts[1:]),
        ]


def check_rule(by: str | None) -> None:
    if by not in (None, *_RULES):
        raise ValueError(f"--by is one of {', '.join(_RULES)}, not {by!r}.")
