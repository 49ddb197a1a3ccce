"""Per-row work on the input, before any distance. Each function is one item of `for_each`."""

import math

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import shared

_EPSILON = 2.0**-52


@shared
def inspect_row(row: int, rows: DeviceArray, allow_gaps: bool, out: DeviceArray) -> None:
    """Record the least and greatest magnitude but 0. A NaN that is not allowed counts as inf."""
    least, largest, missing = math.inf, 0.0, False
    for column in range(rows.shape[1]):
        value = abs(np.float64(rows[row, column]))
        least = value if 0.0 < value < least else least
        largest = value if value > largest else largest
        missing |= math.isnan(value)
    out[0, row], out[1, row] = least, math.inf if missing and not allow_gaps else largest


@shared
def scale_row(row: int, rows: DeviceArray, exponent: np.int32, out: DeviceArray) -> None:
    for column in range(rows.shape[1]):
        out[row, column] = math.ldexp(np.float64(rows[row, column]), int(exponent))


@shared
def invert_norm(row: int, rows: DeviceArray, out: DeviceArray) -> None:
    squares = 0.0
    for column in range(rows.shape[1]):
        value = np.float64(rows[row, column])
        squares += value * value
    out[row] = 1.0 / math.sqrt(squares)


# A transform fills a row of `out`, and sets `rejected` where the metric is undefined on the row.


@shared
def _normalize(values: DeviceArray, origin: float, centered: bool, out: DeviceArray) -> float:
    """Write the unit vector along `values - origin`, and return its largest magnitude."""
    top = 0.0
    for column in range(len(values)):
        top = max(top, abs(values[column] - origin))
    if top == 0.0:
        return top
    total = 0.0
    for column in range(len(values)):
        out[column] = (values[column] - origin) / top
        total += out[column]
    mean = total / len(values) if centered else 0.0
    squares = 0.0
    for column in range(len(values)):
        out[column] -= mean
        squares += out[column] * out[column]
    norm = math.sqrt(squares)
    for column in range(len(values)):
        out[column] /= norm
    return top


@shared
def to_unit(row: int, rows: DeviceArray, out: DeviceArray, rejected: DeviceArray) -> None:
    rejected[row] = _normalize(rows[row], 0.0, False, out[row]) == 0.0


@shared
def to_centered_unit(row: int, rows: DeviceArray, out: DeviceArray, rejected: DeviceArray) -> None:
    origin = rows[row, 0]
    # A row that varies only in its last bit is constant: its direction would be noise.
    rejected[row] = _normalize(rows[row], origin, True, out[row]) <= _EPSILON * abs(origin)


@shared
def to_shares(row: int, rows: DeviceArray, out: DeviceArray, rejected: DeviceArray) -> None:
    total = lowest = 0.0
    for column in range(rows.shape[1]):
        total += rows[row, column]
        lowest = min(lowest, rows[row, column])
    rejected[row] = lowest < 0.0 or total == 0.0
    for column in range(rows.shape[1]):
        out[row, column] = rows[row, column] / total


@shared
def to_sphere(row: int, rows: DeviceArray, out: DeviceArray, rejected: DeviceArray) -> None:
    latitude, longitude = rows[row, 0], rows[row, 1]
    rejected[row] = abs(latitude) > 0.5 * math.pi + 1e-6 or abs(longitude) > 2 * math.pi + 1e-6
    out[row, 0] = math.cos(latitude) * math.cos(longitude)
    out[row, 1] = math.cos(latitude) * math.sin(longitude)
    out[row, 2] = math.sin(latitude)


@shared
def to_bits(row: int, rows: DeviceArray, out: DeviceArray, rejected: DeviceArray) -> None:
    rejected[row] = False
    for word in range(out.shape[1]):
        values = rows[row, 64 * word : 64 * word + 64]
        bits = np.uint64(0)
        for bit in range(len(values)):
            bits |= np.uint64(values[bit] != 0.0) << np.uint64(bit)
        out[row, word] = bits


# Identical rows are found on their bits. `zero` is a word that counts as 0: a float's -0.


@shared
def hash_row(row: int, words: DeviceArray, zero: np.uint64, hashes: DeviceArray) -> None:
    mixed = np.uint64(0)
    for column in range(words.shape[1]):
        word = np.uint64(words[row, column])
        mixed ^= np.uint64(0) if word == zero else word
        for _ in range(2):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    hashes[row] = mixed


@shared
def confirm_twin(row: int, words: DeviceArray, zero: np.uint64, twins: DeviceArray) -> None:
    """Equal hashes only suggest a twin: a row that differs from it stands alone."""
    twin = twins[row]
    for column in range(words.shape[1] if twin != row else 0):
        a, b = np.uint64(words[row, column]), np.uint64(words[twin, column])
        if a != b and (a | b) != zero:
            twins[row] = row


@shared
def take_row(row: int, rows: DeviceArray, chosen: DeviceArray, out: DeviceArray) -> None:
    source = chosen[row]
    for column in range(rows.shape[1]):
        out[row, column] = rows[source, column]


@shared
def scatter(item: int, values: DeviceArray, places: DeviceArray, out: DeviceArray) -> None:
    out[places[item]] = values[item]
