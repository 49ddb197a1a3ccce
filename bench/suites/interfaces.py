from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.checks import check_linkage, condensed_distances
from bench.jobs import Data, Faster, Job, Run, Suite
from bench.runs import PEER, call, fastest_peer, ours

FLIGHTS, GRANTS = Data("flights", 10_000), Data("grants", 2000)
PATIENCE = 6
CLUSTERS = 5


def _cluster(X: Any) -> Any:
    import gpuhc

    return gpuhc.cluster(X, backend="cpu", progress=False).linkage


def _check_standardized(Z: Any, X: Any) -> None:
    check_linkage(Z, (X - X.mean(axis=0)) / X.std(axis=0, ddof=1), "ward")


def _check_distances(distances: Any, X: Any) -> None:
    first_row = condensed_distances(X[:50])[:49]
    np.testing.assert_allclose(distances[:49], first_row, rtol=1e-9)


def _fit(X: Any, module: str, name: str) -> Any:
    """Fit an estimator, and give its tree as a linkage matrix without the sizes."""
    model = getattr(import_module(module), name)(CLUSTERS, compute_distances=True)
    model.fit_transform(X) if hasattr(model, "transform") else model.fit(X)
    return np.column_stack([model.children_, model.distances_])


def _check_fit(merges: Any, X: Any, transposed: bool) -> None:
    from scipy.cluster.hierarchy import from_mlab_linkage

    check_linkage(from_mlab_linkage(np.add(merges, [1, 1, 0])), X.T if transposed else X, "ward")


def estimators(data: Data, name: str) -> Iterator[Run]:
    check = partial(_check_fit, transposed=name == "FeatureAgglomeration")
    for label, module in [("gpuhc", "gpuhc.api.estimators"), ("scikit-learn", "sklearn.cluster")]:
        yield Run(label, partial(_fit, module=module, name=name), data, None, check, [module])


def functions(data: Data, name: str, modules: tuple[str, str], run: Any, **options: Any) -> Any:
    for label, module in zip(("gpuhc", "SciPy"), modules, strict=True):
        yield Run(label, partial(call, module, name, **options), data, imports=[module], **run)


def pairs(data: Data, columns: int) -> Iterator[tuple[str, Run, Run]]:
    """Each interface, with our run and the peer's."""
    ward = fastest_peer(data, "ward", columns)
    yield "linkage", ours(data, "ward"), ward
    yield (
        "cluster",
        Run("gpuhc", _cluster, data, None, _check_standardized, ["gpuhc.api.cluster"]),
        ward,
    )
    modules = "gpuhc.api.linkage", "scipy.spatial.distance"
    yield "pdist", *functions(data, "pdist", modules, {"check": _check_distances})
    modules = "gpuhc.hierarchy", "scipy.cluster.hierarchy"
    options = {"t": CLUSTERS, "criterion": "maxclust", "method": "ward"}
    mine, theirs = functions(data, "fclusterdata", modules, {}, **options)
    yield "hierarchy.fclusterdata", mine, theirs
    mine, theirs = estimators(data, "AgglomerativeClustering")
    yield "AgglomerativeClustering", mine, theirs


def job(name: str, data: Data, mine: Run, peer: Run) -> Job:
    peer = replace(peer, patience=PATIENCE, **PEER)
    return Job(f"{name}, {data}", mine, Faster(peer, 2))


SUITE = Suite(
    "Every interface",
    "Ward linkage through each way in. `cluster` also checks and standardizes its table, and "
    "`FeatureAgglomeration` includes `transform`.",
    [
        *(job(name, FLIGHTS, *runs) for name, *runs in pairs(FLIGHTS, 8)),
        job("FeatureAgglomeration", GRANTS, *estimators(GRANTS, "FeatureAgglomeration")),
    ],
    order=43,
)
