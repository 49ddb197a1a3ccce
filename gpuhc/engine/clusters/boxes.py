"""Clusters as trees of bounding boxes, for complete linkage in few dimensions."""

import numpy as np

from gpuhc.devices.kernels import Block
from gpuhc.distances.dense import DenseRows
from gpuhc.distances.methods import Method
from gpuhc.engine.clusters.bounded import BoundedClusters
from gpuhc.kernels import boxes
from gpuhc.kernels.arrays import DeviceArray, HostArray

# The boxes that one search for a farthest pair typically opens.
_BOXES_READ = 64


class BoxedClusters(BoundedClusters):
    """A distance reads only the members that could be farthest, so no pass sees all pairs."""

    def __init__(self, points: DenseRows, sizes: HostArray, method: Method) -> None:
        super().__init__(points, sizes, method, with_means=True)
        device, count = self.device, self.count
        self.call.note_stage("boxes")
        self._boxes = boxes.Boxes(
            corners=device.empty((2 * count, 2, self.columns), np.float64),
            children=device.empty((2 * count, 2), np.int32),
            parents=device.empty((2 * count,), np.int32),
            nodes=device.empty((count,), np.int32),
        )
        device.for_each(boxes.enclose_point, count, points.values, self._boxes, cost=self.columns)
        self._farthest = boxes.make_farthest(points.formula.step)

    def merge(self, kept: DeviceArray, gone: DeviceArray, of_points: int | None) -> None:
        arguments = self._boxes, kept, gone, self.count + self.merged
        if of_points is None:
            self.device.for_each(boxes.enclose_in_order, 1, *arguments)
        else:
            self.device.for_each(boxes.enclose_pair, len(kept), *arguments, cost=64)
        super().merge(kept, gone, of_points)

    def distances(self, first: DeviceArray, second: DeviceArray) -> DeviceArray:
        return self._measure(first, second, self.device.empty((len(first),), np.float64))

    def fill(self, rows: Block, columns: Block, out: DeviceArray) -> None:
        self._measure(rows.held, columns.held, out.reshape(-1))

    def _measure(self, first: DeviceArray, second: DeviceArray, out: DeviceArray) -> DeviceArray:
        arguments = self._boxes, self.source.ending, first, second, out
        self.device.for_each(self._farthest, len(out), *arguments, cost=_BOXES_READ * self.columns)
        return out
