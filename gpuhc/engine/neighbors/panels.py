"""Candidates and queries as the 8-bit search reads them."""

import math
from typing import Any

import numpy as np

from gpuhc.distances.dense import DenseRows
from gpuhc.engine.neighbors.axes import rest_of
from gpuhc.engine.neighbors.cells import Cells
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.cpu import byte_rows
from gpuhc.kernels.cpu.byte_block import FACTS, GROUP, HALF, INVERSE, SCALE, Variant
from gpuhc.kernels.cpu.byte_rows import ERROR, OFFSET, SPREAD, WEIGHT, WILD, Sketches
from gpuhc.kernels.means import BY_SIZE, WITH_SPREAD
from gpuhc.kernels.nearest import TINY

# A cell's centre is the median of this many members.
_MEMBERS = 15
# From this many columns, a pair is tested on whole rows in 8 bits before float64 decides it.
_WIDE = 96
# Which half of a lane each byte of a word goes to.
_HALVES = np.repeat(np.eye(2, dtype=np.float32), 2, axis=0)


def _padded(columns: int) -> int:
    return columns + -columns % 32


class PackedCells:
    def __init__(
        self, points: DenseRows, cells: Cells, variant: Variant, axes: HostArray | None
    ) -> None:
        assert cells.frame is not None
        self.points, self.cells, self.variant = points, cells, variant
        self.frame, self.axes = cells.frame, axes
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
        panels.slots[self.in_panels(np.arange(len(cells.slots)))] = cells.slots
        self._step = max(2**16 // points.columns, 128)
        self._in_steps(self._find_centers, len(cells), max(self._step // _MEMBERS, 1))
        self._has_groups = True

    def hide(self, positions: HostArray) -> None:
        panel, lane = np.divmod(self.in_panels(positions), self.variant.panel)
        self.panels.facts[panel, HALF, lane] = math.nan

    def set_groups(self, groups: HostArray) -> None:
        if not (len(groups) or self._has_groups):
            return
        panels, cells, self._has_groups = self.panels, self.cells, len(groups) > 0
        listed = groups[panels.slots] if len(groups) else panels.slots
        panels.facts[:, GROUP].view(np.int32)[:] = listed.reshape(-1, self.variant.panel)
        listed = groups[cells.slots] if len(groups) else cells.slots
        low, high = (end.reduceat(listed, cells.starts[:-1]) for end in (np.minimum, np.maximum))
        panels.groups[:] = np.where(low == high, low, -1)

    def in_panels(self, positions: HostArray) -> HostArray:
        return np.asarray(positions + self._shifts[self.cells.homes[positions]], np.int32)

    def _in_steps(self, work: Any, count: int, step: int) -> None:
        def quietly(start: int) -> None:
            with np.errstate(all="ignore"):  # A row that overflows passes every test.
                work(slice(start, min(start + step, count)))

        self.points.device.each(quietly, range(0, count, step))

    def _project(self, slots: HostArray) -> tuple[HostArray, HostArray, HostArray, HostArray]:
        """The scaled means, their sketches, bounds on the sketches' errors, and the traits."""
        points, axes = self.points, self.axes
        rows, squares, traits = self.frame.on_host(points, slots)
        if axes is None:
            return rows, rows, 2.0**-48 * np.sqrt(squares), traits
        sketches = np.empty((len(slots), len(axes) + 1))
        head: Any = sketches[:, :-1]
        points.device.product(points.device.upload(rows), points.device.upload(axes), head)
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

    def pack(self, positions: HostArray) -> Sketches:
        cells, panels = self.cells, self.panels
        homes = cells.homes[positions]
        sketches = self.sketch(cells.slots[positions], homes, self.in_panels(positions))
        facts, firsts = sketches.facts, np.flatnonzero(np.diff(homes, prepend=-1))
        extents = np.nan_to_num(facts[:, OFFSET] + facts[:, ERROR], nan=math.inf, posinf=math.inf)
        for largest, values in ((panels.radii, extents), (panels.inverses, facts[:, WEIGHT])):
            np.maximum.at(largest, homes[firsts], np.maximum.reduceat(values, firsts))
        return sketches

    def sketch(self, slots: HostArray, homes: HostArray, positions: HostArray | None) -> Sketches:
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
            known[:, SPREAD] = (
                np.minimum(traits * self.frame.scale**2, WILD) if kind == WITH_SPREAD else 0.0
            )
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
        panels.words[panel, :, lane] = with_sums(digits, panels.depth, variant)
        panels.facts[panel, SCALE, lane] = results[:, 0]
        panels.facts[panel, HALF, lane] = results[:, 3]
        panels.facts[panel, INVERSE, lane] = known[:, WEIGHT]


def _rounded(
    rows: HostArray, known: HostArray, most: int, narrow_columns: int
) -> tuple[HostArray, HostArray]:
    digits, results = np.zeros(rows.shape, np.int8), np.empty((len(rows), 4))
    byte_rows.round_rows(rows, known, float(most), narrow_columns, digits, results)
    return digits, results


def with_sums(digits: HostArray, depth: int, variant: Variant) -> HostArray:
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
