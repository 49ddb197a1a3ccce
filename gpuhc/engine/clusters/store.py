"""What merging on neighbour lists asks of the clusters' store."""

from typing import Protocol

from gpuhc.devices.call import Call
from gpuhc.engine.neighbors.index import Neighbors
from gpuhc.kernels.arrays import DeviceArray


class ListedClusters(Protocol):
    call: Call

    def search(
        self, queries: DeviceArray, alive: DeviceArray, width: int, ceiling: float, stalled: bool
    ) -> tuple[Neighbors, bool]:
        """Also says whether the distances are exact. Unless `stalled`, lower bounds will do."""

    def distances(self, first: DeviceArray, second: DeviceArray) -> DeviceArray:
        """From each first[i] to second[i]. That of a cluster to itself is not used."""

    def merge(self, kept: DeviceArray, gone: DeviceArray, of_points: int | None) -> None:
        """Disjoint pairs, of which the first `of_points` are pairs of single points.

        With None, the merges may build on each other, in this order.
        """
