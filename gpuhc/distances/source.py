"""Where distances come from. Routes and scores ask a source for tiles and for single pairs."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np

from gpuhc.devices.call import Call
from gpuhc.devices.kernels import Block, Piece
from gpuhc.devices.workers import Portable
from gpuhc.distances.methods import Method
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.formulas import AS_IS, ROOT, Formula, unfinish
from gpuhc.kernels.host.merges import finish_all
from gpuhc.kernels.jit import Kernel

Side = TypeVar("Side")


def slots_up_to(count: int) -> HostArray:
    return np.arange(count, dtype=np.int32)


def frozen(array: Any) -> DeviceArray:
    """Users' arrays may be read-only. With all of them so, Numba compiles a kernel only once."""
    if isinstance(array, np.ndarray):
        array = array.view()
        array.flags.writeable = False
    return array


def tile_pairs(rows: list[Side], columns: list[Side] | None) -> list[tuple[Side, Side]]:
    """Without `columns`, the upper triangle. Tiles that follow each other share no block."""
    if columns is None:
        return [pair for gap in range(len(rows)) for pair in zip(rows, rows[gap:], strict=False)]
    return [(row, column) for column in columns for row in rows]


def pair_seconds(formula: Formula | None, columns: int, shortlists: bool) -> float:
    """Roughly, one core's time for one pair of a tile."""
    if shortlists:
        return 1e-9 * (0.3 + 0.008 * columns)
    if formula is not None and formula.is_squared:
        return 1e-9 * (3 + 0.05 * columns)
    return 1e-9 * (2 + (0.12 if formula is not None and formula.step else 1) * columns)


