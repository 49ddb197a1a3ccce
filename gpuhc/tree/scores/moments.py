"""Closed forms: where a distance is a squared gap, a group is its mass, mean and scatter."""

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.scores.pairs import LeafGroups, Pairs


class Moments:
    def __init__(self, pairs: Pairs, groups: LeafGroups) -> None:
        self._pairs, self._take = pairs, pairs.coordinates()
        leaves, starts, shares = groups
        owners = np.repeat(np.arange(groups.n_groups), np.diff(starts))
        self.masses = np.add.reduceat(shares.astype(np.float64), starts[:-1])
        # From a member, so that identical rows have exactly their own mean and no scatter.
        anchors = self._take(leaves[starts[:-1]])
        offsets, self.scatters = np.zeros_like(anchors), np.zeros(groups.n_groups)
        for part in pairs.parts(len(leaves), anchors.shape[1]):
            gaps = self._take(leaves[part]) - anchors[owners[part]]
            gaps *= shares[part, None]
            present, firsts = np.unique(owners[part], return_index=True)
            offsets[present] += np.add.reduceat(gaps, firsts)
        self.means = anchors + offsets / self.masses[:, None]
        for part in pairs.parts(len(leaves), anchors.shape[1]):
            gaps = self._take(leaves[part]) - self.means[owners[part]]
            squares = np.einsum("ij,ij->i", gaps, gaps) * shares[part]
            self.scatters += np.bincount(owners[part], squares, groups.n_groups)

    def sums(self, leaves: HostArray) -> HostArray:
        """(groups, leaves): the weighted sums of the squared gaps."""
        from scipy.spatial.distance import cdist

        out = np.empty((len(self.means), len(leaves)))
        step = max(min(self._pairs.cells, 1 << 16) // self.means.shape[1], 1)

        def work(start: int) -> None:
            part = slice(start, start + step)
            out[:, part] = cdist(self.means, self._take(leaves[part]), "sqeuclidean")

        self._pairs.call.each(work, range(0, len(leaves), step))
        out *= self.masses[:, None]
        out += self.scatters[:, None]
        return out

    def merge(self, left: int, right: int) -> float:
        """Put the group `right` into `left`, and return what that adds to the total scatter."""
        gap = self.means[right] - self.means[left]
        share = self.masses[right] / (self.masses[left] + self.masses[right])
        added = float(self.masses[left] * share * np.square(gap).sum())
        self.means[left] += share * gap
        self.masses[left] += self.masses[right]
        self.scatters[left] += self.scatters[right] + added
        return added
