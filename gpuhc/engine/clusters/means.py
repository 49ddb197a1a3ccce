"""Clusters as a size, a mean and a spread, from which their distances follow."""

import math
from typing import Any

import numpy as np

from gpuhc.devices.kernels import Block
from gpuhc.devices.workers import Recipe
from gpuhc.distances.dense import DenseRows
from gpuhc.distances.methods import Method
from gpuhc.distances.source import slots_up_to
from gpuhc.engine.neighbors.index import Index, Neighbors, open_index
from gpuhc.kernels import means, rules
from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.formulas import AS_IS


def kind_for(method: Method) -> int:
    """How the method's distance follows from two means."""
    if method.inverts:
        return means.GAP_ALONE
    return means.BY_SIZE if method.rule == rules.WARD else means.WITH_SPREAD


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
        self._index: Index | None = None
        self.origin = ClusterMeans, (points, sizes.copy(), kind, halves, spare_slots)
        self.log: list[tuple[HostArray, HostArray, int | None]] = []

    def recipe(self) -> Recipe | None:
        return self.origin

    def replay(self, entry: Any) -> None:
        kept, gone, of_points = entry
        self.merge(self.device.upload(kept), self.device.upload(gone), of_points)

    @property
    def needs_product(self) -> bool:
        return True

    def merge(self, kept: DeviceArray, gone: DeviceArray, of_points: int | None) -> None:
        device, steps = self.device, (means.move_pair, means.record_pair)
        if self.call.workers is not None:
            self.log.append((device.download(kept).copy(), device.download(gone).copy(), of_points))
        arguments = self.means, kept, gone, self.halves
        if of_points is None:
            device.for_each(means.merge_in_order, 1, *arguments)
        else:
            device.for_each(means.take_row, of_points, self.means, kept, cost=16)
            device.for_rows(*steps, len(kept), *arguments, of_points, cost=2 * self.pair_cost)
        if self._index is not None:
            self._index.note_merges(kept, gone)

    def search(
        self, queries: DeviceArray, alive: DeviceArray, width: int, ceiling: float, stalled: bool
    ) -> tuple[Neighbors, bool]:
        self._index = self._index or open_index(self, alive, width, ceiling)
        return self._index.nearest(queries, width), True

    def end_searches(self) -> None:
        self._index = None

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


class DraftedMeans(ClusterMeans):
    """Means that the host works out, first in spare slots, and then hands to the device."""

    def __init__(self, points: DenseRows, sizes: HostArray, halves: bool, spare_slots: int) -> None:
        super().__init__(points, sizes, means.GAP_ALONE, halves, spare_slots)
        self.origin = None
        self.on_host: Any = means.Means._make(
            [*map(self.device.download, self.means[:-1]), means.GAP_ALONE]
        )
        self._free_rows = list(range(self.count // 2, 0, -1))

    def publish(self, slots: HostArray) -> None:
        device, host = self.device, self.on_host
        if not device.is_host:
            facts = (
                slots,
                host.places[slots],
                host.sizes[slots],
                host.offsets[host.places[slots, 1]],
            )
            shape = len(slots), self.columns
            device.for_cells(means.write_mean, shape, self.means, *map(device.upload, facts))

    def adopt(self, drafts: HostArray, slots: HostArray, gone: HostArray) -> None:
        """Move means from spare slots to their own, once those in `gone` have merged into them."""
        host = self.on_host
        freed = host.places[np.concatenate([slots, gone]), 1]
        self._free_rows += freed[freed > 0].tolist()
        rows = [self._free_rows.pop() for _ in slots]
        host.offsets[rows] = host.offsets[host.places[drafts, 1]]
        host.places[slots, 0], host.places[slots, 1] = host.places[drafts, 0], rows
        host.sizes[slots] = host.traits[slots] = host.sizes[drafts]
        self.publish(slots)

    def table(self, rows: HostArray, columns: HostArray) -> HostArray:
        """All distances from these slots to those, on the host."""
        out = np.empty((len(rows), len(columns)))

        def store(tile: DeviceArray, *blocks: Block) -> None:
            place = tuple(slice(block.start, block.start + len(block.slots)) for block in blocks)
            out[place] = self.device.download(tile)

        self.each_tile(store, rows, columns)
        return out


def _means_of(summaries: ClusterMeans) -> DenseRows:
    return summaries.as_points()[0]
