"""Search cells of rows that are rounded to 8 bits. docs/search.md proves the bounds.

Rows are *sketches*: no two lie farther apart than the means that they stand for. Each side of a
block is rounded around the centre of the candidates' cell, so the error follows the cell's size.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cpu.byte_block import (
    GROUP,
    HALF,
    INVERSE,
    REACH,
    SCALE,
    Variant,
    make_flag_block,
)
from gpuhc.kernels.cpu.offers import decide, gains, offer
from gpuhc.kernels.jit import Kernel, jit, lean_jit, shared
from gpuhc.kernels.means import Means
from gpuhc.kernels.nearest import WASTED, Lists, as_listed, audit, reach_of

# A gap g with an error e is bounded as (g + e)² <= (1 + SLACK) g² + (1 + 1 / SLACK) e².
SLACK = 1 / 32
# A row whose squared norm is not below this would overflow float32. It passes every test.
WILD = 2.0**110
# The columns of `Sketches.facts`.
ERROR, OFFSET, WEIGHT, SPREAD = range(4)
_F32 = np.float32


class Sketches(NamedTuple):
    """The rows of bands. In a search both ways, row i is the candidate at positions[i]."""

    slots: DeviceArray
    groups: DeviceArray
    lines: DeviceArray
    homes: DeviceArray  # its cell
    positions: DeviceArray
    rows: DeviceArray  # (rows, padded) float32, less the centre of its cell
    facts: DeviceArray  # (rows, 4) a bound on its error, its norm, its inverse and its spread


class Panels(NamedTuple):
    """The candidates. A position counts across the panels, and a cell has whole panels."""

    words: DeviceArray  # (panels, words and a line of sums for each stretch, candidates)
    facts: DeviceArray  # (panels, FACTS, candidates)
    slots: DeviceArray  # by position
    lines: DeviceArray  # by position
    starts: DeviceArray  # (cells + 1,) in panels
    centers: DeviceArray  # (cells, padded)
    radii: DeviceArray  # (cells,)
    inverses: DeviceArray  # (cells,) the largest in each
    groups: DeviceArray  # (cells,) the one group of all in it, or -1
    depth: int  # the words of a row
    # By slot, whole means in 8 bits, or (0, 0): a second test for the pairs that pass the first.
    whole: DeviceArray
    whole_facts: DeviceArray  # (slots, 4) scale, squared norm, error and spread


class Scratch(NamedTuple):
    shift: DeviceArray  # (padded,) float32
    row: DeviceArray  # (padded,) float32
    band: DeviceArray  # (band rows, padded) int8
    facts: DeviceArray  # (FACTS, band rows)
    members: DeviceArray  # (band rows,) each one's place among the sketches
    bounds: DeviceArray  # (band rows, panel)
    masks: DeviceArray  # (band rows,)


def _round_row(
    values: DeviceArray, most: float, narrow_columns: int, bias: int, out: DeviceArray
) -> tuple[float, float, float]:
    """Return the scale, the rounded row's squared norm, and a bound on its distance from `values`.

    No byte exceeds `most`. In every stretch of `narrow_columns`, unless that is 0, the columns
    that share half of a lane have a norm of at most 181, so no product of two leaves 16 bits.
    """
    bits, top = values.view(np.int32), np.int32(0)
    for column in range(len(values)):
        top = max(top, np.int32(bits[column] & 0x7FFFFFFF))
    scale = np.int32(top).view(_F32) / _F32(most)
    for first in range(0, len(values) if narrow_columns else 0, max(narrow_columns, 1)):
        part, both, odd = values[first : first + narrow_columns], _F32(0), _F32(0)
        for column in range(len(part)):
            square = part[column] * part[column]
            both += square
            odd += square if np.int32(column) & np.int32(2) else _F32(0)
        # Rounding adds at most 0.5 * sqrt(96) to a norm.
        scale = max(scale, np.sqrt(max(odd, both - odd)) / _F32(175.5))
    if not scale < 2.0**55:
        return 0.0, math.inf, math.inf
    scale = max(scale, _F32(2.0**-55))
    inverse, norm, error = _F32(1) / scale, np.int32(0), _F32(0)
    for column in range(len(values)):
        scaled = values[column] * inverse
        whole = np.rint(scaled)
        error += (scaled - whole) * (scaled - whole)
        digit = np.int32(whole)
        norm = np.int32(norm + digit * digit)
        out[column] = digit ^ bias
    size = np.float64(scale)
    return size, size * size * norm, size * (1.01 * math.sqrt(error) + 2.0**-20 * math.sqrt(norm))


round_row = jit(_round_row, reorder_sums=True, _nrt=False)


@shared
def half_of(norm: float, error: float, spread: float) -> float:
    """One side's term in a pair's test."""
    if not norm + error * error + spread < WILD:
        return -math.inf
    terms = (norm + (1.0 + SLACK) * spread) * (0.5 - 2.0**-20)
    return terms - (1.001 + 1.001 / SLACK) * error * error - 2.0**-100


@lean_jit
def round_rows(
    rows: DeviceArray,
    facts: DeviceArray,
    most: float,
    narrow_columns: int,
    out: DeviceArray,
    results: DeviceArray,
) -> None:
    """`results` gets each row's scale, squared norm, error and half."""
    for row in range(len(rows)):
        scale, norm, error = round_row(rows[row], most, narrow_columns, 0, out[row])
        error += facts[row, ERROR]
        half = half_of(norm, error, facts[row, SPREAD])
        results[row, 0], results[row, 1] = scale if half > -math.inf else 0.0, norm
        results[row, 2], results[row, 3] = error, half


