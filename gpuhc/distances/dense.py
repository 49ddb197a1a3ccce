"""Rows of numbers as a source of distances."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from gpuhc.devices.call import Call
from gpuhc.devices.kernels import Block, Piece
from gpuhc.devices.workers import Recipe
from gpuhc.distances.multipass import fill_tile
from gpuhc.distances.source import Source, frozen, slots_up_to
from gpuhc.distances.twins import find_twins
from gpuhc.kernels import cells, farthest, means, rows
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.formulas import Formula
from gpuhc.kernels.host.merges import finish_all
from gpuhc.kernels.jit import Kernel
from gpuhc.support.errors import Row
from gpuhc.support.validation import RowError

# A float32 product pays for a maximum from this many columns, and pairs of points for each cell.
SHORTLIST_COLUMNS, _SHORTLIST_PAIRS = 96, 12


class DenseRows(Source):
    """Each row is `values` times its factor in `scales`, where there are any."""

    def __init__(
        self, call: Call, values: DeviceArray, formula: Formula, scales: DeviceArray | None = None
    ) -> None:
        super().__init__(call, *values.shape)
        self.values, self.scales = frozen(values), scales
        self.formula = self.dense_formula = formula
        self.ending = formula.ending
        # Each slot's row of the input, once identical rows are merged.
        self.rows: HostArray | None = None
        self.suits_gpu, self.sent_bytes = True, math.prod(values.shape) * values.dtype.itemsize

    def recipe(self) -> Recipe | None:
        if self.origin is not None:
            return self.origin
        held = [self.values] if self.scales is None else [self.values, self.scales]
        names = "ending", "deferred", "divisor", "exponent", "rows"
        state = {name: getattr(self, name) for name in names}
        return _uploaded, (self.call, self.formula, state, *map(self.device.download, held))

    @cached_property
    def means(self) -> means.Means:
        device, unused = self.device, self.device.zeros((self.count,), np.float64)
        return means.Means(
            self.values,
            unused[:0] if self.scales is None else self.scales,
            places=device.empty((0, 2), np.int32),
            offsets=device.zeros((1, self.columns), np.float64),
            used=device.zeros((1,), np.int32),
            sizes=unused,
            traits=unused,
            kind=means.GAP_ALONE,
        )

    @cached_property
    def center(self) -> DeviceArray:
        """Products cancel least around it. It is made of the data's own values, so ties survive."""
        chosen = np.linspace(0, self.count - 1, min(self.count // 8 + 1, 65)).astype(np.int32)
        sample = np.sort(self.device.download(self.take(chosen)), axis=0)
        return self.device.upload(sample[len(sample) // 2].copy())

    def take(self, slots: HostArray) -> DeviceArray:
        """These rows, in float64."""
        device = self.device
        out = device.empty((len(slots), self.columns), np.float64)
        facts = device.empty((2, len(slots)), np.float64)
        origin = device.zeros((self.columns,), np.float64)
        self._pack(device.upload(slots, np.int32), origin, 1.0, out, facts)
        return out

    @property
    def needs_product(self) -> bool:
        is_wide = self.columns >= self.device.tuning.product_columns
        return self.formula.is_squared and (is_wide or self.scales is not None)

    @property
    def side(self) -> int:
        """Long rows get smaller tiles, so that a tile ends soon enough for Ctrl-C."""
        columns = 4000 if self.needs_product else 400 if self.formula.step else 32
        shrunk = self.device.tuning.side * math.sqrt(columns / self.columns)
        return min(self.call.side, int(shrunk) // 16 * 16 + 8)

    def fill(self, rows: Block, columns: Block, out: DeviceArray) -> None:
        if self.needs_product:
            self._fill_by_product(rows, columns, out)
            return
        formula = self.formula._replace(ending=self.ending)
        fill_tile(self.device, formula, self.values, rows.held, columns.held, out)
        if formula.partial:
            flags = self.device.zeros((len(out),), np.bool_)
            self.device.for_cells(
                cells.flag_undefined, out.shape, out, rows.held, columns.held, flags
            )
            if self.device.download(flags).any():
                row, column = np.argwhere(~np.isfinite(self.device.download(out)))[0]
                self._refuse_pair(rows.slots[row], columns.slots[column])

    def point_distance(self) -> tuple[Kernel, Any] | None:
        if self.formula.partial:
            return None
        if self.formula.is_squared:
            return means.mean_distance, self.means
        return cells.on_rows(self.formula.pair), (self.values, self.formula.parameter)

    def fold_tile(self, rows: Piece, columns: Piece, largest: bool, out: DeviceArray) -> None:
        if largest:
            is_folded = self._fold_farthest(rows, columns, out)
        else:
            formula = self.formula._replace(ending=self.ending)
            is_folded = self.device.tiles.sum_groups(formula, self.values, rows, columns, out)
        if not is_folded:
            super().fold_tile(rows, columns, largest, out)

    def _fold_farthest(self, rows: Piece, columns: Piece, out: DeviceArray) -> bool:
        """False where a shortlist would not pay, or a product has broken its bound."""
        device, shape = self.device, (len(rows.starts) - 1, len(columns.starts) - 1)
        has_pairs = len(rows.shares) * len(columns.shares) >= _SHORTLIST_PAIRS * math.prod(shape)
        if not (self.formula.is_squared and self.columns >= SHORTLIST_COLUMNS and has_pairs):
            return False
        blocks = rows.points, columns.points
        tile = device.scratch("point tile", tuple(len(b.slots) for b in blocks), np.float32)
        facts = self._multiply(*blocks, self.unit_scale, tile)
        sides = [
            farthest.Side(piece.points.held, piece.starts, held.reshape(-1), piece.first_group)
            for piece, held in zip((rows, columns), facts, strict=True)
        ]
        share = device.search.product_error(np.float32, self.columns)
        bound = farthest.Bound(share, self.columns * 2.0**-120, self.unit_scale**2)
        breached = device.zeros((1,), np.bool_)
        arguments = tile, *sides, bound, self.means, self.ending, out, breached
        device.for_cells(farthest.fold_farthest, shape, *arguments)
        if is_breached := bool(device.download(breached)[0]):
            self.call.note_stage("float64 after a breached bound")
        return not is_breached

    @cached_property
    def unit_scale(self) -> float:
        """Times this, no centred row is longer than 1."""
        device, slots = self.device, self.device.upload(slots_up_to(self.count))
        norms = device.empty((self.count,), np.float64)
        arguments = self.means, slots, self.center, norms
        device.for_each(means.measure_norm, self.count, *arguments, cost=self.columns)
        return 1.0 / (math.sqrt(device.download(norms).max()) or 1.0)

    def pairs(self, first: HostArray, second: HostArray) -> HostArray:
        device, formula = self.device, self.formula
        if formula.is_squared:
            values = device.download(self.distances(device.upload(first), device.upload(second)))
            finish_all(self.ending, values)
            return values
        fixed = self.values, formula.parameter, self.ending
        values = self.measure(cells.make_measure(formula.pair), fixed, first, second)
        if formula.partial and not np.isfinite(values).all():
            faulty = np.isfinite(values).argmin()
            self._refuse_pair(first[faulty], second[faulty])
        return values

    def distances(self, first: DeviceArray, second: DeviceArray) -> DeviceArray:
        """The squared linkage distance from each mean first[i] to second[i]."""
        out = self.device.empty((len(first),), np.float64)
        steps = means.add_gap, means.store_distance
        self.device.for_rows(*steps, len(out), self.means, first, second, out, cost=self.pair_cost)
        return out

    @property
    def pair_cost(self) -> int:
        return 2 * self.columns + 64

    def pack(self, slots: DeviceArray, scale: float, out: DeviceArray, facts: DeviceArray) -> None:
        """Centred, scaled means in the precision of `out`, and their squared norms and traits."""
        self._pack(slots, self.center, scale, out, facts)

    def _pack(self, slots: DeviceArray, *rest: Any) -> None:
        steps = means.pack_mean, means.store_facts
        self.device.for_rows(*steps, len(slots), self.means, slots, *rest, cost=self.columns + 16)

    def without_twins(self, spare_bytes: int) -> tuple[Source, HostArray] | None:
        size = self.columns * self.values.dtype.itemsize
        twins = None
        if self.count * (size + 64) <= spare_bytes:
            twins = find_twins(self.device, self.values)
        if twins is None:
            return None
        kept = np.flatnonzero(twins == slots_up_to(self.count)).astype(np.int32)
        scales = self.scales
        if scales is not None:
            scales = self.device.upload(self.device.download(scales)[kept])
        values = self.device.empty((len(kept), self.columns), self.values.dtype)
        arguments = self.values, self.device.upload(kept), values
        self.device.for_each(rows.take_row, len(kept), *arguments, cost=self.columns)
        fewer = DenseRows(self.call, values, self.formula, scales)
        fewer.rows, fewer.divisor, fewer.exponent = kept, self.divisor, self.exponent
        fewer.held_bytes = self.held_bytes + len(kept) * size
        return fewer, twins

    def _multiply(
        self, rows: Block, columns: Block, scale: float, out: DeviceArray
    ) -> list[DeviceArray]:
        """Products of the centred rows, in the precision of `out`. Returns each side's facts."""
        device, packed, facts = self.device, [], []
        for name, block in (("left", rows), ("right", columns)):
            packed.append(device.scratch(name, (len(block.slots), self.columns), out.dtype))
            facts.append(device.scratch(f"{name} facts", (2, len(block.slots)), np.float64))
            self.pack(block.held, scale, packed[-1], facts[-1])
        device.product(packed[0], packed[1], out)
        return facts

    def _fill_by_product(self, rows: Block, columns: Block, out: DeviceArray) -> None:
        device, facts = self.device, self._multiply(rows, columns, 1.0, out)
        # A gap below this share of the squared norms may be off by more than 1e-10 of itself.
        doubtful = (self.columns + 8) * 2.0**-52 / 1e-10
        finish = cells.make_finish_product(self.means.kind, self.ending)
        device.for_cells(finish, out.shape, out, *facts, doubtful)
        arguments = out, self.means, rows.held, columns.held, self.ending
        device.for_cells(cells.mend_cell, out.shape, *arguments)

    def _refuse_pair(self, a: int, b: int) -> None:
        a, b = sorted((a, b) if self.rows is None else self.rows[[a, b]])
        raise RowError(
            a,
            "has no distance to ",
            Row(b),
            ": they have too few values in common, or the metric is undefined on them. "
            "Leave one of them out.",
        )


def _uploaded(call: Call, formula: Formula, state: dict[str, Any], *arrays: HostArray) -> DenseRows:
    values, *scales = map(call.device.upload, arrays)
    source = DenseRows(call, values, formula, *scales)
    vars(source).update(state)
    return source
