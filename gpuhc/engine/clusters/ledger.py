"""Stores of clusters that keep a ledger, so that they can merge in rounds or one pair at a time."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gpuhc.devices.call import Call
from gpuhc.devices.interface import Device
from gpuhc.devices.selection import select, sort_by_label
from gpuhc.distances.source import slots_up_to
from gpuhc.engine.clusters.means import ClusterMeans
from gpuhc.engine.neighbors.kdtree import KdIndex
from gpuhc.kernels import walk
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.rules import NOBODY


class Merges(NamedTuple):
    """Raw merges, children before parents. A cluster goes on in the lower of its two slots."""

    kept: HostArray
    gone: HostArray
    heights: HostArray


def new_ledger(device: Device, sizes: HostArray) -> walk.Ledger:
    count = len(sizes)
    return walk.Ledger(
        sizes=device.upload(sizes.copy()),
        born=device.zeros((count,), np.int32),
        synced=device.zeros((count,), np.int32),
        checked=device.full((count,), -1, np.int32),
        nearest=device.zeros((count,), np.int32),
        distances=device.full((count,), -math.inf, np.float64),
        kept=device.empty((count,), np.int32),
        gone=device.empty((count,), np.int32),
        heights=device.empty((count,), np.float64),
        order=device.empty((2 * count,), np.int32),
        counters=device.upload(np.zeros(3, np.int64)),
    )


class Clusters(ABC):
    def __init__(self, call: Call, sizes: HostArray) -> None:
        device, count = call.device, len(sizes)
        self.call, self.device, self.count, self.merged = call, device, count, 0
        self.ledger = new_ledger(device, sizes)

    @abstractmethod
    def scan(self, slots: DeviceArray) -> None:
        """Record each slot's nearest cluster in the ledger."""

    @abstractmethod
    def _walk(self, greedy: bool) -> None: ...

    def walk(self, greedy: bool) -> None:
        """Merge one pair at a time, for a short while."""
        self._walk(greedy)
        self.merged = int(self.device.download(self.ledger.counters)[walk.MERGES])

    def start_tournament(self) -> None:
        self.device.for_each(walk.start_tournament, 1, self.ledger)

    def merges(self) -> Merges:
        log = self.ledger.kept, self.ledger.gone, self.ledger.heights
        return Merges(*(self.device.download(part[: self.merged]) for part in log))

    def alive(self) -> HostArray:
        return np.flatnonzero(self.device.download(self.ledger.born) != NOBODY).astype(np.int32)

    @abstractmethod
    def round_gain(self, pairs: int, scans: int) -> float:
        """What a round saves over making its merges one at a time, in a unit of the store's own."""

    @abstractmethod
    def _merge_pairs(self, kept: DeviceArray, gone: DeviceArray, of_points: int) -> None: ...

    def moves(self, alive: DeviceArray) -> tuple[DeviceArray, list[int], DeviceArray]:
        """Those with a move in this round, by move; where each move ends; and all that stay."""
        device, count = self.device, len(alive)
        moves, stays = device.empty((count,), np.uint8), device.empty((count,), np.bool_)
        device.for_each(walk.choose_move, count, alive, self.ledger, moves, stays, cost=16)
        return *sort_by_label(device, alive, moves, walk.SCANS), select(device, alive, stays)

    def merge_pairs(self, slots: DeviceArray, of_points: int) -> None:
        """Each takes in its nearest. The first `of_points` are pairs of single points."""
        device, ledger, count = self.device, self.ledger, len(slots)
        device.for_each(walk.log_round, count, ledger, self.merged, slots, cost=16)
        self._merge_pairs(slots, ledger.gone[self.merged : self.merged + count], of_points)
        device.for_each(walk.commit_round, count, ledger, self.merged, count, cost=16)
        self.merged += count


class TreeClusters(Clusters):
    """Means in a k-d tree."""

    def __init__(self, means: ClusterMeans, sizes: HostArray) -> None:
        super().__init__(means.call, sizes)
        self.means, self.index = means, KdIndex(means, slots_up_to(means.count))
        means.origin = None  # The walk's merges are in no log that a worker could replay.

    def scan(self, slots: DeviceArray) -> None:
        neighbors = self.index.nearest(slots, 1)
        self.device.for_each(walk.record_search, len(slots), self.ledger, *neighbors, cost=16)

    def round_gain(self, pairs: int, scans: int) -> float:
        return 6.0 * pairs - scans - 1500 - (self.count - self.merged) / 200

    def _merge_pairs(self, kept: DeviceArray, gone: DeviceArray, of_points: int) -> None:
        self.means.merge(kept, gone, of_points)
        self.index.note_merges(kept, gone)

    def _walk(self, greedy: bool) -> None:
        self.index.walk(self.ledger, greedy, self.means.halves, 4096)
