"""Search in the lowest precision that serves, and move up where it does not."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpuhc.distances.source import Source
from gpuhc.engine.neighbors.bytes import ByteScan
from gpuhc.engine.neighbors.cells import GONE, Cells
from gpuhc.engine.neighbors.request import AWAY, HOME, Request, Scan
from gpuhc.engine.neighbors.shortlist import PairScan, ProductScan
from gpuhc.engine.neighbors.tiles import TileScan
from gpuhc.kernels import nearest
from gpuhc.kernels.formulas import unfinish
from gpuhc.kernels.nearest import BREACHED, TALLIES, WASTED, Lists
from gpuhc.kernels.rules import NOBODY

# Up to this many columns, neighbours are too close beside the whole for one centre to serve.
_FEW_COLUMNS = 4
# Any precision may decide this many pairs in vain for each query.
_ALLOWED = 256


class Ladder:
    """The scans of one set of cells, from the cheapest to the surest. All give the same bits."""

    def __init__(self, source: Source, cells: Cells, distrusted: set[int]) -> None:
        """`distrusted` has the rungs that broke their bound, and gains those that do."""
        self.source, self.cells, self.distrusted = source, cells, distrusted
        # The share of all pairs that the last search compared.
        self.compared = 1.0
        self._rung, self._stamps = 0, cells.stamps.copy()
        self._scan: Scan | None = None

    def search(self, request: Request, legs: tuple[str, ...] = (HOME, AWAY)) -> Lists:
        rungs, lists = self.rungs(request.width, request.ceiling), None
        while lists is None:
            while self._rung in self.distrusted:
                self._rung += 1
            self._scan = self._renewed() or rungs[self._rung]()
            lists = self._attempt(self._scan, request, legs)
        return lists

    def _attempt(self, scan: Scan, request: Request, legs: tuple[str, ...]) -> Lists | None:
        call, count, pairs = self.source.call, len(request.queries), 0
        call.note_stage(scan.name)
        lists = self._start(scan, request)
        for stint in scan.run(request, lists, legs):
            pairs += stint.pairs
            wasted, is_breached = call.device.download(lists.tallies)[[WASTED, BREACHED]]
            if is_breached:
                call.note_stage(f"{scan.name} broke its bound: searched again")
                self.distrusted.add(self._rung)
            if is_breached or wasted > _ALLOWED * count + scan.patience * (pairs + 1):
                self._rung, self._scan = self._rung + 1, None
                if is_breached or not stint.is_last:
                    return None
        self.compared = pairs / (count * len(self.cells.slots))
        return lists

    def _renewed(self) -> Scan | None:
        stamps = self.cells.stamps
        stale = np.flatnonzero(stamps != self._stamps)
        self._stamps[stale] = stamps[stale]
        if self._scan is not None and len(stale):
            is_gone = stamps[stale] == GONE
            self._scan.renew(stale[~is_gone], stale[is_gone])
        return self._scan

    def rungs(self, width: int, ceiling: float) -> list[Callable[[], Scan]]:
        source, cells, formula = self.source, self.cells, self.source.dense_formula
        if formula is None or not formula.is_squared:
            return [partial(TileScan, source, cells)]
        points, variant = source.dense_rows, source.device.search.byte_variant
        rungs: list[Callable[[], Scan]] = []
        if variant is not None:
            ceiling = unfinish(source.ending, ceiling)
            rungs.append(partial(ByteScan, points, cells, variant, width, ceiling))
        elif source.columns > _FEW_COLUMNS:
            is_wide = source.columns >= source.device.tuning.half_columns
            rungs.append(
                partial(ProductScan, points, cells, np.float16 if is_wide else np.float32, False)
            )
        rungs += [
            partial(ProductScan, points, cells, real, True) for real in (np.float32, np.float64)
        ]
        return [*rungs, partial(PairScan, points, cells)]

    def _start(self, scan: Scan, request: Request) -> Lists:
        device, shape = self.source.device, (len(request.queries), request.width)
        lists = Lists(
            found=device.full(shape, NOBODY, np.int32),
            distances=device.full(shape, request.ceiling, np.float64),
            cores=request.cores,
            tallies=device.zeros((TALLIES,), np.int64),
            ending=scan.ending,
            to_reach=scan.to_reach,
        )
        if len(request.caps):
            device.for_each(nearest.cap_list, shape[0], lists.distances, request.caps)
        return lists
