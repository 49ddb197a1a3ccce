"""Which route a job takes, and why: a pure function of its size, its kind and the memory."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from gpuhc.devices.tuning import Tuning
from gpuhc.distances.methods import Method
from gpuhc.distances.metrics import Metric
from gpuhc.kernels import rules
from gpuhc.support.settings import format_bytes

MATRIX, SUMMARIES, MEMBERS, SPANNING = "stored matrix", "summaries", "members", "spanning tree"

# Bytes for each row, beyond the data: the merges, their sorting and the result; one entry of a
# search's result; and one of a list that has room for the union of two.
_ROW_BYTES, _FOUND_BYTES, _LIST_BYTES = 160, 20, 26
_WIDTHS, _MOST_WIDTH = (32, 16, 8, 4, 2), 128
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
        for width in _WIDTHS[_WIDTHS.index(_best_width(job, tuning, route)) :]:
            if _bytes_needed(job, route, width) > spare:
                continue
            if route != first:
                needed = format_bytes(_bytes_needed(job, first, _WIDTHS[-1]) + taken)
                reason = (
                    f"the {first} route needs {needed}, and the limit is {format_bytes(memory)}"
                )
            left = spare - _bytes_needed(job, route, width)
            # Half is for longer lists, which are held twice as they grow, and half for hubs' rows.
            most = width + left // (2 * job.count * (_FOUND_BYTES + 2 * _LIST_BYTES))
            hub_rows = left // (16 * job.count)
            # All of these are gone by the time of the matrix.
            left += job.count * width * (_FOUND_BYTES + _LIST_BYTES)
            return Plan(
                route, reason, width, min(most, _MOST_WIDTH), math.isqrt(left // 8), hub_rows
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


def _best_width(job: Job, tuning: Tuning, route: str) -> int:
    """Long lists cost the host more, which pays only where a search is dear."""
    if route != SUMMARIES:
        return 8 if route == SPANNING and job.count <= _FEW_POINTS else 16
    return (4 if tuning.outruns_host else 16) * (2 if job.columns >= 128 else 1)


def lack_of_memory(what: str, needed: float, memory: int, advice: str = "") -> MemoryError:
    return MemoryError(
        f"{what[0].upper()}{what[1:]} needs about {format_bytes(needed)}, and "
        f"{format_bytes(memory)} is allowed. Raise memory_limit, or free some memory.{advice}"
    )


def _bytes_needed(job: Job, route: str, width: int) -> int:
    count, columns = job.count, job.columns
    if route == MATRIX:
        return count * (8 * count + _ROW_BYTES)
    # A k-d tree's copy of the rows and its boxes, or the float32 copy for products.
    index = (80 + (13 * columns if columns <= 64 else 4 * columns)) * job.dense
    if route == SPANNING:
        return count * (_ROW_BYTES + index + 16 + width * (_FOUND_BYTES + 12))
    means = 8 * columns * job.dense * job.metric.formula.fits_boxes
    if route == MEMBERS:
        means += 120 + means * (not job.metric.formula.is_squared)
    lists = 0 if job.method.inverts else 150 + width * (_FOUND_BYTES + _LIST_BYTES)
    return count * (_ROW_BYTES + index + means + lists)


def _fastest(job: Job, tuning: Tuning, routes: list[str]) -> tuple[str, str]:
    count, formula = job.count, job.metric.formula
    if len(routes) == 1:
        return routes[0], "it is the only route for this job"
    if job.metric.function is not None:
        return MATRIX, "a Python function is slow, and this route calls it once for each pair"
    if count <= tuning.small_job * _search_handicap(job, tuning):
        return MATRIX, "the matrix is small"
    if SPANNING in routes:
        return SPANNING, "single linkage needs only each group's nearest neighbour"
    if SUMMARIES in routes:
        if job.method.inverts and (job.columns > 64 or not tuning.has_kdtree):
            return MATRIX, "merges come one at a time, which is quickest on a matrix"
        return SUMMARIES, "a cluster's size, mean and spread give its distances"
    cheap_search = job.metric.name == "precomputed" or (job.dense and formula.fits_boxes)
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
        return (1, 1, 8, 8)[width]
    if SUMMARIES not in routes_for(job):
        return (3, 5, 12, 12)[width]
    return (1, 1, 6, 12 if job.method.squares else 6)[width]
