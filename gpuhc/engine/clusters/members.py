"""Clusters as lists of points, for the methods whose distance needs every pair of members."""

from typing import Any

import numpy as np

from gpuhc.devices.kernels import Block
from gpuhc.distances.groups import cut_pieces, fold_pieces, group_blocks
from gpuhc.distances.methods import Method
from gpuhc.distances.source import Source, slots_up_to
from gpuhc.engine.clusters.bounded import BoundedClusters
from gpuhc.engine.clusters.hubs import HubRows, few
from gpuhc.engine.neighbors.index import Neighbors
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.host import members
from gpuhc.kernels.host.merges import add_sizes
from gpuhc.kernels.rules import COMPLETE, NOBODY

# Two clusters with more values than this between their members get tiles of their own.
_LISTED_VALUES = 1 << 17
# In a whole row, a pair of points costs this many times less than it does alone.
_ROW_DISCOUNT = 8


class Members(BoundedClusters):
    """The host keeps the lists of members, since it cuts their pairs into tiles."""

    def __init__(
        self, source: Source, sizes: HostArray, method: Method, hub_rows: int, with_means: bool
    ) -> None:
        super().__init__(source, sizes, method, with_means)
        self.call.note_stage("members")
        count, self.reads_in_order = source.count, source.reads_in_order
        self.largest, self.halves = method.rule == COMPLETE, method.halves
        ones = np.ones(count, np.int32)
        self.roster = members.Roster(-ones, slots_up_to(count), ones, sizes.copy(), sizes.copy())
        self._hubs: HubRows | None = HubRows(source, self.largest, hub_rows)
        # By slot, the pairs of points measured for a cluster and its parts.
        self._spent = np.zeros(count)
        self.origin = Members, (source, sizes.copy(), method, 0, False)
        self.log: list[HostArray] = []

    def replay(self, entry: Any) -> None:
        members.join(self.roster, *entry, self.halves)

    def pair_seconds(self, shortlists: bool, slots: int) -> float:
        return self.source.pair_seconds(False, self.count) * (self.count / slots) ** 2

    def merge(self, kept: DeviceArray, gone: DeviceArray, of_points: int | None) -> None:
        pairs = self.device.download(kept), self.device.download(gone)
        members.join(self.roster, *pairs, self.halves)
        if self.call.workers is not None:
            self.log.append(np.stack(pairs))
        add_sizes(*pairs, self._spent)
        super().merge(kept, gone, of_points)

    def blocks(self, slots: HostArray, start: int = 0, side: int = 0) -> list[Block]:
        points, starts, shares = self._list(slots)
        blocks = []
        for first, stop in group_blocks(starts, self.source.side_for(self.count)):
            part = slice(starts[first], starts[stop])
            within = starts[first : stop + 1] - starts[first]
            pieces = cut_pieces(self.source, points[part], within, shares[part])
            blocks.append(Block(start + first, slots[first:stop], pieces))
        return blocks

    def fill(self, rows: Block, columns: Block, out: DeviceArray) -> None:
        is_diagonal = rows is columns and len(rows.slots) == 1
        fold_pieces(self.source, [] if is_diagonal else rows.held, columns.held, self.largest, out)

    def distances(self, first: DeviceArray, second: DeviceArray) -> DeviceArray:
        a, b, values = (
            self.device.download(first),
            self.device.download(second),
            np.zeros(len(first)),
        )
        values[a != b] = self.pairs(a[a != b], b[a != b])
        return self.device.upload(values)

    def pairs(self, first: HostArray, second: HostArray) -> HostArray:
        counts, values = self.roster.counts, np.empty(len(first))
        swap = counts[first] < counts[second]
        first, second = np.where(swap, second, first), np.where(swap, first, second)
        products = counts[first].astype(np.int64) * counts[second]
        np.add.at(self._spent, first, products)
        by_hub = self._is_hub(first)
        for hub in np.unique(first[by_hub]):
            chosen = first == hub
            values[chosen] = self._from_hub(hub, second[chosen])
        direct = ~by_hub
        values[direct] = self._by_members(first[direct], second[direct], products[direct])
        return values

    def _is_hub(self, slots: HostArray) -> HostArray:
        """Whether a cluster has already cost about as much as its row of distances would."""
        counts = self.roster.counts[slots]
        return (counts > few(self.count)) & (
            self._spent[slots] * _ROW_DISCOUNT / self.count > counts
        )

    def _from_hub(self, hub: int, others: HostArray) -> HostArray:
        assert self._hubs is not None
        own, _, own_shares = self._list(np.array([hub], np.int32))
        points, starts, shares = self._list(others)
        return self._fold(self._hubs.distances(own, own_shares, points), shares, starts[:-1])

    def _fold(self, distances: HostArray, shares: HostArray, starts: HostArray) -> HostArray:
        if self.largest:
            return np.maximum.reduceat(distances, starts)
        return np.add.reduceat(distances * shares, starts)

    def _by_members(self, first: HostArray, second: HostArray, products: HostArray) -> HostArray:
        batch = max(self.call.side**2 // 4, 1)
        large = products > min(_LISTED_VALUES // (self.columns + 8), batch)
        values, listed = np.empty(len(first)), np.flatnonzero(~large)
        starts = np.concatenate([[0], products[listed].cumsum()])

        def by_pairs(run: tuple[int, int]) -> None:
            start, stop = run
            chosen, count = listed[start:stop], starts[stop] - starts[start]
            pairs, shares = np.empty((2, count), np.int32), np.empty(count)
            members.list_pairs(self.roster, first[chosen], second[chosen], pairs, shares)
            distances = self.source.pairs(pairs[0], pairs[1])
            values[chosen] = self._fold(distances, shares, starts[start:stop] - starts[start])

        def by_tiles(index: int) -> None:
            rows, columns = (self.blocks(side[index : index + 1])[0] for side in (first, second))
            values[index] = self.device.download(self.tile(rows, columns))[0, 0]

        # The lists of members are the host's, so only the host can read them within a kernel.
        if self.device.is_host and len(listed) and (direct := self.source.point_distance()):
            folds, cost = np.empty(len(listed)), starts[-1] / len(listed) * (self.columns + 16)
            fixed = self.roster, direct[1], self.source.ending, self.largest
            kernel = members.make_fold_pairs(direct[0])
            self.device.for_each(
                kernel, len(folds), *fixed, first[listed], second[listed], folds, cost=cost
            )
            values[listed] = folds
        else:
            self.device.each(by_pairs, group_blocks(starts, batch))
        self.device.each(by_tiles, np.flatnonzero(large).tolist())
        return values

    def search_members(
        self, queries: DeviceArray, alive: DeviceArray, width: int, ceiling: float
    ) -> Neighbors:
        device = self.device
        asked, living = device.download(queries), device.download(alive)
        self._spent[asked] += self.roster.counts[asked] * (self.count / _ROW_DISCOUNT / 2)
        by_hub = self._is_hub(asked)
        hubs = asked[by_hub]
        found = np.full((len(hubs), width), NOBODY, np.int32)
        distances = np.full((len(hubs), width), ceiling)
        for place, hub in enumerate(hubs):
            others = living[living != hub]
            values = self._from_hub(hub, others)
            nearest = np.lexsort((others, values))[:width]
            nearest = nearest[values[nearest] <= ceiling]
            found[place, : len(nearest)] = others[nearest]
            distances[place, : len(nearest)] = values[nearest]
        lists: list[tuple[HostArray, ...]] = [(hubs, found, distances)]
        if not by_hub.all():
            rest = super().search_members(device.upload(asked[~by_hub]), alive, width, ceiling)
            lists.append(tuple(map(device.download, rest)))
        return Neighbors(
            *(device.upload(np.concatenate(part)) for part in zip(*lists, strict=True))
        )

    def end_searches(self) -> None:
        super().end_searches()
        self._hubs = None

    def fill_matrix(self, slots: HostArray, out: DeviceArray) -> bool:
        points, starts, shares = self._list(slots)
        return self.source.fold_matrix(points, starts, shares, self.largest, out)

    def _list(self, slots: HostArray) -> tuple[HostArray, HostArray, HostArray]:
        """The clusters' members in turn, where each cluster starts, and each member's share."""
        starts = np.concatenate([[0], self.roster.counts[slots].cumsum()])
        points, shares = np.empty(starts[-1], np.int32), np.empty(starts[-1])
        members.list_members(self.roster, slots, points, shares)
        return points, starts, shares
