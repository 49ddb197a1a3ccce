"""An index of cells, which follows the merging and shares its searches among workers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuhc.devices.workers import Pass, on_workers
from gpuhc.distances.source import Source
from gpuhc.engine.neighbors.cells import GONE, Cells, make_cells, nearest_centers
from gpuhc.engine.neighbors.precision import Ladder
from gpuhc.engine.neighbors.request import AWAY, HOME, Neighbors, Request
from gpuhc.kernels import nearest
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.rules import NOBODY

# From this share of the candidates as queries, each pair is compared once, for both its sides.
_BOTH_WAYS = 0.55
# Making cells anew costs about as much as this many pairs for each candidate.
_REBUILD_PAIRS = 3000


class CellIndex:
    is_tree = False

    def __init__(self, source: Source, slots: HostArray, ceiling: float) -> None:
        self.source, self.device, self.ceiling = source, source.device, ceiling
        self._distrusted: set[int] = set()
        self._living = self._changed = 0
        self._build(slots)

    def note_merges(self, kept: DeviceArray, gone: DeviceArray) -> None:
        stamps = self._cells.stamps
        stamps[self._positions[self.device.download(kept)]] += 1
        stamps[self._positions[self.device.download(gone)]] = GONE
        self._living, self._changed = self._living - len(gone), self._changed + len(kept)

    def nearest(
        self,
        queries: DeviceArray,
        width: int,
        groups: DeviceArray | None = None,
        caps: DeviceArray | None = None,
        cores: DeviceArray | None = None,
    ) -> Neighbors:
        device, none = self.device, self.device.empty((0,), np.float64)
        if not len(queries):
            return Neighbors(queries, device.empty((0, width), np.int32), none.reshape((0, width)))
        self._rebuild_if_thin(len(queries))
        asked, homes, positions = self._in_order(device.download(queries))
        held, by_line = device.upload(asked.copy()), none
        groups = device.empty((0,), np.int32) if groups is None else groups
        if caps is not None:
            by_line = device.empty((len(asked),), np.float64)
            device.for_each(nearest.take_cap, len(asked), held, groups, caps, by_line)
        limits = groups, none if cores is None else cores, by_line
        request = Request(asked, homes, positions, width, self.ceiling, *limits)
        return Neighbors(held, *(self._on_workers(request) or self._ladder.search(request))[:2])

    def _build(self, slots: HostArray) -> None:
        self._cells = cells = make_cells(self.source, slots)
        self._ladder = Ladder(self.source, cells, self._distrusted)
        # One more entry stands for every slot past the last candidate.
        self._positions = np.full(slots.max() + 2, -1, np.int32)
        self._positions[cells.slots] = np.arange(len(slots))
        self._living, self._changed, self._waste = len(slots), 0, 0.0

    def _rebuild_if_thin(self, queries: int) -> None:
        cells, living = self._cells, self._living
        self._waste += queries * (len(cells.slots) - living) * self._ladder.compared
        # Without centres, a cluster that is gone cannot be read, and cells cost next to nothing.
        most_changed = 0 if cells.centers is None else 0.4 * living
        is_thin = self._waste > _REBUILD_PAIRS * living or 4 * living < len(cells.slots)
        if is_thin or self._changed > most_changed:
            del self._ladder
            self._build(cells.slots[cells.stamps != GONE])
        self._changed = 0

    def _in_order(self, queries: HostArray) -> tuple[HostArray, HostArray, HostArray | None]:
        """The first three fields of a Request."""
        cells = self._cells
        positions = self._positions.take(queries, mode="clip")
        is_outside = (positions < 0) | (cells.stamps[positions] == GONE)
        if not is_outside.any():
            positions.sort()
            both = len(queries) > _BOTH_WAYS * self._living
            return cells.slots[positions], cells.homes[positions], positions if both else None
        homes = cells.homes[positions]
        if cells.centers is None or cells.frame is None:
            return np.sort(queries), homes, None
        outsiders = self.source.dense_rows, queries[is_outside]
        homes[is_outside] = nearest_centers(*outsiders, cells.centers, cells.frame)
        order = homes.argsort(kind="stable")
        return queries[order], homes[order], None

    def _on_workers(self, request: Request) -> tuple[DeviceArray, DeviceArray] | None:
        """A search both ways takes two passes, since every share needs every query's reach."""
        device, source, formula = self.device, self.source, self.source.dense_formula
        if source.call.workers is None:
            return None
        count, width, both = len(request.queries), request.width, request.positions is not None
        pairs = self._living * (self._living / 2 if both else count * self._ladder.compared)
        extent = pairs, 12 * count * width, self._living, formula is not None and formula.is_squared
        sent = _moved(request, device.download)
        found = device.full((count, width), NOBODY, np.int32)
        distances = device.full((count, width), self.ceiling, np.float64)
        if len(request.caps):
            device.for_each(nearest.cap_list, count, distances, request.caps)
        for legs in [(HOME,), (AWAY,)] if both else [(HOME, AWAY)]:
            if legs == (AWAY,):
                caps = device.empty((count,), np.float64)
                device.for_each(nearest.take_last, count, distances, caps)
                sent = _moved(request._replace(caps=caps), device.download)
            results = on_workers(
                Pass(source, _search_share, (source, self._cells, sent, legs), *extent)
            )
            if results is None:
                return None
            for *lists, stages in results:
                held = [device.upload(part) for part in lists]
                device.for_each(
                    nearest.merge_list, len(lists[0]), found, distances, *held, cost=4 * width
                )
                for stage in stages:
                    source.call.note_stage(stage)
        return found, distances


def _moved(request: Request, move: Callable[[Any], Any]) -> Request:
    """With its device arrays on the host, or back again."""
    groups, cores, caps = map(move, (request.groups, request.cores, request.caps))
    return request._replace(groups=groups, cores=cores, caps=caps)


def _search_share(
    source: Source, cells: Cells, request: Request, legs: tuple[str, ...]
) -> tuple[HostArray, HostArray, HostArray, list[str]]:
    """The lines that this share has begun, their lists, and what ran.

    A worker keeps its packed rows, in the precision of its own device, while the cells last.
    """
    call, device, first = source.call, source.device, 0
    ladder = call.kept.get("ladder")
    if ladder is None or ladder.source is not source or ladder.cells.name != cells.name:
        ladder = call.kept["ladder"] = Ladder(source, cells, set())
    ladder.cells.stamps = cells.stamps
    if request.positions is None:
        count, (number, parts) = len(request.queries), call.share
        first, stop = (count * (number + end) // parts for end in (0, 1))
        own = {name: getattr(request, name)[first:stop] for name in ("queries", "homes", "caps")}
        request = request._replace(**own)
    if not len(request.queries):
        shape = 0, request.width
        return np.empty(0, np.int64), np.empty(shape, np.int32), np.empty(shape), []
    request = _moved(request, device.upload)
    found, distances = map(device.download, ladder.search(request, legs)[:2])
    lines = np.flatnonzero(found[:, 0] != NOBODY)
    return first + lines, found[lines], distances[lines], call.stages
