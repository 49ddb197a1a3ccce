"""Put observations on a device, checked, in the form that their metric compares."""

import math
import re
from typing import Any

import numpy as np

from gpuhc.devices.call import Call
from gpuhc.devices.interface import Device
from gpuhc.distances.dense import DenseRows
from gpuhc.distances.metrics import HAMMING_ON_BITS, Metric, Transform
from gpuhc.distances.source import frozen
from gpuhc.kernels import rows
from gpuhc.kernels.arrays import DeviceArray
from gpuhc.support.validation import LARGEST_VALUE, RowError, is_on_gpu, on_host, refuse_row

# Within 2 ** ± this, squares of differences neither overflow nor vanish, even times weights.
_SAFE_EXPONENT = 400
_LARGE_VALUES, _WIDE = 1 << 21, 64
_NARROW_TYPE = re.compile("float32|u?int(8|16|32|64)")


def refine_metric(data: Any, metric: Metric) -> Metric:
    """The form of the metric that suits this data."""
    if metric.name in ("hamming", "matching") and "bool" in str(data.dtype):
        return HAMMING_ON_BITS
    if metric.name == "haversine" and data.shape[1] != 2:
        raise ValueError(
            f"Haversine needs two columns, latitude and longitude, not {data.shape[1]}."
        )
    if metric.name == "gower" and metric.on_host is None and (on_host(data) == -1).any():
        return metric.with_traits()
    if metric.pairwise and np.isnan(on_host(data)).any():
        return metric.skipping_gaps()
    return metric.without_gaps()


def bytes_to_load(data: Any, metric: Metric, device: Device) -> int:
    """The memory that `load_points` keeps, beyond the input itself."""
    count, columns = data.shape
    if metric.transform is not None and not _is_scaled_in_place(data, metric, device):
        return 8 * count * metric.transform.width(columns) * (6 if metric.on_host else 1)
    if metric.on_host is not None:
        return 8 * count * columns * 4
    dtype = _held_type(data, metric)
    return 0 if device.reads_in_place(data, dtype) else dtype.itemsize * count * columns


def load_points(call: Call, data: Any, metric: Metric, fitted_rows: int | None) -> DenseRows:
    """`metric` is refined. One that scales by the data fits on the first `fitted_rows` rows."""
    device, columns, exponent, scales = call.device, data.shape[1], 0, None
    held_bytes = bytes_to_load(data, metric, device)
    if metric.on_host is not None:
        data = on_host(data).astype(np.float64, copy=False)
        _inspect(device, frozen(device.upload(data)), 0, metric.pairwise)
        data = metric.on_host(data, data[:fitted_rows])
    if metric.transform is None or _is_scaled_in_place(data, metric, device):
        values = frozen(device.upload(data, _held_type(data, metric)))
        least, largest = _inspect(device, values, 0, metric.pairwise)
        exponent = 0 if metric.degree is None else safe_exponent(least, largest)
        scales = None if metric.transform is None else _inverse_norms(device, values)
    if metric.transform is not None and scales is None:
        values = _transform(call, data, metric.transform, metric.binary)
    if exponent:
        scaled = device.empty(values.shape, np.float64)
        device.for_each(rows.scale_row, len(values), values, np.int32(-exponent), scaled)
        values = scaled
    if exponent or metric.on_host or (metric.transform and scales is None):
        held_bytes = 8 * math.prod(values.shape)
    formula = metric.formula._replace(parameter=float(columns)) if metric.binary else metric.formula
    points = DenseRows(call, values, formula, scales)
    points.divisor, points.exponent = metric.divisor(columns), exponent * (metric.degree or 0)
    points.held_bytes = held_bytes
    return points


def _held_type(data: Any, metric: Metric) -> np.dtype[Any]:
    """The input's own type, unless a copy is too small to be worth compiling kernels for that."""
    name = str(data.dtype).removeprefix("torch.")
    is_large = math.prod(data.shape) >= _LARGE_VALUES
    fits = metric.formula.step is not None and _NARROW_TYPE.fullmatch(name)
    return np.dtype(name if is_large and fits else np.float64)


def _is_scaled_in_place(data: Any, metric: Metric, device: Device) -> bool:
    """Whether unit rows are the input times a factor each. The input's type has no say in that.

    A GPU fuses the product into the subtraction that follows, which would part identical rows.
    """
    to_unit = metric.transform is not None and metric.transform.kernel is rows.to_unit
    is_large = data.shape[1] > _WIDE and math.prod(data.shape) >= _LARGE_VALUES
    return to_unit and is_large and device.is_host


def _inverse_norms(device: Device, values: DeviceArray) -> DeviceArray | None:
    """None where a row is all zeros, or too large or small to be squared as it is."""
    scales = device.empty((len(values),), np.float64)
    device.for_each(rows.invert_norm, len(values), values, scales, cost=values.shape[1])
    found = device.download(scales)
    return (
        scales if 2.0**-_SAFE_EXPONENT < found.min() <= found.max() < 2.0**_SAFE_EXPONENT else None
    )


def safe_exponent(least: float, largest: float) -> int:
    """Values of these sizes are safe to square once they are divided by 2 ** this."""
    if min(least, 1 / float(largest)) > 2.0**-_SAFE_EXPONENT:
        return 0
    return math.frexp(largest)[1] - _SAFE_EXPONENT


def _inspect(
    device: Device, values: DeviceArray, first: int, allow_gaps: bool
) -> tuple[float, float]:
    """Refuse values that are not finite. Return the least and greatest size among those not 0."""
    held = device.empty((2, len(values)), np.float64)
    device.for_each(rows.inspect_row, len(values), values, allow_gaps, held, cost=values.shape[1])
    least, largest = device.download(held)
    if largest.max() > LARGEST_VALUE:
        row = int((largest > LARGEST_VALUE).argmax())
        refuse_row(first + row, device.download(values[row : row + 1])[0].astype(float), allow_gaps)
    return float(least.min()), float(largest.max()) or 1.0


def _transform(call: Call, data: Any, transform: Transform, binary: bool) -> DeviceArray:
    """Part by part, so that the rows are never held whole in float64 as well."""
    device, (count, columns) = call.device, data.shape
    out = device.empty((count, transform.width(columns)), np.uint64 if binary else np.float64)
    rejected = device.empty((count,), np.bool_)
    step = call.side if is_on_gpu(data) else max(min(call.side, 2**22 // columns), 1)

    def work(first: int) -> None:
        part = slice(first, first + step)
        values = frozen(device.upload(data[part], np.float64))
        _inspect(device, values, first, allow_gaps=False)
        device.for_each(transform.kernel, len(values), values, out[part], rejected[part])

    call.each(work, range(0, count, step))
    for row in np.flatnonzero(device.download(rejected))[:1]:
        raise RowError(row, f"{transform.problem}. Leave it out, or use another metric.")
    return out
