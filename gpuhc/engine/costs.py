"""The one table of costs behind every choice of route. All are rough nanoseconds.

They were fitted on two cores with AVX2, and only their ratios matter. None depends on the number
of threads, so that never changes a result.
"""

import math
from typing import NamedTuple

from gpuhc.distances.dense import SHORTLIST_COLUMNS

# How clusters are held while they merge on neighbour lists.
MEANS, BOXES, MEMBERS_WITH_MEANS, MEMBERS_ALONE = "means", "boxes", "members and means", "members"
_ROUND = 150_000


class Costs(NamedTuple):
    # One cell of the matrix of the clusters that are left.
    cell: float
    # A query of a search, and one of its candidates.
    query: float
    candidate: float
    # Measuring two clusters, and each pair of their members.
    measure: float
    member_pair: float
    # A pass over all pairs of points, where a matrix needs it and the lists may never.
    whole_pass: float = 0.0

    def matrix(self, alive: int) -> float:
        return alive * alive * self.cell + self.whole_pass

    def lists(self, alive: int, count: int, queries: int, rounds: int, measures: int) -> float:
        searching = queries * (self.query + alive * self.candidate)
        measuring = measures * (self.measure + (count / max(alive, 1)) ** 2 * self.member_pair)
        return searching + measuring + rounds * _ROUND


def costs_of(store: str, count: int, columns: int, largest: bool, stops_early: bool) -> Costs:
    if store == MEANS:
        return Costs(7 + 0.013 * columns, 5000, 0.3 + 0.004 * columns, 300 + columns, 0)
    if store == BOXES:
        return Costs(100 * columns, 1000 + 200 * columns, 0, 500 * columns, 0)
    whole_pass = count * count * (1 + 0.02 * columns) * stops_early
    if store == MEMBERS_ALONE:  # A second search would cost as much as that pass.
        return Costs(7, math.inf, 0, 0, 0, whole_pass)
    candidate = 0.004 * columns * (columns > 64)
    # A shortlisted maximum is measured again in float64, once for each cell.
    cell = 7 + 0.06 * columns * (largest and columns >= SHORTLIST_COLUMNS)
    return Costs(cell, 2000 + 100 * min(columns, 64), candidate, 1500, 80 + columns / 2, whole_pass)
