"""Search where a low-precision product shortlists, under a bound on its error."""

import math
from bisect import bisect_right
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np

from gpuhc.devices.kernels import Block
from gpuhc.distances.dense import DenseRows
from gpuhc.engine.neighbors.tiles import Neighbors, TileIndex
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.host.merges import finish_all
from gpuhc.kernels.means import BY_SIZE, WITH_SPREAD, measure_norm

# Norms are scaled to at most this, so that their products fit in float16.
_LARGEST_NORM = 2.0**7
# Packing a row costs about as much as this many products with it.
_PACKING = 128
# Bounds stand in for distances where the last on a list is this many times its error.
_SHARP = 100


class _Packed(NamedTuple):
    slots: HostArray
    rows: DeviceArray  # on the device, in low precision
    halves: HostArray  # as in Search
    inverses: HostArray


class ProductIndex(TileIndex):
    """For the squared Euclidean family. It keeps its packed rows from one search to the next."""

    source: DenseRows

    def __init__(self, points: DenseRows, slots: HostArray, scale: float = 0.0) -> None:
        super().__init__(points, slots)
        device, columns = self.device, points.columns
        self._scale = scale or _scale_for(points, slots)
        self._half = columns >= device.tuning.half_columns
        self._dtype = np.float16 if self._half else np.float32
        # With a margin for the float32 arithmetic of the test itself.
        self._error = device.search.product_error(self._dtype, columns) + 2.0**-20
        # The slots of the last full packing, and their rows once a search here has needed them.
        self._kept_slots: HostArray | None = None
        self._kept: _Packed | None = None
        self._alive, self._outdated = np.zeros((2, points.count), np.bool_)
        self._alive[slots] = True
        self._waste = 0.0
        self._bounds_pay = not self._half and columns >= 64

    def note_merges(self, kept: HostArray, gone: HostArray) -> None:
        self._outdated[kept] = self._outdated[gone] = True
        self._alive[gone] = False

    def nearest(
        self,
        queries: HostArray,
        width: int,
        groups: HostArray | None = None,
        caps: HostArray | None = None,
    ) -> Neighbors:
        neighbors = self._search(queries, width, groups, bounds_only=False)[0]
        finish_all(self.source.ending, neighbors.distances.reshape(-1))
        return neighbors

    def nearest_bounds(self, queries: HostArray, width: int) -> tuple[Neighbors, bool]:
        """Lists of close lower bounds, which need no float64, or else of distances (True)."""
        if not self._bounds_pay:
            return self.nearest(queries, width), True
        neighbors, errors = self._search(queries, width, None, bounds_only=True)
        blurred = np.flatnonzero(neighbors.distances[:, -1] < _SHARP * errors)
        self._bounds_pay = len(blurred) <= len(queries) / 4
        if len(blurred):
            again = self.nearest(neighbors.queries[blurred], width)
            for part, better in zip(neighbors, again, strict=True):
                part[blurred] = better
        return neighbors, False

    def _search(
        self, queries: HostArray, width: int, groups: HostArray | None, bounds_only: bool
    ) -> tuple[Neighbors, HostArray]:
        """Also returns the size of each query's error, as a distance."""
        parts, hidden = self._arrange(queries)
        arguments = parts, width, groups, bounds_only, hidden, self._scale
        shared = self._on_workers(_shortlist_share, arguments, shortlists=True)
        packs = [self._pack(parts[0])] if shared else self._packs(parts, hidden)
        halves, inverses = (part[: len(queries)] for part in packs[0][2:])
        errors = self._error * halves.astype(np.float64) / inverses / self._to_reach
        return shared or self._shortlist(parts, packs, width, groups, bounds_only), errors

    @property
    def _to_reach(self) -> float:
        return self._scale**2 / 2 * (1.0 + 1e-6)

    def _shortlist(
        self,
        parts: list[HostArray],
        packs: list[_Packed],
        width: int,
        groups: HostArray | None,
        bounds_only: bool,
    ) -> Neighbors:
        device, starts = self.device, [0, *accumulate(len(pack.slots) for pack in packs)]
        search = self._start(parts, width, groups, np.float32)._replace(
            halves=device.upload(np.concatenate([pack.halves for pack in packs])),
            inverses=device.upload(np.concatenate([pack.inverses for pack in packs])),
            to_reach=self._to_reach,
            bounds_only=bounds_only,
        )

        def rows_of(block: Block) -> DeviceArray:
            which = bisect_right(starts, block.start) - 1
            start = block.start - starts[which]
            return packs[which].rows[start : start + len(block.slots)]

        def multiply(rows: Block, columns: Block) -> DeviceArray:
            tile = device.scratch("tile", (len(rows.slots), len(columns.slots)), self._dtype)
            device.product(rows_of(rows), rows_of(columns), tile)
            return tile

        return self._run(parts, search, self.source.means, multiply)

    def _arrange(self, queries: HostArray) -> tuple[list[HostArray], HostArray | None]:
        """Pack the queries and what has changed, or everything once that has become cheaper.

        In the first case the kept slots come last, and an array marks those to pass over.
        """
        hidden = self._outdated.copy()
        hidden[queries] = True
        fresh = np.flatnonzero(hidden & self._alive).astype(np.int32)
        self._waste += _PACKING * len(fresh) + len(queries) * np.count_nonzero(hidden)
        kept = self._kept_slots
        if kept is not None and self._waste < _PACKING * len(kept):
            return [*self._split(fresh, queries), kept], hidden[kept]
        self._kept, self._waste, self._outdated[:] = None, 0.0, False
        parts = self._split(np.flatnonzero(self._alive).astype(np.int32), queries)
        self._kept_slots = np.concatenate(parts)
        return parts, None

    def _packs(self, parts: list[HostArray], hidden: HostArray | None) -> list[_Packed]:
        kept = self._kept = self._kept or self._pack(self._kept_slots)
        if hidden is None:
            return [kept]
        # NaN fails every test, which takes a row out of the search.
        masked = kept._replace(halves=np.where(hidden, np.nan, kept.halves))
        return [self._pack(np.concatenate(parts[:-1])), masked]

    def _pack(self, slots: HostArray) -> _Packed:
        points, device, means, scale = self.source, self.device, self.source.means, self._scale
        # Tensor cores want rows of whole 16-byte words.
        width = points.columns + -points.columns % 8 * self._half
        rows = device.zeros((len(slots), width), self._dtype)
        facts = device.empty((2, len(slots)), np.float64)
        points.pack(device.upload(slots), scale, rows, facts)
        norms, traits = device.download(facts)
        norms = norms + traits * scale * scale if means.kind == WITH_SPREAD else norms
        inverses = 0.5 / traits if means.kind == BY_SIZE else np.full(len(slots), 0.5)
        underflow = points.columns * (2.0**-17 if self._half else 2.0**-70)
        halves = norms * ((1.0 - self._error) / 2) - underflow
        return _Packed(slots, rows, halves.astype(np.float32), inverses.astype(np.float32))


