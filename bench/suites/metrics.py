from bench.jobs import Data, Faster, Job, Suite
from bench.runs import fastcluster, tree_job

BLOBS = Data("blobs", 3000, 32)


def job(data: Data, metric: str, factor: float = 2, **options) -> Job:
    peer = fastcluster(data, "average", metric, **options)
    return tree_job(data, "average", Faster(peer, factor), metric=metric, **options)


SUITE = Suite(
    "Metrics",
    "Average linkage on the CPU. fastcluster takes its distances from SciPy's `pdist`, or for "
    "haversine from scikit-learn. Minkowski has p = 1.5, and Jaccard on bits is Tanimoto.",
    [
        *(job(BLOBS, metric) for metric in ("cityblock", "correlation", "canberra", "gower")),
        job(Data("blobs", 2000, 32), "minkowski", p=1.5),
        job(Data("proportions", 2000, 32), "jensenshannon"),
        job(Data("cities_in_radians", 3000), "haversine"),
        job(Data("fingerprints", 2500, 1024), "jaccard", 20),
    ],
    order=30,
)
