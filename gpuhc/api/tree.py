"""`Tree`: what `cluster` returns and `load` reads."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from gpuhc.support.settings import Settings
from gpuhc.tree.clustering import Clustering
from gpuhc.tree.evidence.agreement import Agreement, known_groups_of
from gpuhc.tree.evidence.gap import REFERENCES, gap_statistic
from gpuhc.tree.evidence.stability import cluster_stability
from gpuhc.tree.evidence.support import branch_labels, branch_support, check_support
from gpuhc.tree.export import newick
from gpuhc.tree.scores.scorer import K_MAX
from gpuhc.tree.storage import archive
from gpuhc.tree.storage.migration import migrate
from gpuhc.tree.storage.parts import put_together, take_apart
from gpuhc.views.grouping import Grouping

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Path = str | os.PathLike[str]
Titles = Mapping[int, str] | None


class Tree(Clustering):
    """A finished clustering, with the data that it was built on.

    Results by row have one entry for each input row, also for a row that was left out for missing
    values: there a label is 0 and a number is NaN. `linkage` and `names` hold only the leaves,
    and `rows` gives each leaf's input row.

    Wherever a method takes `k`, it also takes the labels of any cut. Without one, it uses the
    remembered cut, or else the suggested one.

    Above 20,000 rows, scores that need all pairs come from a seeded sample and say so.
    `exact=True` computes them in full, and `exact=False` asks for the sample.
    """

    def stability(self, k: Any = None, draws: int = 100, seed: int = 0) -> pd.Series:
        """By cluster, the mean Jaccard match in resamples of the rows: trust one from 0.75.

        A large tree is tested on subsamples, whose size is `attrs["sampled"]`.
        """
        return cluster_stability(self, self.describe(k).labels[self.rows], draws, seed)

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
        weights = None
        if self.sample_weight is not None:
            weights = self._leaves.by_row(self.sample_weight, 0)
        return Agreement(self.describe(k).labels, known_groups_of(self.prepared, known), weights)

    def to_newick(self, support: pd.DataFrame | bool = False) -> str:
        """With `support`, which is True or that method's result, a branch is labelled "AU/BP"."""
        found = self._support_table(support)
        return newick(self.topology, self.names, None if found is None else branch_labels(found))

    def plot(
        self,
        k: Any = None,
        *,
        height: float | None = None,
        max_leaves: int | None = None,
        support: pd.DataFrame | bool = False,
        titles: Titles = None,
        ax: Axes | None = None,
    ) -> Figure:
        """The dendrogram. `support` is True, or that method's result, to mark the branches."""
        from gpuhc.views.figures.dendrogram import Dendrogram

        grouping = Grouping.of(self, k, height, titles)
        return Dendrogram(grouping, max_leaves, self._support_table(support)).plot(ax)

    def plot_scores(self, k: Any = None, *, k_max: int = K_MAX) -> Figure:
        """The score curves, and the silhouettes of one cut."""
        from gpuhc.views.figures.scores import plot_scores

        return plot_scores(Grouping.of(self, k), k_max)

    def plot_map(
        self,
        k: Any = None,
        *,
        color_by: str | None = None,
        titles: Titles = None,
        ax: Axes | None = None,
    ) -> Figure:
        """The rows in two principal coordinates, or places in longitude and latitude.

        There is a panel for the clusters and one for each annotation, or only the one `color_by`.
        """
        from gpuhc.views.figures.map import plot_map

        return plot_map(Grouping.of(self, k, titles=titles), color_by, ax)

    def plot_profile(self, k: Any = None, *, titles: Titles = None) -> Figure:
        """A radar chart and box plots of the variables that best part the clusters."""
        from gpuhc.views.figures.profile import plot_profile

        return plot_profile(Grouping.of(self, k, titles=titles))

    def plot_heatmap(
        self,
        k: Any = None,
        variables: int | Iterable[str] | None = None,
        cluster_variables: bool = True,
        *,
        scale: str | None = None,
        titles: Titles = None,
    ) -> Figure:
        """The table with both dendrograms and a bar for each annotation, or else the distances.

        `variables` is a list of names, or how many to take by their variance before scaling.
        `scale` gives z-scores within "variables" or within "rows", or is "none".
        """
        from gpuhc.views.figures.heatmap import plot_heatmap

        return plot_heatmap(
            Grouping.of(self, k, titles=titles), variables, cluster_variables, scale
        )

    def report(
        self,
        path: Path,
        k: Any = None,
        *,
        height: float | None = None,
        titles: Titles = None,
        by: str = "silhouette",
        stability: bool | pd.Series = False,
    ) -> None:
        """Write the interactive page, one HTML file that works offline.

        `by` is the rule for the k that it suggests. `stability` is True to test the clusters, or
        what `stability` gave for this cut.
        """
        from gpuhc.views.report.page import write_report

        cut = self.describe(k, height=height, titles=titles, by=by)
        if isinstance(stability, bool):
            tested = self.stability(cut) if stability else None
        elif isinstance(stability, pd.Series) and list(stability.index) == cut.numbers.tolist():
            tested = stability
        else:
            raise ValueError("stability= is True, False, or what stability() gave for this cut.")
        write_report(self, path, cut, by, tested)

    def write_labels(
        self, path: Path, k: Any = None, *, rows: Any = None, titles: Titles = None
    ) -> None:
        """Write `table(k)` as a .csv, .xlsx or .parquet file. A workbook describes the clusters.

        `rows` is the frame or the file that was clustered, whose columns then replace `name`.
        """
        from gpuhc.tree.storage.labels import write_tree_labels

        write_tree_labels(path, self, self._cuts(k, titles=titles)[0], rows)

    def save(self, path: Path) -> None:
        """Write the tree and its data to one .npz file, which `gpuhc.load` reads."""
        archive.write_archive(path, take_apart(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return _assemble, (take_apart(self), self.metric.function, Settings())

    def _repr_png_(self) -> bytes:
        from gpuhc.views.figures.dendrogram import Dendrogram

        return Dendrogram(Grouping.of(self)).png()

    def _support_table(self, support: pd.DataFrame | bool) -> pd.DataFrame | None:
        if isinstance(support, bool):
            return self.support() if support else None
        return check_support(support, len(self.linkage))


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
