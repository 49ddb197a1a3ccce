"""Whether each cluster comes back when the rows are resampled (Hennig 2007)."""

import numpy as np
import pandas as pd

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.cuts.flat import check_count, cut_nodes, label_leaves, most_clusters
from gpuhc.tree.evidence.agreement import overlaps
from gpuhc.tree.evidence.resampling import Clustered, Resampler
from gpuhc.tree.topology import Topology

# A bootstrap sample holds 63% of the rows. Where that is more than this, a draw is a subsample.
MOST_ROWS = 5_000


def cluster_stability(
    tree: Clustered, labels: HostArray, draws: int = 100, seed: int = 0
) -> pd.Series:
    """By cluster, the mean Jaccard index with its best match, over the draws that hold any of it.

    `labels` has an entry for each leaf. A row that is drawn twice is clustered once.
    """
    draws, count = check_count("draws", draws, 1), len(labels)
    numbers = np.unique(labels[labels > 0])
    codes = np.where(labels > 0, np.searchsorted(numbers, labels) + 1, 0)
    sampled = MOST_ROWS if 0.632 * count > MOST_ROWS else 0
    resampler = Resampler(tree, seed, "Resampling rows", min(count, MOST_ROWS))
    is_level = _is_level_cut(tree.topology, codes)
    sets_aside = not codes.all()

    with resampler.subtrees() as subtree:

        def draw(index: int) -> tuple[HostArray, HostArray]:
            random = resampler.random(index)
            leaves = np.unique(random.choice(count, sampled or count, replace=not sampled))
            own, weights = codes[leaves], resampler.weights(leaves)
            masses = np.bincount(own, weights)
            present = np.flatnonzero(masses[1:]) + 1
            if len(leaves) == 1 or not len(present):
                return present, np.ones(len(present))
            topology = subtree(leaves)
            if not is_level:
                return present, _best_branches(topology, own, present, weights)
            least = masses[present].min() / 2 if sets_aside else 0
            found = _cut_again(topology, len(present), least, weights)
            return present, _best_clusters(own, found, weights)[present]

        present, matches = map(np.concatenate, zip(*resampler.map(draw, draws), strict=True))

    with np.errstate(invalid="ignore"):
        size = len(numbers) + 1
        means = np.bincount(present, matches, size) / np.bincount(present, minlength=size)
    stability = pd.Series(means[1:], pd.Index(numbers, name="cluster"), name="stability")
    stability.attrs.update(draws=draws, sampled=sampled)
    return stability


def _is_level_cut(topology: Topology, codes: HostArray) -> bool:
    """Whether the clusters are whole branches that were all complete before any two joined."""
    in_order = codes[topology.order]
    starts = np.flatnonzero(np.diff(in_order, prepend=-1))
    sizes = np.diff(starts, append=len(codes))
    starts, sizes = starts[in_order[starts] > 0], sizes[in_order[starts] > 0]
    width = len(codes) + 1
    nodes = np.flatnonzero(
        np.isin(topology.starts * width + topology.sizes, starts * width + sizes)
    )
    if not len(nodes) == len(starts) == codes.max():
        return False
    before, through = np.searchsorted(starts, [topology.starts, topology.starts + topology.sizes])
    return not (through - before > 1)[: nodes.max(initial=0)].any()


def _cut_again(topology: Topology, k: int, least: float, weights: HostArray | None) -> HostArray:
    """Labels of k clusters, or of as many as there are, that each weigh at least `least`."""
    if least < 2:
        return label_leaves(topology, cut_nodes(topology, k))
    k = min(k, most_clusters(topology, int(least), weights)[1])
    return label_leaves(topology, cut_nodes(topology, k, min_size=int(least), weights=weights))


def _best_clusters(own: HostArray, found: HostArray, weights: HostArray | None) -> HostArray:
    """By label of `own`, the greatest Jaccard index with a cluster of `found`."""
    rows, columns, shared = overlaps(own, found, weights)
    union = np.bincount(rows, shared)[rows] + np.bincount(columns, shared)[columns] - shared
    best = np.zeros(rows.max() + 1)
    np.maximum.at(best, rows, (columns > 0) * shared / union)
    return best


def _best_branches(
    topology: Topology, own: HostArray, present: HostArray, weights: HostArray | None
) -> HostArray:
    """For each label that is present, the greatest Jaccard index with any branch."""
    masses, in_order = topology.masses(weights), own[topology.order]
    stops, best = topology.starts + topology.sizes, np.empty(len(present))
    for place, label in enumerate(present):
        running = np.append(0, np.cumsum((in_order == label) * masses[topology.order]))
        shared = running[stops] - running[topology.starts]
        best[place] = (shared / (masses + running[-1] - shared)).max()
    return best
