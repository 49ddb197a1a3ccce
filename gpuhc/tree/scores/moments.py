"""Closed forms: where a distance is a squared gap, a group is its mass, mean and scatter."""

from collections.abc import Callable

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.partition import LeafGroups
from gpuhc.tree.scores.pairs import Pairs

# Cells that are worked on at a time, so that they stay in the processor's cache.
_CACHED_CELLS = 1 << 17


def add_by_group(out: HostArray, rows: HostArray, owners: HostArray, weights: HostArray) -> None:
    """Add each row, times its weight, to out[its owner]. `owners` is sorted."""
    from scipy import sparse

    first, stop = owners[0], owners[-1] + 1
    starts = owners.searchsorted(np.arange(first, stop + 1))
    out[first:stop] += sparse.csr_array((weights, np.arange(len(rows)), starts)) @ rows


class Moments:
    def __init__(self, pairs: Pairs, groups: LeafGroups) -> None:
        self._pairs, take = pairs, pairs.coordinates
        leaves, starts, shares = groups
        owners, self.masses = groups.owners, groups.masses
        # From a member, so that identical rows have exactly their own mean and no scatter.
        self.means = take(leaves[starts[:-1]])
        offsets, parts = np.zeros_like(self.means), self._parts(len(leaves))
        for part in parts:
            gaps = take(leaves[part])
            gaps -= self.means[owners[part]]
            add_by_group(offsets, gaps, owners[part], shares[part])
        offsets /= self.masses[:, None]
        self.means += offsets
        # Each leaf's squared gap to its group's mean.
        self.own_squares = np.empty(len(leaves))
        for part in parts:
            gaps = take(leaves[part])
            gaps -= self.means[owners[part]]
            self.own_squares[part] = np.einsum("ij,ij->i", gaps, gaps)
        self.scatters = np.bincount(owners, self.own_squares * shares, groups.n_groups)

    def sums(self, leaves: HostArray) -> HostArray:
        """(groups, leaves): the weighted sums of the squared gaps."""
        out = np.empty((len(self.means), len(leaves)))

        def work(part: slice) -> None:
            out[:, part] = self.sums_to(leaves[part], slice(None))

        self._pairs.call.each(work, self._parts(len(leaves)))
        return out

    def sums_to(self, leaves: HostArray, groups: HostArray | slice) -> HostArray:
        """`sums` for some of the groups, on the calling thread."""
        from scipy.spatial.distance import cdist

        squares = cdist(self.means[groups], self._pairs.coordinates(leaves), "sqeuclidean")
        return squares * self.masses[groups, None] + self.scatters[groups, None]

    def nearest(self, leaves: HostArray, own: HostArray, count: int) -> HostArray:
        """(leaves, count): the groups with the least mean squared gap, but a leaf's `own`."""
        center = np.median(self.means[:: len(self.means) // 64 + 1], axis=0)
        means, out = self.means - center, np.empty((len(leaves), count), np.int64)
        halves = (np.einsum("ij,ij->i", means, means) + self.scatters / self.masses) / 2
        for part in self._pairs.parts(len(leaves), max(means.shape)):
            gaps = halves - (self._pairs.coordinates(leaves[part]) - center) @ means.T
            gaps[np.arange(len(gaps)), own[part]] = np.inf
            out[part] = np.argpartition(gaps, count - 1, axis=1)[:, :count]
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

    def _parts(self, count: int) -> list[slice]:
        step = max(min(self._pairs.cells, _CACHED_CELLS) // self.means.shape[1], 1)
        return [slice(start, start + step) for start in range(0, count, step)]


def sums_of_powers(
    pairs: Pairs, members: LeafGroups, power: int
) -> Callable[[HostArray], HostArray]:
    """A function from rows to (groups, rows): the weighted sums of this power of the distances."""
    if pairs.coordinate_power == power:
        return Moments(pairs, members).sums
    return lambda rows: pairs.sums(rows, members)[power - 1]
