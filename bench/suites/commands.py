import contextlib
import io
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np

from bench.jobs import Data, Job, Run, Seconds, Suite, Within
from bench.runs import _write_csv, command

LARGE = Data("blobs", 100_000, 8)
TEXTS = Data("glosses", 60_000)
_DUPLICATES = ("--metric", "cosine", "--max-height", "0.1", "--describe")


def _build_tree(X: Any) -> Any:
    import gpuhc

    _write_csv(X)
    tree = gpuhc.cluster("data.csv", progress=False)
    return tree.linkage, tree.info


def _run_with_tree(built: Any) -> None:
    from gpuhc.cli import app

    with (
        mock.patch("gpuhc.api.cluster.build_linkage", return_value=built),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        app(["cluster", "data.csv"], standalone_mode=False)


def around_the_tree(rows: int) -> Run:
    """`gpuhc cluster` with the tree built beforehand."""
    data = Data("blobs", rows, 8)
    return Run(f"{rows:,} rows", _run_with_tree, data, _build_tree, imports=["gpuhc.api.cluster"])


def _save_tree(X: Any) -> None:
    import gpuhc

    gpuhc.cluster(X, progress=False).save("tree.npz")
    np.save("new.npy", X[:10_000] + 0.1)


def _save_rows(X: Any) -> None:
    np.save("data.npy", X)


def on_saved_tree(name: str, *options: str) -> Job:
    run = replace(command(name, "tree.npz", *options), data=LARGE, setup=_save_tree)
    return Job(f"gpuhc {name}, {LARGE}", run)


SUITE = Suite(
    "The command line",
    "A whole command includes starting Python. The rest reads a CSV file, suggests k, and writes "
    "the labels, the saved tree, the dendrogram and the report. `predict` assigns 10,000 rows.",
    [
        Job("gpuhc demo, compiling", command("demo", empty_cache=True), Seconds(20)),
        Job("gpuhc demo", command("demo"), Seconds(3)),
        Job(f"gpuhc cluster, {LARGE}", command("cluster", "data.csv", data=LARGE)),
        on_saved_tree("cut", "-k", "5"),
        on_saved_tree("export", "--format", "newick"),
        on_saved_tree("report"),
        on_saved_tree("predict", "new.npy", "-k", "5"),
        Job(
            f"gpuhc cluster --max-height 0.1, {TEXTS}",
            replace(command("cluster", "data.npy", *_DUPLICATES), data=TEXTS, setup=_save_rows),
        ),
        Job("all but the tree, blobs 100,000 × 8", around_the_tree(100_000), Seconds(10)),
        Job(
            "all but the tree, blobs 200,000 × 8",
            around_the_tree(200_000),
            Within(around_the_tree(100_000), 2),
        ),
    ],
    order=70,
)
