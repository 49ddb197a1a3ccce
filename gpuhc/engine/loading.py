"""Open a device for one call, and put the data on it as a source of distances."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from gpuhc.devices.call import Call
from gpuhc.devices.choice import is_client, open_device
from gpuhc.devices.interface import Device
from gpuhc.distances.function import FunctionRows
from gpuhc.distances.given import GivenDistances, bytes_to_read
from gpuhc.distances.listed import BYTES_TO_FOLD, ListedPairs
from gpuhc.distances.methods import Method
from gpuhc.distances.metrics import METRICS, Metric
from gpuhc.distances.observations import bytes_to_load, load_points, refine_metric
from gpuhc.distances.source import Source
from gpuhc.distances.sparse import SparseRows, bytes_for_sparse, check_sparse, values_per_pair
from gpuhc.engine.demand import suits_gpu
from gpuhc.engine.plan import choose_workspace, lack_of_memory
from gpuhc.support.keywords import keyword
from gpuhc.support.progress import Progress
from gpuhc.support.settings import SAFE_SHARE, Settings, usable_cores
from gpuhc.support.validation import as_numbers, count_rows, is_sparse

# A job whose matrix and data take less than this is not worth asking the system about.
_MODEST_BYTES = 1 << 26


@dataclass(frozen=True)
class Opened:
    """The data on its device, and how much memory is allowed and taken."""

    source: Source
    metric: Metric
    memory: int
    workspace: int

    @property
    def taken(self) -> int:
        return self.workspace + self.source.held_bytes

    def reserve(self, what: str, size: int) -> None:
        if self.taken + size > self.memory:
            raise lack_of_memory(what, self.taken + size, self.memory)


class _Loader(NamedTuple):
    load: Callable[[], Source]
    # In the form that suits the data.
    metric: Metric
    # The bytes that the source will hold, and the values that it reads for one distance.
    size: int
    columns: int


@contextmanager
def open_job(
    y: Any,
    metric: Metric,
    settings: Settings,
    method: Method | None = None,
    fitted_rows: int | None = None,
    loaded: Source | None = None,
) -> Iterator[Opened]:
    """`method` is None where no tree is built. `fitted_rows` is as for `load_points`.

    `loaded` is the source that an earlier call made of the same data on the host.
    """
    data = as_numbers(y)
    metric = METRICS["precomputed"] if len(data.shape) == 1 else metric
    if is_sparse(data) and not metric.is_given:
        check_sparse(metric)
    elif metric.function is not None:
        settings = _for_function(settings)
    count = count_rows(data, metric.is_given)
    if method is not None:
        _check_job(count, method, metric, is_sparse(data) and metric.is_given)
    threads = settings.threads or usable_cores()
    device = open_device(settings, suits_gpu(data, metric, method, threads), data)
    device.tuning = device.tuning._replace(**settings.tuning)
    with closing(Call(device, Progress(settings.progress), device.tuning.side)) as call:
        memory = allowed_memory(device, settings, count * count + 4 * math.prod(data.shape))
        signed = method is not None and not (method.needs_euclidean or method.divisive)
        loader = _loader_for(call, data, count, metric, fitted_rows, signed)
        if loader.size > memory:
            raise lack_of_memory("a working copy of the input", loader.size, memory)
        workspace = choose_workspace(count, loader.columns, device.tuning, memory - loader.size)
        call.side, device.threads = workspace.side, min(device.threads, workspace.tiles)
        call.progress.stage("Checking the data", 0.02)
        source = loaded.moved_to(call) if loaded and device.is_host else loader.load()
        if is_client(settings.backend):
            from gpuhc.devices.dask.workers import DaskWorkers

            call.workers = DaskWorkers(settings.backend, call, source, method is not None)
        yield Opened(source, loader.metric, memory, workspace.size)
        call.progress.finish()


@contextmanager
def open_distances(
    y: Any, metric: Metric, settings: Settings, fitted_rows: int | None = None
) -> Iterator[Source]:
    """The distances between the rows of y."""
    with open_job(y, metric, settings, fitted_rows=fitted_rows) as opened:
        yield opened.source


def allowed_memory(device: Device, settings: Settings, most_values: int) -> int:
    if 8 * most_values < _MODEST_BYTES:
        return settings.memory_bytes or 16 * _MODEST_BYTES
    free = device.free_memory()
    return min(settings.memory_bytes, free) if settings.memory_bytes else int(SAFE_SHARE * free)


def _loader_for(
    call: Call, data: Any, count: int, metric: Metric, fitted_rows: int | None, signed: bool
) -> _Loader:
    """`signed` lets given distances be negative."""
    if metric.is_given and is_sparse(data):
        listed = partial(ListedPairs, call, data, metric.unlisted)
        return _Loader(listed, metric, BYTES_TO_FOLD * data.nnz, 1)
    if metric.is_given:
        load = partial(GivenDistances, call, data, count, signed)
        return _Loader(load, metric, bytes_to_read(data, call.device), 1)
    if is_sparse(data):
        sizes = bytes_for_sparse(data), values_per_pair(data)
        return _Loader(partial(SparseRows, call, data, metric), metric, *sizes)
    if metric.function is not None:
        size = 8 * math.prod(data.shape)
        return _Loader(partial(FunctionRows, call, data, metric.function), metric, size, 1)
    metric = refine_metric(data, metric)
    sizes = bytes_to_load(data, metric, call.device), data.shape[1]
    return _Loader(partial(load_points, call, data, metric, fitted_rows), metric, *sizes)


def _check_job(count: int, method: Method, metric: Metric, is_listed: bool) -> None:
    if count < 2:
        raise ValueError(f"A tree needs at least two observations, and the input has {count}.")
    if is_listed and (method.needs_euclidean or method.divisive):
        raise ValueError(
            f"Listed pairs take single, complete, average and weighted linkage, not {method.name}, "
            "which needs all distances."
        )
    if method.needs_euclidean and not metric.suits_ward:
        raise ValueError(
            f"{method.name} linkage is defined for the Euclidean metric only, not {metric.name}. "
            f"Use {keyword('method', 'average')}, or transform the rows and use "
            f"{keyword('metric', 'euclidean')}: for cosine, scale each row to unit length."
        )


def _for_function(settings: Settings) -> Settings:
    if settings.backend == "cuda":
        raise ValueError(
            "A Python function as the metric runs on the CPU only. Use backend='cpu', or name a "
            "built-in metric."
        )
    # It may not be safe to call from several threads, and would hold the interpreter's lock.
    return replace(settings, threads=1)
