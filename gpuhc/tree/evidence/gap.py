"""The gap statistic (Tibshirani, Walther and Hastie 2001), which can say "one cluster"."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from gpuhc.distances.metrics import Metric
from gpuhc.kernels.arrays import HostArray
from gpuhc.support.keywords import keyword
from gpuhc.support.validation import is_sparse
from gpuhc.tree.cuts.flat import check_count
from gpuhc.tree.evidence.resampling import Clustered, Resampler
from gpuhc.tree.scores.moments import Moments
from gpuhc.tree.scores.pairs import open_pairs
from gpuhc.tree.scores.scorer import K_MAX, Scorer
from gpuhc.tree.scores.silhouettes import Groups
from gpuhc.tree.topology import Topology

REFERENCES = 100
MOST_ROWS = 2_000


def gap_statistic(
    tree: Clustered,
    k_max: int = K_MAX,
    references: int = REFERENCES,
    seed: int = 0,
    *,
    exact: bool | None = None,
) -> pd.DataFrame:
    """By k from 1: `log_within`, its `expected` value without clusters, their `gap`, its `error`.

    A reference has as many rows as the data, spread evenly over the box that holds them.
    """
    k_max, references = check_count("k_max", k_max, 2), check_count("references", references, 2)
    metric, count = tree.metric, tree.topology.n_leaves
    if metric.is_given or metric.takes_categories:
        raise ValueError(_refusal(f"{metric.name} distances have no such box"))
    if is_sparse(tree.prepared.points) or metric.pairwise:
        raise ValueError(_refusal("sparse rows, and rows with missing values, do not fill one"))
    if count < 3:
        raise ValueError(f"The gap statistic needs at least three rows, not {count}.")
    sampled = MOST_ROWS if count > MOST_ROWS and not exact else 0
    resampler = Resampler(tree, seed, "Clustering references", sampled or count)
    leaves = np.sort(resampler.random().choice(count, sampled or count, replace=False))
    points = resampler.points()[leaves].astype(np.float64)
    weights, last = resampler.weights(leaves), min(k_max, len(leaves) - 1)
    draw_reference = _references(points, metric)

    def log_within(draw: int) -> HostArray:
        rows = draw_reference(resampler.random(draw)) if draw else points
        is_own = not (draw or sampled or tree.info.get("max_height") is not None)
        topology = tree.topology if is_own else Topology(resampler.linkage(rows, weights))
        return _log_within(resampler, rows, topology, weights, last)

    observed, *others = resampler.map(log_within, references + 1)
    expected = np.mean(others, axis=0)
    with np.errstate(invalid="ignore"):
        columns = {
            "log_within": observed,
            "expected": expected,
            "gap": expected - observed,
            "error": np.std(others, axis=0) * np.sqrt(1 + 1 / references),
        }
    gaps = pd.DataFrame(columns, pd.RangeIndex(1, last + 1, name="k"))
    gaps.attrs["sampled"] = sampled
    return gaps


def first_sufficient_k(gaps: pd.DataFrame) -> int:
    """The smallest k whose gap is within one error of the next one's."""
    gap, error = gaps["gap"].to_numpy(), gaps["error"].to_numpy()
    return int(np.append(~(gap[:-1] < gap[1:] - error[1:]), True).argmax()) + 1


def _refusal(reason: str) -> str:
    return (
        "The gap statistic compares the rows with random ones from the box that holds them, and "
        f"{reason}. Use {keyword('by', 'silhouette')}, and check its clusters' stability."
    )


def _references(points: HostArray, metric: Metric) -> Callable[[np.random.Generator], HostArray]:
    """The box lies along the principal axes, unless turning it could leave the metric's domain."""
    if not (metric.euclidean or metric.squared_euclidean or metric.degree):
        return lambda random: random.uniform(points.min(axis=0), points.max(axis=0), points.shape)
    center = points.mean(axis=0)
    axes = np.linalg.svd(points - center, full_matrices=False)[2]
    turned = (points - center) @ axes.T
    low, high = turned.min(axis=0), turned.max(axis=0)
    if metric.is_plain and metric.formula.is_squared:  # Turning back would change no distance.
        return lambda random: random.uniform(low, high, turned.shape)
    return lambda random: random.uniform(low, high, turned.shape) @ axes + center


def _log_within(
    resampler: Resampler, rows: HostArray, topology: Topology, weights: HostArray | None, last: int
) -> HostArray:
    """The logarithm of the within-cluster sum of squares, for k = 1 to `last`."""
    metric, settings = resampler.tree.metric, resampler.settings
    if resampler.tree.method.name == "ward" and metric.euclidean and topology.top > 0:
        # Each of Ward's merges adds half of its squared height.
        added = np.square(topology.heights[topology.n_leaves :] / topology.top) / 2
        within, log_unit = np.cumsum(added)[::-1][:last], 2 * np.log(topology.top)
    elif metric.euclidean or metric.squared_euclidean:
        groups, masses = Groups.of(topology, last), topology.masses(weights)
        members = groups.in_leaf_order(topology, masses)
        with open_pairs(rows, metric, settings, None) as pairs:
            moments = Moments(pairs, members)
        least = moments.scatters.sum()
        gains = [moments.merge(*groups.joined_at(topology, k)) for k in range(last, 1, -1)]
        within, log_unit = np.cumsum([least, *gains])[::-1], np.log(pairs.unit)
        log_unit *= pairs.coordinate_power
    else:
        curves = Scorer(topology, weights, lambda: rows, metric, settings).curves(last, True)
        within, log_unit = curves.within[1 : last + 1], np.log(curves.unit)
    with np.errstate(divide="ignore"):
        return np.log(within) + log_unit
