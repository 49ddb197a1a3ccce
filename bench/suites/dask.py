from functools import partial
from typing import Any

from bench.checks import check_linkage
from bench.jobs import Data, Faster, Job, Measured, Run, Share, Suite

DATA = Data("glosses", 50_000)
# Enough for the workers to take part, and so to load their kernels before the clock starts.
WARM_ROWS = 12_000


def linkage(given: tuple[Any, Any]) -> Measured:
    from gpuhc.distances.methods import find_method
    from gpuhc.distances.metrics import find_metric
    from gpuhc.engine.build import build_linkage
    from gpuhc.support.settings import Settings

    X, client = given
    settings = Settings(client, threads=1, progress=False)
    tree, info = build_linkage(X, find_method("average"), find_metric("cosine"), None, settings)
    return Measured(tree, share=1 - info["dask"].get("seconds", 0.0) / info["seconds"])


def start_cluster(X: Any, workers: int) -> tuple[Any, Any]:
    from distributed import Client

    client = Client(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        env={"CUDA_VISIBLE_DEVICES": ""},
    )
    linkage((X[:WARM_ROWS], client))
    return X, client


def on(workers: int, label: str) -> Run:
    setup = partial(start_cluster, workers=workers)
    check = partial(check_linkage, method="average", metric="cosine")
    return Run(label, linkage, DATA, setup, check, ["distributed"])


SUITE = Suite(
    "Two Dask workers against one",
    "Worker processes on loopback. Each has one thread, and so has the driver, whose share is the "
    "time in which it does not wait for them.",
    [
        Job(
            f"average cosine, {DATA}",
            on(2, "two workers"),
            Faster(on(1, "one worker"), 1.8),
            Share("on the driver", 0.05),
        )
    ],
    order=46,
)
