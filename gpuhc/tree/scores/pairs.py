"""Passes over pairs of leaves, tile by tile.

Every cell of a result is written by one task at a time and in a fixed order, so no number of
threads changes a bit of it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from gpuhc.devices.kernels import Block, Piece
from gpuhc.devices.workers import in_shares
from gpuhc.distances.groups import cut_pieces, stripe_pieces
from gpuhc.distances.metrics import Metric
from gpuhc.distances.source import slots_up_to, tile_pairs
from gpuhc.engine.loading import Opened, open_job
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.tree import folds
from gpuhc.support.settings import Settings
from gpuhc.tree.partition import LeafGroups

Step = TypeVar("Step")
# Cells of a working array, and the bytes that its copies take together for each.
_MOST_CELLS, _BYTES_A_CELL = 1 << 22, 48
# Up to so many leaves, a group is quicker pair by pair than in a tile, and so are so many rows.
_LISTED_GROUP, _LISTED_ROWS = 32, 4


def _typed(groups: LeafGroups) -> LeafGroups:
    return LeafGroups(
        groups.leaves.astype(np.int32), groups.starts, groups.shares.astype(np.float64)
    )


def _to_groups(leaves: HostArray, groups: LeafGroups, *_: Any) -> tuple[float, float]:
    return len(leaves) * len(groups.leaves), 2 * groups.n_groups * len(leaves)


def _within_groups(groups: LeafGroups) -> tuple[float, float]:
    pairs, cells = _to_groups(groups.leaves, groups)
    return pairs / 2, cells


class Pairs:
    """Results are in `unit`s: a distance's size, so that squares neither overflow nor vanish."""

    def __init__(self, opened: Opened, scale: float | None = None) -> None:
        self.source, self.metric, self.device = opened.source, opened.metric, opened.source.device
        self.call = opened.source.call
        self.spare_bytes = opened.memory - opened.taken
        # After a product, a CPU device keeps BLAS to one thread. Scores multiply on the host too.
        if self.device.is_host:
            self.device.product(*(self.device.zeros((1, 1), np.float64) for _ in range(3)))
        if scale is None:
            slots = slots_up_to(self.source.count)
            reach = float(self.source.pairs(np.zeros_like(slots), slots).max())
            scale = 1 / math.ldexp(0.5, max(math.frexp(reach)[1], -1000))
        self.scale, self.unit = scale, float(self.source.restore(np.array([1 / scale]))[0])

    @property
    def cells(self) -> int:
        """How large a working array may be."""
        return max(min(_MOST_CELLS, self.spare_bytes // _BYTES_A_CELL), 1)

    def has_room(self, cells: int) -> bool:
        return cells * _BYTES_A_CELL <= self.spare_bytes

    @property
    def coordinate_power(self) -> int:
        """The power of a distance that is the squared gap between two `coordinates`, or else 0."""
        if self.source.dense_formula is None:
            return 0
        return 2 if self.metric.euclidean else int(self.metric.squared_euclidean)

    def coordinates(self, leaves: HostArray) -> HostArray:
        """The leaves' points on the host, measured from the first leaf."""
        points = self.take(leaves)
        points -= self._origin
        points *= self.scale ** (self.coordinate_power / 2)
        return points

    @cached_property
    def _origin(self) -> HostArray:
        return self.take(slots_up_to(1))

    def take(self, leaves: HostArray) -> HostArray:
        """The rows as the formula compares them, on the host."""
        return self.device.download(self.source.dense_rows.take(leaves))

    def blocks(self, leaves: HostArray) -> list[Block]:
        return self.source.blocks(leaves.astype(np.int32))

    def between(self, first: HostArray, second: HostArray) -> HostArray:
        return self.source.pairs(first.astype(np.int32), second.astype(np.int32)) * self.scale

    def tile(self, rows: Block, columns: Block) -> DeviceArray:
        """Not yet multiplied by `scale`."""
        tile = self.source.tile(rows, columns)
        if not self.metric.zero_on_twins:
            slots = self.device.upload(rows.slots), self.device.upload(columns.slots)
            self.device.for_cells(folds.clear_own, tile.shape, tile, *slots)
        return tile

    def matrix(self, leaves: HostArray) -> HostArray:
        """All distances among some leaves, on the host."""
        out = np.empty((len(leaves), len(leaves)))

        def work(pair: tuple[Block, Block]) -> None:
            rows, columns = (slice(side.start, side.start + len(side.slots)) for side in pair)
            tile = self.device.download(self.tile(*pair))
            np.multiply(tile, self.scale, out=out[rows, columns])
            if rows != columns:
                out[columns, rows] = out[rows, columns].T

        self.call.each(work, tile_pairs(self.blocks(leaves), None))
        return out

    @in_shares(_to_groups)
    def sums(self, leaves: HostArray, groups: LeafGroups) -> HostArray:
        """(2, groups, leaves): the weighted sums of the distances, and of their squares."""
        out = self.device.zeros((2, groups.n_groups, len(leaves)), np.float64)
        self._sweep(leaves, groups, partial(self._fold_sums, out, 1.0))
        return self.device.download(out)

    @in_shares(_within_groups, steady=True)
    def sums_within(self, groups: LeafGroups) -> HostArray:
        """`sums` for the groups' own leaves, with each pair computed once.

        A pair's square goes twice to one of its leaves, so only a cluster's total of them is true.
        """
        device, count = self.device, len(groups.leaves)
        # A stored matrix is read far faster in order, which pays while few groups share a tile.
        if self.source.reads_in_order and groups.n_groups <= self.source.side // 4:
            pieces, order = stripe_pieces(self.source, *_typed(groups))
        else:
            pieces, order = cut_pieces(self.source, *_typed(groups)), None
        out = device.zeros((2, groups.n_groups, count), np.float64)
        mirrored = device.zeros((groups.n_groups, count), np.float64)
        each_alone = device.upload(slots_up_to(self.call.side + 1))
        scales = device.full((self.call.side,), self.scale, np.float64)

        def work(pair: tuple[Piece, Piece]) -> None:
            rows, columns = pair
            tile = self.tile(rows.points, columns.points)
            self._fold_sums(out, 1.0 if rows is columns else 2.0, tile, rows.points, columns)
            if rows is not columns:
                width, start = len(columns.points.slots), columns.points.start
                alone = Piece(columns.points, each_alone[: width + 1], scales[:width], start)
                device.tiles.fold_groups(tile, rows, alone, False, mirrored)

        # In one round, no two tiles have the same rows, and no two the same columns.
        for gap in self.reporting(self.call.share.of(range(len(pieces) // 2 + 1))):
            tasks = list(zip(pieces, pieces[gap:] + pieces[:gap], strict=True))
            self.call.each(work, tasks[:gap] if 2 * gap == len(pieces) else tasks)
        sums = device.download(out)
        sums[0] += device.download(mirrored)
        return sums if order is None else sums[:, :, order.argsort()]

    def sums_inside(self, groups: LeafGroups) -> HostArray:
        """Each of the groups' leaves' weighted sum of distances to its own group."""
        leaves, starts, shares = groups
        counts, totals = groups.counts, np.zeros(len(leaves))
        for size in np.unique(counts[(counts > 1) & (counts <= _LISTED_GROUP)]).tolist():
            offsets, sides = starts[:-1][counts == size, None], np.triu_indices(size, 1)
            for part in self.parts(len(offsets), size * size):
                first, second = ((offsets[part] + side).ravel() for side in sides)
                gaps = self.between(leaves[first], leaves[second])
                np.add.at(totals, first, gaps * shares[second])
                np.add.at(totals, second, gaps * shares[first])

        def work(task: tuple[int, int]) -> None:
            place, start = task
            run = slice(start, min(start + self.source.side, starts[place + 1]))
            totals[run] = self.sums_to(leaves[run], groups.only(np.array([place])))

        tasks = [
            (place, start)
            for place in np.flatnonzero(counts > _LISTED_GROUP).tolist()
            for start in range(starts[place], starts[place + 1], self.source.side)
        ]
        self.call.each(work, tasks)
        return totals

    def sums_to(self, leaves: HostArray, group: LeafGroups) -> HostArray:
        """The leaves' weighted sums of distances to one group, on the calling thread."""
        if len(leaves) <= _LISTED_ROWS and self.metric.zero_on_twins:
            listed = np.repeat(leaves, len(group.leaves)), np.tile(group.leaves, len(leaves))
            return np.einsum(
                "ij,j->i", self.between(*listed).reshape(len(leaves), -1), group.shares
            )
        totals, weights = np.zeros(len(leaves)), group.shares * self.scale
        sides = (side.astype(np.int32) for side in (leaves, group.leaves))
        blocks = [self.source.blocks(side, side=self.source.side) for side in sides]

        def work(pair: tuple[Block, Block]) -> None:
            rows, columns = (slice(side.start, side.start + len(side.slots)) for side in pair)
            tile = self.device.download(self.tile(*pair))
            totals[rows] += np.einsum("ij,j->i", tile, weights[columns])

        self.device.each(work, tile_pairs(*blocks), in_order=True)
        return totals

    @in_shares(_to_groups, join=lambda first, other: np.where(np.isinf(first), other, first))
    def extremes(self, leaves: HostArray, groups: LeafGroups, sign: float) -> HostArray:
        """(groups, leaves): the largest distances for a `sign` of 1, and the least for -1."""
        out = self.device.full((groups.n_groups, len(leaves)), -np.inf, np.float64)

        def fold(tile: DeviceArray, rows: Block, columns: Piece) -> None:
            arguments = tile, columns.starts, sign, out, columns.first_group, rows.start
            self.device.for_each(folds.fold_largest, len(tile), *arguments, cost=tile.shape[1])

        self._sweep(leaves, groups, fold)
        return self.device.download(out) * (sign * self.scale)

    @in_shares(lambda rows, columns, vectors: (len(rows) * len(columns), len(rows) * 4))
    def squares_times(self, rows: HostArray, columns: HostArray, vectors: HostArray) -> HostArray:
        """The matrix of squared distances from `rows` to `columns`, times `vectors`."""
        device, width = self.device, vectors.shape[1]
        out = device.zeros((len(rows), width), np.float64)
        sides = [
            (block, device.upload(vectors[block.start : block.start + len(block.slots)].T))
            for block in self.blocks(columns)
        ]

        def work(block: Block, side: tuple[Block, DeviceArray]) -> None:
            tile = self.tile(block, side[0])
            part = device.scratch("part", (len(tile), width), np.float64)
            device.for_cells(folds.scale_and_square, tile.shape, tile, self.scale)
            device.product(tile, side[1], part)
            totals = out[block.start : block.start + len(part)]
            device.for_cells(folds.add_into, part.shape, totals, part)

        self.each_row(work, self.blocks(rows), sides)
        return device.download(out)

    def each_row(
        self, work: Callable[[Any, Any], None], rows: Sequence[Any], columns: Sequence[Any]
    ) -> None:
        """Call work(row, column) for several rows at once, and for each row's columns in order."""
        self.call.each(
            lambda row: self.call.each(partial(work, row), columns, True), self.call.share.of(rows)
        )

    def parts(self, count: int, width: int) -> list[slice]:
        """Cut `count` rows of `width` cells into working arrays."""
        step = max(self.cells // width, 1)
        return [slice(start, start + step) for start in range(0, count, step)]

    def reporting(self, steps: Sequence[Step]) -> Iterator[Step]:
        """Go through the steps that make up the whole task, each with its share of the bar."""
        for index, step in enumerate(steps):
            self.call.progress.window(index / len(steps), 1 / len(steps))
            yield step

    def _sweep(
        self,
        leaves: HostArray,
        groups: LeafGroups,
        fold: Callable[[DeviceArray, Block, Piece], None],
    ) -> None:
        def work(rows: Block, columns: Piece) -> None:
            fold(self.tile(rows, columns.points), rows, columns)

        self.each_row(work, self.blocks(leaves), cut_pieces(self.source, *_typed(groups)))

    def _fold_sums(
        self, out: DeviceArray, repeats: float, tile: DeviceArray, rows: Block, columns: Piece
    ) -> None:
        arguments = tile, columns.starts, columns.shares, self.scale, repeats
        places = out, columns.first_group, rows.start
        self.device.for_each(folds.fold_sums, len(tile), *arguments, *places, cost=tile.shape[1])


@contextmanager
def open_pairs(
    y: Any,
    metric: Metric,
    settings: Settings,
    task: str | None,
    fitted_rows: int | None = None,
    earlier: Pairs | None = None,
) -> Iterator[Pairs]:
    """`task` labels the progress bar. With None, the caller has stages of its own.

    `earlier` pairs of the same data on the host spare loading and checking it again.
    """
    loaded = earlier.source if earlier else None
    with open_job(y, metric, settings, fitted_rows=fitted_rows, loaded=loaded) as opened:
        pairs = Pairs(opened, earlier.scale if earlier else None)
        if task is not None:
            pairs.call.progress.stage(task, 1.0)
        yield pairs