def _scale_for(points: DenseRows, slots: HostArray) -> float:
    device = points.device
    norms = device.empty((len(slots),), np.float64)
    arguments = points.means, device.upload(slots), points.center, norms
    device.for_each(measure_norm, len(slots), *arguments, cost=points.columns)
    return _LARGEST_NORM / (math.sqrt(device.download(norms).max()) or 1.0)


def _shortlist_share(
    points: DenseRows,
    parts: list[HostArray],
    width: int,
    groups: HostArray | None,
    bounds_only: bool,
    hidden: HostArray | None,
    scale: float,
) -> Neighbors:
    """A worker packs the rows of its own tiles, in the precision of its own device."""
    index = ProductIndex(points, np.concatenate(parts), scale)
    slots, packs = index.slots, []
    needed, halves = np.zeros(len(slots), np.bool_), np.zeros(len(slots), np.float32)
    for start, size in {(b.start, len(b.slots)) for pair in index._tiles(parts) for b in pair}:
        needed[start : start + size] = True
    if hidden is not None:
        halves[len(slots) - len(hidden) :][hidden] = np.nan
    for run in starmap(slice, pairwise([0, *(np.flatnonzero(np.diff(needed)) + 1), len(slots)])):
        unused = _Packed(slots[run], None, halves[run], halves[run])
        pack = index._pack(slots[run]) if needed[run.start] else unused
        packs.append(pack._replace(halves=pack.halves + halves[run]))
    return index._shortlist(parts, packs, width, groups, bounds_only and not index._half)
