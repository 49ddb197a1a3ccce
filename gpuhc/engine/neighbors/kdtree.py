"""Find nearest neighbours with a k-d tree."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuhc.devices.interface import in_ranges
from gpuhc.distances.dense import DenseRows
from gpuhc.engine.neighbors.request import Neighbors
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.cpu import kdsearch, kdtree
from gpuhc.kernels.cpu.kdtree import LEAF
from gpuhc.kernels.nearest import Lists
from gpuhc.kernels.rules import NOBODY
from gpuhc.kernels.walk import MERGES, Ledger

# A subtree of this many levels is one thread's task.
_TASK_LEVELS = 7
_NO_GROUPS, _NO_NUMBERS = np.empty(0, np.int32), np.empty(0)


class KdIndex:
    """It is built at its first search, and anew as it thins out. Its device is the host."""

    is_tree = True

    def __init__(self, points: DenseRows, slots: HostArray, ceiling: float = math.inf) -> None:
        self.points, self.device, self.ceiling = points, points.device, ceiling
        self._slots, self._living = slots, len(slots)
        self._tree: kdtree.Tree | None = None
        self._merges: list[HostArray] = []
        self._is_labelled = False
        points.call.note_stage("k-d tree")

    def note_merges(self, kept: Any, gone: Any) -> None:
        self._merges.append(np.stack([kept, gone]))
        self._living -= len(gone)

    def nearest(
        self, queries: Any, width: int, groups: Any = None, caps: Any = None, cores: Any = None
    ) -> Neighbors:
        groups = _NO_GROUPS if groups is None else groups
        caps, cores = (_NO_NUMBERS if part is None else part for part in (caps, cores))
        tree, order = self._current(groups, cores), np.empty(len(queries), np.int32)

        def locate(start: int, stop: int) -> None:
            kdtree.find_positions(tree, queries[start:stop], order[start:stop])

        in_ranges(self.device, locate, len(queries), cost=4)
        # In the tree's order, one query finds in the cache what the last one read.
        if len(order) == len(self._slots) and order.min() >= 0:
            order = np.arange(len(order), dtype=np.int32)
        else:
            order.sort()
        lists = self._lists(len(order), width, cores)
        search = kdsearch.make_search(self.points.formula.step)

        def work(start: int, stop: int) -> None:
            part = Lists(lists.found[start:stop], lists.distances[start:stop], *lists[2:])
            limits = groups, caps, self.ceiling
            search(tree, self.points.means, order[start:stop], *limits, part, self._scratch(tree))

        in_ranges(self.device, work, len(order), cost=32 * self.points.columns)
        return Neighbors(self.device.upload(order), lists.found, lists.distances)

    def walk(self, ledger: Ledger, greedy: bool, halves: bool, moves: int) -> None:
        """Merge one pair at a time, as the ledger directs."""
        tree, before = self._current(_NO_GROUPS, _NO_NUMBERS), int(ledger.counters[MERGES])
        scratch = self._lists(1, 1, _NO_NUMBERS), self._scratch(tree)
        kdsearch.walk(tree, self.points.means, ledger, greedy, halves, moves, *scratch)
        self._living -= int(ledger.counters[MERGES]) - before

    def _lists(self, count: int, width: int, cores: Any) -> Lists:
        device, points = self.device, self.points
        lists = device.empty((count, width), np.int32), device.empty((count, width), np.float64)
        # A box and a point in it sum their columns alike, but for the last bit of each term.
        margin = 1.0 + (points.columns + 16) * 2.0**-51
        return Lists(*lists, cores, device.empty((0,), np.int64), points.ending, margin)

    def _scratch(self, tree: kdtree.Tree) -> kdsearch.Scratch:
        empty = self.device.empty
        return kdsearch.Scratch(
            point=empty((tree.leaves.shape[1],), np.float64),
            gaps=empty((LEAF,), np.float64),
            ranks=empty((2 * LEAF,), np.int32),
            stack=empty((128,), np.uint64),
            stacked_gaps=empty((128,), np.float64),
        )

    def _current(self, groups: Any, cores: Any) -> kdtree.Tree:
        """The tree, with all merges in it and these labels on it."""
        kept, gone = np.hstack([np.empty((2, 0), np.int32), *self._merges])
        self._merges, tree = [], self._tree
        if tree is None:
            tree = self._build(np.setdiff1d(self._slots, gone) if len(gone) else self._slots.copy())
        elif self._living < 0.6 * len(self._slots) or len(gone) > self._living / 4:
            tree.groups[tree.positions[gone]] = NOBODY
            living = tree.slots[np.asarray(tree.groups) != NOBODY]
            tree = self._tree = None
            tree = self._build(living)
        elif len(gone):
            kdtree.move_merged(tree, self.points.means, kept, gone)
        if len(groups) or len(cores) or self._is_labelled:
            self._from_leaves(tree, lambda *nodes: kdtree.label_nodes(tree, groups, cores, *nodes))
        self._is_labelled = len(groups) > 0
        return tree

    def _build(self, slots: Any) -> kdtree.Tree:
        """It reorders `slots`."""
        points, empty, means = self.points, self.device.empty, self.points.means
        leaves, padded = -(-len(slots) // LEAF), points.columns + -points.columns % 4
        levels = (leaves - 1).bit_length()
        self._slots, self._is_labelled = slots, False
        self._tree = tree = kdtree.Tree(
            leaves=empty((leaves, padded, LEAF), np.float64),
            slots=empty((leaves * LEAF,), np.int32),
            groups=empty((leaves * LEAF,), np.int32),
            traits=empty((leaves * LEAF,), np.float64),
            positions=self.device.full((len(means.sizes),), -1, np.int32),
            boxes=empty((2 << levels, 2, padded), np.float64),
            least_traits=empty((2 << levels,), np.float64),
            least_cores=empty((2 << levels,), np.float64),
            node_groups=empty((2 << levels,), np.int32),
            split_columns=empty((1 << levels,), np.int32),
            split_values=empty((1 << levels,), np.float64),
        )
        keys, top = np.empty(len(slots)), max(levels - _TASK_LEVELS, 0)

        def split(root: int) -> None:
            kdtree.split_nodes(tree, means, slots, keys, root, root.bit_length() - 1, 1)

        def fill(root: int, depth: int, from_leaves: bool) -> None:
            if from_leaves:
                kdtree.split_nodes(tree, means, slots, keys, root, top, depth)
            kdtree.fill_nodes(tree, means, slots, root, depth, from_leaves)

        for level in range(top):
            self.device.each(split, range(1 << level, 2 << level))
        self._from_leaves(tree, fill)
        return tree

    def _from_leaves(self, tree: kdtree.Tree, work: Callable[[int, int, bool], None]) -> None:
        """Call work(root, levels, from the leaves) on all low subtrees, then on the top."""
        levels = len(tree.split_values).bit_length() - 1
        top = max(levels - _TASK_LEVELS, 0)
        self.device.each(lambda root: work(root, levels - top, True), range(1 << top, 2 << top))
        work(1, top, False)