class Source(Portable, ABC):
    """A source never changes. Slots are int32, and values are in working units until `restore`."""

    # Whether tiles are cheap only for slots in ascending order.
    reads_in_order = False
    # The formula that compares its rows, where they are dense numbers and so have means.
    dense_formula: Formula | None = None

    def __init__(self, call: Call, count: int, columns: int) -> None:
        self.call, self.device, self.count = call, call.device, count
        # The values read for one distance, and the bytes that this call holds for the data.
        self.columns, self.held_bytes = columns, 0
        # What tiles apply to a formula's total, and what is left for `restore`.
        self.ending = self.deferred = AS_IS
        self.divisor, self.exponent = 1.0, 0

    @abstractmethod
    def fill(self, rows: Block, columns: Block, out: DeviceArray) -> None:
        """Write the distances between two blocks into a float64 array on the device."""

    @abstractmethod
    def pairs(self, first: HostArray, second: HostArray) -> HostArray:
        """The distance from each first[i] to second[i], on the host."""

    def tile(self, rows: Block, columns: Block, name: str = "tile") -> DeviceArray:
        """The distances, in scratch memory on the device."""
        out = self.device.scratch(name, (len(rows.slots), len(columns.slots)), np.float64)
        self.fill(rows, columns, out)
        return out

    @property
    def side(self) -> int:
        return self.call.side

    def pair_seconds(self, shortlists: bool, slots: int) -> float:
        """For a pair of its slots, of which a pass goes through so many."""
        return pair_seconds(self.dense_formula, self.columns, shortlists)

    def side_for(self, count: int) -> int:
        """Small jobs get small tiles, so that every thread has some and the diagonal is thin."""
        return min(self.side, max(count // 128, 15) * 16 + 8)

    def blocks(self, slots: HostArray, start: int = 0, side: int = 0) -> list[Block]:
        """Cut `slots` into the sides of tiles. Positions count from `start`."""
        side, held = side or self.side_for(start + len(slots)), self.device.upload(slots)
        return [
            Block(start + at, slots[at : at + side], held[at : at + side])
            for at in range(0, len(slots), side)
        ]

    def each_tile(
        self,
        work: Callable[[DeviceArray, Block, Block], Any],
        rows: HostArray,
        columns: HostArray | None = None,
    ) -> None:
        """Call work(tile, row block, column block), on several threads at once.

        Without `columns` the tiles cover the upper triangle, and those on the diagonal are whole.
        """
        tasks = tile_pairs(self.blocks(rows), None if columns is None else self.blocks(columns))
        self.call.each(lambda pair: work(self.tile(*pair), *pair), self.call.share.of(tasks))

    def for_upper_cells(
        self, cell: Kernel, square: DeviceArray, *arguments: Any, side: int = 0
    ) -> None:
        """Call cell(row, column, square, top, left, *arguments) in the upper triangle's tiles."""

        side, count = side or self.side_for(len(square)), len(square)

        def work(corner: tuple[int, int]) -> None:
            shape = tuple(min(side, count - start) for start in corner)
            self.device.for_cells(cell, shape, square, *corner, *arguments)

        self.call.each(work, tile_pairs(list(range(0, count, side)), None))

    def fill_matrix(self, slots: HostArray, out: DeviceArray) -> bool:
        """Fill a whole matrix, with inf on its diagonal, if there is a quicker way than tiles."""
        return False

    def point_distance(self) -> tuple[Kernel, Any] | None:
        """distance(data, a, b) before the ending, for other kernels to call, and its `data`."""
        return None

    def fold_tile(self, rows: Piece, columns: Piece, largest: bool, out: DeviceArray) -> None:
        """Add the weighted distances between two pieces to their groups' cells, or raise those."""
        tile = self.tile(rows.points, columns.points, "point tile")
        self.device.tiles.fold_groups(tile, rows, columns, largest, out)

    def fold_matrix(
        self,
        points: HostArray,
        starts: HostArray,
        shares: HostArray,
        largest: bool,
        out: DeviceArray,
    ) -> bool:
        """`fill_matrix` among groups of slots, which are as `cut_pieces` takes them."""
        return False

    def measure(
        self, item: Kernel, fixed: tuple[Any, ...], first: HostArray, second: HostArray
    ) -> HostArray:
        """`pairs`, by a kernel that takes (item, *fixed, first, second, out)."""
        device = self.device
        out = device.empty((len(first),), np.float64)
        arguments = *fixed, device.upload(first), device.upload(second), out
        device.for_each(item, len(first), *arguments, cost=self.columns + 16)
        return device.download(out)

    @property
    def dense_rows(self) -> Any:
        """Itself, where it is `DenseRows`."""
        return self if self.dense_formula else None

    def without_twins(self, spare_bytes: int) -> "tuple[Source, HostArray] | None":
        """Only the first of identical rows, and each row's first, where that pays and fits."""
        return None

    def working_height(self, height: float) -> float:
        """A little more than a height of the metric, in working units."""
        if height == math.inf:
            return height
        with np.errstate(over="ignore"):
            value = float(np.ldexp(height, -self.exponent)) * self.divisor
        value = unfinish(self.deferred, max(value, 0.0)) if self.deferred != AS_IS else value
        return value + 1e-12 * abs(value) + 1e-300

    def moved_to(self, call: Call) -> Self:
        """A twin for a later call, whose device holds the same memory."""
        twin = copy.copy(self)
        twin.call, twin.device = call, call.device
        return twin

    def for_method(self, method: Method) -> tuple[Self, bool]:
        """A twin that leaves the last root to `restore` if it may. True if tiles need squaring."""
        twin, needs_squaring = copy.copy(self), method.squares and self.ending != ROOT
        if needs_squaring:
            twin.deferred = ROOT
        elif method.squares or method.uses_order_only:
            twin.deferred, twin.ending = self.ending, AS_IS
        return twin, needs_squaring

    def restore(self, values: HostArray) -> HostArray:
        """Turn a flat float64 array on the host into the metric's own units, in place."""
        if self.deferred != AS_IS:
            finish_all(self.deferred, values)
        if self.divisor != 1.0:
            values /= self.divisor
        if self.exponent:
            with np.errstate(over="ignore"):
                np.ldexp(values, self.exponent, out=values)
            if np.isinf(values).any():
                raise ValueError("The distances are too large for float64. Scale the data down.")
        return values
