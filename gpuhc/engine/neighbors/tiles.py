"""Go through cells by tiles, of distances or of low-precision products, on any device."""

import math
from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any

import numpy as np

from gpuhc.devices.kernels import Block
from gpuhc.distances.dense import DenseRows
from gpuhc.distances.metrics import METRICS
from gpuhc.distances.source import Source
from gpuhc.engine.neighbors.cells import GONE, Cells
from gpuhc.engine.neighbors.request import AWAY, HOME, Request, Stint
from gpuhc.kernels import nearest, shortlist
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.formulas import AS_IS
from gpuhc.kernels.nearest import NO_LINE, Lists, Side

# A range of queries or of positions.
Range = tuple[int, int]
# The rows of a tile, then its first cell and the one after its last.
Tile = tuple[Range, int, int]


def part_of(side: Side, block: Block) -> Side:
    return Side(*(part[block.start : block.start + len(block.slots)] for part in side))


class TileScan:
    """By tiles of float64 distances. Where there are centres, a ball around each cell prunes."""

    name, patience = "tiles", math.inf
    # Distances are compared as they are. Given ones may be negative.
    ending, to_reach = AS_IS, 1.0
    shortlists, real = False, np.dtype(np.float64)

    def __init__(self, source: Source, cells: Cells) -> None:
        self.source, self.cells, self.device = source, cells, source.device
        device, formula = self.device, source.dense_formula
        self._none = device.empty((0,), np.int32)
        self._kept_blocks: dict[Range, list[Block]] = {}
        self._step = None if formula is None or cells.centers is None else formula.step
        # Whether a tile may take the columns of several cells.
        self._joins = formula is not None
        unused = device.empty((0, 1), np.float64), METRICS["euclidean"].formula
        self.means = (source.dense_rows if formula else DenseRows(source.call, *unused)).means
        self.candidates = self._side(cells.slots, np.full(len(cells.slots), NO_LINE, np.int32))
        if cells.centers is not None and len(cells) > 1:
            self._centers, self._balls = device.upload(cells.centers.T), np.zeros((2, len(cells)))
        else:
            self._step = None
        is_gone = cells.stamps == GONE
        self.renew(np.flatnonzero(~is_gone), np.flatnonzero(is_gone))

    def renew(self, changed: HostArray, gone: HostArray) -> None:
        device, positions = self.device, self.device.upload(np.append(changed, gone), np.int32)
        arguments = self.means, self.candidates, positions, len(changed)
        device.for_each(shortlist.store_inverse, len(positions), *arguments)
        self._pack_candidates(positions[: len(changed)])
        if self._step is not None and len(changed):
            homes, out = self.cells.homes[changed], device.empty((2, len(changed)), np.float64)
            listed = device.upload(self.cells.slots[changed]), device.upload(homes)
            measure, cost = shortlist.make_measure_offset(self._step), 4 * self.source.columns
            device.for_each(
                measure, len(changed), self.means, *listed, self._centers, out, cost=cost
            )
            for largest, values in zip(self._balls, device.download(out), strict=True):
                np.maximum.at(largest, homes, values)

    def run(self, request: Request, lists: Lists, legs: tuple[str, ...]) -> Iterator[Stint]:
        device, call, both = self.device, self.source.call, request.positions is not None
        slots, rows, bands, is_home = self._arrange(request)
        for side in (rows,) if both else (rows, self.candidates):
            device.for_each(nearest.start_side, len(side.slots), side, lists, request.groups)
        locks, starts = device.zeros((len(request.queries),), np.int32), self.cells.starts.tolist()
        blocks = {band: self._blocks(slots, rows, band, both) for band in bands}

        def work(task: tuple[int, Tile]) -> None:
            number, (band, first, stop) = task
            span = starts[first], starts[stop]
            columns = self._blocks(self.cells.slots, self.candidates, span, True)
            # Within one cell, each row meets every column.
            across = both and band[0] != span[0]
            for top, left in product(blocks[band], columns):
                mine, theirs = part_of(rows, top), part_of(self.candidates, left)
                tile, mine = self._tile(top, left, mine, first, lists, number % 16 == 0)
                device.search.keep_nearest(
                    tile, mine, theirs, across, lists, self.means, locks, self.shortlists
                )

        def go_through(tiles: list[Tile], is_last: bool) -> Stint:
            (call if is_last else device).each(work, list(enumerate(tiles)))
            cells = ((b - a) * (starts[stop] - starts[first]) for (a, b), first, stop in tiles)
            return Stint(sum(cells), is_last)

        mine = call.share.of(range(len(bands))) if both else range(len(bands))
        if HOME in legs:
            yield go_through(self._tiles(bands, is_home, mine), bool(is_home.all()))
        if AWAY in legs and not is_home.all():
            needed = self._needed(rows, [blocks[band][0] for band in bands], is_home, lists)
            needed = np.tril(needed | needed.T, -1) if both else needed & ~is_home
            tiles = self._tiles(bands, needed, mine)
            early = len(tiles) // 16 if len(tiles) > 64 and self.shortlists else 0
            if early:
                yield go_through(tiles[:early], False)
            yield go_through(tiles[early:], True)

    def _arrange(self, request: Request) -> tuple[HostArray, Side, list[Range], HostArray]:
        """The rows' slots and side, their bands, and which cells are home to each band."""
        cells, count = self.cells, len(request.queries)
        if request.positions is not None:
            lines = np.full(len(cells.slots), NO_LINE, np.int32)
            lines[request.positions] = np.arange(count)
            self.candidates = self.candidates._replace(lines=self.device.upload(lines))
            bands = list(pairwise(cells.starts.tolist()))
            return cells.slots, self.candidates, bands, np.eye(len(cells), dtype=np.bool_)
        # With no lines, the candidates' reach stays out of every test.
        none = self.device.full((len(cells.slots),), NO_LINE, np.int32)
        self.candidates = self.candidates._replace(lines=none)
        rows = self._side(request.queries, np.arange(count, dtype=np.int32))
        self.device.for_each(shortlist.store_inverse, count, self.means, rows, self._none, count)
        number = -(-count // int(np.diff(cells.starts).max()))
        bands = list(pairwise(count * at // number for at in range(number + 1)))
        is_home = np.full((number, len(cells)), self._step is None)
        for marks, (start, stop) in zip(is_home, bands, strict=True):
            marks[request.homes[start:stop]] = True
        return request.queries, rows, bands, is_home

    def _needed(
        self, rows: Side, bands: list[Block], is_home: HostArray, lists: Lists
    ) -> HostArray:
        """For each band, the cells that one of its queries reaches."""
        device = self.device
        if self._step is None:
            return np.ones_like(is_home)
        needed, balls = device.upload(is_home.astype(np.uint8)), device.upload(self._balls)
        fixed, mark = (
            (self.means, lists, self._centers, balls),
            shortlist.make_mark_needed(self._step),
        )

        def work(number: int) -> None:
            shape, out = (len(bands[number].slots), len(self.cells)), needed[number : number + 1]
            device.for_cells(mark, shape, part_of(rows, bands[number]), *fixed, out)

        device.each(work, range(len(bands)))
        return device.download(needed).astype(np.bool_)

    def _tiles(self, bands: list[Range], needed: HostArray, chosen: Any) -> list[Tile]:
        """Adjacent cells share a tile, the more the fewer its rows."""
        starts, side, tiles = self.cells.starts.tolist(), self.source.side, list[Tile]()
        for number in chosen:
            band, cells = bands[number], np.flatnonzero(needed[number]).tolist()
            height, runs = band[1] - band[0], list[list[int]]()
            most = side * min(side // height, 8) if self._joins else 0
            for cell in cells:
                if runs and runs[-1][1] == cell and starts[cell + 1] - starts[runs[-1][0]] <= most:
                    runs[-1][1] = cell + 1
                else:
                    runs.append([cell, cell + 1])
            tiles += [(band, first, stop) for first, stop in runs]
        return tiles

    def _side(self, slots: HostArray, lines: HostArray) -> Side:
        device, shape = self.device, (len(slots),)
        reals = [device.zeros(shape, self.real) for _ in range(3)]
        return Side(
            device.upload(slots), device.empty(shape, np.int32), device.upload(lines), *reals
        )

    def _blocks(self, slots: HostArray, side: Side, span: Range, keep: bool) -> list[Block]:
        """More than one only where the source cuts them, as it does for clusters' members."""
        start, stop = span
        if self.source.dense_formula is not None:
            return [Block(start, slots[start:stop], side.slots[start:stop])]
        blocks = self._kept_blocks if keep else {}
        if span not in blocks:
            blocks[span] = self.source.blocks(slots[start:stop], start, stop - start)
        return blocks[span]

    def _pack_candidates(self, positions: DeviceArray) -> None:
        """Distances need nothing prepared."""

    def _tile(
        self, rows: Block, columns: Block, side: Side, cell: int, lists: Lists, check: bool
    ) -> tuple[DeviceArray, Side]:
        """The tile from the first of `columns`' cells on, and the rows' side to go with it."""
        return self.source.tile(rows, columns), side