@lean_jit
def place_rows(
    panels: Panels,
    positions: DeviceArray,
    digits: DeviceArray,
    stretch: int,
    narrow: bool,
    bias: int,
) -> None:
    """Write rounded rows into the panels, each stretch after the sums that undo the bands' bias."""
    for row in range(len(positions)):
        panel, lane = divmod(positions[row], panels.words.shape[2])
        values, words, line = digits[row], digits[row].view(np.int32), 0
        for first in range(0, panels.depth, stretch):
            low = high = 0
            for word in range(first, min(first + stretch, panels.depth)):
                panels.words[panel, line + 1 + word - first, lane] = words[word]
                low -= bias * (values[4 * word] + values[4 * word + 1])
                high -= bias * (values[4 * word + 2] + values[4 * word + 3])
            panels.words[panel, line, lane] = low & 0xFFFF | high << 16 if narrow else low + high
            line += stretch + 1


@lean_jit
def start_reaches(panels: Panels, lists: Lists) -> None:
    width = panels.facts.shape[2]
    for panel in range(len(panels.facts)):
        for lane in range(width):
            panels.facts[panel, REACH, lane] = reach_of(lists, panels.lines[panel * width + lane])


@shared
def _whole_gap(panels: Panels, a: int, b: int) -> float:
    """A lower bound on the squared gap between two means, or NaN."""
    mine, theirs, product = panels.whole[a], panels.whole[b], np.int32(0)
    for column in range(len(mine)):
        product = np.int32(product + np.int32(mine[column]) * np.int32(theirs[column]))
    facts, others = panels.whole_facts[a], panels.whole_facts[b]
    square = (facts[1] + others[1]) * (1.0 - 2.0**-40) - 2.0 * facts[0] * others[0] * product
    gap = math.sqrt(square) - facts[2] - others[2]
    return gap * gap if gap > 0.0 else 0.0


