"""Tiles of distances between points."""

import math
from functools import cache
from typing import Any

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.formulas import AS_IS, ROOT, finish
from gpuhc.kernels.jit import Kernel, lean_jit, shared

# A panel of this many points and variables stays in the first-level cache.
PANEL_POINTS, PANEL_VARIABLES = 256, 8


@shared
def _four(values: DeviceArray, first: int) -> tuple[Any, ...]:
    return values[first], values[first + 1], values[first + 2], values[first + 3]


@shared
def _step_lane(
    step: Kernel, total: float, a: tuple[Any, ...], b: tuple[Any, ...], lane: int
) -> float:
    total = step(step(total, a[0], b[0][lane]), a[1], b[1][lane])
    return step(step(total, a[2], b[2][lane]), a[3], b[3][lane])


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
    values, lines = _four(point, first), _four(panel, first)
    for lane in range(len(totals)):
        totals[lane] = _step_lane(step, 0.0 if fresh else totals[lane], values, lines, lane)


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


@shared
def _fold_line(
    totals: DeviceArray, starts: DeviceArray, shares: DeviceArray, largest: bool, cells: DeviceArray
) -> None:
    for other in range(len(starts) - 1):
        start, stop = starts[other], starts[other + 1]
        part, weights = totals[start:stop], shares[start:stop]
        total = cells[other]
        for column in range(len(part)):
            total = max(total, part[column]) if largest else total + weights[column] * part[column]
        cells[other] = total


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
        _fold_line(totals, column_starts, column_shares, largest, out[top + group, left:])


@cache
def make_sum_groups(step: Kernel, ending: int, is_wide: bool) -> Kernel:
    """`fold_groups`' sums straight from the points, for up to 4 variables, or 8 if `is_wide`."""

    def sum_groups(
        points: DeviceArray,
        rows: tuple[DeviceArray, DeviceArray, DeviceArray],
        columns: tuple[DeviceArray, DeviceArray, DeviceArray],
        panel: DeviceArray,
        out: DeviceArray,
        top: int,
        left: int,
    ) -> None:
        """Each side is slots, starts and shares. `panel` has PANEL_VARIABLES + 2 rows."""
        (slots, starts, shares), variables = rows, points.shape[1]
        point, totals = panel[PANEL_VARIABLES], panel[PANEL_VARIABLES + 1, : len(columns[0])]
        for lane in range(len(totals)):
            for variable in range(PANEL_VARIABLES):
                panel[variable, lane] = (
                    points[columns[0][lane], variable] if variable < variables else 0.0
                )
        for group in range(len(starts) - 1):
            for lane in range(len(totals)):
                totals[lane] = 0.0
            for row in range(starts[group], starts[group + 1]):
                for variable in range(PANEL_VARIABLES):
                    point[variable] = points[slots[row], variable] if variable < variables else 0.0
                low, high, share = _four(point, 0), _four(point, 4), shares[row]
                lows, highs = _four(panel, 0), _four(panel, 4)
                for lane in range(len(totals)):
                    total = _step_lane(step, 0.0, low, lows, lane)
                    total = _step_lane(step, total, high, highs, lane) if is_wide else total
                    totals[lane] += share * finish(ending, total)
            _fold_line(totals, columns[1], columns[2], False, out[top + group, left:])

    return lean_jit(sum_groups, reorder_sums=True)
