"""Clusters as a size, a mean and a spread, from which their distances follow."""

import math

import numpy as np

from gpuhc.distances.dense import DenseRows
from gpuhc.distances.source import slots_up_to
from gpuhc.engine.neighbors.kdtree import try_kdtree
from gpuhc.engine.neighbors.shortlist import ProductIndex
from gpuhc.engine.neighbors.tiles import Effort, Neighbors
from gpuhc.kernels import means
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.formulas import AS_IS


class ClusterMeans(DenseRows):
    """Its distances are squared. `kind` says how they follow from the gap between two means."""

    def __init__(
        self, points: DenseRows, sizes: HostArray, kind: int, halves: bool, spare_slots: int = 0
    ) -> None:
        """Each spare slot comes after the points', and owns one of the last rows of offsets."""
        super().__init__(points.call, points.values, points.formula, points.scales)
        device, count = self.device, self.count
        self.ending, self.halves, self.center = AS_IS, halves, points.center
        places = np.zeros((count + spare_slots, 2), np.int32)
        places[:count, 0] = slots_up_to(count)
        masses = np.append(sizes, np.ones(spare_slots))
        self.means = points.means._replace(
            places=device.upload(places),
            # A new row is needed only where two single points merge.
            offsets=device.zeros((1 + count // 2 + spare_slots, self.columns), np.float64),
            used=device.zeros((1,), np.int32),
            sizes=device.upload(masses),
            traits=device.upload(masses * (kind != means.WITH_SPREAD)),
            kind=kind,
        )
        self._index: ProductIndex | None = None
        self.origin = ClusterMeans, (points, sizes, kind, halves)
        # The merges, for workers to repeat.
        self.log = [np.empty((2, 0), np.int32)]

    @property
    def needs_product(self) -> bool:
        return True

    def pairs(self, first: HostArray, second: HostArray) -> HostArray:
        return self.device.download(self.distances(*map(self.device.upload, (first, second))))

    def merge(self, kept: HostArray, gone: HostArray) -> None:
        """The merges may build on each other, in this order."""
        device = self.device
        if self._index is not None:
            self._index.note_merges(kept, gone)
        if self.call.workers is not None:
            self.log.append(np.stack([kept, gone]))
        pairs = device.upload(kept), device.upload(gone)
        device.for_each(means.merge_in_order, 1, self.means, *pairs, self.halves)

    def as_points(self) -> tuple[DenseRows, float]:
        """The means as plain rows, and a bound on what that rounding does to a distance."""
        device = self.device
        values = device.empty(self.values.shape, np.float64)
        facts = device.empty((2, self.count), np.float64)
        self.pack(device.upload(slots_up_to(self.count)), 1.0, values, facts)
        slack = 2.0**-44 * math.sqrt(self.columns * device.download(facts)[0].max())
        points = DenseRows(self.call, values, self.formula)
        points.origin = _means_of, (self,)
        return points, slack

    def search(
        self, queries: HostArray, alive: HostArray, width: int, stalled: bool
    ) -> tuple[Neighbors, bool]:
        if self._index is None:
            tree = try_kdtree(self, alive, width)
            if tree is not None:
                return tree.nearest(queries, width), True
            self._index = ProductIndex(self, alive)
        if stalled:
            return self._index.nearest(queries, width), True
        return self._index.nearest_bounds(queries, width)

    def matrix_cost(self, alive: int) -> float:
        return alive * alive * (0.013 * self.columns + 7)

    def lists_cost(self, alive: int, effort: Effort) -> float:
        cost = effort.queries * (alive * (0.012 * self.columns + 0.3) + 10_000)
        return cost + effort.measures * (1000 + 1.5 * self.columns) + effort.sweeps * 100_000

    def end_searches(self) -> None:
        self._index = None


def _means_of(summaries: ClusterMeans) -> DenseRows:
    return summaries.as_points()[0]
