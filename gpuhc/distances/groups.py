"""Sums and maxima of distances between groups of points, tile by tile."""

import numpy as np

from gpuhc.devices.kernels import Piece
from gpuhc.distances.source import Source, tile_pairs
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.cells import set_cell


def cut_pieces(
    source: Source, points: HostArray, starts: HostArray, shares: HostArray
) -> list[Piece]:
    """Cut points that are sorted by group into the sides of tiles. No group may be empty.

    Group g is points[starts[g] : starts[g + 1]], and `shares` weighs each point in a sum.
    """
    device, pieces = source.device, []
    for block in source.blocks(points, side=source.side):
        start, stop = block.start, block.start + len(block.slots)
        first, last = np.searchsorted(starts, (start + 1, stop)).tolist()
        within = (starts[first - 1 : last + 1].clip(start, stop) - start).astype(np.int32)
        held = device.upload(within), device.upload(shares[start:stop])
        pieces.append(Piece(block, *held, first - 1))
    return pieces


def stripe_pieces(
    source: Source, points: HostArray, starts: HostArray, shares: HostArray
) -> tuple[list[Piece], HostArray]:
    """As `cut_pieces`, but a piece has points that lie together in the source, of every group.

    Also returns the order in which the pieces hold `points`.
    """
    device, side, count = source.device, source.side, len(starts) - 1
    groups, order = np.repeat(np.arange(count), np.diff(starts)), points.argsort()
    order = order[np.lexsort((groups[order], np.arange(len(order)) // side))]
    pieces = []
    for block in source.blocks(points[order], side=side):
        part = order[block.start : block.start + side]
        within = np.searchsorted(groups[part], np.arange(count + 1)).astype(np.int32)
        pieces.append(Piece(block, device.upload(within), device.upload(shares[part]), 0))
    return pieces, order


def fold_pieces(
    source: Source, rows: list[Piece], columns: list[Piece], largest: bool, out: DeviceArray
) -> None:
    """Fill out[a, b] with the weighted sum, or the largest, of the distances from group a to b."""
    source.device.for_cells(set_cell, out.shape, out, -np.inf if largest else 0.0)
    tiles = tile_pairs(rows, columns)
    source.call.each(lambda pair: source.fold_tile(*pair, largest, out), tiles, in_order=True)


def group_blocks(starts: HostArray, side: int) -> list[tuple[int, int]]:
    """Runs of groups that hold at most `side` points together, or are one larger group."""
    runs, first = [], 0
    while first < len(starts) - 1:
        stop = max(int(np.searchsorted(starts, starts[first] + side, "right")) - 1, first + 1)
        runs.append((first, stop))
        first = stop
    return runs
