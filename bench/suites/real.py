from bench.jobs import Data, Faster, Suite
from bench.runs import fastest_peer, tree_job

INPUTS = [(Data("movies", 6000), 21), (Data("genes"), 64), (Data("grants", 2000), 1497)]

SUITE = Suite(
    "Other real data",
    "Tables of 21, 64 and 1,497 columns from R's packages, beside the fastest peer.",
    [
        tree_job(data, method, Faster(fastest_peer(data, method, columns), 2))
        for data, columns in INPUTS
        for method in ("single", "ward")
    ],
    order=41,
)
