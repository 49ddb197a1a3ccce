"""Rows rounded to 8 bits, each with a bound on its error. docs/search.md has the proofs.

Rows are *sketches*: no two lie farther apart than the means that they stand for.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.cpu.intrinsics import never_inline
from gpuhc.kernels.jit import lean_jit, shared

# A gap g with an error e is bounded as (g + e)² <= (1 + SLACK) g² + (1 + 1 / SLACK) e².
SLACK = 1 / 32
# A row whose squared norm is not below this would overflow float32. It passes every test.
WILD = 2.0**110
# The columns of `Sketches.facts`.
ERROR, OFFSET, WEIGHT, SPREAD = range(4)
_F32 = np.float32


class Sketches(NamedTuple):
    """The rows of bands. In a search both ways, row i is the candidate at positions[i]."""

    slots: HostArray
    groups: HostArray
    lines: HostArray
    homes: HostArray  # its cell
    positions: HostArray
    rows: HostArray  # (rows, padded) float32, less the centre of its cell
    facts: HostArray  # (rows, 4) a bound on its error, its norm, its inverse and its spread


class Panels(NamedTuple):
    """The candidates. A position counts across the panels, and a cell has whole panels."""

    words: HostArray  # (panels, words and a line of sums for each stretch, candidates)
    facts: HostArray  # (panels, FACTS, candidates)
    slots: HostArray  # by position
    lines: HostArray  # by position
    starts: HostArray  # (cells + 1,) in panels
    centers: HostArray  # (cells, padded)
    radii: HostArray  # (cells,)
    inverses: HostArray  # (cells,) the largest in each
    groups: HostArray  # (cells,) the one group of all in it, or -1
    depth: int  # the words of a row
    # By slot, whole means in 8 bits, or (0, 0): a second test for the pairs that pass the first.
    whole: HostArray
    whole_facts: HostArray  # (slots, 4) scale, squared norm, error and spread


@partial(lean_jit, reorder_sums=True)
def round_row(
    values: HostArray, most: float, narrow_columns: int, bias: int, out: HostArray
) -> tuple[float, float, float]:
    """Return the scale, the rounded row's squared norm, and a bound on its distance from `values`.

    No byte exceeds `most`. In every stretch of `narrow_columns`, unless that is 0, the columns
    that share half of a lane have a norm of at most 181, so no product of two leaves 16 bits.
    """
    never_inline()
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


@shared
def half_of(norm: float, error: float, spread: float) -> float:
    """One side's term in a pair's test."""
    if not norm + error * error + spread < WILD:
        return -math.inf
    terms = (norm + (1.0 + SLACK) * spread) * (0.5 - 2.0**-20)
    return terms - (1.001 + 1.001 / SLACK) * error * error - 2.0**-100


@lean_jit
def round_rows(
    rows: HostArray,
    facts: HostArray,
    most: float,
    narrow_columns: int,
    out: HostArray,
    results: HostArray,
) -> None:
    """`results` gets each row's scale, squared norm, error and half."""
    for row in range(len(rows)):
        scale, norm, error = round_row(rows[row], most, narrow_columns, 0, out[row])
        error += facts[row, ERROR]
        half = half_of(norm, error, facts[row, SPREAD])
        scale, error = (scale, error) if half > -math.inf else (0.0, math.inf)
        results[row, 0], results[row, 1], results[row, 2], results[row, 3] = (
            scale,
            norm,
            error,
            half,
        )
