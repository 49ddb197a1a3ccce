"""Open an index in a chosen way, and hold its lists against all pairs."""

import math
from contextlib import closing, contextmanager

import numpy as np
from scipy.spatial.distance import cdist

from gpuhc.devices.call import Call
from gpuhc.devices.choice import open_device
from gpuhc.distances.dense import DenseRows
from gpuhc.distances.metrics import METRICS
from gpuhc.distances.source import slots_up_to
from gpuhc.engine.neighbors.kdtree import KdIndex
from gpuhc.engine.neighbors.pruned import CellIndex
from gpuhc.kernels.rules import NOBODY
from gpuhc.support.progress import Progress
from gpuhc.support.settings import Settings

# "first" is the device's own first choice, "products" that of a CPU with no 8-bit instructions.
WAYS = ("first", "products", "float32", "float64", "pairs", "tree")


def ways_on(backend):
    return [way for way in WAYS if backend == "cpu" or way not in ("products", "tree")]


@contextmanager
def points_of(X, backend, metric="sqeuclidean", side=64, threads=2):
    device = open_device(Settings(backend, threads), True)
    with closing(Call(device, Progress(False), side)) as call:
        yield DenseRows(call, device.upload(X), METRICS[metric].formula)


def index_of(source, way, slots=None, ceiling=math.inf):
    slots = slots_up_to(source.count) if slots is None else slots
    if way == "tree":
        return KdIndex(source, slots, ceiling)
    if way == "products":
        source.device.search.byte_variant = None
    index = CellIndex(source, slots, ceiling)
    rungs = len(index._ladder.rungs(1, ceiling))
    above = {"float32": 3, "float64": 2, "pairs": 1}.get(way, rungs)
    index._distrusted.update(range(rungs - above))
    return index


def nearest(source, index, queries, width, **limits):
    """On the host, in the order of `queries`."""
    device, queries = source.device, np.asarray(queries, np.int32)
    held = {name: device.upload(values.copy()) for name, values in limits.items()}
    asked, *lists = map(device.download, index.nearest(device.upload(queries), width, **held))
    order = asked.argsort()[queries.argsort().argsort()]
    assert np.array_equal(asked[order], queries)
    return [part[order] for part in lists]


def all_pairs(X, metric="sqeuclidean"):
    table = cdist(X, X, metric)
    np.fill_diagonal(table, math.inf)
    return table


def check(lists, table, ceilings=math.inf, rtol=1e-12):
    """`table` has a row for each list, with inf for a slot that must not be on it."""
    found, distances = lists
    expected = np.minimum(np.sort(table, axis=1)[:, : found.shape[1]], ceilings)
    np.testing.assert_allclose(distances, expected, rtol=rtol)
    is_listed = found != NOBODY
    assert np.array_equal(is_listed, distances < ceilings)
    named = np.take_along_axis(table, np.where(is_listed, found, 0), axis=1)
    np.testing.assert_allclose(named[is_listed], distances[is_listed], rtol=rtol)
    is_tie = (distances[:, 1:] == distances[:, :-1]) & is_listed[:, 1:]
    assert (found[:, 1:] > found[:, :-1])[is_tie].all()
