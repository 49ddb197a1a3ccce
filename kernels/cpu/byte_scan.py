"""Search cells of rows in 8 bits. docs/search.md proves the bounds.

Both sides of a block are rounded around the centre of the candidates' cell, so that the error
follows the cell's size.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.cpu.byte_block import (
    GROUP,
    HALF,
    INVERSE,
    REACH,
    SCALE,
    Variant,
    make_flag_block,
)
from gpuhc.kernels.cpu.byte_rows import (
    ERROR,
    OFFSET,
    SLACK,
    SPREAD,
    WEIGHT,
    WILD,
    Panels,
    Sketches,
    half_of,
    round_row,
)
from gpuhc.kernels.cpu.intrinsics import never_inline, prefetch, trailing_zeros
from gpuhc.kernels.cpu.offers import decide, gains, offer
from gpuhc.kernels.jit import Kernel, lean_jit, shared
from gpuhc.kernels.means import Means
from gpuhc.kernels.nearest import WASTED, Lists, as_listed, audit, reach_of

# So many flagged pairs wait, while their rows come from memory, before they are decided.
WAITING = 16


class Band(NamedTuple):
    """One thread's scratch."""

    shift: HostArray  # (padded,) float32, from one cell's centre to another's
    shifted: HostArray  # (padded,) float32
    rows: HostArray  # (band rows, padded) int8
    facts: HostArray  # (FACTS, band rows)
    members: HostArray  # (band rows,) each one's place among the sketches
    bounds: HostArray  # (a cell's panels, band rows, panel)
    masks: HostArray  # (a cell's panels, band rows)
    scores: HostArray  # (a cell's positions,) float32
    flagged: HostArray  # (WAITING, a block and a cell, 2) a row of the band, and a position
    flagged_bounds: HostArray


@shared
def _whole_bound(panels: Panels, a: int, b: int) -> float:
    """The left side of a pair's test, from whole rows."""
    mine, theirs, product = panels.whole[a], panels.whole[b], np.int32(0)
    for column in range(len(mine)):
        product = np.int32(product + np.int32(mine[column]) * np.int32(theirs[column]))
    facts, others = panels.whole_facts[a], panels.whole_facts[b]
    square = (facts[1] + others[1]) * (1.0 - 2.0**-40) - 2.0 * facts[0] * others[0] * product
    gap = math.sqrt(square) - facts[2] - others[2]
    return ((gap * gap if gap > 0.0 else 0.0) + facts[3] + others[3]) * (0.5 + 0.5 * SLACK)


