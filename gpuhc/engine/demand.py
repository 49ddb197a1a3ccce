"""Whether "auto" should put a job on a GPU: what it would ask of either device."""

from typing import Any

from gpuhc.devices.choice import Demand, gpu_gains
from gpuhc.distances.methods import Method
from gpuhc.distances.metrics import Metric
from gpuhc.distances.source import pair_seconds
from gpuhc.kernels import rules
from gpuhc.support.validation import is_on_gpu, is_sparse

# A tree's later searches and its matrix add this much to the first pass over all pairs.
_PASSES = 1.7
# For each row: the CPU's seconds to merge it, the pairs that float64 decides, and its bytes.
_ROW_SECONDS, _DECIDED, _ROW_BYTES = 2e-5, 200, 2000
# The launches of a tree's rounds. Centroid and median add some for every few merges.
_LAUNCHES, _LAUNCHES_A_MERGE = 5000, 0.5


def suits_gpu(data: Any, metric: Metric, method: Method | None, threads: int) -> bool:
    # On a sparse tile a GPU has one thread for each row, which is too few.
    if metric.function is not None or is_sparse(data):
        return False
    if metric.is_given:
        return is_on_gpu(data)
    count, columns = data.shape
    # In few dimensions the CPU's k-d tree does in n log n what a GPU does in n squared.
    if method is not None and metric.formula.fits_boxes:
        has_tree = method.squares or method.uses_order_only
        if has_tree and columns <= (8 if method.inverts else 3):
            return False
    return is_on_gpu(data) or gpu_gains(_demand(count, columns, metric, method, threads))


def _demand(
    count: int, columns: int, metric: Metric, method: Method | None, threads: int
) -> Demand:
    formula, values = metric.formula, count * columns
    if method is None:
        pairs, shortlists, merging, launches = count * count / 2, False, 0.0, 0.0
    else:
        needs_every_pair = method.divisive or (
            method.rule in (rules.AVERAGE, rules.WEIGHTED) and not metric.squared_euclidean
        )
        pairs, shortlists = _PASSES * count * count / 2, formula.is_squared and not needs_every_pair
        merging = count * _ROW_SECONDS
        launches = _LAUNCHES + _LAUNCHES_A_MERGE * count * (method.inverts or method.divisive)
    return Demand(
        cpu_seconds=(merging + pairs * pair_seconds(formula, columns, shortlists)) / threads,
        float64_operations=2 * values * _DECIDED if shortlists else pairs * (2 * columns + 10),
        # A tile is written, and read again. A float16 product costs about a byte for 100 columns.
        traffic=pairs * (4 + columns / 100 if shortlists else 16),
        uploaded=8 * values,
        held=12 * values + count * _ROW_BYTES,
        launches=launches,
    )
