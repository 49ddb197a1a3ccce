"""Merge on neighbour lists, and search again where they run out, until a matrix is better.

The host only starts the rounds. Each merges all reciprocal pairs among a window of clusters, and
measures the lower bounds that head their lists. One set of counts comes back.
"""

from typing import NamedTuple

from gpuhc.distances.source import slots_up_to
from gpuhc.engine.clusters.ledger import Merges
from gpuhc.engine.clusters.lists import NeighborLists
from gpuhc.engine.clusters.store import ListedClusters
from gpuhc.engine.plan import Plan
from gpuhc.kernels.arrays import DeviceArray, HostArray

# Where merges are few, work goes to this many clusters for each, those with the lowest bounds.
# So the sequential tail of a hub or a chain costs only what it changes.
_WINDOW, _LEAST_WINDOW = 16, 64
# After so many rounds of a pair or two, the data has chains, which one kernel follows faster.
_LONE_MERGES, _CHAIN_WINDOW = 128, 2048
# Bounds from means have stalled when so few of the queries merge.
_STALLED_YIELD = 0.02
# Lists go through lean spells, so they may lose this share of the matrix's cost before it is built.
_PATIENCE = 0.15


class _Effort(NamedTuple):
    rounds: int
    measures: int
    # Those that still have a move.
    window: DeviceArray


def merge_on_lists(
    clusters: ListedClusters, sizes: HostArray, rule: int, plan: Plan
) -> tuple[Merges, HostArray]:
    """The merges, and the clusters that should go on in a matrix."""
    call, count, costs, ceiling = clusters.call, len(sizes), plan.costs, plan.ceiling
    call.note_stage("neighbour lists")
    lists = NeighborLists(call.device, sizes, rule, plan.width, ceiling)
    alive = queries = window = call.device.upload(slots_up_to(count))
    stalled, is_exact, width, loss = False, True, plan.width, 0.0
    asked, searched_at = count, 0
    while True:
        standing = len(alive)
        done = plan.first_share + (1 - plan.first_share) * (1 - standing / count) ** 4
        call.progress.window(*((done, 0.0) if lists.merged else (0.0, plan.first_share)))
        if len(queries):
            neighbors, is_exact = clusters.search(queries, alive, width, ceiling, stalled)
            lists.store(neighbors, is_exact)
            del neighbors
        effort = _settle(lists, clusters, window, standing // 4)
        # Rounding can make certain heads point in a circle. The closest pair of all breaks it.
        if not (effort.rounds or len(queries)):
            effort = _settle(lists, clusters, lists.pair_lowest(alive), standing)
        alive = lists.open_among(alive)
        matrix = costs.matrix(len(alive))
        # The first search is no loss. Lists that have run dry need at least one more.
        searched = len(queries) * (standing < count) + _LEAST_WINDOW * (not len(effort.window))
        cost = costs.lists(len(alive), count, searched, effort.rounds, effort.measures)
        loss = max(loss + cost + matrix - costs.matrix(standing), 0.0)
        is_better = len(alive) <= plan.small_matrix or loss > _PATIENCE * matrix
        if len(alive) <= 1 or (is_better and len(alive) <= plan.largest_matrix):
            return lists.merges(), call.device.download(alive)
        if len(effort.window):
            queries, window = alive[:0], effort.window
            continue
        merged, searched_at = lists.merged - searched_at, lists.merged
        stalled = not is_exact and merged <= _STALLED_YIELD * asked
        window = lists.lowest(alive, max(_WINDOW * merged, _LEAST_WINDOW))
        queries = lists.unsearched_among(window)
        asked = len(queries)
        # A few queries cost about the same at any width, and long lists spare later searches.
        if len(queries) > _WINDOW * _LEAST_WINDOW:
            width = max(width // 2, plan.width)
        elif merged < _LEAST_WINDOW and 2 * width <= plan.width_among(len(alive)):
            width *= 2
        if width > lists.width:
            lists.widen(alive, width)


def _settle(
    lists: NeighborLists, clusters: ListedClusters, window: DeviceArray, most: int
) -> _Effort:
    """Merge and measure until only a search can help, or more than `most` have merged."""
    rounds = measures = idle = 0
    stop = lists.merged + most
    while lists.merged <= stop:
        window, (of_points, merging, measuring, _) = lists.moves(window)
        if not measuring:
            return _Effort(rounds, measures, window[:0])
        if measuring > merging:
            lists.measure(clusters, window[merging:measuring])
        before = lists.merged
        if merging:
            lists.merge(clusters, window[:merging], of_points)
            if lists.lone_merges > _LONE_MERGES and len(window) <= _CHAIN_WINDOW:
                lists.follow_chain(clusters, window)
        rounds, measures = rounds + 1, measures + measuring - merging
        clusters.call.progress.update(1.0)
        # Most of the window may be waiting on one hub, and asking them all again would cost O(n).
        idle = max(
            idle + measuring - merging + len(window) // 32 - _WINDOW * (lists.merged - before), 0
        )
        if idle > 2 * len(window) > 4 * _LEAST_WINDOW:
            window, idle = lists.lowest(window, max(len(window) // 4, _LEAST_WINDOW)), 0
    return _Effort(rounds, measures, window)
