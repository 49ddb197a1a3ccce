"""Merge on neighbour lists, and search again where they run out, until a matrix is better."""

from typing import Protocol

import numpy as np

from gpuhc.devices.call import Call
from gpuhc.devices.interface import Device
from gpuhc.distances.source import slots_up_to
from gpuhc.engine.clusters.ledger import Merges
from gpuhc.engine.neighbors.tiles import Effort, Neighbors
from gpuhc.engine.plan import Plan
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.host import lists as kernels
from gpuhc.kernels.rules import NOBODY

# Where merges are few, work goes to this many clusters for each, those with the lowest bounds.
_WINDOW, _LEAST_WINDOW = 16, 64
_PROBES = 3
# Python sees Ctrl-C only between calls.
_SWEPT_AT_ONCE = 1 << 15
_STALLED_YIELD = 0.02
# Lists go through lean spells, so they may lose this share of the matrix's cost before it is built.
_PATIENCE = 0.15


class ListedClusters(Protocol):
    call: Call
    device: Device
    count: int

    def search(
        self, queries: HostArray, alive: HostArray, width: int, stalled: bool
    ) -> tuple[Neighbors, bool]:
        """Also says whether the distances are exact. Unless `stalled`, lower bounds will do."""

    def pairs(self, first: HostArray, second: HostArray) -> HostArray: ...
    def merge(self, kept: HostArray, gone: HostArray) -> None: ...
    def matrix_cost(self, alive: int) -> float:
        """What a matrix of so many clusters would take, in rough nanoseconds."""

    def lists_cost(self, alive: int, effort: Effort) -> float: ...


