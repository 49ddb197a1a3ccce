"""Find nearest neighbours with a k-d tree, and choose between that and tiles."""

import math

import numpy as np

from gpuhc.devices.interface import in_ranges
from gpuhc.distances.dense import DenseRows
from gpuhc.distances.source import Source
from gpuhc.engine.neighbors.shortlist import ProductIndex
from gpuhc.engine.neighbors.tiles import Index, Neighbors, TileIndex
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.cpu import kdtree
from gpuhc.kernels.cpu.kdtree import LEAF
from gpuhc.kernels.host.merges import finish_all
from gpuhc.kernels.rules import NOBODY

# A subtree of this many levels is one thread's task.
_TASK_LEVELS = 7
_PROBES = 48
_NO_CAPS = np.empty(0)
# Up to the first a tree always pays, and past the second it is not worth a trial.
FEW_COLUMNS, MOST_COLUMNS = 4, 64


class KdIndex:
    def __init__(self, points: DenseRows, slots: HostArray) -> None:
        self.points, self.count = points, len(slots)
        self.call, self.device = points.call, points.device
        self._search = kdtree.make_search(points.formula.step)
        leaves, padded = -(-len(slots) // LEAF), points.columns + -points.columns % 4
        levels = (leaves - 1).bit_length()
        boxes = np.empty((2 << levels, 2, padded))
        boxes[:, 0], boxes[:, 1] = math.inf, -math.inf
        self.tree = tree = kdtree.Tree(
            leaves=np.full((leaves, padded, LEAF), math.inf),
            slots=np.zeros(leaves * LEAF, np.int32),
            groups=np.full(leaves * LEAF, NOBODY, np.int32),
            traits=np.ones(leaves * LEAF),
            positions=np.empty(points.count, np.int32),
            boxes=boxes,
            least_traits=np.full(2 << levels, math.inf),
            node_groups=np.full(2 << levels, NOBODY, np.int32),
            split_columns=np.zeros(1 << levels, np.int32),
            split_values=np.zeros(1 << levels),
        )
        means, order, keys = points.means, slots.copy(), np.empty(len(slots))
        top = max(levels - _TASK_LEVELS, 0)

        def build(level: int) -> None:
            def work(root: int) -> None:
                depth = levels - top if level == top else 1
                kdtree.split_nodes(tree, means, order, keys, root, level, depth)
                if level == top:
                    kdtree.fill_nodes(tree, means, order, root, depth, True)

            self.device.each(work, range(1 << level, 2 << level))

        for level in range(top + 1):
            build(level)
        kdtree.fill_nodes(tree, means, order, 1, top, False)

    def scratch(self) -> kdtree.Scratch:
        point, gaps = np.empty(self.tree.leaves.shape[1]), np.empty(LEAF)
        return kdtree.Scratch(
            point, gaps, np.empty(2 * LEAF, np.int32), np.empty(128, np.uint64), np.empty(128)
        )

    def nearest(
        self,
        queries: HostArray,
        width: int,
        groups: HostArray | None = None,
        caps: HostArray | None = None,
    ) -> Neighbors:
        if groups is not None:
            kdtree.set_groups(self.tree, groups, self.count)
        # In the tree's order, one query finds in the cache what the last one read.
        positions = np.sort(self.tree.positions[queries])
        found, distances = (
            np.empty((len(queries), width), np.int32),
            np.empty((len(queries), width)),
        )
        fixed = self.tree, self.points.means
        limits = _NO_CAPS if caps is None else caps

        def work(start: int, stop: int) -> None:
            lists = found[start:stop], distances[start:stop]
            self._search(*fixed, positions[start:stop], limits, *lists, self.scratch())

        in_ranges(self.device, work, len(queries), cost=64 * self.points.columns)
        finish_all(self.points.ending, distances.reshape(-1))
        return Neighbors(self.tree.slots[positions], found, distances)

    def points_read(self, width: int) -> float:
        """How many points a typical search reads."""
        positions = np.linspace(0, self.count - 1, _PROBES).astype(np.int32)
        lists = np.empty((_PROBES, width), np.int32), np.empty((_PROBES, width))
        fixed = self.tree, self.points.means
        return LEAF * self._search(*fixed, positions, _NO_CAPS, *lists, self.scratch()) / _PROBES


def try_kdtree(source: Source, slots: HostArray, width: int, passes: float = 1) -> KdIndex | None:
    """A tree, if `passes` searches from every slot cost less with it than one does by tiles."""
    if not (isinstance(source, DenseRows) and source.formula.fits_boxes):
        return None
    columns = source.columns
    if not source.device.tuning.has_kdtree or columns > MOST_COLUMNS:
        return None
    index = KdIndex(source, slots)
    if columns <= FEW_COLUMNS:
        return index
    # Nanoseconds for one query, measured on AVX2. Only their ratio matters.
    by_tree = passes * index.points_read(width) * (2.0 + 0.3 * columns)
    by_tiles = len(slots) / 2 * (0.5 + columns * (0.025 if source.formula.is_squared else 0.12))
    return index if by_tree < by_tiles + 2000 else None


def tile_index(source: Source, slots: HostArray) -> TileIndex:
    if isinstance(source, DenseRows) and source.formula.is_squared:
        return ProductIndex(source, slots)
    return TileIndex(source, slots)


def open_index(source: Source, slots: HostArray, width: int) -> Index:
    return try_kdtree(source, slots, width) or tile_index(source, slots)
