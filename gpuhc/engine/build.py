"""One tree from start to end: open the data, plan, merge and relabel."""

import time
from typing import Any

import numpy as np

from gpuhc.distances.dense import DenseRows
from gpuhc.distances.given import GivenDistances
from gpuhc.distances.methods import Method
from gpuhc.distances.metrics import Metric
from gpuhc.distances.source import Source, slots_up_to
from gpuhc.engine.algorithms.diana import bytes_to_divide, divide_all
from gpuhc.engine.algorithms.relabel import joined, sort_merges, to_linkage
from gpuhc.engine.clusters.ledger import Merges
from gpuhc.engine.clusters.matrix import condensed_matrix
from gpuhc.engine.loading import Opened, open_job
from gpuhc.engine.plan import MATRIX, SPANNING, Job, Plan, choose_plan
from gpuhc.engine.routes import run_route
from gpuhc.engine.small import small_linkage
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.settings import Settings
from gpuhc.support.validation import as_weights


def build_linkage(
    y: Any, method: Method, metric: Metric, sample_weight: Any, settings: Settings
) -> tuple[HostArray, dict[str, Any]]:
    """SciPy's linkage matrix, and how it was built."""
    started = time.perf_counter()
    linkage = small_linkage(y, method, metric, settings) if sample_weight is None else None
    how = {"backend": "cpu", "route": MATRIX, "reason": "the matrix is small"}
    if linkage is None:
        merges, order, how = build_merges(y, method, metric, sample_weight, settings)
        linkage = to_linkage(merges, order)
    return linkage, {**how, "seconds": time.perf_counter() - started}


def build_merges(
    y: Any, method: Method, metric: Metric, sample_weight: Any, settings: Settings
) -> tuple[Merges, HostArray, dict[str, Any]]:
    """The raw merges, their order in the tree, and how they were found."""
    with open_job(y, metric.weighted(sample_weight), settings, method) as opened:
        source, device = opened.source, opened.source.device
        count = source.count
        sizes = np.ones(count) if sample_weight is None else as_weights(sample_weight, count)
        # A split may move one of two identical rows and then others, so they do not count as one.
        twins = None if method.divisive else _drop_twins(opened, settings)
        if twins is not None:
            sizes = np.bincount(twins, sizes, count)[twins == slots_up_to(count)]
        if method.divisive:
            plan = Plan("splits", "running sums need only a few rows of distances at a time")
            source, merges = _divide(opened, sizes)
        elif source.count > 1:
            job = Job(
                source.count, source.columns, method, opened.metric, isinstance(source, DenseRows)
            )
            plan = choose_plan(job, device.tuning, opened.memory, opened.taken, settings.route)
            plan = plan._replace(**settings.plan)
            source, needs_squaring = source.for_method(method)
            merges = run_route(source, sizes, method, plan, needs_squaring)
        else:
            plan = Plan("none", "all rows are identical")
            merges = Merges(slots_up_to(0), slots_up_to(0), np.empty(0))
        if twins is not None:
            merges = with_twins(twins, merges)
        source.restore(merges.heights)
    order = np.arange(count - 1) if method.inverts else sort_merges(merges, plan.route == SPANNING)
    how = {"backend": device.name, "route": plan.route, "reason": plan.reason}
    return merges, order, how | (source.call.workers.describe() if source.call.workers else {})


def _divide(opened: Opened, sizes: HostArray) -> tuple[Source, Merges]:
    """Also returns the source in whose units the heights are."""
    source, count, spare = opened.source, len(sizes), opened.memory - opened.taken
    opened.reserve(f"diana on {count:,} rows", bytes_to_divide(count))
    stored = 4 * count * (count + 16)
    if opened.metric.function is not None and stored + bytes_to_divide(count) <= spare:
        source.call.progress.stage("Computing distances", 0.95)
        source, spare = GivenDistances(source.call, condensed_matrix(source), count), spare - stored
    return source, divide_all(source, sizes, spare)


def _drop_twins(opened: Opened, settings: Settings) -> HostArray | None:
    source = opened.source
    if not (isinstance(source, DenseRows) and opened.metric.zero_on_twins):
        return None
    is_small = source.count <= source.device.tuning.small_job
    if is_small and settings.route is None and settings.memory_limit is None:
        return None
    # The rows that remain are copied, so there must be room for that.
    if opened.taken + 8 * source.count * (source.columns + 8) > opened.memory:
        return None
    return source.drop_twins()


def with_twins(twins: HostArray, merges: Merges) -> Merges:
    is_first = twins == slots_up_to(len(twins))
    later = np.flatnonzero(~is_first).astype(np.int32)
    later = later[twins[later].argsort(kind="stable")]
    rows = np.flatnonzero(is_first).astype(np.int32)
    return joined(Merges(twins[later], later, np.zeros(len(later))), merges, rows)
