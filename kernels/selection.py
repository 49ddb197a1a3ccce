"""Sort items by a small label and keep their order: count by chunk, add up, then copy.

Items of label 0 are dropped. `starts` has an entry for each other label and each chunk.
"""

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import shared


@shared
def count_labels(chunk: int, labels: DeviceArray, length: int, starts: DeviceArray) -> None:
    part = labels[chunk * length : (chunk + 1) * length]
    for kind in range(len(starts)):
        count = 0
        for place in range(len(part)):
            count += 1 if part[place] == kind + 1 else 0
        starts[kind, chunk] = count


@shared
def add_up(_: int, starts: DeviceArray, stops: DeviceArray) -> None:
    total = 0
    for kind in range(len(starts)):
        for chunk in range(starts.shape[1]):
            starts[kind, chunk], total = total, total + starts[kind, chunk]
        stops[kind] = total


@shared
def copy_labelled(
    chunk: int,
    labels: DeviceArray,
    length: int,
    starts: DeviceArray,
    items: DeviceArray,
    out: DeviceArray,
) -> None:
    for kind in range(len(starts)):
        place, item = starts[kind, chunk], chunk * length
        last = chunk + 1 == starts.shape[1]
        stop = starts[kind, chunk + 1] if not last else len(out)
        stop = starts[kind + 1, 0] if last and kind + 1 < len(starts) else stop
        while place < stop:
            # An item of another label is overwritten by the next, which spares a branch.
            out[np.uint64(place)] = items[np.uint64(item)]
            place += 1 if labels[np.uint64(item)] == kind + 1 else 0
            item += 1
