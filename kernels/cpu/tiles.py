"""Tiles of distances between points."""

import math
from functools import cache

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.formulas import AS_IS, ROOT, finish
from gpuhc.kernels.jit import Kernel, lean_jit, shared

# A panel of this many points and variables stays in the first-level cache.
PANEL_POINTS, PANEL_VARIABLES = 256, 8


@shared
def step_four(
    step: Kernel,
    totals: DeviceArray,
    panel: DeviceArray,
    first: int,
    point: DeviceArray,
    fresh: bool,
) -> None:
    """Fold four variables into the totals. The loop runs across points, so it vectorises."""
    a0, a1, a2, a3 = point[first], point[first + 1], point[first + 2], point[first + 3]
    b0, b1, b2, b3 = panel[first], panel[first + 1], panel[first + 2], panel[first + 3]
    for lane in range(len(totals)):
        total = step(step(0.0 if fresh else totals[lane], a0, b0[lane]), a1, b1[lane])
        totals[lane] = step(step(total, a2, b2[lane]), a3, b3[lane])


@shared
def fill_by_steps(
    step: Kernel,
    points: DeviceArray,
    rows: DeviceArray,
    columns: DeviceArray,
    ending: int,
    panel: DeviceArray,
    out: DeviceArray,
) -> None:
    """`panel` is scratch of shape (PANEL_VARIABLES + 1, PANEL_POINTS)."""
    variables = points.shape[1]
    point = panel[PANEL_VARIABLES]
    for left in range(0, len(columns), PANEL_POINTS):
        chosen = columns[left : left + PANEL_POINTS]
        for first in range(0, variables, PANEL_VARIABLES):
            width = min(PANEL_VARIABLES, variables - first)
            for lane in range(len(chosen)):
                values = points[chosen[lane], first:]
                for variable in range(PANEL_VARIABLES):
                    panel[variable, lane] = values[variable] if variable < width else 0.0
            for row in range(len(rows)):
                values = points[rows[row], first:]
                for variable in range(PANEL_VARIABLES):
                    point[variable] = values[variable] if variable < width else 0.0
                totals = out[row, left : left + PANEL_POINTS]
                if first == 0:
                    step_four(step, totals, panel, 0, point, True)
                else:
                    step_four(step, totals, panel, 0, point, False)
                if width > 4:
                    step_four(step, totals, panel, 4, point, False)
                if first + width < variables or ending == AS_IS:
                    continue
                if ending == ROOT:
                    for lane in range(len(totals)):
                        totals[lane] = math.sqrt(totals[lane])
                else:
                    for lane in range(len(totals)):
                        totals[lane] = finish(ending, totals[lane])


@cache
def make_step_tile(step: Kernel) -> Kernel:
    def step_tile(
        points: DeviceArray,
        rows: DeviceArray,
        columns: DeviceArray,
        ending: int,
        panel: DeviceArray,
        out: DeviceArray,
    ) -> None:
        fill_by_steps(step, points, rows, columns, ending, panel, out)

    return lean_jit(step_tile)


@cache
def make_pair_tile(pair: Kernel) -> Kernel:
    def pair_tile(
        points: DeviceArray,
        rows: DeviceArray,
        columns: DeviceArray,
        parameter: float,
        ending: int,
        out: DeviceArray,
    ) -> None:
        batch = max(4096 // points.shape[1], 8)
        for left in range(0, len(columns), batch):
            chosen = columns[left : left + batch]
            for row in range(len(rows)):
                point, totals = points[rows[row]], out[row, left : left + batch]
                for lane in range(len(chosen)):
                    totals[lane] = finish(ending, pair(point, points[chosen[lane]], parameter))

    return lean_jit(pair_tile, reorder_sums=True)


@lean_jit
def fold_groups(
    tile: DeviceArray,
    row_starts: DeviceArray,
    row_shares: DeviceArray,
    column_starts: DeviceArray,
    column_shares: DeviceArray,
    largest: bool,
    totals: DeviceArray,
    out: DeviceArray,
    top: int,
    left: int,
) -> None:
    """Add each block of the tile to its cell of `out`, or keep the largest. `totals` is scratch."""
    for group in range(len(row_starts) - 1):
        for column in range(len(totals)):
            totals[column] = -math.inf if largest else 0.0
        for row in range(row_starts[group], row_starts[group + 1]):
            values, share = tile[row], row_shares[row]
            if largest:
                for column in range(len(totals)):
                    value, total = values[column], totals[column]
                    totals[column] = value if value > total else total
            else:
                for column in range(len(totals)):
                    totals[column] += share * values[column]
        cells = out[top + group, left:]
        for other in range(len(column_starts) - 1):
            start, stop = column_starts[other], column_starts[other + 1]
            part, shares = totals[start:stop], column_shares[start:stop]
            total = cells[other]
            for column in range(len(part)):
                total = (
                    max(total, part[column]) if largest else total + shares[column] * part[column]
                )
            cells[other] = total
