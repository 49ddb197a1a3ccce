"""`python -m bench.suites.dask [ROWS]` also prints the bytes moved and the driver's share."""

import sys
from functools import partial
from typing import Any

import numpy as np

from bench.checks import check_linkage
from bench.jobs import Data, Faster, Job, Run, Suite

ROWS, COLUMNS = 100_000, 384
# Enough for the workers to take part, and so to load their kernels before the clock starts.
WARM_ROWS = 8000


def build(given: tuple[Any, Any]) -> tuple[Any, dict[str, Any]]:
    from gpuhc.distances.methods import find_method
    from gpuhc.distances.metrics import find_metric
    from gpuhc.engine.build import build_linkage
    from gpuhc.support.settings import Settings

    X, client = given
    settings = Settings(client, threads=1, progress=False)
    return build_linkage(X, find_method("average"), find_metric("cosine"), None, settings)


def start_cluster(X: Any, workers: int) -> tuple[Any, Any]:
    from distributed import Client

    client = Client(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        env={"CUDA_VISIBLE_DEVICES": ""},
    )
    build((X[:WARM_ROWS], client))
    return X, client


def linkage(given: tuple[Any, Any]) -> Any:
    return build(given)[0]


def on(workers: int, label: str) -> Run:
    setup = partial(start_cluster, workers=workers)
    check = partial(check_linkage, method="average", metric="cosine")
    return Run(label, linkage, Data("blobs", ROWS, COLUMNS), setup, check, ["distributed"])


SUITE = Suite(
    "Two Dask workers against one",
    "Worker processes on loopback. Each has one thread, and so has the driver. "
    "[dask.md](dask.md) has the bytes moved and the driver's share.",
    [
        Job(
            f"average cosine, {Data('blobs', ROWS, COLUMNS)}",
            on(2, "two workers"),
            Faster(on(1, "one worker"), 1.7),
        )
    ],
    order=46,
)


def main(rows: int = ROWS) -> None:
    X, trees, times = Data("blobs", rows, COLUMNS).load(), [], []
    for workers in (2, 1):
        with start_cluster(X, workers)[1] as client:
            tree, info = build((X, client))
        trees.append(tree)
        times.append(info["seconds"])
        on_driver = info["seconds"] - info["dask"].get("seconds", 0.0)
        print(f"{times[-1]:.1f} s, {on_driver / times[-1]:.1%} on the driver: {info['dask']}")
    print(f"{times[1] / times[0]:.2f}× as fast. The same tree: {np.array_equal(*trees)}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
