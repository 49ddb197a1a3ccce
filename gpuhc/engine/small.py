"""Small, plain trees in batches, where planning and tiles would cost more than the merges."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuhc.devices.cpu.device import CpuDevice
from gpuhc.devices.interface import Device
from gpuhc.distances.methods import Method
from gpuhc.distances.metrics import Metric
from gpuhc.distances.source import frozen
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.formulas import ROOT
from gpuhc.kernels.small import Batch
from gpuhc.support.settings import Settings

# For a tree on its own: rows, and rows squared times columns. Past them, threads are quicker.
MOST_ROWS, _MOST_VALUES = 400, 130_000_000
# It has no threads and holds no memory, so all calls can share it.
_ONE_CORE = CpuDevice(1)


def small_linkage(y: Any, method: Method, metric: Metric, settings: Settings) -> HostArray | None:
    """The linkage matrix, or None for a job that is large, unusual or faulty."""
    count = plain_rows(y, method, metric) if settings.is_default else 0
    if not 1 < count <= MOST_ROWS or (y.ndim == 2 and count * y.size > _MOST_VALUES):
        return None
    return link_batch(_ONE_CORE, y, [count], None, method, metric)[0]


def plain_rows(y: Any, method: Method, metric: Metric) -> int:
    """The rows of a job that a batch can take, and else 0."""
    if type(y) is not np.ndarray or y.dtype.kind not in "iuf" or method.divisive or not y.size:
        return 0
    if y.ndim == 1:
        count = (1 + math.isqrt(1 + 8 * len(y))) // 2
        return count if count * (count - 1) == 2 * len(y) else 0
    is_plain = metric.formula.step is not None and metric.on_host is None and not metric.pairwise
    suits = metric.suits_ward or not method.needs_euclidean
    return len(y) if y.ndim == 2 and is_plain and suits and not metric.on_globe else 0


def link_batch(
    device: Device,
    stacked: HostArray,
    counts: Sequence[int],
    weights: HostArray | None,
    method: Method,
    metric: Metric,
) -> list[HostArray | None]:
    """The trees of inputs laid end to end, with None for each one that has an unusual value."""
    starts, rows, pairs, is_given = [0, 0], 0, 0, stacked.ndim == 1
    for count in counts:
        rows, pairs = rows + count, pairs + count * (count - 1) // 2
        starts += rows, pairs
    batch = Batch(
        device.upload(np.array(starts, np.int64).reshape(-1, 2)),
        device.upload(stacked.astype(float)) if is_given else device.empty((pairs,), np.float64),
        device.full((rows,), 1.0, np.float64) if weights is None else device.upload(weights),
        device.empty((rows,), np.float64),
        device.empty((3, rows), np.int32),
        device.zeros((rows, 4), np.float64),
    )
    roots_last, divisor, rejected = method.squares, 1.0, None
    if not is_given:
        points, divisor = device.upload(stacked, np.float64), metric.divisor(stacked.shape[1])
        if metric.transform is not None:
            values, points = frozen(points), device.empty(points.shape, np.float64)
            flags = device.empty((rows,), np.bool_)
            device.for_each(metric.transform.kernel, rows, values, points, flags)
            rejected = device.download(flags)
        roots = metric.formula.ending == ROOT
        roots_last = roots and (method.squares or method.uses_order_only)
        device.small.fill(batch, frozen(points), metric.formula, roots > roots_last, max(counts))
    device.small.link(batch, method.rule, is_given and method.squares)
    linkage = device.download(batch.linkage)
    heights = linkage[:, 2]
    if roots_last:
        np.sqrt(heights, heights)
    if divisor != 1.0:
        heights /= divisor
    trees: list[HostArray | None] = []
    for tree, count in enumerate(counts):
        first = starts[2 * tree]
        is_made = linkage.item(first, 3) and (
            rejected is None or not rejected[first:][:count].any()
        )
        trees.append(linkage[first : first + count - 1] if is_made else None)
    return trees
