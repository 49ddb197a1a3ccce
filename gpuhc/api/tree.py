"""`Tree`: what `cluster` returns and `load` reads."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpuhc.support.settings import Settings
from gpuhc.tree.clustering import Clustering
from gpuhc.tree.evidence.agreement import Agreement
from gpuhc.tree.evidence.gap import REFERENCES, gap_statistic
from gpuhc.tree.evidence.stability import cluster_stability
from gpuhc.tree.evidence.support import branch_support
from gpuhc.tree.scores.scorer import K_MAX
from gpuhc.tree.storage import archive
from gpuhc.tree.storage.migration import migrate
from gpuhc.tree.storage.parts import put_together, take_apart

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Path = str | os.PathLike[str]


class Tree(Clustering):
    """A finished clustering, with the data that it was built on.

    Results by row have one entry for each input row, also for a row that was left out for missing
    values: there a label is 0 and a number is NaN. `linkage` and `names` hold only the leaves,
    and `rows` gives each leaf's input row.

    Above 20,000 rows, scores that need all pairs come from a seeded sample and say so.
    `exact=True` computes them in full, and `exact=False` asks for the sample.
    """

    def stability(self, k: Any = None, draws: int = 100, seed: int = 0) -> pd.Series:
        """By cluster, the mean Jaccard match in resamples of the rows: trust one from 0.75.

        A large tree is tested on subsamples, whose size is `attrs["sampled"]`.
        """
        labels = self.cut(k) if np.ndim(k) == 0 else np.asarray(k)
        return cluster_stability(self, labels[self.rows], draws, seed)

    def support(self, draws: int = 1000, seed: int = 0) -> pd.DataFrame:
        """By row of `linkage`, the branch's `bp` and `au`, from resamples of the variables."""
        return branch_support(self, draws, seed)

    def gap_statistic(
        self,
        k_max: int = K_MAX,
        references: int = REFERENCES,
        seed: int = 0,
        *,
        exact: bool | None = None,
    ) -> pd.DataFrame:
        """By k from 1: `log_within`, its `expected` value without clusters, `gap` and `error`."""
        return gap_statistic(self, k_max, references, seed, exact=exact)

    def agreement(self, known: Any, k: Any = None) -> Agreement:
        """Compare the clusters with a label for each row, or with an annotation, by its name."""
        labels = self.cut(k) if np.ndim(k) == 0 else np.asarray(k)
        return Agreement(labels, known)

    def plot(
        self,
        k: int | None = None,
        *,
        height: float | None = None,
        max_leaves: int | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """The dendrogram. Without `k` or `height`, every figure shows the suggested k."""
        from gpuhc.views.figures.dendrogram import plot_dendrogram

        return plot_dendrogram(self, k, height=height, max_leaves=max_leaves, ax=ax)

    def plot_scores(self, k: int | None = None, *, k_max: int = K_MAX) -> Figure:
        """The score curves, and the silhouettes at one k."""
        from gpuhc.views.figures.scores import plot_scores

        return plot_scores(self, k, k_max=k_max)

    def plot_map(self, k: int | None = None, *, ax: Axes | None = None) -> Figure:
        """The rows in their two principal coordinates."""
        from gpuhc.views.figures.map import plot_map

        return plot_map(self, k, ax=ax)

    def plot_profile(self, k: int | None = None) -> Figure:
        """A radar chart and box plots of the variables that best part the clusters."""
        from gpuhc.views.figures.profile import plot_profile

        return plot_profile(self, k)

    def plot_heatmap(self, k: int | None = None) -> Figure:
        """The table, or the distances, in the order of the tree."""
        from gpuhc.views.figures.heatmap import plot_heatmap

        return plot_heatmap(self, k)

    def report(self, path: Path, k: int | None = None, *, height: float | None = None) -> None:
        """Write the interactive page, one HTML file that works offline."""
        from gpuhc.views.report.page import write_report

        write_report(self, path, k, height=height)

    def save(self, path: Path) -> None:
        """Write the tree and its data to one .npz file, which `gpuhc.load` reads."""
        archive.write_archive(path, take_apart(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return _assemble, (take_apart(self), self.metric.function, Settings())

    def _repr_png_(self) -> bytes:
        from gpuhc.views.figures.dendrogram import dendrogram_png

        return dendrogram_png(self)


def load(
    path: Path,
    *,
    metric: Callable[..., float] | None = None,
    backend: Any = "auto",
    threads: int | None = None,
    memory_limit: int | str | None = None,
    progress: Any = None,
) -> Tree:
    """Read a tree that `Tree.save` wrote. The file runs no code.

    A tree whose metric was a function needs it again as `metric`, for all that takes distances.
    The other keywords are `linkage`'s, and apply to the scores.
    """
    settings = Settings(backend, threads, memory_limit, progress)
    try:
        tree = _assemble(migrate(*archive.read_archive(path)), metric, settings)
        tree.topology  # noqa: B018 (this checks the merges)
    except archive.NewerFormatError:
        raise
    except archive.DAMAGE as error:
        raise ValueError(
            f"{path} is damaged, or is not a tree that gpuhc saved ({error}). "
            "Use another copy, or build the tree again."
        ) from None
    if metric is not None and (tree.metric.function is None or not callable(metric)):
        raise ValueError(
            f"The tree's metric is {tree.metric.name}. metric= only gives back the function that "
            "a tree was built with."
        )
    return tree


def _assemble(
    parts: dict[str, Any], function: Callable[..., float] | None, settings: Settings
) -> Tree:
    return put_together(Tree, parts, function, settings)
