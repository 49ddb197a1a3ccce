"""Clusters as lists of points, for the methods whose distance needs every pair of members."""

import math

import numpy as np

from gpuhc.devices.kernels import Block
from gpuhc.distances.dense import DenseRows
from gpuhc.distances.given import GivenDistances
from gpuhc.distances.groups import cut_pieces, fold_pieces, group_blocks
from gpuhc.distances.methods import Method
from gpuhc.distances.source import Source, slots_up_to
from gpuhc.engine.clusters.hubs import HubRows, few
from gpuhc.engine.clusters.means import ClusterMeans
from gpuhc.engine.neighbors.kdtree import open_index, try_kdtree
from gpuhc.engine.neighbors.tiles import Effort, Neighbors, TileIndex
from gpuhc.kernels import cells
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.host import members
from gpuhc.kernels.host.merges import add_sizes, finish_all
from gpuhc.kernels.means import GAP_ALONE, WITH_SPREAD
from gpuhc.kernels.rules import COMPLETE, NOBODY

# Two clusters with more values than this between their members get tiles of their own.
_LISTED_VALUES = 1 << 17
# In a whole row, a pair of points costs this many times less than it does alone.
_ROW_DISCOUNT = 8


class Members(Source):
    def __init__(self, source: Source, sizes: HostArray, method: Method, hub_rows: int) -> None:
        count = source.count
        super().__init__(source.call, count, source.columns)
        self.source, self.reads_in_order = source, source.reads_in_order
        self.largest, self.halves = method.rule == COMPLETE, method.halves
        ones = np.ones(count, np.int32)
        self.roster = members.Roster(-ones, slots_up_to(count), ones, sizes.copy(), sizes.copy())
        self._merged = False
        self._hubs: HubRows | None = HubRows(source, self.largest, hub_rows)
        # By slot, the pairs of points measured for a cluster and its parts.
        self._spent = np.zeros(count)
        # Under a norm, no mean or largest distance is below the distance between the means.
        self._means: ClusterMeans | None = None
        bounds_pay = not self.device.tuning.outruns_host
        if bounds_pay and isinstance(source, DenseRows) and source.formula.fits_boxes:
            kind = WITH_SPREAD if self.largest and source.formula.is_squared else GAP_ALONE
            self._means = ClusterMeans(source, sizes, kind, self.halves)

    def merge(self, kept: HostArray, gone: HostArray) -> None:
        self._merged = True
        members.join(self.roster, kept, gone, self.halves)
        add_sizes(kept, gone, self._spent)
        if self._means is not None:
            self._means.merge(kept, gone)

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
        for start, stop in group_blocks(starts, batch):
            chosen, count = listed[start:stop], starts[stop] - starts[start]
            pairs, shares = np.empty((2, count), np.int32), np.empty(count)
            members.list_pairs(self.roster, first[chosen], second[chosen], pairs, shares)
            distances = self.source.pairs(pairs[0], pairs[1])
            values[chosen] = self._fold(distances, shares, starts[start:stop] - starts[start])

        def by_tiles(index: int) -> None:
            rows, columns = (self.blocks(side[index : index + 1])[0] for side in (first, second))
            values[index] = self.device.download(self.tile(rows, columns))[0, 0]

        self.call.each(by_tiles, np.flatnonzero(large).tolist())
        return values

    def search(
        self, queries: HostArray, alive: HostArray, width: int, stalled: bool
    ) -> tuple[Neighbors, bool]:
        """Also says whether the distances are exact, or lower bounds."""
        if not self._merged:
            return open_index(self.source, alive, width).nearest(queries, width), True
        if self._means is None or stalled:
            return self._search_members(queries, alive, width), True
        if self._means.formula.is_squared:
            neighbors, slack = self._means.search(queries, alive, width, stalled)[0], 0.0
            finish_all(self.source.ending, neighbors.distances.reshape(-1))
        else:
            centers, slack = self._means.as_points()
            index = try_kdtree(centers, alive, width) or TileIndex(centers, alive)
            neighbors = index.nearest(queries, width)
        np.maximum(neighbors.distances * (1.0 - 1e-12) - slack, 0.0, out=neighbors.distances)
        return neighbors, False

    def _search_members(self, queries: HostArray, alive: HostArray, width: int) -> Neighbors:
        self._spent[queries] += self.roster.counts[queries] * (self.count / _ROW_DISCOUNT / 2)
        by_hub = self._is_hub(queries)
        hubs = queries[by_hub]
        found = np.full((len(hubs), width), NOBODY, np.int32)
        distances = np.full((len(hubs), width), math.inf)
        for place, hub in enumerate(hubs):
            others = alive[alive != hub]
            values = self._from_hub(hub, others)
            nearest = values.argsort(kind="stable")[:width]
            found[place, : len(nearest)] = others[nearest]
            distances[place, : len(nearest)] = values[nearest]
        if by_hub.all():
            return Neighbors(hubs, found, distances)
        rest = TileIndex(self, alive).nearest(queries[~by_hub], width)
        return Neighbors(*map(np.concatenate, zip((hubs, found, distances), rest, strict=True)))

    def matrix_cost(self, alive: int) -> float:
        """Beyond the pass over all pairs of points, which no merge spares."""
        return alive * alive * 7.0

    def lists_cost(self, alive: int, effort: Effort) -> float:
        if self._means is None:  # A second search would cost as much as that pass.
            return math.inf
        pairs, columns = (self.count / alive) ** 2, self.columns
        cost = effort.queries * (2000 + 200 * columns) + effort.sweeps * 200_000
        return cost + effort.measures * (1000 + pairs * (10 + columns))

    def end_searches(self) -> None:
        if self._means is not None:
            self._means.end_searches()
        self._means = self._hubs = None

    def fill_matrix(self, slots: HostArray, out: DeviceArray) -> bool:
        if not isinstance(self.source, GivenDistances):
            return False
        device = self.device
        points, starts, listed_shares = self._list(slots)
        group_of, shares = np.empty(self.count, np.int32), np.empty(self.count)
        group_of[points] = np.repeat(slots_up_to(len(slots)), np.diff(starts))
        shares[points] = listed_shares
        device.for_each(
            cells.fold_given_rows,
            len(slots),
            self.source.given,
            *(device.upload(array) for array in (points, starts, group_of, shares)),
            *(self.largest, out),
            cost=math.ceil(self.count**2 / len(slots)),
        )
        self.source.for_upper_cells(cells.fold_transpose, out, self.largest)
        return True

    def _list(self, slots: HostArray) -> tuple[HostArray, HostArray, HostArray]:
        """The clusters' members in turn, where each cluster starts, and each member's share."""
        starts = np.concatenate([[0], self.roster.counts[slots].cumsum()])
        points, shares = np.empty(starts[-1], np.int32), np.empty(starts[-1])
        members.list_members(self.roster, slots, points, shares)
        return points, starts, shares
