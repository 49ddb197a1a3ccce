"""What users pass as data and weights, checked once."""

import math
import sys
import warnings
from typing import Any

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.support.errors import Column, InputError, Row

# Slots are 32-bit, and a tree has two nodes for each row.
MOST_ROWS = 10**9
LARGEST_VALUE = 1e300
_WEIGHT_RANGE = (1e-12, 1e15)
_DLPACK_CUDA = (2, 13)


class RowError(InputError):
    """A fault in one row: `RowError(3, "has no distance to ", Row(5), ".")`."""

    def __init__(self, row: int, *problem: str | Row | Column) -> None:
        super().__init__(Row(int(row)), " ", *problem)
        self.row = int(row)
        self.problem = str(self).removeprefix(f"Row {self.row} ")

    def __reduce__(self) -> tuple[Any, ...]:
        return RowError, (self.row, *self.args[2:])


def is_on_gpu(values: Any) -> bool:
    return hasattr(values, "__dlpack_device__") and values.__dlpack_device__()[0] in _DLPACK_CUDA


def is_sparse(values: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(values))


def on_host(values: Any) -> HostArray:
    if not is_on_gpu(values):
        return np.asarray(values)
    if hasattr(values, "cpu"):
        return np.asarray(values.cpu())
    return values.get() if hasattr(values, "get") else np.from_dlpack(values, device="cpu")


def as_numbers(values: Any, name: str = "The input") -> Any:
    """A NumPy array of real numbers. Data that is sparse or on a GPU stays as it is."""
    if type(values) is not np.ndarray:
        if hasattr(values, "detach"):  # PyTorch exports neither gradients nor bfloat16.
            values = values.detach()
            values = values.float() if "bfloat" in str(values.dtype) else values
        if is_on_gpu(values) or is_sparse(values):
            if "complex" in str(values.dtype):
                raise TypeError(f"{name} must hold real numbers, not {values.dtype}.")
            return values
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths.") from None
    if array.dtype.kind in "OUS":
        return _from_objects(array, name)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}.")
    return array


def _from_objects(array: HostArray, name: str) -> HostArray:
    pandas = sys.modules.get("pandas")
    if pandas is not None and array.dtype == object:
        array = np.where(pandas.isna(array), np.nan, array)
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        place = next(place for place in np.ndindex(array.shape) if not _is_number(array[place]))
    where = "".join(f", {axis} {at}" for axis, at in zip(("row", "column"), place, strict=False))
    raise ValueError(
        f"{name}{where}: {str(array[place])[:40]!r} is not a number. "
        "For a file or a table with text, use gpuhc.cluster."
    )


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError, OverflowError):
        return value is None
    return True


def count_rows(data: Any, precomputed: bool) -> int:
    """The number of things to cluster, from the shape of observations or of distances."""
    shape = tuple(data.shape)
    if len(shape) not in (1, 2):
        raise ValueError(
            "The input must have two dimensions (a row for each observation) or one (a condensed "
            f"distance matrix), but its shape is {shape}."
        )
    count = shape[0]
    if len(shape) == 1:
        count = (1 + math.isqrt(1 + 8 * shape[0])) // 2
        if count * (count - 1) // 2 != shape[0]:
            raise ValueError(
                f"A condensed distance matrix has n(n - 1)/2 values, which {shape[0]} is for no n. "
                "For observations of one variable, pass a column: y.reshape(-1, 1)."
            )
    elif precomputed and shape[0] != shape[1]:
        raise ValueError(f"metric='precomputed' needs a square or condensed matrix, not {shape}.")
    elif shape[1] == 0:
        raise ValueError("The input has no columns.")
    if count > MOST_ROWS:
        raise ValueError(f"The input has {count:,} rows, and the limit is {MOST_ROWS:,}.")
    return int(count)


def looks_like_distances(data: Any) -> bool:
    """Whether observations are square, symmetric and not negative, with 0 on the diagonal."""
    if len(data.shape) != 2 or not 1 < data.shape[0] == data.shape[1] or is_sparse(data):
        return False
    # A corner settles it for nearly all real observations, and spares a large matrix the copy.
    for side in (64, 2048):
        corner = on_host(data[:side, :side]).astype(np.float64)
        if not np.isfinite(corner).all():
            return False
        slack = 1e-5 * corner.max()
        faults = (-corner, np.abs(corner.diagonal()), np.abs(corner - corner.T))
        if any(fault.max() > slack for fault in faults):
            return False
    return bool(slack > 0)


def rounding_slack(largest: float, dtype: Any) -> float:
    """How far rounding may put a given distance from 0, or from its mirror image.

    1 - x rounds at the size of 1, however small the result, and maybe in float32 before it was
    widened. Only in float64 are tiny distances taken to be in a tiny unit.
    """
    if "float16" in str(dtype):
        return 2e-3 * max(largest, 1.0)
    if "float32" in str(dtype):
        return 4e-6 * max(largest, 1.0)
    return max(min(4e-6, 1e-2 * largest), 1e-12 * largest)


def warn_if_distances(data: Any) -> None:
    if looks_like_distances(data):
        from scipy.cluster.hierarchy import ClusterWarning

        message = (
            "The observations look suspiciously like an uncondensed distance matrix. "
            "If they are one, pass metric='precomputed'."
        )
        warnings.warn(message, ClusterWarning, stacklevel=3)


def refuse_row(row: int, values: HostArray, allow_gaps: bool, first_column: int = 0) -> None:
    """Raise for the row's first value that cannot be clustered."""
    faulty = np.abs(values) > LARGEST_VALUE if allow_gaps else ~(np.abs(values) <= LARGEST_VALUE)
    column = int(faulty.argmax())
    advice = f"Values must be finite, and at most {LARGEST_VALUE:g} in size."
    if np.isnan(values[column]):
        advice = (
            "Values must be finite: gpuhc.cluster can drop such rows, or compare them pairwise."
        )
    raise RowError(row, f"has {values[column]} in ", Column(first_column + column), f". {advice}")


def as_weights(sample_weight: Any, count: int) -> HostArray:
    weights = on_host(as_numbers(sample_weight, "sample_weight")).astype(np.float64)
    if weights.shape != (count,):
        raise ValueError(
            f"sample_weight needs a value for each of the {count} rows, not shape {weights.shape}."
        )
    low, high = _WEIGHT_RANGE
    faulty = ~((weights >= low) & (weights <= high))
    if faulty.any():
        row = int(faulty.argmax())
        raise RowError(
            row,
            f"has sample_weight {weights[row]:g}. Weights must be positive, from {low:g} to "
            f"{high:g}: leave out a row that should not count.",
        )
    return weights


def as_counts(weights: HostArray) -> HostArray:
    """For a variance, whole weights count rows. Others are shares of the rows that there are."""
    return weights / weights.mean() if (weights % 1).any() else weights
