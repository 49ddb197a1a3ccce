"""The search that the algorithms see: slots and results stay on the device."""

import math
from typing import NamedTuple

import numpy as np

from gpuhc.distances.source import Source
from gpuhc.engine.neighbors.kdtree import tile_index, try_kdtree
from gpuhc.engine.neighbors.shortlist import ProductIndex
from gpuhc.engine.neighbors.tiles import TileIndex
from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.rules import NOBODY


class Neighbors(NamedTuple):
    """Lists run by (distance, slot). One that is not full ends in (NOBODY, the ceiling)."""

    queries: DeviceArray  # (queries,) in an order of the search's own choosing
    found: DeviceArray  # (queries, width)
    distances: DeviceArray  # (queries, width)


class Index:
    def __init__(self, source: Source, slots: DeviceArray, ceiling: float) -> None:
        self.source, self.device, self.ceiling = source, source.device, ceiling
        self._alive = np.zeros(source.count, np.bool_)
        self._alive[self.device.download(slots)] = True
        self._tiles: TileIndex | None = None

    def note_merges(self, kept: DeviceArray, gone: DeviceArray) -> None:
        pairs = self.device.download(kept), self.device.download(gone)
        self._alive[pairs[1]] = False
        if isinstance(self._tiles, ProductIndex):
            self._tiles.note_merges(*pairs)
        else:
            self._tiles = None

    def nearest(
        self,
        queries: DeviceArray,
        width: int,
        groups: DeviceArray | None = None,
        caps: DeviceArray | None = None,
    ) -> Neighbors:
        device, slots = self.device, np.flatnonzero(self._alive).astype(np.int32)
        index = self._tiles or try_kdtree(self.source, slots, width)
        if index is None:
            index = self._tiles = tile_index(self.source, slots)
        limits = [None if part is None else device.download(part) for part in (groups, caps)]
        asked, found, distances = index.nearest(device.download(queries), width, *limits)
        found[distances > self.ceiling] = NOBODY
        return Neighbors(*map(device.upload, (asked, found, np.minimum(distances, self.ceiling))))


def open_index(source: Source, slots: DeviceArray, width: int, ceiling: float = math.inf) -> Index:
    return Index(source, slots, ceiling)
