"""Merge every reciprocal nearest pair at once while that pays, then one pair at a time."""

import numpy as np

from gpuhc.distances.source import slots_up_to
from gpuhc.engine.clusters.ledger import Clusters, Merges, RoundClusters
from gpuhc.kernels.host.merges import pick_reciprocal

# The part of earlier rounds' gains that still counts when one round loses.
_MEMORY = 0.75


def merge_reciprocal(clusters: RoundClusters) -> Merges:
    """For the methods without inversions."""
    count, progress = clusters.count, clusters.call.progress
    credit = clusters.round_gain(count // 2, 0) / 4
    if clusters.round_gain(count // 8, count // 4) > 0:
        alive, stale, stale_count = slots_up_to(count), slots_up_to(count), count
        nearest, merging = np.empty(count, np.int32), np.empty(count, np.bool_)
        pairs = np.empty((2, count // 2), np.int32)
        while credit > 0 and len(alive) > 1:
            progress.window(clusters.merged / count, 0.0)
            slots, found = clusters.scan(stale[:stale_count])
            nearest[slots] = found
            pair_count, stale_count, left = pick_reciprocal(alive, nearest, pairs, stale, merging)
            if not pair_count:  # Rounding has made a cycle, which the chain copes with.
                break
            alive = alive[:left]
            clusters.merge_pairs(pairs[:, :pair_count].flatten())
            credit = _MEMORY * credit + clusters.round_gain(pair_count, stale_count)
    return _walk(clusters, greedy=False, until=1)


def merge_closest(clusters: Clusters, until: int = 1) -> Merges:
    """Always the closest pair of all, as centroid and median need, until so many are left."""
    clusters.scan(slots_up_to(clusters.count))
    clusters.start_tournament()
    return _walk(clusters, greedy=True, until=until)


def _walk(clusters: Clusters, greedy: bool, until: int) -> Merges:
    while clusters.count - clusters.merged > until:
        clusters.call.progress.window(clusters.merged / clusters.count, 0.0)
        clusters.walk(greedy)
    return clusters.merges()
