"""One tree from start to end: open the data, plan, merge and relabel."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from gpuhc.distances.given import GivenDistances
from gpuhc.distances.listed import ListedPairs
from gpuhc.distances.methods import Method
from gpuhc.distances.metrics import Metric
from gpuhc.distances.source import Source, slots_up_to
from gpuhc.engine.algorithms.diana import bytes_to_divide, divide_all
from gpuhc.engine.algorithms.relabel import completed, sort_merges, to_linkage, with_twins
from gpuhc.engine.clusters.ledger import Merges
from gpuhc.engine.clusters.matrix import condensed_matrix
from gpuhc.engine.constraints import UNCONSTRAINED, Constraints
from gpuhc.engine.graphs import CONNECTED, LISTED, merge_connected, merge_listed, on_one_host
from gpuhc.engine.loading import Opened, open_job
from gpuhc.engine.plan import MATRIX, SPANNING, Job, Plan, choose_plan
from gpuhc.engine.routes import run_route
from gpuhc.engine.small import small_linkage
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.rules import SINGLE
from gpuhc.support.keywords import keyword
from gpuhc.support.settings import Settings
from gpuhc.support.validation import as_weights, is_sparse


def build_linkage(
    y: Any,
    method: Method,
    metric: Metric,
    sample_weight: Any,
    settings: Settings,
    constraints: Constraints = UNCONSTRAINED,
) -> tuple[HostArray, dict[str, Any]]:
    """SciPy's linkage matrix, and how it was built."""
    started = time.perf_counter()
    is_plain = sample_weight is None and constraints.connectivity is None
    is_plain = is_plain and constraints.max_height is None and constraints.unlisted is None
    linkage = small_linkage(y, method, metric, settings) if is_plain else None
    how = {"backend": "cpu", "route": MATRIX, "stages": [MATRIX], "reason": "the matrix is small"}
    if linkage is None:
        merges, order, how = build_merges(y, method, metric, sample_weight, settings, constraints)
        linkage = to_linkage(merges, order, settings.threads)
    return linkage, {**how, "seconds": time.perf_counter() - started}


def build_merges(
    y: Any,
    method: Method,
    metric: Metric,
    sample_weight: Any,
    settings: Settings,
    constraints: Constraints = UNCONSTRAINED,
) -> tuple[Merges, HostArray, dict[str, Any]]:
    """The raw merges, their order in the tree, and how they were found."""
    ceiling, is_connected = constraints.ceiling, constraints.connectivity is not None
    is_listed = metric.is_given and is_sparse(y)
    _check_constraints(constraints, method, is_listed)
    if constraints.unlisted is not None:
        metric = replace(metric, unlisted=constraints.unlisted)
    if is_listed or is_connected:
        settings = on_one_host(settings)
    with open_job(y, metric.weighted(sample_weight), settings, method) as opened:
        source, call, count = opened.source, opened.source.call, opened.source.count
        sizes = np.ones(count) if sample_weight is None else as_weights(sample_weight, count)
        if is_connected:
            plan = Plan(CONNECTED, "only clusters with an edge between them may merge")
            source, merges = merge_connected(opened, constraints, sizes, method)
        elif is_listed:
            plan = Plan(LISTED, "only the listed pairs are stored")
            merges = merge_listed(opened, sizes, method, ceiling, **settings.plan)
        else:
            source, merges, plan = _merge_freely(opened, sizes, method, settings, ceiling)
        source.restore(merges.heights)
    if method.inverts or is_connected:
        order = slots_up_to(len(merges.kept))
    else:
        are_edges = method.rule == SINGLE and plan.route in (SPANNING, LISTED)
        order = sort_merges(merges, are_edges, settings.threads)
    how: dict[str, Any] = {"backend": call.device.name, "route": plan.route, "reason": plan.reason}
    how["stages"] = call.stages
    if constraints.max_height is not None:
        how["max_height"] = ceiling
    if constraints.unlisted is not None:
        how["unlisted"] = float(constraints.unlisted)
    if is_connected:
        how["connectivity"] = True
    if constraints.max_height is not None or len(order) < count - 1:
        rest = source.unlisted if isinstance(source, ListedPairs) and not is_connected else np.inf
        merges, order = completed(merges, order, count, ceiling, rest), np.arange(count - 1)
    return merges, order, how | (call.workers.describe() if call.workers else {})


def _check_constraints(constraints: Constraints, method: Method, is_listed: bool) -> None:
    if method.divisive and constraints.max_height is not None:
        raise ValueError(
            f"diana divides from the top down, so {keyword('max_height')} would save nothing. "
            "Leave it out, and cut the tree at that height."
        )
    if method.divisive and constraints.connectivity is not None:
        raise ValueError(
            f"{keyword('connectivity')} says which clusters may merge, and diana only divides. "
            "Use another method."
        )
    if constraints.unlisted is not None and not is_listed:
        raise ValueError(
            f"{keyword('unlisted')} is for a sparse matrix of distances or a table of pairs, with "
            f"{keyword('metric', 'precomputed')}."
        )


def _merge_freely(
    opened: Opened, sizes: HostArray, method: Method, settings: Settings, ceiling: float
) -> tuple[Source, Merges, Plan]:
    """Also returns the source in whose units the heights are."""
    source, call, count = opened.source, opened.source.call, opened.source.count
    # A split may move one of two identical rows and then others, so they do not count as one.
    if method.divisive:
        plan = Plan("splits", "running sums need only a few rows of distances at a time")
        return *_divide(opened, sizes), plan
    source, twins = _without_twins(opened, settings) or (source, None)
    if twins is not None:
        sizes = np.bincount(twins, sizes, count)[twins == slots_up_to(count)]
    if source.count > 1:
        is_dense = source.dense_formula is not None
        source, needs_squaring = source.for_method(method)
        ceiling = source.working_height(ceiling)
        job = Job(source.count, source.columns, method, opened.metric, is_dense, ceiling)
        taken = opened.workspace + source.held_bytes
        plan = choose_plan(job, call.device.tuning, opened.memory, taken, settings.route)
        plan = plan._replace(**settings.plan)
        merges = run_route(source, sizes, method, plan, needs_squaring)
    else:
        plan = Plan("none", "all rows are identical")
        merges = Merges(slots_up_to(0), slots_up_to(0), np.empty(0))
    return source, merges if twins is None else with_twins(twins, merges), plan


def _divide(opened: Opened, sizes: HostArray) -> tuple[Source, Merges]:
    """Also returns the source in whose units the heights are."""
    source, count, spare = opened.source, len(sizes), opened.memory - opened.taken
    opened.reserve(f"diana on {count:,} rows", bytes_to_divide(count))
    stored = 4 * count * (count + 16)
    if opened.metric.function is not None and stored + bytes_to_divide(count) <= spare:
        source.call.progress.stage("Computing distances", 0.95)
        source, spare = GivenDistances(source.call, condensed_matrix(source), count), spare - stored
    return source, divide_all(source, sizes, spare)


def _without_twins(opened: Opened, settings: Settings) -> tuple[Source, HostArray] | None:
    if not opened.metric.zero_on_twins:
        return None
    is_small = opened.source.count <= opened.source.device.tuning.small_job
    if is_small and settings.route is None and settings.memory_limit is None:
        return None
    return opened.source.without_twins(opened.memory - opened.taken)
