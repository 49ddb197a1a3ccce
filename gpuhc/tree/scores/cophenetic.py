"""The correlation between the distances and the heights at which pairs meet."""

import math

import numpy as np

from gpuhc.devices.workers import in_shares
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.tree.folds import fold_cophenetic
from gpuhc.tree.scores.pairs import Pairs
from gpuhc.tree.topology import Topology

# Values whose variance is below this, in units of the largest, differ only by rounding.
_CONSTANT = 1e-28


def correlate(
    pairs: Pairs, topology: Topology, leaves: HostArray, shares: HostArray, weights: HostArray
) -> float:
    """`leaves` are in leaf order. Each stands for the mass in `shares`, and weighs `weights`."""
    n = topology.n_leaves
    present = np.zeros(n)
    present[leaves] = shares
    met = topology.masses(present)[topology.children].prod(axis=1)
    # The copies of a repeated row meet at height 0, and lie at distance 0.
    copies = (shares * np.maximum(weights - 1, 0)).sum() / 2
    count = met.sum() + copies
    heights = topology.heights[n:] / topology.levels[topology.root]
    mean = (met * heights).sum() / count
    heights -= mean
    spread = (met * heights**2).sum() + copies * mean**2

    # Sums around a value near the mean do not cancel.
    first, second = np.random.default_rng(0).choice(leaves, (2, min(len(leaves), 64) + 1))
    apart = first != second
    shift = float(np.median(pairs.between(first, second)[apart])) if apart.any() else 0.0
    by_leaf = _sums(pairs, topology, leaves, shares, heights, shift)
    plain, squares, products = (by_leaf * shares[:, None]).sum(axis=0)
    plain -= copies * shift
    squares += copies * shift**2 - plain**2 / count
    products += copies * shift * mean
    if min(squares, spread) <= _CONSTANT * count:
        return math.nan
    return float(np.clip(products / math.sqrt(squares) / math.sqrt(spread), -1, 1))


@in_shares(lambda _shape, leaves, *_: (len(leaves) ** 2 / 2, 3 * len(leaves)))
def _sums(
    pairs: Pairs,
    topology: Topology,
    leaves: HostArray,
    shares: HostArray,
    heights: HostArray,
    shift: float,
) -> HostArray:
    device, positions = pairs.device, topology.starts[leaves]
    junctions = np.zeros(topology.n_leaves, np.int64)  # The merge just before each position.
    junctions[topology.starts[topology.children[:, 1]]] = np.arange(topology.n_leaves - 1)
    before = np.maximum.reduceat(junctions[: positions[-1] + 1], np.append(0, positions[:-1] + 1))

    def joins(merges: HostArray) -> DeviceArray:
        return device.upload(np.stack([merges, heights[merges]]), np.float64)

    blocks = pairs.blocks(leaves)
    runs = [slice(block.start, block.start + len(block.slots)) for block in blocks]
    since_start = [joins(np.maximum.accumulate(before[run])) for run in runs]
    latest = np.array([before[run].max() for run in runs])
    held_shares = device.upload(shares, np.float64)
    out = device.zeros((len(leaves), 3), np.float64)

    def work(row: int, column: int) -> None:
        if column < row:
            return
        own, between = before[runs[row]], latest[row + 1 : column].max(initial=0)
        until_end = np.maximum.accumulate(np.append(own[1:], between)[::-1])[::-1]
        sides = joins(until_end), joins(own) if column == row else since_start[column]
        tile = pairs.tile(blocks[row], blocks[column])
        arguments = tile, column == row, *sides, held_shares[runs[column]], pairs.scale, shift
        device.for_each(fold_cophenetic, len(tile), *arguments, out[runs[row]], cost=len(own))

    pairs.each_row(work, range(len(blocks)), range(len(blocks)))
    return device.download(out)
