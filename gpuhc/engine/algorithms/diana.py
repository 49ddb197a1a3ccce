"""Divisive clustering. The device computes rows of distances in batches, and the host splits."""

import math

import numpy as np

from gpuhc.devices.kernels import Block
from gpuhc.distances.source import Source, slots_up_to, tile_pairs
from gpuhc.engine.clusters.ledger import Merges
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.host.divisive import Division, divide

# Bytes for each row: the division, the choice of a batch, and the merges with their sorting.
_ROW_BYTES = 280
# Rows of distances come in batches of up to this many.
_BATCH = 256
# The cache holds two batches, or this many distances. On embeddings a splinter group can take
# nearly all of a tight cluster dozens of times over, and the same rows then serve each time.
_AMPLE_CELLS = 1 << 23
# Up to this size, and that of a tile, a cluster gets all its distances at once.
_SMALL_CLUSTER = 1024


def bytes_to_divide(count: int) -> int:
    """The least memory, with which the cache holds one row."""
    return count * (_ROW_BYTES + 8)


def divide_all(source: Source, weights: HostArray, memory: int) -> Merges:
    """DIANA's splits as merges. `memory` is what they may use beside the source and its tiles.

    A height is the greatest distance from a member of the splinter group. The greater of that and
    the rest's height is the diameter, which `sort_merges` then takes.
    """
    count, call = source.count, source.call
    division = _undivided(weights)
    call.progress.stage("Dividing", 0.95)
    small, divider = min(call.side, _SMALL_CLUSTER), _Divider(source, division, memory)
    while True:
        sizes = division.ends - slots_up_to(count)
        if sizes.max() <= small:
            break
        for start in np.flatnonzero(sizes > small).tolist():
            divider.divide_large(start)
    call.progress.stage("Dividing", 1.0)
    call.each(divider.divide_small, np.flatnonzero(sizes > 1).tolist())
    by_size = division.splits[2].argsort(kind="stable")
    kept, gone = division.splits[0, by_size], division.splits[1, by_size]
    return Merges(kept, gone, division.heights[by_size])


def _undivided(weights: HostArray) -> Division:
    count = len(weights)
    ends = slots_up_to(count) + 1
    ends[0] = count
    return Division(
        order=slots_up_to(count),
        ends=ends,
        staying=weights.copy(),
        to_rest=np.zeros(count),
        to_group=np.zeros(count),
        floors=np.full(count, math.inf),
        gains=np.empty(count),
        reach=np.zeros(count),
        weights=weights,
        lines=np.empty(count, np.int32),
        columns=np.empty(count, np.uint32),
        splits=np.empty((3, count - 1), np.int32),
        heights=np.empty(count - 1),
    )


class _Divider:
    def __init__(self, source: Source, division: Division, memory: int) -> None:
        self.source, self.division = source, division
        self.call, self.device = source.call, source.device
        room = memory // 8 - source.count * _ROW_BYTES // 8
        self._cells = np.empty(min(room, max(2 * _BATCH * source.count, _AMPLE_CELLS)))
        self._computed = 0

    def divide_small(self, start: int) -> None:
        slots = self._open(start)
        self.division.lines[slots] = slots_up_to(len(slots))
        (block,) = self.source.blocks(slots, side=len(slots))
        matrix = self.device.download(self.source.tile(block, block))
        stop = start + len(slots)
        while start < stop:
            start, _ = divide(self.division, matrix, start, stop)

    def divide_large(self, start: int) -> None:
        """Until its parts are all much narrower than it."""
        division, slots = self.division, self._open(start)
        stop, lines = start + len(slots), min(len(self._cells) // len(slots), len(slots))
        cache = self._cells[: lines * len(slots)].reshape(lines, len(slots))
        columns = self.source.blocks(slots, side=self.call.side)
        owners = np.full(lines, -1, np.int32)
        division.lines[slots] = -1
        while start < stop:
            start, waits = divide(division, cache, start, stop)
            # Most trees take about 2 n² distances, but none says so beforehand.
            self.call.progress.window(-math.expm1(-self._computed / self.source.count**2), 0.0)
            if not waits:
                continue
            wanted, places = self._choose(start, owners)
            evicted = owners[places]
            division.lines[evicted[evicted >= 0]] = -1
            division.lines[wanted], owners[places] = places, wanted
            self._fetch(wanted, columns, cache, places)

    def _open(self, start: int) -> HostArray:
        slots = self.division.order[start : self.division.ends[start]].copy()
        self.division.columns[slots] = slots_up_to(len(slots))
        return slots

    def _choose(self, start: int, owners: HostArray) -> tuple[HostArray, HostArray]:
        """The missing rows that are likely to move soon, and the lines to put them in."""
        division, members = self.division, slice(start, self.division.ends[start])
        slots, gains = division.order[members], division.gains[members]
        held, stays = division.lines[slots], gains > -math.inf
        # A group that has grown this far may well grow as much again.
        staying = int(np.count_nonzero(stays))
        moved = len(slots) - staying
        expected = int(np.count_nonzero(gains > 0.0)) + moved if moved else staying
        likely = _highest(gains, min(expected, staying, max(len(owners) // 2, 1), _BATCH))
        wanted = slots[likely[held[likely] < 0]]
        # Of the others, keep the most remote: they will start the next splits.
        worth, kept = np.where(owners < 0, -math.inf, -1.0), np.flatnonzero(stays & (held >= 0))
        worth[held[kept]] = np.maximum(division.to_rest[members][kept], 0.0)
        worth[held[likely[held[likely] >= 0]]] = math.inf
        return wanted, _highest(-worth, len(wanted))

    def _fetch(
        self, wanted: HostArray, columns: list[Block], cache: HostArray, places: HostArray
    ) -> None:
        source, device = self.source, self.device

        def store(pair: tuple[Block, Block]) -> None:
            down, across = (slice(block.start, block.start + len(block.slots)) for block in pair)
            cache[places[down], across] = device.download(source.tile(*pair))

        self._computed += len(wanted) * cache.shape[1]
        self.call.each(store, tile_pairs(source.blocks(wanted, side=self.call.side), columns))


def _highest(values: HostArray, count: int) -> HostArray:
    """Their places, ascending. Ties go to the first, as they do in a split."""
    bar = np.partition(values, -count)[-count]
    chosen = values > bar
    chosen[np.flatnonzero(values == bar)[: count - np.count_nonzero(chosen)]] = True
    return np.flatnonzero(chosen)
