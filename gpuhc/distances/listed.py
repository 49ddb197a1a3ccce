"""A sparse matrix of distances: the listed pairs are stored, and all others share one value."""

import warnings
from typing import Any

import numpy as np

from gpuhc.devices.call import Call
from gpuhc.devices.kernels import Block
from gpuhc.distances.source import Source
from gpuhc.kernels import listed
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.support.errors import InputError, Row
from gpuhc.support.keywords import keyword
from gpuhc.support.validation import LARGEST_VALUE, rounding_slack

# For each stored entry: while it is checked, and afterwards.
BYTES_TO_FOLD, _BYTES_HELD = 64, 12
# Stands for a listed 0, which SciPy would drop from a sum.
_ZERO = -1.0


class ListedPairs(Source):
    reads_in_order = True

    def __init__(self, call: Call, matrix: Any, unlisted: float | None) -> None:
        super().__init__(call, matrix.shape[0], 1)
        if matrix.ndim != 2:
            raise TypeError("Sparse distances must be a square matrix, not a condensed one.")
        entries = matrix.tocoo(copy=False)
        self.upper, unequal = fold_pairs(self.count, entries.row, entries.col, entries.data)
        if unequal:
            message = f"{unequal:,} pairs are listed both ways with unequal distances. "
            warnings.warn(message + "Each counts as the mean of the two.", stacklevel=2)
        self.unlisted = _checked_unlisted(self.upper, unlisted)
        self.held_bytes, upload = _BYTES_HELD * self.upper.nnz, call.device.upload
        self._listed = listed.Listed(
            upload(self.upper.indptr, np.int64),
            upload(self.upper.indices, np.int32),
            upload(self.upper.data),
            self.unlisted,
        )

    def fill(self, rows: Block, columns: Block, out: DeviceArray) -> None:
        arguments = out, self._listed, rows.held, columns.held
        self.device.for_cells(listed.read_cell, out.shape, *arguments)

    def pairs(self, first: HostArray, second: HostArray) -> HostArray:
        return self.measure(listed.read_pair, (self._listed,), first, second)


def fold_pairs(
    count: int, rows: HostArray, columns: HostArray, values: HostArray
) -> tuple[Any, int]:
    """Each pair once, above the diagonal, and how many were listed both ways with unequal values.

    Those get the mean. A stored 0 is a listed pair.
    """
    from scipy.sparse import coo_array

    def refuse(flags: HostArray, problem: str) -> None:
        for at in np.flatnonzero(flags)[:1]:
            pair = Row(rows[at]), " to ", Row(columns[at])
            raise InputError("The distance from ", *pair, f" is {values[at]}{problem}")

    dtype, values = values.dtype, values.astype(np.float64, copy=False)
    refuse(~(np.abs(values) <= LARGEST_VALUE), f". It must be finite, at most {LARGEST_VALUE:g}.")
    slack = rounding_slack(values.max(initial=0.0), dtype)
    refuse(values < -slack, ". Listed distances cannot be negative.")
    advice = f"If these are similarities, give gpuhc.cluster {keyword('similarity')}."
    refuse((rows == columns) & (values > slack), f", not 0. {advice}")

    def listed_in(direction: HostArray, low: HostArray, high: HostArray) -> Any:
        chosen = np.flatnonzero(direction)
        places, stored = (low[chosen], high[chosen]), values[chosen]
        stored[stored <= 0] = _ZERO
        matrix = coo_array((stored, places), (count, count)).tocsr()
        if matrix.nnz < len(chosen):
            keys = places[0].astype(np.int64) * count + places[1]
            _, firsts, listings = np.unique(keys, return_index=True, return_counts=True)
            at = chosen[firsts[listings > 1].min()]
            pair = Row(rows[at]), " and ", Row(columns[at])
            raise InputError("The pair of ", *pair, " is listed more than once.")
        return matrix

    upper, unequal = listed_in(rows < columns, rows, columns), 0
    if (rows > columns).any():
        # One sum lines the two directions up, as the parts of complex numbers.
        upper = upper + 1j * listed_in(rows > columns, columns, rows)
        forward, backward = upper.data.real, upper.data.imag
        twice = (forward != 0) & (backward != 0)
        forward, backward = forward.clip(min=0.0), backward.clip(min=0.0)
        unequal = int(np.count_nonzero(twice & (np.abs(forward - backward) > slack)))
        upper.data = np.add(forward, backward, out=forward)
        upper.data[twice] /= 2
    np.maximum(upper.data, 0.0, out=upper.data)
    return upper, unequal


def _checked_unlisted(upper: Any, unlisted: float | None) -> float:
    count, largest = upper.shape[0], float(upper.data.max(initial=0.0))
    missing = count * (count - 1) // 2 - upper.nnz
    if unlisted is None and missing:
        row = int((np.diff(upper.indptr) < np.arange(count)[::-1]).argmax())
        listed_for_row = upper.indices[upper.indptr[row] : upper.indptr[row + 1]]
        other = np.setdiff1d(np.arange(row + 1, count), listed_for_row)[0]
        raise InputError(
            *("No distance is listed for ", Row(row), " and ", Row(other)),
            f" ({missing:,} pairs are missing in all). Give the distance of the missing pairs as "
            f"{keyword('unlisted')}: at least the largest listed, which is {largest:g}.",
        )
    if unlisted is None:
        return np.inf
    # A distance at the cut-off may have rounded upwards.
    if not unlisted >= largest - rounding_slack(largest, np.float64):
        raise ValueError(
            f"{keyword('unlisted', unlisted)} is below the largest listed distance, {largest:g}. "
            "Raise it, or leave out the pairs that are farther apart."
        )
    return max(float(unlisted), largest)
