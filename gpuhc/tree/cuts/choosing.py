"""What the heights and the score curves say about a tree."""

import math

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.topology import Topology


def coefficient(topology: Topology, weights: HostArray | None) -> float:
    """Kaufman and Rousseeuw's coefficient: the mean of 1 - (a leaf's first merge / the last)."""
    top = topology.levels[topology.root]
    if not 0 < top < math.inf:
        return math.nan
    joins = topology.heights[topology.parents[: topology.n_leaves]]
    if weights is not None:
        joins = np.where(weights > 1, 0, joins)  # A repeated row first joins its own copy.
    return float(np.average(1 - joins / top, weights=weights))


def elbow(curve: HostArray) -> int:
    """The place, after the first, whose point lies farthest below the chord of a falling curve."""
    below = np.linspace(curve[0], curve[-1], len(curve)) - curve
    return int(np.argmax(below[1:])) + 1
