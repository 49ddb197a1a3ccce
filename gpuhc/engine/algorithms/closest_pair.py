"""Centroid and median in many dimensions: always the closest pair, without a search for each.

The host runs ahead on neighbour lists. The device then checks a whole batch of new means against
all clusters in one search, and the merges from the first miss on are undone.
"""

import sys

import numpy as np

from gpuhc.devices.interface import Device
from gpuhc.distances.source import slots_up_to
from gpuhc.engine.clusters.ledger import Merges, new_ledger
from gpuhc.engine.clusters.means import DraftedMeans
from gpuhc.engine.neighbors.index import open_index
from gpuhc.engine.plan import Plan
from gpuhc.kernels import rows, walk
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.host import run_ahead
from gpuhc.kernels.host.run_ahead import SUSPECTS, Batch, Check
from gpuhc.kernels.rules import NOBODY

_LEAST_BATCH = 32
# Up to so many clusters count as hubs. One that grew this often in a batch gets a long list.
_HUBS, _HUB_MERGES = 8, 6


def merge_ahead(means: DraftedMeans, sizes: HostArray, plan: Plan, host: Device) -> Merges:
    """`means` has a spare slot for each merge of a batch. `host` is the CPU."""
    state, count, call = _RunAhead(means, sizes, plan, host), means.count, means.call
    call.note_stage("running ahead")
    size, ceiling = _LEAST_BATCH, min(plan.ceiling, sys.float_info.max)
    while state.merged < count - 1 and (made := state.run(min(size, plan.batch), ceiling)) >= 0:
        left = count - state.merged
        call.progress.window(1.0 - 0.5 * (left / count) ** 2, 0.0)
        kept = state.check(made)
        # A batch's pairs among themselves must stay few beside its pairs with all the others.
        size = min(size + size // 2 if kept == made else (size + kept) // 2, left // 32)
        size = max(size, _LEAST_BATCH)
    return state.merges(0)


class _RunAhead:
    def __init__(self, means: DraftedMeans, sizes: HostArray, plan: Plan, host: Device) -> None:
        self.means, self.device, self.count = means, means.device, means.count
        count, most, long = means.count, plan.batch, plan.most_width
        self.ledger: walk.Ledger = new_ledger(host, sizes)
        everyone = self.device.upload(slots_up_to(count))
        self._index = open_index(means, everyone, plan.width)
        # The slots of one group are hidden from each other's searches.
        self._groups = self.device.upload(slots_up_to(count + most))
        means.call.progress.window(0.0, 0.5)
        found, distances = self._nearest(slots_up_to(count), plan.width)
        self._lists = run_ahead.Lists(
            found, distances, np.zeros(count, np.int32), slots_up_to(count)
        )
        heads = map(host.upload, (slots_up_to(count), found, distances))
        host.for_each(walk.record_search, count, self.ledger, *heads, cost=16)
        host.for_each(walk.start_tournament, 1, self.ledger)
        self._batch = Batch(
            counts=np.zeros(4, np.int64),
            unions=np.full(count, -1, np.int32),
            leaders=slots_up_to(count),
            stamps=np.zeros(count, np.int64),
            guesses=np.empty((most, long), np.int32),
            guessed=np.empty((most, long)),
            lengths=np.empty(most, np.int32),
            parts=np.empty((most, 2), np.int32),
            births=np.empty((most, 2), np.int32),
            suspects=np.empty(most, np.int32),
            scanned=np.empty(64 * most, np.int32),
            hubs=np.full(_HUBS, NOBODY, np.int32),
            hub_lists=np.full((_HUBS, long), NOBODY, np.int32),
            draft=np.empty(2 * max(long, plan.width) + _HUBS + 1, np.int32),
            draft_distances=np.empty(2 * max(long, plan.width) + _HUBS + 1),
        )

    @property
    def merged(self) -> int:
        return int(self.ledger.counters[walk.MERGES])

    def merges(self, first: int) -> Merges:
        log = self.ledger.kept, self.ledger.gone, self.ledger.heights
        return Merges(*(np.asarray(part[first : self.merged]) for part in log))

    def run(self, most: int, ceiling: float) -> int:
        """The number of merges guessed, or -1 if nothing is left to do below the ceiling."""
        before, means = self.merged, self.means
        run_ahead.run(
            self.ledger, means.on_host, self._lists, self._batch, means.halves, most, ceiling
        )
        return self.merged - before if self._batch.counts[run_ahead.SCANS] else -1

    def check(self, made: int) -> int:
        """Keep the guessed merges before the first miss, and return their number."""
        kept, gone, heights = self.merges(self.merged - made)
        mean_slots, check = self._measure(kept)
        count = run_ahead.first_miss(check, kept, gone, heights)
        is_union = mean_slots >= self.count
        stands = (check.since <= count) & (count <= check.until)
        run_ahead.keep_merges(self.ledger, self._lists, self._batch, check, stands, count)
        if count:
            grown = check.slots[stands & is_union]
            self.means.adopt(mean_slots[stands & is_union], grown, gone[:count])
            self._index.note_merges(*map(self.device.upload, (kept[:count], gone[:count])))
            self._find_hubs(kept[:count], grown)
        return count

    def _measure(self, kept: HostArray) -> tuple[HostArray, Check]:
        """Each suspect's distances. Also returns where the touched clusters' means are."""
        batch, made = self._batch, len(kept)
        unions = self.count + slots_up_to(made)
        ran_out = batch.suspects[: batch.counts[SUSPECTS]]
        parts = batch.parts[:made].ravel()
        others = np.setdiff1d(parts[parts < self.count], ran_out)
        mean_slots = np.concatenate([unions, ran_out, others])
        since = np.concatenate([slots_up_to(made) + 1, np.zeros(len(mean_slots) - made, np.int32)])
        order, until = mean_slots.argsort(), np.full(len(mean_slots), made, np.int32)
        until[order[np.searchsorted(mean_slots[order], parts)]] = slots_up_to(2 * made) // 2
        suspects = mean_slots[: made + len(ran_out)]
        self.means.publish(unions)
        touched = self.device.upload(mean_slots)
        self._regroup(touched, self.device.upload(np.full(len(touched), self.count, np.int32)))
        nearest = self._nearest(suspects, self._lists.found.shape[1], self._groups)
        self._regroup(touched, touched)
        among = self.means.table(suspects, mean_slots)
        slots = np.concatenate([kept, ran_out, others])
        return mean_slots, Check(slots, since, until, among, *nearest)

    def _regroup(self, slots: DeviceArray, groups: DeviceArray) -> None:
        self.device.for_each(rows.scatter, len(slots), groups, slots, self._groups)

    def _nearest(
        self, queries: HostArray, width: int, groups: DeviceArray | None = None
    ) -> tuple[HostArray, HostArray]:
        """On the host, in the order of `queries`."""
        if not len(queries):
            return np.empty((0, width), np.int32), np.empty((0, width))
        neighbors = self._index.nearest(self.device.upload(queries), width, groups)
        asked, found, distances = map(self.device.download, neighbors)
        order = asked.argsort()[queries.argsort().argsort()]
        return found[order], distances[order]

    def _find_hubs(self, kept: HostArray, grown: HostArray) -> None:
        batch = self._batch
        standing = batch.hubs[batch.hubs != NOBODY]
        standing = np.union1d(standing[np.asarray(self.ledger.born)[standing] != NOBODY], grown)
        hubs = standing[(-self.means.on_host.sizes[standing]).argsort(kind="stable")[:_HUBS]]
        slots, merges = np.unique(kept, return_counts=True)
        busy = np.intersect1d(slots[merges >= min(_HUB_MERGES, len(kept))], grown)[:_HUBS]
        hubs = np.concatenate([busy, hubs[~np.isin(hubs, busy)]])[:_HUBS]
        batch.hubs[:], batch.hub_lists[:] = NOBODY, NOBODY
        batch.hubs[: len(hubs)] = hubs
        width = min(self._lists.found.shape[1], batch.hub_lists.shape[1])
        batch.hub_lists[: len(hubs), :width] = self._lists.found[hubs, :width]
        batch.hub_lists[: len(busy)] = self._nearest(busy, batch.hub_lists.shape[1])[0]
