from bench.jobs import Data, Faster, Job, Suite
from bench.runs import METHODS, fastcluster, tree_job

GLOSSES, DIAMONDS = Data("glosses", 5000), Data("diamonds", 20_000)


def job(data: Data, method: str, factor: float, headline: bool = False, **options) -> Job:
    peer = Faster(fastcluster(data, method, **options), factor)
    return tree_job(data, method, peer, headline=headline, **options)


SUITE = Suite(
    "Every method",
    "On the CPU, at sizes where `fastcluster.linkage` can still hold the distance matrix.",
    [
        job(Data("glosses", 10_000), "average", 6, headline=True, metric="cosine"),
        *(job(GLOSSES, method, 6) for method in METHODS),
        job(DIAMONDS, "average", 15, headline=True),
        job(Data("diamonds", 10_000), "average", 5, condensed=True),
        *(job(DIAMONDS, method, 3, condensed=True) for method in ("centroid", "median")),
    ],
    order=10,
)