@shared
def _settle(
    band: Band,
    count: int,
    sketches: Sketches,
    panels: Panels,
    both: bool,
    lists: Lists,
    means: Means,
    locks: HostArray,
) -> int:
    """Decide the flagged pairs that are still within reach. Return how many were far out."""
    never_inline()
    facts, width, wasted = band.facts, np.uint32(band.bounds.shape[2]), 0
    for entry in range(count):
        member, position = band.flagged[entry, 0], band.flagged[entry, 1]
        theirs, lane = panels.facts[position // width], position % width
        mine, bound = band.members[member], band.flagged_bounds[entry]
        inverses = facts[INVERSE, member] + theirs[INVERSE, lane]
        reach = max(facts[REACH, member], theirs[REACH, lane])
        if bound > reach * inverses:
            continue
        a, b = np.uint32(sketches.slots[mine]), np.uint32(panels.slots[position])
        if len(panels.whole) and reach < math.inf and _whole_bound(panels, a, b) > reach * inverses:
            continue
        total = decide(means, np.int32(a), np.int32(b))
        wasted += audit(lists, total, bound, inverses, reach)
        distance = as_listed(lists, total, a, b)
        if gains(lists, sketches.lines[mine], distance):
            facts[REACH, member] = offer(lists, locks, sketches.lines[mine], np.int32(b), distance)
            if both:
                own = np.uint32(sketches.positions[mine])
                panels.facts[own // width, REACH, own % width] = facts[REACH, member]
        if both and gains(lists, panels.lines[position], distance):
            theirs[REACH, lane] = offer(lists, locks, panels.lines[position], np.int32(a), distance)
    return wasted


@shared
def _fetch(panels: Panels, means: Means, position: int) -> None:
    """Begin to load what `_settle` reads first."""
    slot = np.uint32(panels.slots[position])
    if len(panels.whole):
        prefetch(panels.whole_facts[slot], 0)
        for offset in range(0, panels.whole.shape[1] + 63, 64):
            prefetch(panels.whole[slot], offset)
    else:
        row = means.values[slot]
        for offset in range(0, row.nbytes + 63, 64):
            prefetch(row, offset)


@shared
def _score(band: Band, panels: Panels, member: int, start: int, end: int) -> float:
    """Turn one row's bounds into distances' units, with NaN for a pair that is not flagged.

    Return the highest score that is finite.
    """
    width, top = band.bounds.shape[2], np.float32(0)
    for panel in range(end - start):
        bounds, inverses = band.bounds[panel, member], panels.facts[start + panel, INVERSE]
        mask, mine, out = (
            band.masks[panel, member],
            band.facts[INVERSE, member],
            band.scores[panel * width :],
        )
        for lane in range(width):
            score = bounds[lane] / (mine + inverses[lane])
            score = score if score > 0 else np.float32(0)
            top = score if (score > top) & (score < math.inf) & (mask >> lane & 1 != 0) else top
            out[lane] = score if mask >> lane & 1 else np.float32(math.nan)
    return top  # type: ignore[return-value]


@shared
def _threshold(scores: HostArray, top: float, wanted: int) -> float:
    """A score that about `wanted` do not exceed."""
    low, high = np.float32(0), np.float32(top)
    for _ in range(12):
        middle, count = (low + high) * np.float32(0.5), np.int32(0)
        for place in range(len(scores)):
            count = np.int32(count + np.int32(scores[place] <= middle))
        low, high = (middle, high) if count < wanted else (low, middle)
        if wanted <= count <= wanted + wanted // 4:
            break
    return high  # type: ignore[return-value]


@shared
def _norm_of_sum(a: HostArray, b: HostArray, out: HostArray) -> float:
    square = np.float32(0)
    for column in range(len(out)):
        out[column] = value = a[column] + b[column]
        square += value * value
    return square  # type: ignore[return-value]


@cache
def make_scan(variant: Variant) -> Kernel:
    flag_block, height, width = make_flag_block(variant), variant.rows, variant.panel
    narrow_columns, bias = 4 * variant.stretch * variant.narrow, variant.bias

    def scan(
        sketches: Sketches,
        first: int,
        stop: int,
        panels: Panels,
        cells: HostArray,
        at_home: bool,
        both: bool,
        lists: Lists,
        means: Means,
        locks: HostArray,
        band: Band,
    ) -> int:
        """Compare a range of sketches with cells, and count the pairs that no ball ruled out.

        `at_home` takes each sketch only to its own cell, and otherwise only to the others. With
        `both`, which is not for the first, a pair is offered to the candidate's list too.
        """
        shift, shifted, rows, facts, members, bounds, masks, scores, flagged, flagged_bounds = band
        groups, pairs, wasted = facts[GROUP].view(np.int32), 0, 0
        for cell in cells:
            start, end = panels.starts[cell], panels.starts[cell + 1]
            their_reach, home, apart, filled = np.float32(0), -1, 0.0, 0
            for panel in range(start, end if both else start):
                for lane in range(width):
                    their_reach = max(their_reach, panels.facts[panel, REACH, lane])
            for index in range(first, stop):
                row = np.uint64(index)
                is_wanted = (sketches.homes[row] == cell) == at_home
                if is_wanted and sketches.groups[row] != panels.groups[cell]:
                    if sketches.homes[row] != home:
                        home, apart = sketches.homes[row], 0.0
                        here, there = panels.centers[home], panels.centers[cell]
                        for column in range(len(shift)):
                            shift[column] = gap = here[column] - there[column]
                            apart += gap * gap
                        apart = math.sqrt(apart)
                    known, reach = sketches.facts[row], reach_of(lists, sketches.lines[row])
                    limit = 2.0 * max(reach, their_reach) * (known[WEIGHT] + panels.inverses[cell])
                    limit = math.sqrt(max(limit - known[SPREAD], 0.0))
                    limit = 1.001 * (limit + known[ERROR] + panels.radii[cell]) + 2.0**-50
                    is_far = apart > limit + 1.001 * known[OFFSET] or (
                        limit * limit < _norm_of_sum(sketches.rows[row], shift, shifted) < WILD
                    )
                    if not is_far:
                        scale, square, error = round_row(
                            shifted, 127.0, narrow_columns, bias, rows[filled]
                        )
                        half = half_of(square, error + known[ERROR], known[SPREAD])
                        facts[SCALE, filled] = scale if half > -math.inf else 0.0
                        facts[HALF, filled], facts[INVERSE, filled] = half, known[WEIGHT]
                        facts[REACH, filled], members[filled] = reach, row
                        groups[filled] = sketches.groups[row]
                        filled += 1
                if filled < height and (filled == 0 or index < stop - 1):
                    continue
                for spare in range(filled, height):
                    facts[HALF, spare] = math.nan
                count = 0
                pairs += filled * (end - start) * width
                for panel in range(start, end):
                    words, theirs, at = (
                        panels.words[panel],
                        panels.facts[panel],
                        (panel - start) * at_home,
                    )
                    is_flagged = flag_block(
                        rows, words, panels.depth, facts, theirs, bounds[at], masks[at]
                    )
                    if at_home:
                        for member in range(0 if is_flagged else filled):
                            masks[at, member] = 0
                        continue
                    for member in range(filled if is_flagged else 0):
                        mask = masks[0, member]
                        while mask:
                            lane = trailing_zeros(mask)
                            mask &= mask - 1
                            flagged[count, 0], flagged[count, 1] = member, panel * width + lane
                            flagged_bounds[count] = bounds[0, member, lane]
                            _fetch(panels, means, panel * width + lane)
                            count += 1
                    if count >= WAITING or (count and panel == end - 1):
                        wasted += _settle(band, count, sketches, panels, both, lists, means, locks)
                        count = 0
                # At home the lowest bounds go first, and then few others are within reach.
                own = scores[: (end - start) * width]
                for member in range(filled if at_home else 0):
                    top = _score(band, panels, member, start, end)
                    low, high = -1.0, _threshold(own, top, lists.found.shape[1])
                    for _ in range(2):
                        count = 0
                        for place in range(len(own)):
                            flagged[count, 1] = place
                            count += (own[place] > low) & (own[place] <= high)
                        for entry in range(count):
                            at, lane = divmod(flagged[entry, 1], np.uint32(width))
                            flagged_bounds[entry] = bounds[at, member, lane]
                            flagged[entry, 0] = member
                            flagged[entry, 1] += start * width
                        wasted += _settle(band, count, sketches, panels, both, lists, means, locks)
                        low, high = high, 1.001 * facts[REACH, member]
                filled = 0
        lists.tallies[WASTED] += wasted
        return pairs

    return lean_jit(scan, reorder_sums=True)
