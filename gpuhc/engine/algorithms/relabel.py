"""From the raw merges of any route to SciPy's linkage matrix."""

import numpy as np

from gpuhc.engine.clusters.ledger import Merges
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.host.merges import label_merges, rank_merges


def joined(first: Merges, second: Merges, slots: HostArray | None) -> Merges:
    """`second` follows `first`, and numbers its clusters by their places in `slots`."""
    if slots is not None:
        second = Merges(slots[second.kept], slots[second.gone], second.heights)
    return Merges(*(np.concatenate(parts) for parts in zip(first, second, strict=True)))


def sort_merges(merges: Merges, are_edges: bool) -> HostArray:
    """The order by (height, smaller first member, larger first member)."""
    count, heights = len(merges.kept), merges.heights
    ties = np.empty(count, np.int64)
    rank_merges(*merges, np.full(merges.gone.max(initial=0) + 1, -1, np.int32), ties, not are_edges)
    order = heights.argsort()
    ordered = heights[order]
    repeats = ordered[1:] == ordered[:-1]
    if repeats.any():  # Sorting only these again is far quicker than one sort on both keys.
        tied = np.append(repeats, False) | np.append(False, repeats)
        chosen = np.sort(order[tied])
        order[tied] = chosen[np.lexsort((ties[chosen], heights[chosen]))]
    return order


def to_linkage(merges: Merges, order: HostArray) -> HostArray:
    linkage = np.empty((len(order), 4))
    linkage[:, 2] = merges.heights[order]
    scratch = np.empty((len(order) + 1, 3), np.int32)
    label_merges(merges.kept[order], merges.gone[order], scratch, linkage)
    return linkage
