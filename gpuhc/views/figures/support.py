"""Each branch's support, written at its merge."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpuhc.views.colors import MUTED
from gpuhc.views.figures import style
from gpuhc.views.outline import Floats, Outline

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from gpuhc.tree.topology import Topology

STRONG = 0.95
_RED = "#b3202c"
# The room that a pair of numbers takes, in points.
_ROOM = (25, 7)


def mark_support(
    ax: Axes, topology: Topology, outline: Outline, tip_positions: Floats, support: pd.DataFrame
) -> str:
    """Write au and bp beside each stem but the root's, and return the words that explain them."""
    merges = slice(len(outline.tips), -1)
    nodes = outline.nodes[merges]
    points = np.column_stack([outline.place(tip_positions)[merges], topology.heights[nodes]])
    au, bp = support[["au", "bp"]].to_numpy()[nodes - topology.n_leaves].T
    x, y = points.T
    ax.scatter(x[au >= STRONG], y[au >= STRONG], s=11, color=_RED, linewidths=0, zorder=4)
    known = np.flatnonzero(~np.isnan(au))
    places = ax.transData.transform(points[known]) * style.POINTS_PER_INCH / ax.figure.dpi
    written: list[int] = []
    # Where numbers would cover each other, those of the higher branch are written.
    for index, merge in reversed(list(enumerate(known))):
        if not (np.abs(places[written] - places[index]) < _ROOM).all(axis=1).any():
            written.append(index)
            for share, color, side, shift in ((au, _RED, "right", -2), (bp, MUTED, "left", 2)):
                text = f"{100 * share[merge]:.0f}"
                style.write(
                    ax, x[merge], y[merge], text, (shift, 2), ha=side, color=color, fontsize=6
                )
    crowded = " Crowded numbers are left out." * (len(written) < len(known))
    return (
        f"Support in %: AU in red, BP in grey. A dot marks an AU of {STRONG:.0%} or more.{crowded}"
    )
