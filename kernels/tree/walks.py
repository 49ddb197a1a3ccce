"""Passes up and down a linkage matrix, whose rows list children before their parents."""

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.jit import jit


@jit
def lay_out(
    children: HostArray,
    sizes: HostArray,
    levels: HostArray,
    first_leaves: HostArray,
    starts: HostArray,
) -> None:
    """Fill in the merges' entries of four (2n - 1,) arrays that come with the leaves' entries."""
    n_leaves = len(children) + 1
    for row in range(n_leaves - 1):
        left, right, node = children[row, 0], children[row, 1], n_leaves + row
        sizes[node] = sizes[left] + sizes[right]
        levels[node] = max(levels[node], max(levels[left], levels[right]))
        first_leaves[node] = min(first_leaves[left], first_leaves[right])
    for row in range(n_leaves - 2, -1, -1):
        left, right, start = children[row, 0], children[row, 1], starts[n_leaves + row]
        starts[left] = start
        starts[right] = start + sizes[left]
