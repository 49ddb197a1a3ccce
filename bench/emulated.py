"""Run the compiled CUDA kernels in the emulator, check their trees, and count what they do.

`glosses` runs average cosine and Ward on 10,000 sentence embeddings. `counts` runs samples of the
CUDA suite's largest jobs, and extends their counts to the full size. Neither times a GPU.
"""

import argparse
import math
import sys
import time
from typing import Any

import numpy as np

from bench.jobs import Data
from bench.page import table
from bench.suites.gpu import TARGETS
from gpuhc.devices.card import H100
from gpuhc.devices.cuda.device import CudaDevice
from gpuhc.distances.methods import find_method
from gpuhc.distances.metrics import find_metric
from gpuhc.engine.build import build_linkage
from gpuhc.support.settings import SAFE_SHARE, Settings
from tests.cuda.emulator import gpu

COLUMNS = {
    "launches": ("Launches", 1),
    "transfers": ("Transfers", 1),
    "multiply_adds": ("Products, 10⁹ multiply-adds", 1e9),
    "float64_operations": ("Other float64, 10⁹ operations", 1e9),
    "host": ("Host, s", 1),
}
# The smaller sample has this many times fewer rows.
_STEP = 3


def emulate(X: Any, method: str, metric: str, **forced: Any) -> tuple[dict[str, float], gpu.Tally]:
    """The totals, and the counts by kernel. Exits if the tree is not the CPU's."""
    job = X, find_method(method), find_metric(metric), None
    with gpu.counting() as tally:
        started = time.thread_time()
        tree, _ = build_linkage(*job, Settings("cuda", progress=False, **forced))
        host = time.thread_time() - started - tally.total("seconds")
    expected, _ = build_linkage(*job, Settings("cpu", progress=False))
    if not np.allclose(tree[:, 2:], expected[:, 2:], rtol=1e-9, atol=0) or not np.array_equal(
        tree[:, :2], expected[:, :2]
    ):
        sys.exit(f"{method} {metric} on {len(X):,} rows: the tree differs from the CPU's.")
    return {name: tally.total(name) for name in COLUMNS} | {"host": host}, tally


def in_proportion(data: Data, method: str, metric: str, rows: int) -> dict[str, float]:
    """A sample, with tiles and the final matrix cut so that it takes the full job's steps."""
    shrink, tuning = data.n / rows, CudaDevice.tuning
    largest_matrix = math.isqrt(int(SAFE_SHARE * H100.memory) // 8)
    forced = {
        "tuning": {"side": int(tuning.side / shrink), "small_job": int(tuning.small_job / shrink)},
        "plan": {"largest_matrix": int(largest_matrix / shrink)},
    }
    return emulate(data.load(rows), method, metric, **forced)[0]


def extended(fewer: dict[str, float], more: dict[str, float], times: float) -> dict[str, float]:
    """To `times` the rows of `more`, by the power of n that each count shows between the two."""
    full = {}
    for name, value in more.items():
        power = math.log(value / fewer[name], _STEP) if value > 0 < fewer[name] else 1.0
        full[name] = value * times ** min(max(power, 0.0), 2.0)
    # The host has a part for each tile, whose number is already the full one, and one for each row.
    for_rows = max(more["host"] - fewer["host"], 0.0) * _STEP / (_STEP - 1)
    return full | {"host": more["host"] + for_rows * (times - 1)}


def cells(counts: dict[str, float]) -> list[str]:
    return [f"{float(f'{counts[name] / unit:.2g}'):,g}" for name, (_, unit) in COLUMNS.items()]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.emulated", description=__doc__)
    parser.add_argument("what", choices=["glosses", "counts"])
    parser.add_argument("words", nargs="*", help="run only the jobs whose names have them all")
    parser.add_argument("--rows", type=int, default=10_000, help="the most rows to run")
    parser.add_argument("--kernels", action="store_true", help="list the glosses' counts by kernel")
    options = parser.parse_args()
    gpu.install()
    jobs = [
        (Data("glosses", options.rows), *how)
        for how in (("average", "cosine"), ("ward", "euclidean"))
    ]
    if options.what == "counts":
        jobs = [target[:3] for target in TARGETS if target[0].n >= 10**6]
    rows = []
    for data, method, metric in jobs:
        name = f"{method} {metric}, {data}"
        if not all(word in name for word in options.words):
            continue
        if options.what == "counts":
            sizes = options.rows // _STEP, options.rows
            in_proportion(data, method, metric, sizes[0])  # Imports are no part of the host's time.
            samples = (in_proportion(data, method, metric, size) for size in sizes)
            counts = extended(*samples, data.n / options.rows)
        else:
            counts, by_kernel = emulate(data.load(), method, metric)
            for kernel, own in by_kernel.items() if options.kernels else ():
                print(kernel, dict(own))
        print(f"{name}: the CPU's tree.", file=sys.stderr)
        rows.append([name, *cells(counts)])
    print(table(("Job", *(title for title, _ in COLUMNS.values())), rows))


if __name__ == "__main__":
    main()
