"""Filter an array without taking it off its device."""

import math

import numpy as np

from gpuhc.devices.interface import Device
from gpuhc.kernels import selection
from gpuhc.kernels.arrays import DeviceArray


def sort_by_label(
    device: Device, items: DeviceArray, labels: DeviceArray, last: int
) -> tuple[DeviceArray, list[int]]:
    """The items of the labels 1 to `last` in turn, and where each label ends. Labels are bytes."""
    length, labels = math.isqrt(len(labels)) + 1, labels.view(np.uint8)
    chunks = -(-len(labels) // length)
    starts, ends = device.empty((last, chunks), np.int32), device.empty((last,), np.int32)
    device.for_each(selection.count_labels, chunks, labels, length, starts, cost=last * length / 4)
    device.for_each(selection.add_up, 1, starts, ends)
    stops = device.download(ends).tolist()
    out = device.empty((stops[-1],), items.dtype)
    if len(out):
        arguments = labels, length, starts, items, out
        device.for_each(selection.copy_labelled, chunks, *arguments, cost=2 * last * length)
    return out, stops


def select(device: Device, items: DeviceArray, flags: DeviceArray) -> DeviceArray:
    """items[flags], in order. Only their number comes back to the host."""
    return sort_by_label(device, items, flags, 1)[0]