def merge_on_lists(clusters: ListedClusters, sizes: HostArray, rule: int, plan: Plan) -> Merges:
    """Stops early where the clusters that are left should go on in a matrix."""
    state = _State(clusters, sizes, rule, plan)
    count, progress = clusters.count, clusters.call.progress
    alive = queries = window = slots_up_to(count)
    stalled, width, loss = False, plan.width, 0.0
    while True:
        before = state.merged
        progress.window(0.5 + 0.5 * before / count if before else 0.0, 0.0 if before else 0.5)
        if len(queries):
            neighbors, exact = clusters.search(queries, alive, width, stalled)
            kernels.store_lists(state.lists, *neighbors, exact)
            del neighbors
        state.lists.marks[alive] = 0
        measures, sweeps = state.settle(window)
        alive = alive[state.lists.node_of[alive] >= 0]
        merged = state.merged - before
        matrix = clusters.matrix_cost(len(alive))
        cost = clusters.lists_cost(
            len(alive), Effort(len(queries) + _LEAST_WINDOW, measures, sweeps)
        )
        loss = max(loss + cost + matrix - clusters.matrix_cost(len(alive) + merged), 0.0)
        better = len(alive) <= clusters.device.tuning.small_matrix or loss > _PATIENCE * matrix
        if len(alive) == 1 or (better and len(alive) <= plan.largest_matrix):
            return state.merges()
        stalled = not exact and merged <= _STALLED_YIELD * len(queries)
        window = state.lowest(alive, merged)
        queries = np.empty_like(window)
        queries = queries[: kernels.pick_searches(state.lists, window, queries)]
        # A few queries cost about the same at any width, and long lists spare later searches.
        width = min(2 * width, plan.most_width) if merged < _LEAST_WINDOW else width
        width = max(width // 2, plan.width) if len(queries) > _WINDOW * _LEAST_WINDOW else width
        state.make_room(width)


def _widened(table: HostArray, more: int) -> HostArray:
    wide = np.empty((len(table), table.shape[1] + more), table.dtype)
    wide[:, :-more] = table
    return wide


class _State:
    def __init__(self, clusters: ListedClusters, sizes: HostArray, rule: int, plan: Plan) -> None:
        count, width = clusters.count, plan.width
        self.clusters, self.merged, self._sweeps = clusters, 0, 0
        self._queue, self._stack = np.empty((2, 2 * count), np.int32)
        self._waiting = np.empty(2 * count, np.int32)
        self.lists = kernels.Lists(
            nodes=np.empty((count, 2 * width), np.int32),
            values=np.empty((count, 2 * width)),
            exact=np.empty((count, 2 * width), np.bool_),
            lengths=np.zeros(count, np.int32),
            radii=np.zeros(count),
            radius_slots=np.zeros(count, np.int32),
            bounds=np.zeros(count),
            marks=np.zeros(count, np.int32),
            node_of=slots_up_to(count),
            leaders=slots_up_to(count),
            parents=np.full(2 * count, NOBODY, np.int32),
            siblings=np.empty(2 * count, np.int32),
            slots=slots_up_to(2 * count),
            sizes=np.concatenate([sizes, sizes]),
            heights=np.empty(2 * count),
            places=np.full(2 * count, -1, np.int32),
            draft_nodes=np.empty(4 * plan.most_width, np.int32),
            draft_values=np.empty(4 * plan.most_width),
            draft_exact=np.empty(4 * plan.most_width, np.bool_),
            gone=np.empty(count, np.int32),
            rule=rule,
            least_size=float(sizes.min()),
        )

    def make_room(self, width: int) -> None:
        lists, more = self.lists, 2 * width - self.lists.nodes.shape[1]
        if more > 0:
            nodes, values, exact = (_widened(part, more) for part in lists[:3])
            self.lists = lists._replace(nodes=nodes, values=values, exact=exact)

    def lowest(self, slots: HostArray, merges: int) -> HostArray:
        """The slots that are worth more work after so many merges. The lowest bound always is."""
        size = max(_WINDOW * merges, _LEAST_WINDOW)
        if len(slots) <= size:
            return slots
        bounds = self.lists.bounds[slots]
        limit = np.partition(bounds, size - 1)[size - 1]
        chosen = bounds < limit
        chosen[np.flatnonzero(bounds == limit)[: size - np.count_nonzero(chosen)]] = True
        return slots[chosen]

    def settle(self, slots: HostArray) -> tuple[int, int]:
        """Merge and measure by turns until only a search can help. Count measures and sweeps."""
        lists, clusters, measures, first = self.lists, self.clusters, 0, self._sweeps
        while len(slots):
            before, self._sweeps = self.merged, self._sweeps + 1
            waiting = self._sweep(slots)
            if self.merged > before:
                clusters.merge(*self.merges(before)[:2])
            slots = np.sort(self._waiting[:waiting])
            wanted = lists.node_of[slots] >= 0
            wanted[1:] &= slots[1:] != slots[:-1]
            slots = slots[wanted]
            requests = np.empty((3, _PROBES * len(slots)), np.int32)
            count = kernels.pick_measures(lists, slots, _PROBES, requests)
            asking, others, entries = requests[:, :count]
            if count:
                lists.values[asking, entries] = clusters.pairs(asking, others)
            elif self.merged == before:
                break
            measures += count
            # Most of them may be waiting on one hub, and asking them all again would cost O(n).
            busy = self.merged - before + count // _PROBES * (self.merged == 0)
            slots = self.lowest(slots, max(busy, len(slots) // (2 * _WINDOW)))
        return measures, self._sweeps - first

    def _sweep(self, slots: HostArray) -> int:
        waiting = 0
        for start in range(0, len(slots), _SWEPT_AT_ONCE):
            part = slots[start : start + _SWEPT_AT_ONCE]
            self._queue[: len(part)] = part
            scratch = self._queue, len(part), self._stack, self._waiting[waiting:]
            self.merged, more = kernels.sweep(self.lists, *scratch, self._sweeps, self.merged)
            waiting += more
        return waiting

    def merges(self, first: int = 0) -> Merges:
        nodes = slice(self.clusters.count + first, self.clusters.count + self.merged)
        lists = self.lists
        return Merges(lists.slots[nodes], lists.gone[first : self.merged], lists.heights[nodes])
