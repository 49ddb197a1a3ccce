from bench.jobs import Data, Faster, Job, Suite, Within
from bench.runs import fastcluster, fastest_peer, python, tree_job

TINY, SMALL = Data("diamonds", 100), Data("diamonds", 1000)
FIRST_TREE = "import numpy, {0}; {0}.linkage(numpy.random.rand(100, 7), 'average')"

SUITE = Suite(
    "Small inputs",
    "Where the fixed costs of a call and of starting Python decide.",
    [
        tree_job(TINY, "average", Faster(fastcluster(TINY, "average"))),
        *(
            tree_job(SMALL, method, Faster(fastest_peer(SMALL, method, 7), 1))
            for method in ("single", "average", "ward", "centroid")
        ),
        Job(
            "a new process, to its first tree of 100 rows",
            python("gpuhc", "-c", FIRST_TREE.format("gpuhc")),
            Within(python("SciPy", "-c", FIRST_TREE.format("scipy.cluster.hierarchy")), 2),
        ),
    ],
    order=40,
)