@cache
def make_scan(variant: Variant) -> Kernel:
    flag_block, height, width = make_flag_block(variant), variant.rows, variant.panel
    narrow_columns, bias = 4 * variant.stretch * variant.narrow, variant.bias

    def scan(
        sketches: Sketches,
        first: int,
        stop: int,
        panels: Panels,
        cells: DeviceArray,
        at_home: bool,
        both: bool,
        lists: Lists,
        means: Means,
        locks: DeviceArray,
        scratch: Scratch,
    ) -> int:
        """Compare a range of sketches with cells, and count the pairs that no ball ruled out.

        `at_home` takes each sketch only to its own cell, and otherwise only to the others.
        """
        shift, shifted, band, facts, members, bounds, masks = scratch
        band_groups, pairs, wasted = facts[GROUP].view(np.int32), 0, 0
        for cell in cells:
            start, end = panels.starts[cell], panels.starts[cell + 1]
            their_reach, home, apart, filled = _F32(0), -1, 0.0, 0
            for panel in range(start, end if both else start):
                for lane in range(width):
                    theirs = panels.facts[panel, REACH, lane]
                    their_reach = theirs if theirs > their_reach else their_reach
            for row in range(first, stop):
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
                    square = 2.0 * max(reach, their_reach) * (known[WEIGHT] + panels.inverses[cell])
                    limit = math.sqrt(max(square - known[SPREAD], 0.0))
                    limit = 1.001 * (limit + known[ERROR] + panels.radii[cell]) + 2.0**-50
                    if not apart > limit + 1.001 * known[OFFSET]:
                        values, norm = sketches.rows[row], _F32(0)
                        for column in range(len(shift)):
                            shifted[column] = value = values[column] + shift[column]
                            norm += value * value
                        if not limit * limit < norm < WILD:
                            scale, square, error = round_row(
                                shifted, 127.0, narrow_columns, bias, band[filled]
                            )
                            half = half_of(square, error + known[ERROR], known[SPREAD])
                            facts[SCALE, filled] = scale if half > -math.inf else 0.0
                            facts[HALF, filled], facts[INVERSE, filled] = half, known[WEIGHT]
                            facts[REACH, filled], members[filled] = reach, row
                            band_groups[filled] = sketches.groups[row]
                            filled += 1
                if filled < height and (filled == 0 or row < stop - 1):
                    continue
                for spare in range(filled, height):
                    facts[HALF, spare] = math.nan
                # Within a cell, a search both ways takes each pair from its earlier row.
                is_triangle = both and at_home
                opening = sketches.positions[members[0]] // width if is_triangle else start
                pairs += filled * (end - opening) * width
                for panel in range(opening, end):
                    their_facts = panels.facts[panel]
                    words = panels.words[panel]
                    if not flag_block(band, words, panels.depth, facts, their_facts, bounds, masks):
                        continue
                    for member in range(filled):
                        mask, mine = masks[member], members[member]
                        while mask:
                            lane = trailing_zeros(mask)
                            mask &= mask - 1
                            position = np.uint64(panel * width + lane)
                            if is_triangle and np.int64(position) <= sketches.positions[mine]:
                                continue
                            lane = np.uint64(lane)
                            inverses = facts[INVERSE, member] + their_facts[INVERSE, lane]
                            farther = max(facts[REACH, member], their_facts[REACH, lane])
                            if bounds[member, lane] > farther * inverses:
                                continue
                            a, b = sketches.slots[mine], panels.slots[position]
                            if len(panels.whole):
                                spreads = panels.whole_facts[a, 3] + panels.whole_facts[b, 3]
                                low = (_whole_gap(panels, a, b) + spreads) * (0.5 + 0.5 * SLACK)
                                if low > farther * inverses:
                                    continue
                            total = decide(means, a, b)
                            wasted += audit(lists, total, bounds[member, lane], inverses, farther)
                            distance = as_listed(lists, total, a, b)
                            if gains(lists, sketches.lines[mine], distance):
                                reach = offer(lists, locks, sketches.lines[mine], b, distance)
                                facts[REACH, member] = reach
                                if both:
                                    own, own_lane = divmod(
                                        np.uint32(sketches.positions[mine]), np.uint32(width)
                                    )
                                    panels.facts[own, REACH, own_lane] = reach
                            if both and gains(lists, panels.lines[position], distance):
                                reach = offer(lists, locks, panels.lines[position], a, distance)
                                their_facts[REACH, lane] = reach
                filled = 0
        lists.tallies[WASTED] += wasted
        return pairs

    return lean_jit(scan, reorder_sums=True)
