"""Merge every reciprocal nearest pair at once while that pays, then one pair at a time."""

from gpuhc.distances.source import slots_up_to
from gpuhc.engine.clusters.ledger import Clusters, Merges

# The part of earlier rounds' gains that still counts when one round loses.
_MEMORY = 0.75


def merge_reciprocal(clusters: Clusters, until: int = 1) -> Merges:
    """For the methods without inversions. Stops once at most `until` clusters are left."""
    count, progress = clusters.count, clusters.call.progress
    credit = clusters.round_gain(count // 2, 0) / 4
    if clusters.round_gain(count // 8, count // 4) > 0:
        alive = stale = clusters.device.upload(slots_up_to(count))
        while credit > 0 and len(alive) > until:
            progress.window(clusters.merged / count, 0.0)
            clusters.scan(stale)
            stale, (of_points, pairs, _), alive = clusters.moves(alive)
            if not pairs:  # Rounding has made a cycle, which the chain copes with.
                break
            clusters.merge_pairs(stale[:pairs], of_points)
            credit = _MEMORY * credit + clusters.round_gain(pairs, len(stale))
    return _walk(clusters, greedy=False, until=until)


def merge_closest(clusters: Clusters, until: int = 1) -> Merges:
    """Always the closest pair of all, as centroid and median need."""
    clusters.scan(clusters.device.upload(slots_up_to(clusters.count)))
    clusters.start_tournament()
    return _walk(clusters, greedy=True, until=until)


def _walk(clusters: Clusters, greedy: bool, until: int) -> Merges:
    while clusters.count - clusters.merged > until:
        clusters.call.progress.window(clusters.merged / clusters.count, 0.0)
        clusters.walk(greedy)
    return clusters.merges()
