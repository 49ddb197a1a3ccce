"""`tanglegram`: two trees over the same rows, compared in one figure."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpuhc.api.tree import Tree
from gpuhc.views.figures.tanglegram import plot_tanglegram
from gpuhc.views.grouping import Grouping

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def tanglegram(a: Tree, b: Tree, k: Any = None) -> Figure:
    """Both trees, turned so that few lines cross, with their cophenetic correlation.

    Rows are matched by name, or else by their place in the input. `k` is the cut of `a` whose
    clusters colour the figure.
    """
    for tree in (a, b):
        if not isinstance(tree, Tree):
            raise TypeError(
                f"tanglegram takes two trees from gpuhc.cluster, not {type(tree).__name__}."
            )
    return plot_tanglegram(Grouping.of(a, k), b)
