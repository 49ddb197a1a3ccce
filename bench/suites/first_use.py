from bench.jobs import Data, Faster, Job, Suite
from bench.runs import baseline, python

TREE = """import numpy, gpuhc
X = numpy.random.default_rng(0).normal(size=({data.n}, {data.d}))
gpuhc.linkage(X, {method!r}, {metric!r}, backend="cpu", progress=False)
"""


def job(rows: int, columns: int, method: str, metric: str = "euclidean") -> Job:
    data = Data("normal", rows, columns)
    run = python(
        "gpuhc", "-c", TREE.format(data=data, method=method, metric=metric), empty_cache=True
    )
    return Job(f"first {method} {metric}, {data}", run, Faster(baseline(run), 2))


SUITE = Suite(
    "First use",
    "A whole new process with an empty cache, which compiles the kernels that its job needs.",
    [job(100, 8, "average"), job(5000, 8, "ward"), job(8000, 384, "average", "cosine")],
    order=39,
)
