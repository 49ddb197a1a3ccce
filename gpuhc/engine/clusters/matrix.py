"""Distances stored whole: the square matrix that clusters merge on, and the condensed one."""

import math
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from gpuhc.devices.interface import in_ranges
from gpuhc.devices.kernels import Block
from gpuhc.devices.workers import Pass, on_workers
from gpuhc.distances.source import Source, slots_up_to
from gpuhc.engine.clusters.ledger import Clusters
from gpuhc.kernels import cells
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.matrix import gather_cell, mirror_current

# The most that a worker sends back at once.
_SHARE_BYTES = 1 << 26
_LEAST_COMPACTED = 4000


def square_matrix(
    source: Source, slots: HostArray, squares: bool, weights: HostArray | None
) -> DeviceArray:
    """With inf on the diagonal. `weights` are those of points under Ward's rule."""
    device = source.device
    matrix = device.empty((len(slots), len(slots)), np.float64)
    held = None if weights is None else device.upload(weights)

    def store(tile: DeviceArray, rows: Block, columns: Block) -> None:
        top, left = rows.start, columns.start
        if squares:
            device.for_cells(cells.square_cell, tile.shape, tile)
        if held is not None:
            device.for_cells(cells.weigh_cell, tile.shape, tile, held[top:], held[left:])
        device.for_cells(cells.store_cell, tile.shape, tile, matrix, top, left)
        device.for_cells(cells.store_mirrored, tile.shape[::-1], tile, matrix, left, top)

    if not source.fill_matrix(slots, matrix):
        _store_tiles(source, store, slots)
    return matrix


def condensed_matrix(source: Source) -> HostArray:
    """On the host, in the metric's own units."""
    device, count = source.device, source.count
    out = device.empty((count * (count - 1) // 2,), np.float64)

    def store(tile: DeviceArray, rows: Block, columns: Block) -> None:
        corner = rows.start, columns.start
        device.for_cells(cells.store_condensed, tile.shape, tile, out, count, *corner)

    _store_tiles(source, store, slots_up_to(count))
    return source.restore(device.download(out))


def _store_tiles(
    source: Source, store: Callable[[DeviceArray, Block, Block], None], slots: HostArray
) -> None:
    """The upper triangle, computed here or by workers. `store` may use only the blocks' starts."""
    pairs = len(slots) ** 2 / 2
    job = Pass(source, _copy_tiles, (source, slots), pairs, 8 * pairs, len(slots))
    results = on_workers(job._replace(least_shares=math.ceil(job.size / _SHARE_BYTES)))
    if results is None:
        source.each_tile(store, slots)
    for tile, *sides in chain.from_iterable(results or ()):
        store(source.device.upload(tile), *sides)


def _copy_tiles(source: Source, slots: HostArray) -> list[tuple[Any, ...]]:
    tiles = []

    def keep(tile: DeviceArray, *sides: Block) -> None:
        bare = (side._replace(held=None) for side in sides)
        tiles.append((source.device.download(tile).copy(), *bare))

    source.each_tile(keep, slots)
    return tiles


class MatrixClusters(Clusters):
    def __init__(self, source: Source, matrix: DeviceArray, sizes: HostArray, rule: int) -> None:
        super().__init__(source.call, sizes)
        self.source, self.matrix, self.rule = source, matrix, rule

    def scan(self, slots: DeviceArray) -> None:
        self.device.matrix.update_rows(self.matrix, self.ledger, slots, True)

    def round_gain(self, pairs: int, scans: int) -> float:
        tuning = self.device.tuning
        entries = tuning.round_entries + (scans + 3 * pairs) * self.count
        return pairs * tuning.walk_entries(self.count) - entries

    def _merge_pairs(self, kept: DeviceArray, gone: DeviceArray, of_points: int) -> None:
        for slots in (kept, gone):
            self.device.matrix.update_rows(self.matrix, self.ledger, slots, False)
        self.device.matrix.merge_rows(self.rule, self.matrix, self.ledger, len(kept))

    @property
    def thinned_at(self) -> int:
        """With so many clusters left, a smaller matrix pays."""
        return self.count // 3 if self.count >= _LEAST_COMPACTED else 1

    def compacted(self, alive: HostArray) -> "MatrixClusters":
        """The clusters that are left, under half of all, at the start of the same memory."""
        device, count, slots = self.device, len(alive), self.device.upload(alive)
        out = self.matrix.reshape(-1)[: count * count].reshape((count, count))
        first = device.empty((1, count), np.float64)
        device.for_cells(gather_cell, first.shape, self.matrix, slots, slots, first)
        device.for_cells(cells.store_cell, first.shape, first, out, 0, 0)

        def gather(top: int, start: int, stop: int) -> None:
            rows = slice(top + start, top + stop)
            device.for_cells(
                gather_cell, out[rows].shape, self.matrix, slots[rows], slots, out[rows]
            )

        # The rows up to 2r end before the old row r begins, so these overwrite nothing unread.
        for top in 1 << np.arange((count - 1).bit_length()):
            cost = count if device.is_host else 1
            in_ranges(device, partial(gather, int(top)), int(min(top, count - top)), cost)
        facts = self.ledger.sizes, self.ledger.born, self.ledger.synced
        sizes, born, synced = (device.download(part)[alive] for part in facts)
        self.source.for_upper_cells(mirror_current, out, *map(device.upload, (born, synced)))
        return MatrixClusters(self.source, out, sizes, self.rule)

    def _walk(self, greedy: bool) -> None:
        device, moves = self.device, min(2**25 // self.count, self.count // 2) + 1
        if greedy and self.count > 2 * device.tuning.small_job:
            # Catching up is most of a merge's cost, and all cores can do it for the next in line.
            moves = min(moves, self.count // 24 + 1)
            distances = device.download(self.ledger.distances)
            soon = np.sort(np.argpartition(distances, moves)[:moves]).astype(np.int32)
            soon = soon[distances[soon] < np.inf]
            device.matrix.update_rows(self.matrix, self.ledger, device.upload(soon), False)
        device.matrix.walk(self.rule, self.matrix, self.ledger, greedy, moves)
