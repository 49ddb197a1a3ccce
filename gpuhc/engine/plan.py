"""Which route a job takes, and why: a pure function of its size, its kind and the memory."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from gpuhc.devices.tuning import Tuning
from gpuhc.distances.methods import Method
from gpuhc.distances.metrics import Metric
from gpuhc.engine import costs
from gpuhc.engine.costs import Costs
from gpuhc.kernels import rules
from gpuhc.support.keywords import keyword
from gpuhc.support.settings import format_bytes

MATRIX, SUMMARIES, MEMBERS, SPANNING = "stored matrix", "summaries", "members", "spanning tree"

# Bytes for each row, beyond the data: the merges, their sorting and the result; one entry of a
# search's result; and one of a list that has room for the union of two.
_ROW_BYTES, _FOUND_BYTES, _LIST_BYTES = 160, 20, 26
_WIDTHS, _MOST_WIDTH = (16, 8, 4, 2), 256
# Up to this many columns boxes rule out most pairs of members, which pays from this many rows.
_BOXED_COLUMNS, _BOXED_ROWS = 8, 16_000
_WIDE_COLUMNS = 96
# The most centroid merges that are checked at once.
_MOST_BATCH = 1024
_SMALLEST_SIDE = 4
# Among this few points, a spanning tree's long lists cost more than searching again does.
_FEW_POINTS = 20_000


@dataclass(frozen=True)
class Job:
    count: int
    # Values read for one distance.
    columns: int
    method: Method
    metric: Metric
    # Whether the rows are dense numbers, which have a mean.
    dense: bool
    # Nothing above this height is wanted, in the source's working units.
    ceiling: float = math.inf


class Workspace(NamedTuple):
    side: int
    tiles: int
    size: int


class Plan(NamedTuple):
    route: str
    reason: str
    # The length of neighbour lists, at first and at most.
    width: int = 0
    most_width: int = 0
    # The most clusters that a matrix may hold.
    largest_matrix: int = 0
    # The most large clusters whose distances to all points are remembered.
    hub_rows: int = 0
    # The entries that all lists may have together, once some have been widened.
    list_entries: int = 0
    # Up to this many clusters go on in a matrix at once.
    small_matrix: float = 0
    # The most centroid merges that are guessed before they are checked.
    batch: int = 0
    store: str = ""
    costs: Costs = costs.costs_of(costs.MEANS, 0, 0, False, False)
    ceiling: float = math.inf
    # For the progress bar: the lists' part of the whole time, and the first search's of theirs.
    lists_share: float = 1.0
    first_share: float = 0.0

    def width_among(self, clusters: int) -> int:
        return min(self.most_width, self.list_entries // clusters)


def choose_workspace(count: int, columns: int, tuning: Tuning, memory: int) -> Workspace:
    """Tiles take up to a quarter of the memory. Threads never change their side, or the bits."""

    def tile_bytes(side: int) -> int:
        return 8 * side * (3 * side + 2 * columns + 48)

    side = min(tuning.side, max(count + 8, _SMALLEST_SIDE))
    while side > _SMALLEST_SIDE and tile_bytes(side) * min(tuning.most_tiles, 2) > memory / 4:
        side = max(side * 3 // 4, _SMALLEST_SIDE)
    useful = min(tuning.most_tiles, math.ceil(count / min(side, 248)) ** 2)
    tiles = max(min(useful, memory // 4 // tile_bytes(side)), 1)
    return Workspace(side, tiles, tiles * tile_bytes(side))


def routes_for(job: Job) -> list[str]:
    """The routes that give this job's tree."""
    method, metric, routes = job.method, job.metric, [MATRIX]
    averages = method.rule in (rules.AVERAGE, rules.WEIGHTED)
    if method.rule == rules.SINGLE:
        routes.append(SPANNING)
    if job.dense and (
        metric.euclidean if method.squares else averages and metric.squared_euclidean
    ):
        routes.append(SUMMARIES)
    if averages or method.rule == rules.COMPLETE:
        routes.append(MEMBERS)
    return routes


