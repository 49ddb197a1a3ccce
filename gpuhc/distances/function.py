"""A Python function of two rows as a source of distances. It runs on the calling thread only."""

import numbers
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from gpuhc.devices.call import Call
from gpuhc.devices.kernels import Block
from gpuhc.devices.workers import Recipe, with_state
from gpuhc.distances.source import Source
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.support.errors import Column, Row
from gpuhc.support.validation import RowError, on_host

# 1 - cosine can round this far below 0. Up to the largest, weighted sums stay finite.
_ROUNDING, _LARGEST = -1e-12, 1e280
# Small tiles, because progress is reported between them.
_SIDE = 64
_WIDENED = {"f": np.float64, "i": np.int64, "u": np.int64}


class FunctionRows(Source):
    is_thread_safe = False

    def __init__(self, call: Call, data: Any, function: Callable[..., Any]) -> None:
        super().__init__(call, *data.shape)
        values = on_host(data)
        # Narrow types would wrap round or lose digits in `a - b`. The copy shields the input.
        widened = _WIDENED.get(values.dtype.kind) if values.itemsize < 8 else None
        self.values, self.function = np.array(values, widened, order="C"), function
        self.held_bytes = self.sent_bytes = self.values.nbytes

    def recipe(self) -> Recipe:
        return with_state, (type(self), vars(self))

    def pair_seconds(self, shortlists: bool, slots: int) -> float:
        return 2e-6

    def side_for(self, count: int) -> int:
        return min(self.call.side, _SIDE)

    def fill(self, rows: Block, columns: Block, out: DeviceArray) -> None:
        others = columns.slots.tolist()
        for place, row in enumerate(rows.slots.tolist()):
            if rows is columns:
                later = [self._call(row, other) for other in others[place:]]
                out[place, place:] = out[place:, place] = later
            else:
                out[place] = [self._call(row, other) for other in others]

    def pairs(self, first: HostArray, second: HostArray) -> HostArray:
        slots = zip(first.tolist(), second.tolist(), strict=True)
        return np.array([self._call(a, b) for a, b in slots], np.float64)

    def _call(self, a: int, b: int) -> float:
        if a == b:
            return 0.0
        if a > b:  # Always in one order, so that both directions get the same bits.
            a, b = b, a
        result = self.function(self.values[a], self.values[b])
        distance = result if isinstance(result, float) else _as_float(result, a, b)
        if 0.0 < distance <= _LARGEST:
            return distance
        if _ROUNDING <= distance <= 0.0:
            return 0.0
        for row in (a, b):
            for column in np.flatnonzero(~np.isfinite(self.values[row]))[:1]:
                raise RowError(
                    row,
                    f"has {self.values[row, column]} in ",
                    Column(column),
                    f", and the metric function returned {distance} for it. Leave the row out, "
                    "or have the function skip such values.",
                )
        raise RowError(
            a,
            f"is at distance {distance} from ",
            Row(b),
            ", says the metric function. "
            f"It must return a finite number from 0 to {_LARGEST:g}: for a similarity, return "
            "1 - similarity.",
        )


def _as_float(result: Any, a: int, b: int) -> float:
    if isinstance(result, numbers.Real | Decimal):
        return float(result)
    if hasattr(result, "__array__"):
        array = np.asarray(result)
        if array.size == 1 and array.dtype.kind in "biuf":
            return float(array.item())
    raise TypeError(
        f"The metric function must return one real number, but for rows {a} and {b} it returned "
        f"{type(result).__name__} {str(result)[:40]!r}."
    )
