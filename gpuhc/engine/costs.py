"""The one table of costs behind every choice of route. All are rough nanoseconds.

They were fitted on two cores with AVX2, and only their ratios matter. None depends on the number
of threads, so that never changes a result.
"""

import math
from typing import NamedTuple

from gpuhc.distances.dense import SHORTLIST_COLUMNS

# How clusters are held while they merge on neighbour lists.
MEANS, BOXES, MEMBERS_WITH_MEANS, MEMBERS_ALONE = "means", "boxes", "members and means", "members"
_ROUND, _COMPILING = 150_000, 1e9


class Costs(NamedTuple):
    # One cell of the matrix of the clusters that are left.
    cell: float
    # A query of a search, and one of its candidates.
    query: float
    candidate: float
    # Measuring two clusters, and each pair of their members.
    measure: float
    member_pair: float
    # What a matrix needs, and the lists may never: a pass over all pairs, or kernels to compile.
    setting_up: float = 0.0

    def matrix(self, alive: int) -> float:
        return alive * alive * self.cell + self.setting_up

    def lists(self, alive: int, count: int, queries: int, rounds: int, measures: int) -> float:
        searching = queries * (self.query + alive * self.candidate) if queries else 0.0
        measuring = measures * (self.measure + (count / max(alive, 1)) ** 2 * self.member_pair)
        return searching + measuring + rounds * _ROUND


def costs_of(store: str, count: int, columns: int, largest: bool, stops_early: bool) -> Costs:
    if store == MEANS:
        cell, candidate = 7 + 0.013 * columns, 0.3 + 0.004 * columns
        # On wide rows the last few merges are nothing beside the first search.
        return Costs(cell, 5000, candidate, 300 + columns, 0, _COMPILING * (columns >= 128))
    if store == BOXES:
        return Costs(100 * columns, 1000 + 200 * columns, 0, 500 * columns, 0, _COMPILING / 4)
    whole_row, measuring = count * (1 + 0.02 * columns), (1500, 40 + columns / 2)
    setting_up = count * whole_row * stops_early
    if store == MEMBERS_ALONE:
        # Below a height few lists run out. With none, searching again costs as much as the matrix.
        return Costs(7, 2 * whole_row if stops_early else math.inf, 0, *measuring, setting_up)
    candidate = 0.004 * columns * (columns > 64)
    # A shortlisted maximum is measured again in float64, once for each cell.
    cell = 7 + 0.06 * columns * (largest and columns >= SHORTLIST_COLUMNS)
    return Costs(cell, 2000 + 100 * min(columns, 64), candidate, *measuring, setting_up)