def choose_plan(job: Job, tuning: Tuning, memory: int, taken: int, forced: str | None) -> Plan:
    """`taken` is the part of `memory` that the data and the tiles already have."""
    routes, spare = routes_for(job), memory - taken
    if forced is not None:
        if forced not in routes:
            raise ValueError(f"This job has no route {forced!r}. It has: {', '.join(routes)}.")
        routes = [forced]
    matrix = _bytes_needed(job, MATRIX, 0)
    first, reason = _fastest(job, tuning, routes)
    for route in (first, *routes):
        for width in _WIDTHS[_WIDTHS.index(_best_width(job, route)) :]:
            if _bytes_needed(job, route, width) > spare:
                continue
            if route != first:
                needed = format_bytes(_bytes_needed(job, first, _WIDTHS[-1]) + taken)
                reason = (
                    f"the {first} route needs {needed}, and the limit is {format_bytes(memory)}"
                )
            return _plan(
                job, tuning, route, reason, width, spare - _bytes_needed(job, route, width)
            )
    least = taken + min(_bytes_needed(job, route, _WIDTHS[-1]) for route in routes)
    advice = ""
    if least == taken + matrix and len(routes_for(job)) == 1:
        advice = (
            " It has to store all distances. Average, complete and single linkage never do, nor "
            "do Ward, centroid and median on complete, dense observations."
        )
    # The tiles grow with the limit, to a quarter of it.
    raise lack_of_memory(
        f"{job.method.name} linkage of {job.count:,} rows", least * 4 / 3, memory, advice
    )


