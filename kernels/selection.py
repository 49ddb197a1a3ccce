"""Keep the flagged items of an array, in their order: count by chunk, add up, then copy."""

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import shared


@shared
def count_flags(chunk: int, flags: DeviceArray, length: int, starts: DeviceArray) -> None:
    part, count = flags[chunk * length : (chunk + 1) * length], 0
    for place in range(len(part)):
        count += 1 if part[place] else 0
    starts[chunk + 1] = count


@shared
def add_up(_: int, starts: DeviceArray) -> None:
    starts[0] = 0
    for chunk in range(1, len(starts)):
        starts[chunk] += starts[chunk - 1]


@shared
def copy_flagged(
    chunk: int,
    flags: DeviceArray,
    length: int,
    starts: DeviceArray,
    items: DeviceArray,
    out: DeviceArray,
) -> None:
    place, item = starts[chunk], chunk * length
    while place < starts[chunk + 1]:
        # An item that is not flagged is overwritten by the next, which spares a branch.
        out[np.uint64(place)] = items[np.uint64(item)]
        place += 1 if flags[np.uint64(item)] else 0
        item += 1
