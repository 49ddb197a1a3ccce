"""A condensed or square matrix of distances, read in place."""

import math
from typing import Any

import numpy as np

from gpuhc.devices.call import Call
from gpuhc.devices.interface import Device
from gpuhc.devices.kernels import Block
from gpuhc.distances.source import Source, frozen, slots_up_to
from gpuhc.kernels import cells
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.jit import Kernel
from gpuhc.support.errors import Column, InputError, Row
from gpuhc.support.keywords import keyword
from gpuhc.support.validation import LARGEST_VALUE, on_host, rounding_slack


def _readable(data: Any) -> tuple[Any, Any]:
    """The matrix in an order, and the type in which, kernels read it."""
    if isinstance(data, np.ndarray) and data.flags.f_contiguous:
        data = data.T
    return data, np.float32 if "float32" in str(data.dtype) else np.float64


def bytes_to_read(data: Any, device: Device) -> int:
    data, dtype = _readable(data)
    return (
        0
        if device.reads_in_place(data, dtype)
        else math.prod(data.shape) * np.dtype(dtype).itemsize
    )


class GivenDistances(Source):
    reads_in_order = True

    def __init__(self, call: Call, data: Any, count: int, signed: bool = False) -> None:
        """With `signed`, distances may be negative, as only their order and means are used."""
        device = call.device
        super().__init__(call, count, 1)
        self.held_bytes, square = bytes_to_read(data, device), len(data.shape) == 2
        rows = np.arange(count)
        starts = rows * count if square else cells.condensed_start(count, rows)
        values = frozen(device.upload(*_readable(data)).reshape((-1,)))
        self.given = cells.Given(values, device.upload(starts), 1.0)
        highest, floor = self._check(data, starts, square, signed)
        self.given = self.given._replace(floor=floor)
        if not 2.0**-200 < highest < 2.0**200:  # Ward squares them.
            self.exponent = max(math.frexp(highest)[1], -1000)
            self.given = self.given._replace(scale=2.0**-self.exponent)

    def fill(self, rows: Block, columns: Block, out: DeviceArray) -> None:
        self.device.for_cells(cells.read_cell, out.shape, out, self.given, rows.held, columns.held)

    def pairs(self, first: HostArray, second: HostArray) -> HostArray:
        return self.measure(cells.read_pair, (self.given,), first, second)

    def point_distance(self) -> tuple[Kernel, Any] | None:
        return cells.given_distance, self.given

    def fold_matrix(
        self,
        points: HostArray,
        starts: HostArray,
        shares: HostArray,
        largest: bool,
        out: DeviceArray,
    ) -> bool:
        if len(points) < self.count:
            return False
        group_of, by_point = np.empty(self.count, np.int32), np.empty(self.count)
        group_of[points], by_point[points] = (
            np.repeat(slots_up_to(len(out)), np.diff(starts)),
            shares,
        )
        groups = map(self.device.upload, (points, starts, group_of, by_point))
        cost = math.ceil(self.count**2 / len(out))
        self.device.for_each(
            cells.fold_given_rows, len(out), self.given, *groups, largest, out, cost=cost
        )
        self.for_upper_cells(cells.fold_transpose, out, largest)
        return True

    def _check(
        self, data: Any, starts: HostArray, square: bool, signed: bool
    ) -> tuple[float, float]:
        """Refuse what are not distances, beyond rounding. Return the largest size and the floor."""
        device, count = self.device, self.count
        held = device.empty((3, count), np.float64)
        device.for_each(cells.inspect_given, count, self.given, square, held, cost=count)
        lowest, largest, diagonal = device.download(held)
        top = float(largest.max())
        slack = rounding_slack(top, data.dtype)

        def later(row: int) -> HostArray:
            start = int(starts[row])
            return on_host(
                data[row, row + 1 :] if square else data[start + row + 1 : start + count]
            ).astype(np.float64)

        def refuse(row: int, column: int, *problem: str | Row | Column) -> None:
            value = on_host(data[row, column] if square else data[int(starts[row]) + column])
            raise InputError(
                "The distance at ", Row(row), ", ", Column(column), f" is {value}", *problem
            )

        def require_finite(row: int) -> None:
            rule = f". Distances must be finite, and at most {LARGEST_VALUE:g}."
            for place in _first(~(np.abs(later(row)) <= LARGEST_VALUE)):
                refuse(row, row + 1 + place, rule)
            if square:
                for place in _first(~(np.abs(mirrored(row)) <= LARGEST_VALUE)):
                    refuse(row + 1 + place, row, rule)

        def mirrored(row: int) -> HostArray:
            return on_host(data[row + 1 :, row]).astype(np.float64)

        for row in _first(~(largest <= LARGEST_VALUE)):
            require_finite(row)
        for row in _first(~(np.abs(diagonal) <= slack)):
            refuse(row, row, f", not 0. {similarity_advice()}")
        for row in _first(self._skewed_rows(slack)) if square else ():
            require_finite(row)
            other = row + 1 + int(np.abs(later(row) - mirrored(row)).argmax())
            mirror = Row(other), ", ", Column(row), f" has {on_host(data[other, row])}"
            refuse(row, other, ", but ", *mirror, ". The matrix must be symmetric.")
        for row in _first(lowest < -slack):
            if signed:
                return top, -math.inf
            problem = f". Distances cannot be negative here. {similarity_advice()}"
            refuse(row, row + 1 + int(later(row).argmin()), problem)
        return top or 1.0, 0.0

    def _skewed_rows(self, slack: float) -> HostArray:
        """The first row that is flagged differs from its column after the diagonal."""
        device, count = self.device, self.count
        square, flags = self.given.values.reshape((count, count)), device.zeros((count,), np.bool_)
        self.for_upper_cells(cells.flag_skew, square, slack, flags, side=self.side)
        return device.download(flags)


def similarity_advice() -> str:
    return (
        "If these are similarities, cluster takes their greatest possible value, as in "
        f"{keyword('similarity', 1)}."
    )


def _first(flags: HostArray) -> list[int]:
    """The first place that is set, if any."""
    return np.flatnonzero(flags)[:1].tolist()
