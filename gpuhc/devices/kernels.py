"""The few kernels whose shape differs between the CPU and a GPU. All others are written once."""

from typing import Any, NamedTuple, Protocol

from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.cpu.byte_block import Variant
from gpuhc.kernels.formulas import Formula
from gpuhc.kernels.means import Means
from gpuhc.kernels.nearest import Lists, Side
from gpuhc.kernels.walk import Ledger


class Block(NamedTuple):
    """The rows or the columns of a tile."""

    start: int  # its position in the list that it was cut from
    slots: HostArray  # on the host
    held: Any  # on the device, in the form that its source needs


class Piece(NamedTuple):
    """Part of a list of points that is sorted by group."""

    points: Block
    starts: DeviceArray  # (groups + 1,) where each group starts within the piece
    shares: DeviceArray  # each point's weight in a sum
    first_group: int


class TileKernels(Protocol):
    def distances(
        self,
        formula: Formula,
        points: DeviceArray,
        rows: DeviceArray,
        columns: DeviceArray,
        out: DeviceArray,
    ) -> None: ...

    def sum_groups(
        self, formula: Formula, points: DeviceArray, rows: Piece, columns: Piece, out: DeviceArray
    ) -> bool:
        """`fold_groups`' sums without writing a tile, if the device has a kernel for that."""

    def fold_groups(
        self, tile: DeviceArray, rows: Piece, columns: Piece, largest: bool, out: DeviceArray
    ) -> None:
        """Fold each block of the tile into its groups' cell: a weighted sum, or the maximum."""


class SearchKernels(Protocol):
    # The instructions of its 8-bit search, if it has one.
    byte_variant: Variant | None

    def product_error(self, dtype: Any, columns: int) -> float:
        """Bounds a low-precision product's error, as a share of the product of the norms."""

    def keep_nearest(
        self,
        tile: DeviceArray,
        rows: Side,
        columns: Side,
        both: bool,
        lists: Lists,
        means: Means,
        locks: DeviceArray,
        shortlist: bool,
    ) -> None:
        """Offer a tile to its rows' lists and, with `both`, its columns'. A line has a lock."""


class MatrixKernels(Protocol):
    def update_rows(
        self, matrix: DeviceArray, ledger: Ledger, slots: DeviceArray, scan: bool
    ) -> None:
        """Catch rows up with the log. With `scan`, record their nearest slots in the ledger."""

    def merge_rows(self, rule: int, matrix: DeviceArray, ledger: Ledger, count: int) -> None:
        """Carry out the `count` merges that are logged but not yet committed."""

    def walk(
        self, rule: int, matrix: DeviceArray, ledger: Ledger, greedy: bool, moves: int
    ) -> None: ...
