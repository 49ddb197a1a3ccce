"""Rows of numbers as a source of distances."""

import math
from functools import cached_property

import numpy as np

from gpuhc.devices.call import Call
from gpuhc.devices.kernels import Block
from gpuhc.distances.multipass import fill_tile
from gpuhc.distances.source import Source, frozen, slots_up_to
from gpuhc.kernels import cells, means, rows
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.formulas import Formula
from gpuhc.kernels.host.merges import find_twins
from gpuhc.support.validation import RowError

_NEGATIVE_ZERO = np.uint64(1 << 63)


class DenseRows(Source):
    def __init__(self, call: Call, values: DeviceArray, formula: Formula) -> None:
        super().__init__(call, *values.shape)
        self.values, self.formula, self.ending = frozen(values), formula, formula.ending
        self.dense_formula = formula
        # Each slot's row of the input, once identical rows are merged.
        self.rows: HostArray | None = None

    @cached_property
    def means(self) -> means.Means:
        unused = self.device.zeros((self.count,), np.float64)
        offsets = self.device.empty((0, self.columns), np.float64)
        return means.Means(self.values, offsets, unused, unused, means.GAP_ALONE)

    @cached_property
    def center(self) -> DeviceArray:
        """Products cancel least around it. It is made of the data's own values, so ties survive."""
        chosen = np.linspace(0, self.count - 1, min(self.count // 8 + 1, 65)).astype(np.int32)
        sample = np.sort(self.device.download(self._take(chosen)), axis=0)
        return self.device.upload(sample[len(sample) // 2].copy())

    @property
    def needs_product(self) -> bool:
        return self.formula.is_squared and self.columns >= self.device.tuning.product_columns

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

    def pairs(self, first: HostArray, second: HostArray) -> HostArray:
        formula = self.formula
        fixed = self.values, formula.parameter, self.ending
        values = self.measure(cells.make_measure(formula.pair), fixed, first, second)
        if formula.partial and not np.isfinite(values).all():
            faulty = np.isfinite(values).argmin()
            self._refuse_pair(first[faulty], second[faulty])
        return values

    def pack(self, slots: DeviceArray, scale: float, out: DeviceArray, facts: DeviceArray) -> None:
        arguments = self.means, slots, self.center, scale, out, facts
        self.device.for_each(means.pack_mean, len(slots), *arguments, cost=self.columns)

    def drop_twins(self) -> HostArray | None:
        """Keep only the first of identical rows. If there are any, return each row's first."""
        device, count = self.device, self.count
        words = self.values.view(np.uint64)
        zero = _NEGATIVE_ZERO if self.values.dtype == np.float64 else np.uint64(0)
        hashes = device.empty((count,), np.uint64)
        device.for_each(rows.hash_row, count, words, zero, hashes, cost=4 * self.columns)
        table, twins = np.full(2 << count.bit_length(), -1, np.int32), np.empty(count, np.int32)
        if not find_twins(device.download(hashes), table, twins):
            return None
        held = device.upload(twins)
        device.for_each(rows.confirm_twin, count, words, zero, held, cost=self.columns)
        twins = device.download(held)
        self.rows = np.flatnonzero(twins == slots_up_to(count)).astype(np.int32)
        self.values, self.count = frozen(self._take(self.rows)), len(self.rows)
        self.held_bytes = 8 * self.count * self.columns
        return twins

    def _take(self, slots: HostArray) -> DeviceArray:
        device = self.device
        out = device.empty((len(slots), self.columns), self.values.dtype)
        arguments = self.values, device.upload(slots), out
        device.for_each(rows.take_row, len(slots), *arguments, cost=self.columns)
        return out

    def _fill_by_product(self, rows: Block, columns: Block, out: DeviceArray) -> None:
        device, packed, facts = self.device, [], []
        for name, block in (("left", rows), ("right", columns)):
            packed.append(device.scratch(name, (len(block.slots), self.columns), np.float64))
            facts.append(device.scratch(f"{name} facts", (2, len(block.slots)), np.float64))
            self.pack(block.held, 1.0, packed[-1], facts[-1])
        device.product(packed[0], packed[1], out)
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
            f"has no distance to row {b} (counting from 0): they have too few values in common, "
            "or the metric is undefined on them. Leave one of them out.",
        )
