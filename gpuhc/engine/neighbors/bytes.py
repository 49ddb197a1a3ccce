"""Go through cells with 8-bit products, on a CPU that has instructions for them."""

import math
from collections.abc import Iterator

import numpy as np

from gpuhc.distances.dense import DenseRows
from gpuhc.engine.neighbors.axes import choose_axes
from gpuhc.engine.neighbors.cells import GONE, Cells
from gpuhc.engine.neighbors.panels import PackedCells
from gpuhc.engine.neighbors.request import AWAY, HOME, Request, Stint
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.cpu import byte_scan
from gpuhc.kernels.cpu.byte_block import FACTS, REACH, Variant
from gpuhc.kernels.cpu.byte_rows import SLACK, Sketches
from gpuhc.kernels.formulas import AS_IS
from gpuhc.kernels.nearest import MARGIN, NO_LINE, TINY, Lists

# The nearest cells come before any other, so that few far pairs are decided.
_NEAR_CELLS = 6
# The most queries of one task, and the least terms of products in one.
_TASK_QUERIES, _TASK_TERMS = 384, 3e7

# A range of sketches, and the cells to compare it with.
_Task = tuple[int, int, HostArray]


class ByteScan:
    patience = 1 / 16

    def __init__(
        self, points: DenseRows, cells: Cells, variant: Variant, width: int, ceiling: float
    ) -> None:
        assert cells.frame is not None
        self.points, self.cells, self.variant, self.ending = points, cells, variant, points.ending
        self.to_reach = cells.frame.scale**2 / 2 * (1 + SLACK) * MARGIN
        living = np.flatnonzero(cells.stamps != GONE)
        axes = choose_axes(points, cells.slots[living], cells.frame, width, ceiling)
        self.name = f"8-bit shortlist ({variant.name})" + " on principal axes" * (axes is not None)
        self._packed = PackedCells(points, cells, variant, axes)
        self.panels = self._packed.panels
        # The sketches of all that live, which a search both ways needs if it comes next.
        self._fresh: Sketches | None = self._packed.pack(living)
        self._apart: HostArray | None = None

    def renew(self, changed: HostArray, gone: HostArray) -> None:
        self._packed.hide(gone)
        self._packed.pack(changed)
        self._fresh = None

    def run(self, request: Request, lists: Lists, legs: tuple[str, ...]) -> Iterator[Stint]:
        points, both = self.points, request.positions is not None
        sketches, self._fresh = self._sketches_for(request), None
        groups = points.device.download(request.groups)
        if len(groups):
            sketches.groups[:] = groups[sketches.slots]
        self._packed.set_groups(groups)
        kernel, pairs = byte_scan.make_scan(self.variant), list[int]()
        shared = lists, points.means, np.zeros(len(request.queries), np.int32)
        rounds = self._rounds_both_ways(sketches) if both else self._rounds(request.homes)
        try:
            for number, tasks in enumerate(rounds):
                if (AWAY if number else HOME) not in legs:
                    continue

                if both and number == 1:
                    self._start_reaches(lists)

                def work(task: _Task, at_home: bool = number == 0) -> None:
                    where = sketches, task[0], task[1], self.panels, task[2], at_home
                    pairs.append(kernel(*where, both and not at_home, *shared, self._band()))

                each = points.call.each if number == len(rounds) - 1 else points.device.each
                each(work, points.call.share.of(tasks) if both else tasks)
                yield Stint(sum(pairs), number == len(rounds) - 1)
                pairs.clear()
        finally:
            if both:
                self.panels.facts[:, REACH] = 0.0

    def _sketches_for(self, request: Request) -> Sketches:
        if request.positions is None:
            return self._packed.sketch(request.queries, request.homes, None)
        panels, living = self.panels, np.flatnonzero(self.cells.stamps != GONE)
        sketches = self._fresh or self._packed.pack(living)
        panels.lines[:] = NO_LINE
        panels.lines[self._packed.in_panels(request.positions)] = np.arange(len(request.queries))
        sketches.lines[:] = panels.lines[sketches.positions]
        return sketches

    def _start_reaches(self, lists: Lists) -> None:
        panels = self.panels
        # No chord is longer than its arc.
        reaches = np.append(lists.distances[:, -1], 0.0)[panels.lines]
        with np.errstate(over="ignore"):
            reaches = (reaches if self.ending == AS_IS else reaches**2) * self.to_reach + TINY
            reaches[panels.lines == NO_LINE] = -math.inf
            panels.facts[:, REACH] = reaches.reshape(-1, self.variant.panel)

    def _by_distance(self, cell: int) -> HostArray:
        if self._apart is None:
            centers = np.clip(self.panels.centers, -1e100, 1e100)
            gaps = np.einsum("ij,ij->i", centers, centers) - 2 * centers @ centers.T
            self._apart = gaps.argsort(axis=1).astype(np.int32)
        return np.asarray(self._apart[cell])

    def _rounds_both_ways(self, sketches: Sketches) -> list[list[_Task]]:
        """A cell's rows meet the cells before it. The longest tasks come first."""
        starts = np.searchsorted(sketches.homes, np.arange(len(self.cells) + 1)).tolist()
        rounds: list[list[_Task]] = [[], [], []]
        for cell in reversed(range(len(self.cells))):
            others = self._by_distance(cell)
            parts = np.array([cell], np.int32), others[:_NEAR_CELLS], others[_NEAR_CELLS:]
            for number, part in enumerate(parts):
                part = part[part < cell] if number else part
                if len(part):
                    rounds[number].append((starts[cell], starts[cell + 1], part))
        return rounds

    def _rounds(self, homes: HostArray) -> list[list[_Task]]:
        count, threads = len(homes), self.points.device.threads
        wanted = min(4 * threads, count * self.panels.words.size * 4 / _TASK_TERMS)
        chunks = -(-count // _TASK_QUERIES)
        parts = min(math.ceil(wanted / chunks), len(self.cells))

        def ranges(number: int) -> list[tuple[int, int]]:
            return [(count * at // number, count * (at + 1) // number) for at in range(number)]

        at_home = ranges(max(chunks, min(threads, count // 16)))
        return [
            [(first, stop, np.unique(homes[first:stop])) for first, stop in at_home],
            [
                (first, stop, self._by_distance(homes[(first + stop) // 2])[part::parts].copy())
                for first, stop in ranges(chunks)
                for part in range(parts)
            ],
        ]

    def _band(self) -> byte_scan.Band:
        padded, rows, panel = self.panels.centers.shape[1], self.variant.rows, self.variant.panel
        longest = int(np.diff(self.panels.starts).max())
        most = byte_scan.WAITING + (rows + longest) * panel
        return byte_scan.Band(
            shift=np.zeros((padded,), np.float32),
            shifted=np.zeros((padded,), np.float32),
            rows=np.zeros((rows, padded), np.int8),
            facts=np.zeros((FACTS, rows), np.float32),
            members=np.zeros((rows,), np.uint64),
            bounds=np.zeros((longest, rows, panel), np.float32),
            masks=np.zeros((longest, rows), np.int64),
            scores=np.zeros((longest * panel,), np.float32),
            flagged=np.zeros((most, 2), np.uint32),
            flagged_bounds=np.zeros((most,), np.float32),
        )
