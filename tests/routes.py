"""Force a route, with tiles, lists and a matrix so small that a few dozen rows outgrow them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist, squareform

from gpuhc.distances.methods import find_method
from gpuhc.distances.metrics import find_metric
from gpuhc.engine.build import build_linkage
from gpuhc.engine.constraints import Constraints
from gpuhc.engine.costs import BOXES
from gpuhc.engine.plan import MATRIX, MEMBERS, SPANNING, SUMMARIES
from gpuhc.support.settings import Settings

METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]
ON_SQUARES = ["ward", "centroid", "median"]


@dataclass(frozen=True)
class Way:
    route: str
    width: int = 3
    largest_matrix: int = 0
    kdtree: bool = False
    # Where rounds never pay, the chain makes every merge.
    rounds: bool = True
    boxes: bool = False

    def __str__(self):
        marks = {"matrix": self.largest_matrix, "kd": self.kdtree, "chain": not self.rounds}
        marks["boxes"] = self.boxes
        return "-".join([self.route.split()[0], *(mark for mark, on in marks.items() if on)])


def ways(method, metric="euclidean"):
    """Every way in which this tree can be built."""
    found = [Way(MATRIX)]
    boxes = metric in ("euclidean", "sqeuclidean", "cosine", "cityblock", "chebyshev")
    indexes = (False, True) if boxes else (False,)
    if method == "single":
        return found + [Way(SPANNING, kdtree=kdtree) for kdtree in indexes]
    if method not in ("centroid", "median"):
        found.append(Way(MATRIX, rounds=False))
    averages = method in ("average", "weighted")
    if averages or method == "complete":
        found += [Way(MEMBERS, kdtree=kdtree) for kdtree in indexes]
        found.append(Way(MEMBERS, largest_matrix=12))
    if boxes and method == "complete":
        found += [Way(MEMBERS, largest_matrix=largest, boxes=True) for largest in (0, 12)]
    if (
        metric == "euclidean"
        if method in ON_SQUARES
        else averages and metric in ("cosine", "sqeuclidean")
    ):
        found += [Way(SUMMARIES), Way(SUMMARIES, largest_matrix=12), Way(SUMMARIES, kdtree=True)]
    return found


def build(y, method, metric, way, backend, weights=None, side=11, threads=2, max_height=None):
    tuning = {"side": side}
    if backend == "cpu":
        tuning |= {
            "has_kdtree": way.kdtree,
            "round_entries": 10,
            "walk_entries": lambda count: 8.0 * count * way.rounds,
        }
    plan = {
        "width": way.width,
        "most_width": 2 * way.width,
        "largest_matrix": way.largest_matrix,
        "hub_rows": 2,
        "batch": 5,
    }
    if way.boxes:
        plan["store"] = BOXES
    settings = Settings(backend, threads, None, False, way.route, tuning, plan)
    return build_linkage(
        y, find_method(method), find_metric(metric), weights, settings, Constraints(max_height)
    )[0]


def on(backend, ways):
    """The ways that differ on this backend."""
    return [way for way in ways if backend == "cpu" or (way.rounds and not way.kdtree)]


def distances(X, metric="euclidean"):
    return squareform(pdist(np.asarray(X, dtype=np.float64), metric))
