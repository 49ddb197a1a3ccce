from bench.jobs import Data, Job, Suite, Within
from bench.runs import forced, tree_job
from gpuhc.distances.methods import find_method
from gpuhc.distances.metrics import find_metric
from gpuhc.engine import plan

INPUTS = [(Data("flights", 1000), 8), (Data("movies", 6000), 21), (Data("tokens", 4000), 384)]


def job(data: Data, columns: int, method: str, metric: str = "euclidean") -> Job:
    planned = plan.Job(data.n, columns, find_method(method), find_metric(metric), dense=True)
    targets = [
        Within(forced(data, method, metric, route), 1.3) for route in plan.routes_for(planned)
    ]
    return tree_job(data, method, *targets, metric=metric)


SUITE = Suite(
    "The plan's choice of route",
    "The default call beside each route that could do the job, forced. One of them is the route "
    "that the plan picked, so its figure shows the noise of the measurement.",
    [
        *(job(*given, m) for given in INPUTS for m in ("single", "average", "ward", "centroid")),
        job(*INPUTS[-1], "average", "cosine"),
    ],
    order=45,
    on_request=True,
)
