"""Binary heaps whose entries are rows of three keys and an item, all as floats."""

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.jit import shared

Entry = tuple[float, float, float, float]


@shared
def entry_at(heap: HostArray, place: int) -> Entry:
    row = np.uint64(place)
    return heap[row, 0], heap[row, 1], heap[row, 2], heap[row, 3]


@shared
def _precedes(a: Entry, b: Entry) -> bool:
    if a[0] != b[0]:
        return a[0] < b[0]
    return a[1] < b[1] or (a[1] == b[1] and a[2] < b[2])


@shared
def _put(heap: HostArray, place: int, entry: Entry) -> None:
    row = np.uint64(place)
    heap[row, 0], heap[row, 1], heap[row, 2], heap[row, 3] = entry


@shared
def push(heap: HostArray, length: int, entry: Entry) -> None:
    """The heap then has one more than `length`."""
    place = length
    while place and _precedes(entry, entry_at(heap, (place - 1) >> 1)):
        _put(heap, place, entry_at(heap, (place - 1) >> 1))
        place = (place - 1) >> 1
    _put(heap, place, entry)


@shared
def replace_top(heap: HostArray, length: int, entry: Entry) -> None:
    """The gap sinks to the bottom first, as the new entry mostly belongs there."""
    place = 0
    while 2 * place + 1 < length:
        child = 2 * place + 1
        child += child + 1 < length and _precedes(entry_at(heap, child + 1), entry_at(heap, child))
        _put(heap, place, entry_at(heap, child))
        place = child
    push(heap, place, entry)
