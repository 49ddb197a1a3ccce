"""Filter an array without taking it off its device."""

import math

import numpy as np

from gpuhc.devices.interface import Device
from gpuhc.kernels import selection
from gpuhc.kernels.arrays import DeviceArray


def select(device: Device, items: DeviceArray, flags: DeviceArray) -> DeviceArray:
    """items[flags], in order. Only their number comes back to the host."""
    length = math.isqrt(len(flags)) + 1
    chunks = -(-len(flags) // length)
    starts = device.empty((chunks + 1,), np.int32)
    device.for_each(selection.count_flags, chunks, flags, length, starts, cost=length / 4)
    device.for_each(selection.add_up, 1, starts)
    out = device.empty((int(device.download(starts[chunks:])[0]),), items.dtype)
    if len(out):
        arguments = flags, length, starts, items, out
        device.for_each(selection.copy_flagged, chunks, *arguments, cost=2 * length)
    return out
