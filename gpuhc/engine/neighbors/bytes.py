"""Go through cells with 8-bit products, on a CPU that has instructions for them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuhc.distances.dense import DenseRows
from gpuhc.engine.neighbors.axes import choose_axes, rest_of
from gpuhc.engine.neighbors.cells import GONE, Cells
from gpuhc.engine.neighbors.request import AWAY, HOME, Request, Stint
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.cpu import byte_rows, byte_scan
from gpuhc.kernels.cpu.byte_block import FACTS, GROUP, HALF, INVERSE, REACH, SCALE, Variant
from gpuhc.kernels.cpu.byte_rows import ERROR, OFFSET, SLACK, SPREAD, WEIGHT, Sketches
from gpuhc.kernels.formulas import AS_IS
from gpuhc.kernels.means import BY_SIZE, WITH_SPREAD
from gpuhc.kernels.nearest import MARGIN, NO_LINE, TINY, Lists

# A cell's centre is the median of this many members.
_MEMBERS = 15
# The nearest cells come before any other, so that few far pairs are decided.
_NEAR_CELLS = 6
# From this many columns, a pair is tested on whole rows in 8 bits before float64 decides it.
_WIDE = 96
# The most queries of one task, and the least terms of products in one.
_TASK_QUERIES, _TASK_TERMS = 384, 3e7

# Which half of a lane each byte of a word goes to.
_HALVES = np.repeat(np.eye(2, dtype=np.float32), 2, axis=0)

# A range of sketches, and the cells to compare it with.
_Task = tuple[int, int, HostArray]


def _padded(columns: int) -> int:
    return columns + -columns % 32


class ByteScan:
    patience = 1 / 16

    def __init__(
        self, points: DenseRows, cells: Cells, variant: Variant, width: int, ceiling: float
    ) -> None:
        assert cells.frame is not None
        self.points, self.cells, self.variant, self.frame = points, cells, variant, cells.frame
        self.ending = points.ending
        self.to_reach = self.frame.scale**2 / 2 * (1 + SLACK) * MARGIN
        living = np.flatnonzero(cells.stamps != GONE)
        self.axes = choose_axes(points, cells.slots[living], self.frame, width, ceiling)
        self.name = f"8-bit shortlist ({variant.name})"
        self.name += "" if self.axes is None else " on principal axes"
        columns = points.columns if self.axes is None else len(self.axes) + 1
        depth, sizes = -(-columns // 4), np.diff(cells.starts)
        starts = np.append(0, np.cumsum(-(-sizes // variant.panel)))
        # From a position in the cells to one in the panels.
        self._shifts = starts[:-1] * variant.panel - cells.starts[:-1]
        total, slots = starts[-1], len(points.means.sizes) * (points.columns >= _WIDE)
        self.panels = panels = byte_rows.Panels(
            words=np.zeros((total, depth + -(-depth // variant.stretch), variant.panel), np.int32),
            facts=np.zeros((total, FACTS, variant.panel), np.float32),
            slots=np.zeros(total * variant.panel, np.int32),
            lines=np.empty(total * variant.panel, np.int32),
            starts=starts,
            centers=np.zeros((len(cells), _padded(columns))),
            radii=np.zeros(len(cells)),
            inverses=np.zeros(len(cells)),
            groups=np.full(len(cells), -1, np.int32),
            depth=depth,
            whole=np.zeros((slots, _padded(points.columns)), np.int8),
            whole_facts=np.zeros((slots, 4)),
        )
        panels.facts[:, HALF] = math.nan
        panels.slots[self._in_panels(np.arange(len(cells.slots)))] = cells.slots
        self._step = max(2**16 // points.columns, 128)
        self._in_steps(self._find_centers, len(cells), max(self._step // _MEMBERS, 1))
        self._has_groups = True
        # The sketches of all that live, which a search both ways needs if it comes next.
        self._fresh: Sketches | None = self._sketch_candidates(living)
        self._apart: HostArray | None = None

    def renew(self, changed: HostArray, gone: HostArray) -> None:
        panel, lane = np.divmod(self._in_panels(gone), self.variant.panel)
        self.panels.facts[panel, HALF, lane] = math.nan
        self._sketch_candidates(changed)
        self._fresh = None

    def run(self, request: Request, lists: Lists, legs: tuple[str, ...]) -> Iterator[Stint]:
        points, both = self.points, request.positions is not None
        sketches, self._fresh = self._sketches_for(request, lists), None
        if len(request.groups):
            sketches.groups[:] = request.groups[sketches.slots]
        self._set_groups(request.groups)
        kernel, pairs = byte_scan.make_scan(self.variant), list[int]()
        shared = both, lists, points.means, np.zeros(len(request.queries), np.int32)
        rounds = self._rounds_both_ways(sketches) if both else self._rounds(request.homes)
        try:
            for number, tasks in enumerate(rounds):
                if (AWAY if number else HOME) not in legs:
                    continue

                def work(task: _Task, at_home: bool = number == 0) -> None:
                    where = sketches, task[0], task[1], self.panels, task[2], at_home
                    pairs.append(kernel(*where, *shared, self._band()))

                each = points.call.each if number == len(rounds) - 1 else points.device.each
                each(work, points.call.share.of(tasks) if both else tasks)
                yield Stint(sum(pairs), number == len(rounds) - 1)
                pairs.clear()
        finally:
            if both:
                self.panels.facts[:, REACH] = 0.0

    def _sketches_for(self, request: Request, lists: Lists) -> Sketches:
        if request.positions is None:
            return self._sketch(request.queries, request.homes, None)
        panels, living = self.panels, np.flatnonzero(self.cells.stamps != GONE)
        sketches = self._fresh or self._sketch_candidates(living)
        panels.lines[:] = NO_LINE
        panels.lines[self._in_panels(request.positions)] = np.arange(len(request.queries))
        sketches.lines[:] = panels.lines[sketches.positions]
        # At first a list holds its ceiling or cap alone. No chord is longer than its arc.
        reaches = np.append(lists.distances[:, -1], 0.0)[panels.lines]
        with np.errstate(over="ignore"):
            reaches = (reaches if self.ending == AS_IS else reaches**2) * self.to_reach + TINY
            reaches[panels.lines == NO_LINE] = -math.inf
            panels.facts[:, REACH] = reaches.reshape(-1, self.variant.panel)
        return sketches

    def _set_groups(self, groups: Any) -> None:
        if not (len(groups) or self._has_groups):
            return
        panels, cells, self._has_groups = self.panels, self.cells, len(groups) > 0
        listed = groups[panels.slots] if len(groups) else panels.slots
        panels.facts[:, GROUP].view(np.int32)[:] = listed.reshape(-1, self.variant.panel)
        listed = groups[cells.slots] if len(groups) else cells.slots
        low, high = (end.reduceat(listed, cells.starts[:-1]) for end in (np.minimum, np.maximum))
        panels.groups[:] = np.where(low == high, low, -1)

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
        zeros, most = self.points.device.zeros, byte_scan.WAITING + rows * panel
        return byte_scan.Band(
            shift=zeros((padded,), np.float32),
            shifted=zeros((padded,), np.float32),
            rows=zeros((rows, padded), np.int8),
            facts=zeros((FACTS, rows), np.float32),
            members=zeros((rows,), np.uint64),
            bounds=zeros((rows, panel), np.float32),
            masks=zeros((rows,), np.int64),
            flagged=zeros((most, 2), np.uint32),
            flagged_bounds=zeros((most,), np.float32),
        )

    def _in_panels(self, positions: HostArray) -> HostArray:
        return np.asarray(positions + self._shifts[self.cells.homes[positions]], np.int32)

    def _in_steps(self, work: Any, count: int, step: int) -> None:
        def quietly(start: int) -> None:
            with np.errstate(all="ignore"):  # A row that overflows passes every test.
                work(slice(start, min(start + step, count)))

        self.points.device.each(quietly, range(0, count, step))

    def _project(self, slots: HostArray) -> tuple[HostArray, HostArray, HostArray, HostArray]:
        """The scaled means, their sketches in float64, those's errors, and the means' traits."""
        points, axes = self.points, self.axes
        rows: Any = points.device.scratch("left", (len(slots), points.columns), np.float64)
        squares, traits = self.frame.pack(points, slots, rows)
        if axes is None:
            return rows, rows, 2.0**-48 * np.sqrt(squares), traits
        sketches = np.empty((len(slots), len(axes) + 1))
        head = sketches[:, :-1]
        points.device.product(rows, axes, head)
        sketches[:, -1], errors = rest_of(
            squares, np.einsum("ij,ij->i", head, head), points.columns
        )
        return rows, sketches, errors, traits

    def _find_centers(self, part: slice) -> None:
        starts, sizes = (
            self.cells.starts[part],
            np.diff(self.cells.starts[part.start : part.stop + 1]),
        )
        chosen = starts[:, None] + np.arange(_MEMBERS) * sizes[:, None] // _MEMBERS
        sketches = self._project(self.cells.slots[chosen.ravel()])[1]
        medians = np.sort(sketches.reshape(*chosen.shape, -1), axis=1)[:, _MEMBERS // 2]
        self.panels.centers[part, : medians.shape[1]] = np.nan_to_num(medians)

    def _sketch_candidates(self, positions: HostArray) -> Sketches:
        cells, panels = self.cells, self.panels
        homes = cells.homes[positions]
        sketches = self._sketch(cells.slots[positions], homes, self._in_panels(positions))
        facts, firsts = sketches.facts, np.flatnonzero(np.diff(homes, prepend=-1))
        extents = np.nan_to_num(facts[:, OFFSET] + facts[:, ERROR], nan=math.inf, posinf=math.inf)
        for largest, values in ((panels.radii, extents), (panels.inverses, facts[:, WEIGHT])):
            np.maximum.at(largest, homes[firsts], np.maximum.reduceat(values, firsts))
        return sketches

    def _sketch(self, slots: HostArray, homes: HostArray, positions: HostArray | None) -> Sketches:
        """With `positions`, they also go into the panels."""
        count, centers, kind = len(slots), self.panels.centers, self.points.means.kind
        lines = np.arange(count, dtype=np.int32)
        rows, facts = (
            np.zeros((count, centers.shape[1]), np.float32),
            np.empty((count, 4), np.float32),
        )

        def work(part: slice) -> None:
            whole, sketches, errors, traits = self._project(slots[part])
            mine, known, columns = rows[part], facts[part], sketches.shape[1]
            np.subtract(
                sketches, centers[homes[part], :columns], mine[:, :columns], casting="unsafe"
            )
            known[:, OFFSET] = 1.001 * np.sqrt(np.einsum("ij,ij->i", mine, mine)) + 2.0**-55
            known[:, ERROR] = 1.001 * errors + 2.0**-21 * known[:, OFFSET]
            known[:, WEIGHT] = np.maximum(0.5 / traits, TINY) if kind == BY_SIZE else 0.5
            known[:, SPREAD] = traits * self.frame.scale**2 if kind == WITH_SPREAD else 0.0
            if len(self.panels.whole):
                self._keep_whole(slots[part], whole, known)
            if positions is not None:
                self._place(positions[part], mine, known)

        self._in_steps(work, count, self._step)
        return Sketches(
            slots,
            slots.copy(),
            lines,
            homes,
            lines if positions is None else positions,
            rows,
            facts,
        )

    def _keep_whole(self, slots: HostArray, means: HostArray, known: HostArray) -> None:
        rows = np.zeros((len(slots), self.panels.whole.shape[1]), np.float32)
        rows[:, : means.shape[1]] = means
        self.panels.whole[slots], results = _rounded(rows, np.zeros_like(known), 127, 0)
        results[:, 3] = known[:, SPREAD]
        self.panels.whole_facts[slots] = results

    def _place(self, positions: HostArray, rows: HostArray, known: HostArray) -> None:
        variant, panels = self.variant, self.panels
        # Where sums are narrow, the instruction saturates unless two products fit 16 bits.
        limits = (64, 4 * variant.stretch) if variant.narrow else (127, 0)
        digits, results = _rounded(rows, known, *limits)
        panel, lane = np.divmod(positions, variant.panel)
        panels.words[panel, :, lane] = _with_sums(digits, panels.depth, variant)
        panels.facts[panel, SCALE, lane] = results[:, 0]
        panels.facts[panel, HALF, lane] = results[:, 3]
        panels.facts[panel, INVERSE, lane] = known[:, WEIGHT]


def _rounded(
    rows: HostArray, known: HostArray, most: int, narrow_columns: int
) -> tuple[HostArray, HostArray]:
    digits, results = np.zeros(rows.shape, np.int8), np.empty((len(rows), 4))
    byte_rows.round_rows(rows, known, float(most), narrow_columns, digits, results)
    return digits, results


def _with_sums(digits: HostArray, depth: int, variant: Variant) -> HostArray:
    """Rows of words, each stretch after the sums that undo the bands' bias."""
    words, parts = digits.view(np.int32), list[HostArray]()
    for first in range(0, depth, variant.stretch):
        part = words[:, first : min(first + variant.stretch, depth)]
        halves = part.view(np.int8).astype(np.float32) @ np.tile(_HALVES, (part.shape[1], 1))
        sums = -variant.bias * halves.astype(np.int32)
        parts += (
            sums.astype(np.int16).view(np.int32)
            if variant.narrow
            else sums.sum(1, np.int32)[:, None],
            part,
        )
    return np.hstack(parts)