def _plan(job: Job, tuning: Tuning, route: str, reason: str, width: int, spare: int) -> Plan:
    """`spare` is the memory that the route could do without."""
    count, store = job.count, _store(job, tuning, route)
    largest = job.method.rule == rules.COMPLETE
    prices = costs.costs_of(store, count, job.columns, largest, job.ceiling < math.inf)
    # The lists are gone by the time of the matrix.
    largest_matrix = math.isqrt((spare + count * width * (_FOUND_BYTES + _LIST_BYTES)) // 8)
    return Plan(
        route,
        reason,
        width,
        _MOST_WIDTH,
        largest_matrix,
        # Half is for hubs' rows, and half for longer lists, which are held twice as they grow.
        hub_rows=spare // (16 * count),
        list_entries=min(spare // (2 * _LIST_BYTES), max(2 * width * count, 1 << 21)),
        small_matrix=0 if prices.setting_up else tuning.small_matrix,
        batch=_batch(job),
        store=store,
        costs=prices,
        ceiling=job.ceiling,
        lists_share=_lists_share(job, store, largest_matrix),
        first_share=0.7 if job.columns > 16 or store == costs.MEMBERS_ALONE else 0.15,
    )


def _store(job: Job, tuning: Tuning, route: str) -> str:
    has_means = job.dense and job.metric.formula.fits_boxes
    if route != MEMBERS:
        return costs.MEANS
    boxes_pay = job.columns <= _BOXED_COLUMNS and job.count > _BOXED_ROWS
    if has_means and job.method.rule == rules.COMPLETE and boxes_pay:
        return costs.BOXES
    bounds_pay = has_means and (not tuning.outruns_host or job.ceiling < math.inf)
    return costs.MEMBERS_WITH_MEANS if bounds_pay else costs.MEMBERS_ALONE


def _batch(job: Job) -> int:
    return min(max(job.count // 32, 4), _MOST_BATCH)


def _lists_share(job: Job, store: str, largest_matrix: int) -> float:
    if store in (costs.MEANS, costs.BOXES) or job.ceiling < math.inf:
        return 0.95
    # The pass over all pairs of points comes later. With little room, the lists go on for longer.
    return (
        0.5
        if store == costs.MEMBERS_ALONE
        else min(0.05 + 7000 / job.count + 300 / (largest_matrix + 1), 0.8)
    )


def _best_width(job: Job, route: str) -> int:
    """Long lists cost more upkeep, which pays only where searching again is expensive."""
    is_narrow = route == SUMMARIES and job.columns < _WIDE_COLUMNS and not job.method.inverts
    return 8 if is_narrow or (route == SPANNING and job.count <= _FEW_POINTS) else 16


def lack_of_memory(what: str, needed: float, memory: int, advice: str = "") -> MemoryError:
    return MemoryError(
        f"{what[0].upper()}{what[1:]} needs about {format_bytes(needed)}, and "
        f"{format_bytes(memory)} is allowed. Raise {keyword('memory_limit')}, or free some memory."
        + advice
    )


def _bytes_needed(job: Job, route: str, width: int) -> int:
    count, columns = job.count, job.columns
    if route == MATRIX:
        return count * (8 * count + _ROW_BYTES)
    # A k-d tree's copy of the rows and its boxes, or the float32 copy for products.
    index = (80 + (13 * columns if columns <= 64 else 4 * columns)) * job.dense
    if route == SPANNING:
        return count * (_ROW_BYTES + index + 16 + width * (_FOUND_BYTES + 12))
    means = (4 * columns + 24) * job.dense * job.metric.formula.fits_boxes
    if route == MEMBERS:
        means += 120 + 2 * means * (not job.metric.formula.is_squared)
        means += 32 * columns * (job.method.rule == rules.COMPLETE and columns <= _BOXED_COLUMNS)
    lists = 150 + width * (_FOUND_BYTES + _LIST_BYTES)
    batch = _batch(job) * job.method.inverts
    drafts = batch * (48 * batch + 8 * columns + 12 * _MOST_WIDTH)
    return count * (_ROW_BYTES + index + means + lists) + drafts


def _fastest(job: Job, tuning: Tuning, routes: list[str]) -> tuple[str, str]:
    count, formula = job.count, job.metric.formula
    if len(routes) == 1:
        return routes[0], "it is the only route for this job"
    if job.metric.function is not None:
        return MATRIX, "a Python function is slow, and this route calls it once for each pair"
    # Below a height, a search and a few rounds are all that is needed.
    if count <= tuning.small_job * (1 if job.ceiling < math.inf else _search_handicap(job, tuning)):
        return MATRIX, "the matrix is small"
    if SPANNING in routes:
        return SPANNING, "single linkage needs only each group's nearest neighbour"
    if SUMMARIES in routes:
        return SUMMARIES, "a cluster's size, mean and spread give its distances"
    if MEMBERS in routes and job.ceiling < math.inf:
        return MEMBERS, "below a height, neighbour lists need few of the distances"
    if _store(job, tuning, MEMBERS) == costs.BOXES:
        return MEMBERS, "boxes round the members rule out most of their pairs"
    if job.method.rule == rules.COMPLETE and job.dense and formula.is_squared and count > 8000:
        return MEMBERS, "neighbour lists make most merges, and products shortlist the maxima"
    cheap_search = job.metric.is_given or (job.dense and formula.fits_boxes)
    if cheap_search and job.columns <= 64 and not tuning.outruns_host:
        return MEMBERS, "neighbour lists make most merges, and leave a much smaller matrix"
    return MATRIX, "the matrix fits, and distances cost too much to compute twice"


def _search_handicap(job: Job, tuning: Tuning) -> float:
    """A small job is so many times `small_job`: the more columns, the less a k-d tree helps."""
    if not tuning.has_kdtree:
        return 1
    # By columns: up to 4, up to 8, up to 127, and more. From the crossovers of forced routes.
    width = sum(job.columns > most for most in (4, 8, 127))
    if job.method.rule == rules.SINGLE:
        return (1, 1, 3, 1)[width]
    if job.method.inverts:
        return (1, 1, 15, 30)[width]
    if SUMMARIES not in routes_for(job):
        return (3, 5, 12, 12)[width]
    return (1, 1, 6, 12 if job.method.squares else 6)[width]
