"""Every cluster's neighbour list, on the device."""

import math
import sys

import numpy as np

from gpuhc.devices.interface import Device
from gpuhc.devices.selection import select, sort_by_label
from gpuhc.distances.source import slots_up_to
from gpuhc.engine.clusters.ledger import Merges
from gpuhc.engine.clusters.store import ListedClusters
from gpuhc.engine.neighbors.index import Neighbors
from gpuhc.kernels import list_rounds as kernels
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.lists import Entries, History
from gpuhc.kernels.rules import NOBODY

_SAMPLED_BOUNDS = 1024
# As values read: looking at one cluster, and working on one entry of its list.
_LOOK, _ENTRY = 16, 16


class NeighborLists:
    def __init__(
        self, device: Device, sizes: HostArray, rule: int, width: int, ceiling: float
    ) -> None:
        count = len(sizes)
        self.device, self.count, self.merged = device, count, 0
        # The rounds that merged only a pair or two.
        self.lone_merges = 0
        # Finite, because inf is the bound of a cluster that has merged away.
        self._ceiling = min(ceiling, sys.float_info.max)
        self._table = self._empty_table(count, 2 * width)
        self._lists = kernels.Lists(
            rows=device.upload(slots_up_to(count)),
            lengths=device.zeros((count,), np.int32),
            radii=device.zeros((count,), np.float64),
            radius_slots=device.zeros((count,), np.int32),
            nodes=device.upload(slots_up_to(count)),
        )
        self._heads = kernels.Heads(
            states=device.full((count,), kernels.UNSEARCHED, np.uint8),
            nearest=device.zeros((count,), np.int32),
            bounds=device.full((count,), -math.inf, np.float64),
        )
        self._history = History(
            parents=device.full((2 * count,), NOBODY, np.int32),
            siblings=device.empty((2 * count,), np.int32),
            slots=device.upload(slots_up_to(2 * count)),
            sizes=device.upload(np.concatenate([sizes, sizes])),
            heights=device.empty((2 * count,), np.float64),
            shortcuts=device.empty((2 * count,), np.int32),
            rule=rule,
            least_size=float(sizes.min()),
        )
        self._gone = device.empty((count,), np.int32)

    @property
    def width(self) -> int:
        """The longest result of a search that leaves room for the union of two."""
        return self._table.nodes.shape[1] // 2

    def widen(self, alive: DeviceArray, width: int) -> None:
        """Only the living keep a list, so longer lists need no more memory as clusters thin out."""
        table = self._empty_table(len(alive), 2 * width)
        arguments = alive, self._table, table, self._lists.rows, self._lists.lengths
        self.device.for_each(kernels.move_list, len(alive), *arguments, cost=4 * width)
        self._table = table

    def store(self, neighbors: Neighbors, is_exact: bool) -> None:
        arguments = *neighbors, is_exact, self._table, self._lists, self._heads.states
        count, width = neighbors.found.shape
        self.device.for_each(kernels.store_list, count, *arguments, cost=_ENTRY * width)

    def moves(self, slots: DeviceArray) -> tuple[DeviceArray, list[int]]:
        """Those that have a move, by move, and where each move ends."""
        self._read(slots, 4 * _LOOK)
        moves = self.device.empty((len(slots),), np.uint8)
        arguments = self._heads, self._lists.nodes, self._history.slots, self._ceiling, moves
        self.device.for_each(kernels.choose_move, len(slots), slots, *arguments, cost=_LOOK)
        return sort_by_label(self.device, slots, moves, kernels.WAITS)

    def measure(self, clusters: ListedClusters, slots: DeviceArray) -> None:
        """Replace the lowest bounds of these lists with distances."""
        device, count = self.device, kernels.PROBES * len(slots)
        first, second, places = probes = [device.empty((count,), np.int32) for _ in range(3)]
        arguments = slots, self._table, self._lists, self._history.slots, *probes
        device.for_each(kernels.ask_measures, len(slots), *arguments, cost=_ENTRY * self.width)
        results = first, places, clusters.distances(first, second)
        device.for_each(
            kernels.store_measure, count, *results, self._lists.rows, self._table.values, cost=_LOOK
        )

    def merge(self, clusters: ListedClusters, slots: DeviceArray, of_points: int) -> None:
        """Merge each with its head. The first `of_points` are pairs of single points."""
        device, history, count = self.device, self._history, len(slots)
        node, pairs = self.count + self.merged, device.empty((2 * count,), np.int32)
        heights, cost = history.heights[node : node + count], 4 * _ENTRY * self.width
        arguments = slots, self._heads, history.slots, pairs, heights
        device.for_each(kernels.list_pair, count, *arguments, cost=_LOOK)
        self._read(pairs, cost)
        lists = self._table, self._lists, history
        device.for_each(kernels.unite_pair, count, pairs, heights, *lists, cost=cost)
        records = node, self._lists.nodes, self._heads, history, self._gone
        device.for_each(kernels.record_merge, count, pairs, *records, cost=4 * _LOOK)
        clusters.merge(pairs[:count], pairs[count:], of_points)
        self.lone_merges += count <= 2
        self.merged += count

    def follow_chain(self, clusters: ListedClusters, slots: DeviceArray) -> None:
        """Make the merges among a few clusters that would each take a round."""
        device, history, first = self.device, self._history, self.merged
        state = self._table, self._lists, self._heads, history, self._gone, self._ceiling
        pair, node = device.empty((2,), np.int32), device.full((1,), self.count + first, np.int64)
        device.for_each(kernels.follow_chain, 1, slots, *state, pair, node)
        self.merged = int(device.download(node)[0]) - self.count
        if self.merged > first:
            kept = history.slots[self.count + first : self.count + self.merged]
            clusters.merge(kept, self._gone[first : self.merged], None)

    def open_among(self, slots: DeviceArray) -> DeviceArray:
        """Those that are alive, and may still merge below the ceiling."""
        return self._up_to(slots, self._ceiling, NOBODY)

    def unsearched_among(self, slots: DeviceArray) -> DeviceArray:
        self._read(slots, 4 * _LOOK)
        return self._in_state(slots, kernels.UNSEARCHED)

    def lowest(self, slots: DeviceArray, size: int) -> DeviceArray:
        """About so many of the slots with the lowest bounds. The lowest of all is among them."""
        while len(slots) > 1.5 * size:
            sample = self.device.empty((2, min(len(slots), _SAMPLED_BOUNDS)), np.float64)
            bounds = self._heads.bounds
            self.device.for_each(kernels.sample_bound, sample.shape[1], slots, bounds, sample)
            values, owners = self.device.download(sample)
            rank = -(-size * len(values) // len(slots)) - 1
            # The very lowest of a sample may well be the lowest of all, and leave too few.
            rank = max(rank, 4) if len(values) < len(slots) else rank
            last = np.lexsort((owners, values))[rank]
            slots = self._up_to(slots, float(values[last]), int(owners[last]))
        return slots

    def pair_lowest(self, alive: DeviceArray) -> DeviceArray:
        """If the lowest bound of all is certain, make its pair reciprocal. Return a window."""
        first = self.lowest(alive, 1)
        self._read(first, _LOOK)
        if self.device.download(first)[0] == self.device.download(self.lowest(alive, 1))[0]:
            first = self._in_state(first, kernels.CERTAIN)
            arguments = self._heads, self._lists.nodes, self._history.slots
            self.device.for_each(kernels.return_head, len(first), first, *arguments)
        return first

    def merges(self) -> Merges:
        nodes, history = slice(self.count, self.count + self.merged), self._history
        parts = history.slots[nodes], self._gone[: self.merged], history.heights[nodes]
        return Merges(*(self.device.download(part).copy() for part in parts))

    def _read(self, slots: DeviceArray, cost: float) -> None:
        arguments = slots, self._table, self._lists, self._heads, self._history
        self.device.for_each(kernels.read_head, len(slots), *arguments, cost=cost)

    def _in_state(self, slots: DeviceArray, state: int) -> DeviceArray:
        flags = self.device.empty((len(slots),), np.bool_)
        arguments = slots, self._heads, state, self._ceiling, flags
        self.device.for_each(kernels.flag_state, len(slots), *arguments, cost=4)
        return select(self.device, slots, flags)

    def _up_to(self, slots: DeviceArray, bound: float, last: int) -> DeviceArray:
        flags = self.device.empty((len(slots),), np.bool_)
        arguments = slots, self._heads.bounds, bound, last, flags
        self.device.for_each(kernels.flag_low, len(slots), *arguments, cost=4)
        return select(self.device, slots, flags)

    def _empty_table(self, *shape: int) -> Entries:
        return Entries(*(self.device.empty(shape, kind) for kind in (np.int32, np.float64, bool)))
