from bench.jobs import Data, Faster, Job, Seconds, Suite, Target
from bench.runs import cuhc, ours, tree_job

SMALL, LARGE = Data("normal", 50_000, 32), Data("normal", 1_000_000, 32)
EMBEDDINGS, NARROW = Data("float32_blobs", 1_000_000, 384), Data("normal", 1_000_000, 8)
# Data, method, metric, seconds on an H100, and times as fast as cuhc.
TARGETS = [
    *((SMALL, method, "euclidean", 0.5, 4) for method in ("average", "complete")),
    (Data("unit_rows", 50_000, 256), "centroid", "euclidean", 3, None),
    (LARGE, "ward", "euclidean", 3, 5),
    (LARGE, "single", "euclidean", 8, 2),
    (LARGE, "centroid", "euclidean", 60, None),
    (EMBEDDINGS, "average", "cosine", 8, None),
    (EMBEDDINGS, "ward", "euclidean", 8, None),
    (NARROW, "average", "euclidean", 20, None),
    (NARROW, "complete", "euclidean", 60, None),
]


def job(data: Data, method: str, *targets: Target, metric: str = "euclidean") -> Job:
    return tree_job(data, method, *targets, metric=metric, backend="cuda")


def target_job(data: Data, method: str, metric: str, seconds: float, factor: float | None) -> Job:
    beside = [Faster(cuhc(data, method), factor)] if factor else []
    return job(data, method, Seconds(seconds), *beside, metric=metric)


SUITE = Suite(
    "CUDA",
    "From host arrays. The targets in seconds are for an NVIDIA H100. cuhc runs on the same "
    "card, in float32. The small jobs show where the GPU overtakes the CPU.",
    [
        *(
            job(data, method, Faster(ours(data, method, label="gpuhc on the CPU")))
            for data in (Data("blobs", n, 32) for n in (1000, 5000, 20_000))
            for method in ("average", "ward")
        ),
        *(target_job(*target) for target in TARGETS),
    ],
    order=90,
    needs_gpu=True,
)
