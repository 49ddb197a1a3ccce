"""The layout of a linkage matrix, from which every cut and score starts."""

from functools import cached_property

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.tree.walks import lay_out


class Topology:
    """Arrays indexed by node: the leaves are 0 to n - 1, and row r of the matrix is node n + r.

    A node's leaves are one run of the leaf order, so no question about them needs a walk.
    """

    def __init__(self, linkage: HostArray) -> None:
        self.linkage = linkage
        self.n_leaves = n = len(linkage) + 1
        self.root = 2 * n - 2
        self.children = _checked_children(linkage)
        self.heights = np.concatenate([np.zeros(n), linkage[:, 2]])
        # The greatest height in each subtree: unlike the height, it never falls on the way up.
        self.levels = self.heights.copy()
        self.sizes = np.ones(2 * n - 1, np.int64)
        self.first_leaves = np.arange(2 * n - 1, dtype=np.int64)
        self.starts = np.zeros(2 * n - 1, np.int64)
        lay_out(self.children, self.sizes, self.levels, self.first_leaves, self.starts)
        # Parts that never merged join at the height inf. `top` is the greatest height below that.
        joined = np.isfinite(self.levels)
        self.n_parts, self.top = int((~joined).sum()) + 1, float(self.levels[joined].max())

    @cached_property
    def order(self) -> HostArray:
        """The leaves from left to right."""
        order = np.empty(self.n_leaves, np.int64)
        order[self.starts[: self.n_leaves]] = np.arange(self.n_leaves)
        return order

    @cached_property
    def parents(self) -> HostArray:
        """Each node's parent, and -1 for the root."""
        parents = np.full(self.root + 1, -1, np.int64)
        parents[self.children] = np.arange(self.n_leaves, self.root + 1)[:, None]
        return parents

    @cached_property
    def depths(self) -> HostArray:
        """The number of merges above each node."""
        n = self.n_leaves
        starts, stops = self.starts[n:], self.starts[n:] + self.sizes[n:]
        depths = np.empty(self.root + 1, np.int64)
        steps = np.bincount(starts, minlength=n + 1) - np.bincount(stops, minlength=n + 1)
        depths[:n] = np.cumsum(steps)[self.starts[:n]]
        # The merges that start at the same leaf are a chain, and come in the order of their rows.
        chains = np.argsort(starts, kind="stable")
        above_leaf = np.arange(1, n) - np.searchsorted(starts[chains], starts[chains])
        depths[n + chains] = depths[self.order[starts[chains]]] - above_leaf
        return depths

    def span(self, node: int) -> slice:
        """The node's run of the leaf order."""
        start = int(self.starts[node])
        return slice(start, start + int(self.sizes[node]))

    def members(self, node: int) -> HostArray:
        return self.order[self.span(node)]

    def masses(self, weights: HostArray | None) -> HostArray:
        """Each node's total weight, which without weights is its number of leaves."""
        if weights is None:
            return self.sizes
        # Extended precision, where there is one, keeps a light node exact beside heavy ones.
        running = np.concatenate([[0], np.cumsum(weights[self.order], dtype=np.longdouble)])
        masses = (running[self.starts + self.sizes] - running[self.starts]).astype(np.float64)
        masses[: self.n_leaves] = weights
        return masses

    def flipped(self, rows: HostArray) -> HostArray:
        """The same tree as a new linkage matrix, with the children swapped where `rows` is True."""
        linkage = self.linkage.copy()
        linkage[rows, :2] = linkage[rows, 1::-1]
        return linkage


def _checked_children(linkage: HostArray) -> HostArray:
    """Kernels index without bounds checks, so a matrix that is no tree must stop here."""
    if linkage.ndim != 2 or linkage.shape[1] != 4:
        raise ValueError(f"A linkage matrix has the shape (n - 1, 4), not {linkage.shape}.")
    n = len(linkage) + 1
    with np.errstate(invalid="ignore"):
        children = np.ascontiguousarray(linkage[:, :2], np.int64)
    made_before = np.maximum(children[:, 0], children[:, 1]) < np.arange(n, 2 * n - 1)
    used = np.zeros(2 * n - 2, np.bool_)
    if children.min(initial=0) >= 0 and made_before.all():
        used[children.ravel()] = True
    if not used.all():
        raise ValueError(
            "This is not a linkage matrix: each row must join two nodes that were made before it, "
            "and no node may be joined twice."
        )
    return children
