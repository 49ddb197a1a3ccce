import shutil
import subprocess
from functools import partial
from typing import Any

from bench.jobs import Data, Faster, Job, Run, Suite, Unavailable, Within

GENES, BLOBS = Data("genes"), Data("blobs", 5_000, 100)
K, K_MAX = 5, 10
IMPORTS = ["gpuhc.api.cluster"]

# R loads its package and the data, and then waits, so that only the job is timed.
R_SESSION = """
if (!suppressMessages(require({package}))) quit(status = 1)
x <- matrix(readBin("data.bin", "double", {size}), ncol = {columns}, byrow = TRUE)
cat("ready\\n")
invisible(readLines(file("stdin"), 1))
setTimeLimit(elapsed = {patience} + 1)
invisible({{ {job} }})
"""
PVCLUST = 'pvclust(x, "average", "correlation", nboot = 10, quiet = TRUE)'
CLUSTERBOOT = (
    f'clusterboot(x, B = 100, clustermethod = hclustCBI, method = "ward.D2", k = {K}, '
    "scaling = FALSE, count = FALSE)"
)
# clusGap asks for each k in turn. This builds the tree once for all of them.
CLUSGAP = f"""seen <- NULL
ward <- function(rows, k) {{
  if (!identical(rows, seen)) {{ seen <<- rows; tree <<- hclust(dist(rows), "ward.D2") }}
  list(cluster = cutree(tree, k))
}}
clusGap(x, ward, {K_MAX}, B = 100, d.power = 2, verbose = FALSE)"""


def start_r(X: Any, package: str, job: str, patience: float) -> Any:
    if shutil.which("Rscript") is None:
        raise Unavailable("Rscript is not on PATH")
    X.tofile("data.bin")
    sizes = {"size": X.size, "columns": X.shape[1]}
    with open("job.R", "w") as script:
        script.write(R_SESSION.format(package=package, job=job, patience=patience, **sizes))
    pipes: Any = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    session = subprocess.Popen(["Rscript", "job.R"], stderr=subprocess.DEVNULL, **pipes)
    if session.stdout.readline() != b"ready\n":
        raise Unavailable(f"R's {package} is not installed")
    return session


def run_r(session: Any) -> None:
    session.communicate(b"\n")
    if session.returncode:
        raise RuntimeError("R stopped with an error")


def in_r(label: str, package: str, job: str, data: Data, patience: float) -> Run:
    setup = partial(start_r, package=package, job=job, patience=patience)
    return Run(label, run_r, data, setup, once_above=0, patience=patience)


def cluster(X: Any, method: str = "ward", metric: str = "euclidean") -> Any:
    import gpuhc

    return gpuhc.cluster(X, method, metric, standardize=False, backend="cpu", progress=False)


def support(genes: Any) -> Any:
    return cluster(genes.T, "average", "correlation").support(1000)


def stability(X: Any) -> Any:
    return cluster(X).stability(K, 100)


def gap_statistic(X: Any) -> Any:
    return cluster(X).gap_statistic(K_MAX, 100)


def heatmap(X: Any) -> None:
    cluster(X).plot_heatmap(K).savefig("heatmap.png", dpi=100)


def clustermap(X: Any) -> None:
    import seaborn
    from matplotlib import pyplot

    seaborn.clustermap(X, method="ward").savefig("heatmap.png", dpi=100)
    pyplot.close()


def against_r(name: str, call: Any, data: Data, *peer: str, patience: float) -> Job:
    ours = Run("gpuhc", call, data, imports=IMPORTS)
    return Job(f"{name}, {data}", ours, Faster(in_r(*peer, data, patience), 30))


SUITE = Suite(
    "Evidence and the heatmap",
    "Each includes the first tree. The R packages run on one core, as they do by default. pvclust "
    "is given 10 draws to gpuhc's 1,000, so twice its time is 50 times its speed for each draw. "
    "Both heatmaps include clustering the rows and the columns, and writing a PNG file.",
    [
        Job(
            "support, 1,000 draws, NCI60 64 × 6,830",
            Run("gpuhc", support, GENES, imports=IMPORTS),
            Within(in_r("pvclust, 10 draws", "pvclust", PVCLUST, GENES, 60), 2),
        ),
        against_r(
            *("stability, 100 draws", stability, Data("diamonds", 5_000)),
            *("clusterboot", "fpc", CLUSTERBOOT),
            patience=45,
        ),
        against_r(
            *("gap statistic, 100 references", gap_statistic, Data("diamonds", 2_000)),
            *("clusGap", "cluster", CLUSGAP),
            patience=35,
        ),
        Job(
            f"heatmap, {BLOBS}",
            Run("gpuhc", heatmap, BLOBS, imports=[*IMPORTS, "gpuhc.views.figures.heatmap"]),
            Faster(Run("seaborn", clustermap, BLOBS, imports=["seaborn"], once_above=5), 2),
        ),
    ],
    order=62,
)
