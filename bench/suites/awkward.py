from bench.jobs import Data, Faster, Suite
from bench.runs import fastest_peer, tree_job

N = 5000
# Data, its columns, and the method that it troubles most beside single linkage.
INPUTS = [
    (Data("duplicates", N), 2, "centroid"),
    (Data("grid", N), 2, "ward"),
    (Data("outliers", N), 2, "average"),
    (Data("growing_gaps", N), 1, "average"),
    (Data("hub", N), 128, "ward"),
]

SUITE = Suite(
    "Awkward inputs",
    "Heavy duplicates, an integer grid, one dense cluster with outliers, a line whose gaps grow "
    "by 0.1%, and unit rows round one hub.",
    [
        tree_job(data, method, Faster(fastest_peer(data, method, columns), 2))
        for data, columns, other in INPUTS
        for method in ("single", other)
    ],
    order=42,
)
