from bench.jobs import Data, Suite, Within
from bench.runs import fastcluster, tree_job

SUITE = Suite(
    "Divisive clustering",
    "DIANA on the CPU. No Python peer has it, so it stands beside fastcluster's average linkage.",
    [
        tree_job(data, "diana", Within(fastcluster(data, "average"), 5))
        for data in (Data("diamonds", 10_000), Data("outliers", 5000))
    ],
    order=35,
)
