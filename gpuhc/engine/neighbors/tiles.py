"""Find nearest neighbours by going through tiles."""

import math
import threading
from collections.abc import Callable
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple, Protocol

import numpy as np

from gpuhc.devices.kernels import Block
from gpuhc.devices.workers import Pass, Share, on_workers
from gpuhc.distances.dense import DenseRows
from gpuhc.distances.metrics import METRICS
from gpuhc.distances.source import Source, tile_pairs
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.means import Means
from gpuhc.kernels.nearest import Search, merge_list
from gpuhc.kernels.rules import NOBODY

_ANY_FORMULA = METRICS["euclidean"].formula


class Neighbors(NamedTuple):
    """On the host. Lists run by (distance, slot), and end in NOBODY where candidates ran out."""

    queries: HostArray  # (queries,) in an order of the search's own choosing
    found: HostArray  # (queries, k)
    distances: HostArray  # (queries, k)


class Effort(NamedTuple):
    """Work done on neighbour lists."""

    queries: int
    measures: int
    sweeps: int


class Index(Protocol):
    def nearest(
        self,
        queries: HostArray,
        width: int,
        groups: HostArray | None = None,
        caps: HostArray | None = None,
    ) -> Neighbors:
        """Each query's nearest slots outside its own group; by default each slot is a group.

        `caps` says, by group, that nothing farther is wanted. The search may ignore or lower it.
        """


class TileIndex:
    def __init__(self, source: Source, slots: HostArray) -> None:
        self.source, self.slots = source, slots
        self.call, self.device = source.call, source.device

    def nearest(
        self,
        queries: HostArray,
        width: int,
        groups: HostArray | None = None,
        caps: HostArray | None = None,
    ) -> Neighbors:
        parts = self._split(self.slots, queries)
        shared = self._on_workers(_compare_share, (parts, width, groups))
        return shared or self._compare(parts, width, groups)

    def _on_workers(
        self, work: Callable[..., Neighbors], arguments: tuple[Any, ...], shortlists: bool = False
    ) -> Neighbors | None:
        """`work` takes the source, then `arguments`, which begin with the parts and the width."""
        device, (parts, width, *_) = self.device, arguments
        count, slots = len(parts[0]), sum(map(len, parts))
        extent = count * (slots - count / 2), 12 * count * width, slots, shortlists
        results = on_workers(Pass(self.source, _begun, (work, self.source, *arguments), *extent))
        if results is None:
            return None
        found = device.full((count, width), NOBODY, np.int32)
        distances = device.full((count, width), math.inf, np.float64)
        for lists in results:
            held = [device.upload(part) for part in lists]
            device.for_each(merge_list, len(lists[0]), found, distances, *held, cost=4 * width)
        return Neighbors(parts[0], device.download(found), device.download(distances))

    def _compare(self, parts: list[HostArray], width: int, groups: HostArray | None) -> Neighbors:
        search = self._start(parts, width, groups, np.float64)
        unused = DenseRows(self.call, self.device.empty((0, 1), np.float64), _ANY_FORMULA).means
        return self._run(parts, search, unused, self.source.tile)

    def _split(self, slots: HostArray, queries: HostArray) -> list[HostArray]:
        """The queries, and the other slots, each in the order in which to go through them."""
        is_query = np.zeros(self.source.count, np.bool_)
        is_query[queries] = True
        parts = [slots[is_query[slots]], slots[~is_query[slots]]]
        if self.source.reads_in_order:
            return parts
        # In sorted data every tile would be nearer than the last, and rewrite every list.
        return [np.random.default_rng(0).permutation(part) for part in parts]

    def _start(
        self, parts: list[HostArray], width: int, groups: HostArray | None, real: type
    ) -> Search:
        device, slots = self.device, np.concatenate(parts)
        held, unused = device.upload(slots), device.zeros((len(slots),), np.float32)
        return Search(
            slots=held,
            groups=held if groups is None else device.upload(groups[slots]),
            halves=unused,
            inverses=unused,
            reach=device.full((len(slots),), math.inf, real),
            found=device.full((len(parts[0]), width), NOBODY, np.int32),
            distances=device.full((len(parts[0]), width), math.inf, np.float64),
            to_reach=1.0,
            bounds_only=False,
        )

    def _tiles(self, parts: list[HostArray]) -> list[tuple[Block, Block]]:
        """Those that this device goes through."""
        rows, rest, start = self.source.blocks(parts[0]), [], len(parts[0])
        for part in parts[1:]:
            rest += self.source.blocks(part, start)
            start += len(part)
        return _tiles_of(self.call.share, rows, rest)

    def _run(
        self,
        parts: list[HostArray],
        search: Search,
        means: Means,
        make_tile: Callable[[Block, Block], DeviceArray],
    ) -> Neighbors:
        """A tile between two blocks of queries serves both, which halves a search from all."""
        device, count, tiles = self.device, len(parts[0]), self._tiles(parts)
        locks = {start: threading.Lock() for start in {b.start for pair in tiles for b in pair}}

        def work(pair: tuple[Block, Block]) -> None:
            top, left = pair[0].start, pair[1].start
            tile, both = make_tile(*pair), top < left < count
            with locks[top], locks[left] if both else threading.Lock():
                device.search.keep_nearest(tile, search, means, top, left, both)

        self.call.each(work, tiles)
        return Neighbors(parts[0], device.download(search.found), device.download(search.distances))


def _tiles_of(share: Share, rows: list[Block], rest: list[Block]) -> list[tuple[Block, Block]]:
    """A share's tiles lie together, so that it packs few rows, and begins and sends few lists."""
    if share.parts == 1:
        return tile_pairs(rows, None) + tile_pairs(rows, rest)
    span = math.isqrt(len(rows) * (len(rows) // 2 + len(rest)) // share.parts) + 1
    down, across = (
        [side[at : at + span] for at in range(0, len(side), span)] for side in (rows, rest)
    )
    patches = [
        (band, other)
        for place, band in enumerate(down)
        for other in (None, *down[place + 1 :], *across)
    ]
    starts, tiles = [0, *accumulate(starmap(_cells, patches))], []
    first, stop = (starts[-1] * (share.number + end) // share.parts for end in (0, 1))
    for patch, (start, end) in zip(patches, pairwise(starts), strict=True):
        for top, left in tile_pairs(*patch) if start < stop and end > first else ():
            if first <= start < stop:
                tiles.append((top, left))
            start += len(top.slots) * len(left.slots)
    return tiles


def _cells(rows: list[Block], columns: list[Block] | None) -> int:
    """In all of `tile_pairs(rows, columns)`."""
    heights = [len(block.slots) for block in rows]
    if columns is None:
        return (sum(heights) ** 2 + sum(height**2 for height in heights)) // 2
    return sum(heights) * sum(len(block.slots) for block in columns)


def _compare_share(source: Source, parts: list[HostArray], *rest: Any) -> Neighbors:
    return TileIndex(source, np.concatenate(parts))._compare(parts, *rest)


def _begun(
    work: Callable[..., Neighbors], *arguments: Any
) -> tuple[HostArray, HostArray, HostArray]:
    """The lists that a worker's share has reached, after their places among the queries."""
    _, found, distances = work(*arguments)
    places = np.flatnonzero(found[:, 0] != NOBODY)
    return places, found[places], distances[places]
