"""Identical rows, which a tree can treat as one weighted point."""

import numpy as np

from gpuhc.devices.interface import Device, in_ranges
from gpuhc.kernels import rows
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.host.merges import match_hashes

# Rows are matched in this many separate tables, which threads can fill at once.
_TABLES, _ROWS_A_TABLE = 16, 100_000


def find_twins(device: Device, values: DeviceArray) -> HostArray | None:
    """Each row's first identical row, or None where too few rows repeat to be worth a copy."""
    count, columns = values.shape
    words = values.view(f"u{values.dtype.itemsize}")
    zero = np.uint64(1 << 8 * values.dtype.itemsize - 1 if values.dtype.kind == "f" else 0)
    held = device.empty((count,), np.uint64)
    device.for_each(rows.hash_row, count, words, zero, held, cost=4 * columns)
    hashes, twins, repeats = device.download(held), np.empty(count, np.int32), []
    tables = min(count // _ROWS_A_TABLE + 1, device.threads, _TABLES)

    def match(number: int, _: int) -> None:
        repeats.append(match_hashes(hashes, number, tables, twins))

    in_ranges(device, match, tables, cost=np.inf)
    # Left in, a group of twins costs a merge for each row and a tie for each pair.
    if not sum(repeats) or np.square(np.bincount(twins)).sum() < count * (1 + columns / 1000):
        return None
    held = device.upload(twins)
    device.for_each(rows.confirm_twin, count, words, zero, held, cost=columns)
    return device.download(held)
