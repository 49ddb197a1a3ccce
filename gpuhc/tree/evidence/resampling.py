"""Many trees like one tree, each on a thread of its own."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Protocol, TypeVar

import numpy as np

from gpuhc.devices.call import Call
from gpuhc.devices.cpu.device import CpuDevice
from gpuhc.distances.methods import Method
from gpuhc.distances.metrics import METRICS, Metric
from gpuhc.engine.build import build_linkage
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.keywords import keyword
from gpuhc.support.progress import Progress
from gpuhc.support.settings import SAFE_SHARE, Settings, free_host_memory, usable_cores
from gpuhc.support.validation import is_sparse, on_host
from gpuhc.tables.prepare.prepared import PreparedTable
from gpuhc.tree.cuts.flat import check_count
from gpuhc.tree.scores.pairs import open_pairs
from gpuhc.tree.topology import Topology

Result = TypeVar("Result")
# A tree of this many rows is done before anyone waits for it to stop.
_QUICK_ROWS = 1_000


class Clustered(Protocol):
    """What evidence needs of a tree."""

    prepared: PreparedTable
    info: dict[str, Any]
    method: Method
    metric: Metric
    settings: Settings
    sample_weight: HostArray | None

    @property
    def topology(self) -> Topology: ...


class Resampler:
    """Each draw has its own random stream, so the number of threads changes no result."""

    def __init__(self, tree: Clustered, seed: int, task: str, rows: int) -> None:
        """`rows` is the most that one of the trees has."""
        if tree.info.get("connectivity"):
            raise ValueError(
                f"A tree built with {keyword('connectivity')} cannot be resampled, because a "
                "sample of its rows or variables no longer fits the graph."
            )
        self.tree, self._seed, self._task = tree, check_count("seed", seed, 0), task
        self.lock, self._stopping = threading.Lock(), threading.Event()
        limit = tree.settings.memory_bytes
        memory = limit or int(SAFE_SHARE * free_host_memory())
        # Room for a tree's matrix and its copy of the data, so that sharing changes no plan.
        columns = 0 if tree.metric.is_given else tree.prepared.points.shape[1]
        needed = 32 * rows * (rows + columns + 100)
        # A user's function may not be safe to call from several threads.
        threads = 1 if tree.metric.function else tree.settings.threads or usable_cores()
        self._threads = max(min(threads, memory // needed), 1)
        watch = self._heed if rows > _QUICK_ROWS else False
        self.settings = Settings("cpu", 1, limit and limit // self._threads, watch)

    def points(self) -> Any:
        """The tree's rows on the host, in a form that can be indexed."""
        points = self.tree.prepared.points
        return points.tocsr() if is_sparse(points) else on_host(points)

    def random(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, *stream])

    def weights(self, leaves: HostArray | slice) -> HostArray | None:
        return None if self.tree.sample_weight is None else self.tree.sample_weight[leaves]

    def linkage(
        self, data: Any, weights: HostArray | None, metric: Metric | None = None
    ) -> HostArray:
        metric = metric or self.tree.metric.for_method(self.tree.method)
        return build_linkage(data, self.tree.method, metric, weights, self.settings)[0]

    def map(self, work: Callable[[int], Result], count: int) -> list[Result]:
        """work(0) to work(count - 1), side by side."""
        settings, results = self.tree.settings, dict[int, Result]()
        device = CpuDevice(self._threads)
        with closing(Call(device, Progress(settings.progress), device.tuning.side)) as call:
            # From its first product on, a device keeps BLAS to one thread for each of its own.
            device.product(*np.ones((3, 1, 1)))
            call.progress.stage(self._task, 1.0)
            try:
                call.each(lambda draw: results.update({draw: work(draw)}), range(count))
            finally:
                self._stopping.set()
            call.progress.finish()
        return [results[draw] for draw in range(count)]

    @contextmanager
    def subtrees(self) -> Iterator[Callable[[HostArray], Topology]]:
        """A function from some leaves, in ascending order, to the tree of those alone."""
        tree = self.tree
        with ExitStack() as stack:
            if tree.metric.is_given:
                settings = Settings("cpu", 1, tree.settings.memory_limit, False)
                opening = open_pairs(tree.prepared.points, tree.metric, settings, None)
                take, metric = stack.enter_context(opening).matrix, METRICS["precomputed"]
            else:
                take, metric = self.points().__getitem__, None
            yield lambda leaves: Topology(self.linkage(take(leaves), self.weights(leaves), metric))

    def _heed(self, _: float) -> None:
        """After Ctrl-C, the other threads drop their trees at their next report of progress."""
        if self._stopping.is_set():
            raise CancelledError
