"""Many trees at once: the CPU's threads take a tree each, and so do a GPU's blocks."""

import math
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from gpuhc.devices.call import Call
from gpuhc.devices.choice import Demand, gpu_gains, open_device
from gpuhc.distances.methods import Method
from gpuhc.distances.metrics import Metric
from gpuhc.engine.build import build_linkage
from gpuhc.engine.constraints import UNCONSTRAINED, Constraints
from gpuhc.engine.loading import allowed_memory
from gpuhc.engine.small import link_batch, plain_rows
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.progress import Progress
from gpuhc.support.settings import Settings, usable_cores
from gpuhc.support.validation import as_numbers, as_weights, count_rows, is_on_gpu, on_host

# A tree of more rows than this keeps every core busy by itself.
_ROWS_FOR_ONE_CORE = 4000
# Rows squared times columns. A batch cannot be interrupted, so its trees must be quick.
_MOST_VALUES = 4e9
# One core's time for each of those.
_VALUE_SECONDS = 7e-11


def build_many(
    arrays: Any,
    method: Method,
    metric: Metric,
    settings: Settings,
    weights: Sequence[Any] | None = None,
    constraints: Constraints = UNCONSTRAINED,
) -> list[HostArray]:
    """A linkage matrix for each input. One of a single row has no merges."""
    trees = _Trees(arrays, method, metric, weights)
    counts = np.array(trees.counts, np.float64)
    values = np.array([math.prod(y.shape) for y in trees.inputs], np.float64)
    work = counts * (values + 16 * counts)
    seconds = _VALUE_SECONDS * work.sum() / (settings.threads or usable_cores())
    demand = Demand(seconds, work.sum(), 8 * work.sum(), 8 * values.sum())
    device = open_device(settings, metric.function is None and gpu_gains(demand), arrays)
    with closing(Call(device, Progress(settings.progress), 0)) as call:
        # A condensed matrix and the copies of the input; a square matrix and its tiles.
        in_batch = 4 * counts * (counts + 32) + 40 * values + 512
        alone = 32 * counts * (counts + 100) + 48 * values
        memory = allowed_memory(device, settings, int(alone.sum()) // 8)
        fits = (counts <= device.small.most_rows) & (work <= _MOST_VALUES) & (in_batch <= memory)
        batched = [
            index
            for index in np.flatnonzero(fits & (constraints == UNCONSTRAINED)).tolist()
            if plain_rows(trees.inputs[index], method, metric) > 1
        ]
        call.progress.stage("Building trees", work[batched].sum() / max(work.sum(), 1))
        threads, room = device.threads, min(device.small.batch_bytes, memory)
        device.threads = min(threads, int(memory // in_batch[batched].max(initial=room)))
        call.each(
            lambda batch: trees.link(call, batch), list(trees.batches(batched, in_batch, room))
        )

        left = [index for index, tree in enumerate(trees.built) if tree is None]
        shares_cores = device.is_host and metric.function is None and len(left) >= threads
        is_light = (counts <= _ROWS_FOR_ONE_CORE) & (alone <= memory / threads) & shares_cores
        call.progress.stage("Building trees", 1.0)
        trees.build_each(call, left, is_light, settings, constraints)
        call.progress.finish()
    return [tree for tree in trees.built if tree is not None]


@contextmanager
def _in_array(index: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, MemoryError) as error:
        kind = next(
            kind for kind in (ValueError, TypeError, MemoryError) if isinstance(error, kind)
        )
        raise kind(f"Array {index}: {error}") from None


class _Trees:
    """The inputs, checked for their shapes and weights, and the trees built so far."""

    def __init__(
        self, arrays: Any, method: Method, metric: Metric, weights: Sequence[Any] | None
    ) -> None:
        self.method, self.metric = method, metric
        self.inputs: list[Any] = []
        self.counts: list[int] = []
        self.weights: list[HostArray] = []
        if is_on_gpu(arrays):  # One transfer, not one for each tree.
            arrays = on_host(as_numbers(arrays))
        if weights is not None and len(weights) != len(arrays):
            raise ValueError(
                f"sample_weight needs an array for each of the {len(arrays)} trees, and has "
                f"{len(weights)}."
            )
        for index, array in enumerate(arrays):
            with _in_array(index):
                self.inputs.append(as_numbers(array))
                self.counts.append(count_rows(self.inputs[-1], metric.is_given))
                if weights is not None:
                    self.weights.append(as_weights(weights[index], self.counts[-1]))
        self.built = [np.empty((0, 4)) if count == 1 else None for count in self.counts]

    def batches(self, chosen: list[int], sizes: HostArray, room: float) -> Iterator[list[int]]:
        """Runs of trees that have the same columns, and fit together."""
        batch: list[int] = []
        taken = 0.0
        for index in sorted(chosen, key=lambda index: self.inputs[index].shape[1:]):
            columns = self.inputs[index].shape[1:]
            if batch and (
                taken + sizes[index] > room or self.inputs[batch[0]].shape[1:] != columns
            ):
                yield batch
                batch, taken = [], 0.0
            batch.append(index)
            taken += sizes[index]
        if batch:
            yield batch

    def link(self, call: Call, batch: list[int]) -> None:
        inputs, counts = [self.inputs[at] for at in batch], [self.counts[at] for at in batch]
        stacked = np.concatenate(inputs, dtype=np.float64) if len(batch) > 1 else inputs[0]
        weights = np.concatenate([self.weights[at] for at in batch]) if self.weights else None
        made = link_batch(call.device, stacked, counts, weights, self.method, self.metric)
        for index, tree in zip(batch, made, strict=True):
            self.built[index] = tree

    def build_each(
        self,
        call: Call,
        chosen: list[int],
        is_light: HostArray,
        settings: Settings,
        constraints: Constraints,
    ) -> None:
        """As `linkage` would: the light trees on a thread each, then the others one at a time."""
        stopping = threading.Event()

        def heed(_: float) -> None:
            if stopping.is_set():
                raise CancelledError

        def build(index: int, own: Settings) -> None:
            weights = self.weights[index] if self.weights else None
            with _in_array(index):
                job = self.inputs[index], self.method, self.metric, weights, own, constraints
                self.built[index] = build_linkage(*job)[0]

        light = [index for index in chosen if is_light[index]]
        on_one_core = replace(settings, backend="cpu", threads=1, progress=heed)
        call.progress.window(0.0, len(light) / max(len(chosen), 1))
        try:
            call.each(lambda index: build(index, on_one_core), light)
        finally:
            stopping.set()
        for done, index in enumerate(
            (index for index in chosen if not is_light[index]), len(light)
        ):
            call.progress.window(done / len(chosen), 1 / len(chosen))
            build(index, replace(settings, progress=call.progress.update))
