"""HDBSCAN's condensed tree and its choice of clusters.

After Campello, Moulavi and Sander (2013), and Malzer and Baum (2020) for epsilon. A density is
1 over a distance. Cluster 0 is the root, and a cluster comes after its parent.
"""

import math
from typing import NamedTuple

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.jit import lean_jit


class Condensed(NamedTuple):
    homes: HostArray  # by node: the last cluster that it is part of
    exits: HostArray  # by node: the density at which it falls out of that cluster
    parents: HostArray  # by cluster, as are the others
    sizes: HostArray  # at its birth; the root's at its split, as in scikit-learn
    births: HostArray
    deaths: HostArray  # the density at which it splits, or its last point falls out
    stabilities: HostArray  # the sum over its points of the range of density that they stay for


@lean_jit
def condense(
    children: HostArray,
    heights: HostArray,
    sizes: HostArray,
    min_size: int,
    queue: HostArray,
    tree: Condensed,
) -> int:
    """Go down level by level, which numbers the clusters as scikit-learn does, and count them."""
    leaves, count, queued = len(children) + 1, 1, 1
    queue[0] = root = 2 * leaves - 2
    tree.homes[root], tree.exits[root] = 0, -1.0
    for turn in range(leaves - 1):
        node = queue[turn]
        home, pair = tree.homes[node], children[node - leaves]
        density = 1.0 / heights[node] if heights[node] > 0.0 else math.inf
        splits = min(sizes[pair[0]], sizes[pair[1]]) >= min_size
        for child in pair:
            tree.homes[child], tree.exits[child] = home, tree.exits[node]
            if tree.exits[node] < 0.0 and (splits or sizes[child] < min_size):
                if density > tree.births[home]:
                    tree.stabilities[home] += (density - tree.births[home]) * sizes[child]
                tree.deaths[home] = density
                if splits:
                    tree.homes[child], tree.parents[count] = count, home
                    tree.births[count], tree.sizes[count] = density, sizes[child]
                    tree.sizes[0] += sizes[child] * (home == 0)
                    count += 1
                else:
                    tree.exits[child] = density
            if child >= leaves:
                queue[queued] = child
                queued += 1
    return count


@lean_jit
def choose_by_mass(tree: Condensed, max_size: float, below: HostArray, chosen: HostArray) -> None:
    """Flag each cluster that is as stable as the best choice under it. `below` starts at 0."""
    for cluster in range(len(chosen) - 1, -1, -1):
        own = tree.stabilities[cluster]
        chosen[cluster] = own >= below[cluster] and tree.sizes[cluster] <= max_size
        below[tree.parents[cluster]] += own if chosen[cluster] else below[cluster]


@lean_jit
def find_tops(parents: HostArray, flags: HostArray, tops: HostArray) -> None:
    """The highest flagged cluster at or above each one, or -1."""
    for cluster in range(len(flags)):
        above = tops[parents[cluster]] if cluster else -1
        tops[cluster] = cluster if above < 0 and flags[cluster] else above
