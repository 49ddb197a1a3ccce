"""Clusters whose distance needs their members, and is bounded from below by their means'."""

from abc import abstractmethod

from gpuhc.distances.methods import Method
from gpuhc.distances.source import Source
from gpuhc.engine.clusters.means import ClusterMeans
from gpuhc.engine.neighbors.index import Neighbors, open_index
from gpuhc.kernels import cells
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.formulas import AS_IS, unfinish
from gpuhc.kernels.means import GAP_ALONE, WITH_SPREAD

# What rounding may add to a bound, as a share of it.
_ROUNDING = 1e-12


class BoundedClusters(Source):
    """Under a norm, no mean or largest distance is below the distance between the means."""

    def __init__(self, source: Source, sizes: HostArray, method: Method, with_means: bool) -> None:
        super().__init__(source.call, source.count, source.columns)
        self.source, self.merged = source, 0
        self._means: ClusterMeans | None = None
        points = source.dense_rows
        if with_means:
            # The largest squared distance is also at least their mean, which the spreads give.
            kind = (
                WITH_SPREAD if method.uses_order_only and points.formula.is_squared else GAP_ALONE
            )
            self._means = ClusterMeans(points, sizes, kind, method.halves)

    @abstractmethod
    def distances(self, first: DeviceArray, second: DeviceArray) -> DeviceArray: ...

    def pairs(self, first: HostArray, second: HostArray) -> HostArray:
        return self.device.download(self.distances(*map(self.device.upload, (first, second))))

    def merge(self, kept: DeviceArray, gone: DeviceArray, of_points: int | None) -> None:
        self.merged += len(kept)
        if self._means is not None:
            self._means.merge(kept, gone, of_points)

    def search(
        self, queries: DeviceArray, alive: DeviceArray, width: int, ceiling: float, stalled: bool
    ) -> tuple[Neighbors, bool]:
        if not self.merged:
            return open_index(self.source, alive, width, ceiling).nearest(queries, width), True
        if self._means is None or stalled:
            return self.search_members(queries, alive, width, ceiling), True
        if self._means.formula.is_squared:
            ending, slack = self.source.ending, 0.0
            reach = unfinish(ending, ceiling * (1 + 4 * _ROUNDING))
            neighbors, _ = self._means.search(queries, alive, width, reach, stalled)
        else:
            ending, (centers, slack) = AS_IS, self._means.as_points()
            reach = (ceiling + 2 * slack) * (1 + 4 * _ROUNDING)
            neighbors = open_index(centers, alive, width, reach).nearest(queries, width)
        bounds = neighbors.distances.reshape(-1)
        self.device.for_each(cells.lower_bound, len(bounds), bounds, ending, 1 - _ROUNDING, slack)
        return neighbors, False

    def search_members(
        self, queries: DeviceArray, alive: DeviceArray, width: int, ceiling: float
    ) -> Neighbors:
        return open_index(self, alive, width, ceiling).nearest(queries, width)

    def end_searches(self) -> None:
        """Free all that a matrix does not need."""
        self._means = None
