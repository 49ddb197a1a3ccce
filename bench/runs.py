"""The runs that suites have in common: gpuhc, its peers, and whole commands."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from time import perf_counter
from typing import Any

import numpy as np

from bench.baseline import BASELINE
from bench.checks import check_linkage, check_spanning_tree, condensed_distances
from bench.jobs import Data, Job, Measured, Run, Target

METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
ANY_METRIC_METHODS = METHODS[:4]
_PRODUCT_ROWS = 8192


# Native code has nothing to warm up, so a peer's first call soon stands for the rest.
PEER = {"once_above": 0.3}


def call(module: str, function: str, y: Any, **options: Any) -> Any:
    return getattr(import_module(module), function)(y, **options)


def _to_float32(X: Any) -> Any:
    return X.astype(np.float32)


def _linkage(
    label: str, work: Any, data: Data, method: str, metric: str, p: float | None = None, **run: Any
) -> Run:
    check = partial(check_linkage, method=method, metric=metric, p=p)
    return Run(label, partial(work, method=method, metric=metric), data, check=check, **run)


def ours(
    data: Data,
    method: str,
    metric: str = "euclidean",
    *,
    condensed: bool = False,
    label: str = "gpuhc",
    backend: str = "cpu",
    **options: Any,
) -> Run:
    """`gpuhc.linkage`, with its own keywords as `options`."""
    work = partial(call, "gpuhc", "linkage", backend=backend, progress=False, **options)
    setup = condensed_distances if condensed else None
    run = {"setup": setup, "imports": ["gpuhc.api.linkage"], "rehearse": not condensed}
    return _linkage(label, work, data, method, metric, options.get("p"), **run)


def baseline(run: Run, **changes: Any) -> Run:
    """The same run, unchecked, on the baseline commit. It may use public names only."""
    imports = ["numba", "gpuhc"] if run.imports else []
    return replace(run, label=BASELINE, commit=BASELINE, imports=imports, check=None, **changes)


def tree_job(
    data: Data,
    method: str,
    *targets: Target,
    metric: str = "euclidean",
    headline: bool = False,
    **options: Any,
) -> Job:
    """A job for `ours`, named after what it computes."""
    what = method if metric == "euclidean" else f"{method} {metric}"
    name = f"{what}, {data}" + (", condensed" if options.get("condensed") else "")
    return Job(name, ours(data, method, metric, **options), *targets, headline=headline)


def _fastcluster(y: Any, method: str, metric: str, p: float | None) -> Any:
    import fastcluster

    if y.ndim == 1 or metric == "euclidean":
        return fastcluster.linkage(y, method)
    # As fastcluster.linkage does, which itself knows only pdist's metrics, with no options.
    return fastcluster.linkage(condensed_distances(y, metric, p), method, preserve_input=False)


def fastcluster(
    data: Data,
    method: str,
    metric: str = "euclidean",
    *,
    condensed: bool = False,
    p: float | None = None,
) -> Run:
    run = {"setup": condensed_distances if condensed else None, "imports": ["fastcluster"], **PEER}
    return _linkage("fastcluster", partial(_fastcluster, p=p), data, method, metric, p, **run)


def linkage_vector(data: Data, method: str, label: str = "linkage_vector") -> Run:
    work = partial(call, "fastcluster", "linkage_vector")
    return _linkage(label, work, data, method, "euclidean", imports=["fastcluster"], **PEER)


def scipy(data: Data, method: str, metric: str = "euclidean") -> Run:
    module = "scipy.cluster.hierarchy"
    work = partial(call, module, "linkage")
    return _linkage("SciPy", work, data, method, metric, imports=[module], **PEER)


def cuhc(data: Data, method: str, metric: str = "euclidean") -> Run:
    """It works in float32 only, so it is handed float32."""
    work = partial(call, "cuhc", "linkage")
    run = {"setup": _to_float32, "imports": ["cuhc"], "once_above": 15}
    return _linkage("cuhc", work, data, method, metric, **run)


def quitefastmst(data: Data) -> Run:
    """The spanning tree alone: turning it into a linkage matrix is left out of its time."""
    work = partial(call, "quitefastmst", "mst_euclid")
    return Run("quitefastmst", work, data, check=check_spanning_tree, imports=["quitefastmst"])


def fastest_peer(data: Data, method: str, columns: int) -> Run:
    """For Euclidean distances. In few columns, fastcluster is quicker without its matrix."""
    if method == "single" and 1 < columns <= 32:
        return quitefastmst(data)
    if method in ("single", *METHODS[4:]) and columns <= 8:
        return linkage_vector(data, method)
    return fastcluster(data, method)


def _by_route(X: Any, method: str, metric: str, route: str) -> Any:
    from gpuhc.distances.methods import find_method
    from gpuhc.distances.metrics import find_metric
    from gpuhc.engine.build import build_linkage
    from gpuhc.support.settings import Settings

    settings = Settings("cpu", progress=False, route=route)
    return build_linkage(X, find_method(method), find_metric(metric), None, settings)[0]


def forced(data: Data, method: str, metric: str, route: str) -> Run:
    """gpuhc on a route that the plan may not have picked."""
    work = partial(_by_route, route=route)
    return _linkage(route, work, data, method, metric, imports=["gpuhc.api.linkage"])


def _multiply_a_slice(X: Any) -> Measured:
    rows = X[:_PRODUCT_ROWS]
    block = np.ones((min(len(X), 1024), len(X)), X.dtype)
    started = perf_counter()
    for first in range(0, len(rows), len(block)):
        part = rows[first : first + len(block)]
        np.matmul(part, X.T, out=block[: len(part)])
    return Measured(seconds=(perf_counter() - started) * len(X) / len(rows))


def product(data: Data) -> Run:
    """One full float32 `X @ X.T`, timed on the first rows of the left side and scaled."""
    return Run("float32 X @ X.T, scaled", _multiply_a_slice, data, setup=_to_float32)


def _run_python(_: object, arguments: Sequence[str], empty_cache: bool) -> None:
    environment = dict(os.environ)
    if empty_cache:
        environment["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=os.getcwd())
    subprocess.run(
        [sys.executable, *arguments], env=environment, stdout=subprocess.DEVNULL, check=True
    )


def _write_csv(X: Any) -> None:
    header = ",".join(f"v{column + 1}" for column in range(X.shape[1]))
    np.savetxt("data.csv", X, fmt="%.9g", delimiter=",", header=header, comments="")


def python(label: str, *arguments: str, data: Data | None = None, empty_cache: bool = False) -> Run:
    """A whole Python process, which finds `data` in `data.csv`.

    With `empty_cache` it compiles its kernels, as on a new installation.
    """
    call = partial(_run_python, arguments=arguments, empty_cache=empty_cache)
    setup = _write_csv if data else None
    return Run(label, call, data, setup, once_above=0 if empty_cache else float("inf"))


def command(*arguments: str, **options: Any) -> Run:
    """The `gpuhc` command, with the options of `python`."""
    return python("gpuhc", "-c", "from gpuhc.cli import main; main()", *arguments, **options)
