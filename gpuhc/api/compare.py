"""`compare`: the same data under several methods and metrics."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from gpuhc.api.cluster import cluster
from gpuhc.api.tree import Tree
from gpuhc.distances.methods import find_method
from gpuhc.distances.metrics import find_metric
from gpuhc.tables.prepare.sources import as_source

_READING = ("separator", "decimal", "header", "skip_rows", "encoding", "sheet")


def compare(
    data: Any,
    methods: str | Iterable[str] = ("ward", "average", "complete", "single"),
    metrics: str | Callable[..., float] | Iterable[str | Callable[..., float]] | None = None,
    *,
    k: int | None = None,
    exact: bool | None = None,
    **keywords: Any,
) -> pd.DataFrame:
    """Build a tree for each method and metric, and rank them by cophenetic correlation.

    The correlation says how well a tree keeps its own distances, and can be compared across
    metrics. `silhouette` and `coefficient` can be compared only within one metric: squaring the
    distances raises both without changing any neighbour. `silhouette` and `largest`, the largest
    cluster's share, are at `k`, or else at each tree's suggested cut, which leaves `set_aside` rows
    out. A tree that only peels off outliers has no such cut, and comes last with k = 1.
    `sampled` is the size of the sample behind the scores, or 0.

    The default metric is that of `cluster`, which takes all other keywords. Combinations that are
    not defined, such as Ward on Manhattan, are listed in `attrs["skipped"]`. `attrs["info"]` has,
    for each metric, the `info` of its first tree, and so the rows and columns that it left out.
    """
    source = as_source(data, **{name: keywords.pop(name, None) for name in _READING})
    of_columns, p = keywords.get("target") == "columns", keywords.pop("p", None)
    if metrics is None:
        metrics = "pearson" if of_columns else "euclidean"
    metrics = [metrics] if isinstance(metrics, str) or callable(metrics) else list(metrics)
    rules = [find_method(name) for name in ([methods] if isinstance(methods, str) else methods)]
    # With no Minkowski metric to take it, p goes to all, which refuse it.
    takes_p = [find_metric(metric).name == "minkowski" for metric in metrics]
    jobs, skipped = [], []
    for metric, is_minkowski in zip(metrics, takes_p, strict=True):
        power = p if is_minkowski or not any(takes_p) else None
        distance = find_metric(metric, power)
        for rule in rules:
            if not distance.goes_with(rule):
                skipped.append((rule.name, distance.name))
            else:
                jobs.append((rule.name, metric, power))
    if not jobs:
        raise ValueError(
            "There is nothing to compare. Give a method and a metric that go together: Ward, "
            "centroid and median need Euclidean, cosine, correlation or Gower distances."
        )
    rows: list[dict[str, Any]] = []
    infos: dict[str, dict[str, Any]] = {}
    for method, metric, power in jobs:
        tree = cluster(source, method, metric, p=power, **keywords)
        infos.setdefault(tree.metric.name, tree.info)
        rows.append(_judge(tree, k, exact))
    table = pd.DataFrame(rows).sort_values("cophenetic_correlation", ascending=False, kind="stable")
    table = table.sort_values("k", key=lambda counts: counts == 1, kind="stable")
    table.index = pd.RangeIndex(1, len(table) + 1, name="rank")
    table.attrs.update(skipped=skipped, info=infos)
    return table


def _judge(tree: Tree, k: int | None, exact: bool | None) -> dict[str, Any]:
    cut, fit = tree.describe(k, exact=exact), tree.cophenetic_correlation(exact=exact)
    sizes, silhouette = cut.profile.sizes, cut.silhouette
    return {
        "method": tree.method.name,
        "metric": tree.metric.name,
        "cophenetic_correlation": float(fit),
        "coefficient": tree.coefficient(),
        "k": cut.k,
        "silhouette": float(silhouette),
        "largest": sizes.max() / sizes.sum(),
        "set_aside": cut.left_out,
        "sampled": max(fit.sampled, silhouette.sampled),
    }
