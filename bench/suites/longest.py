from bench.jobs import GB, Data, Memory, Suite
from bench.runs import tree_job
from bench.suites.engine import GLOSSES, on_glosses
from bench.suites.threads import jobs

SUITE = Suite(
    "Jobs of minutes",
    "On the CPU. These run only when they are named.",
    [
        on_glosses("median", 1, Memory(1.5 * GB)),
        *jobs(GLOSSES, "average", "cosine"),
        *jobs(GLOSSES, "ward"),
        tree_job(Data("float32_blobs", 1_000_000, 384), "average", metric="cosine"),
    ],
    order=47,
    on_request=True,
)
