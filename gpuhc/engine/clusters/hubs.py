"""Remember a large cluster's distance to every point.

A hub absorbs its neighbours one by one, and after each merge many clusters ask for their distance
to it. From all its members each time, that would be cubic.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuhc.devices.kernels import Piece
from gpuhc.distances.groups import cut_pieces, fold_pieces
from gpuhc.distances.source import Source, slots_up_to
from gpuhc.kernels.arrays import HostArray


def few(count: int) -> int:
    """So many members are cheaper to measure directly than by a pass over all `count` points."""
    return math.isqrt(count) // 2


class _Row(NamedTuple):
    members: int
    values: HostArray  # (n,) the mean or the largest distance from those members to each point


class HubRows:
    """A row is kept under the slot of the cluster that it was made for.

    That cluster's members stay side by side, from its slot on, in the list of any later union, and
    their shares keep their proportions. So a row stays good for its part of the union.
    """

    def __init__(self, source: Source, largest: bool, most_rows: int) -> None:
        self.source, self.largest, self.most_rows = source, largest, max(most_rows, 1)
        self._rows: dict[int, _Row] = {}
        self._has_row = np.zeros(source.count, np.bool_)

    def distances(self, members: HostArray, shares: HostArray, points: HostArray) -> HostArray:
        """From the cluster with these members to each of `points`."""
        count, is_new, known = self.source.count, np.ones(len(members), np.bool_), []
        for start in np.flatnonzero(self._has_row[members]):
            row = self._rows[members[start]]
            is_new[start : start + row.members] = False
            known.append((shares[start : start + row.members].sum(), row.values))
        renew = np.count_nonzero(is_new) > few(count) or 2 * len(points) > count
        wanted = slots_up_to(count) if renew else points
        values = self._measure(members[is_new], shares[is_new], wanted)
        for share, old in known:
            values = (
                np.maximum(values, old[wanted]) if self.largest else values + share * old[wanted]
            )
        if not renew:
            return values
        self._keep(members, values)
        return values[points]

    def _keep(self, members: HostArray, values: HostArray) -> None:
        for slot in members[self._has_row[members]]:
            self._forget(slot)
        if len(self._rows) == self.most_rows:
            self._forget(min(self._rows, key=lambda slot: self._rows[slot].members))
        self._rows[members[0]], self._has_row[members[0]] = _Row(len(members), values), True

    def _forget(self, slot: int) -> None:
        del self._rows[slot]
        self._has_row[slot] = False

    def _measure(self, members: HostArray, shares: HostArray, points: HostArray) -> HostArray:
        source, device = self.source, self.source.device
        values = np.full(len(points), -np.inf if self.largest else 0.0)
        if not len(members):
            return values
        rows = cut_pieces(source, members, np.array([0, len(members)]), shares)

        def work(piece: Piece) -> None:
            out = device.scratch("hub", (1, len(piece.shares)), np.float64)
            fold_pieces(source, rows, [piece._replace(first_group=0)], self.largest, out)
            values[piece.first_group :][: len(piece.shares)] = device.download(out)[0]

        source.call.each(
            work, cut_pieces(source, points, np.arange(len(points) + 1), np.ones(len(points)))
        )
        return values
