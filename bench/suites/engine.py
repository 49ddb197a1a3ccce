from dataclasses import replace
from functools import partial

from bench.checks import check_average_up_to
from bench.jobs import GB, Data, Faster, Job, Memory, Suite, Within
from bench.runs import baseline, ours, product, tree_job

GLOSSES, FASHION, FASHION50, CITIES = map(Data, ("glosses", "fashion", "fashion50", "cities"))
BLOBS, HEIGHT = Data("blobs", 200_000, 32), 0.1


def on_glosses(method: str, products: float, *targets: Memory, **options) -> Job:
    return tree_job(GLOSSES, method, Within(product(GLOSSES), products), *targets, **options)


def beside_baseline(data: Data, method: str, factor: float, headline: bool = False) -> Job:
    return tree_job(data, method, Faster(baseline(ours(data, method)), factor), headline=headline)


UP_TO_HEIGHT = replace(
    ours(GLOSSES, "average", "cosine", max_height=HEIGHT),
    check=partial(check_average_up_to, metric="cosine", height=HEIGHT),
)

SUITE = Suite(
    "The largest jobs",
    "On the CPU. No other library that gives exact trees finishes these in this machine's memory "
    "and in minutes.",
    [
        on_glosses("average", 0.25, Memory(0.8 * GB), metric="cosine", headline=True),
        on_glosses("ward", 0.25, Memory(0.8 * GB), headline=True),
        Job(
            f"average cosine up to {HEIGHT}, {GLOSSES}",
            UP_TO_HEIGHT,
            Within(product(GLOSSES), 0.08),
        ),
        on_glosses("complete", 0.6, metric="cosine"),
        on_glosses("centroid", 1, Memory(1.5 * GB)),
        beside_baseline(FASHION, "ward", 3, headline=True),
        beside_baseline(FASHION50, "ward", 3),
        beside_baseline(BLOBS, "ward", 8, headline=True),
        tree_job(
            Data("blobs", 1_000_000, 32),
            "ward",
            Within(ours(BLOBS, "ward", label="200,000 rows"), 15),
        ),
        beside_baseline(CITIES, "complete", 10, headline=True),
        beside_baseline(CITIES, "average", 2),
        beside_baseline(FASHION50, "average", 2),
    ],
    order=15,
)
