"""Offer a tile's pairs to the neighbour lists."""

from functools import cache

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.jit import Kernel, lean_jit
from gpuhc.kernels.means import Means
from gpuhc.kernels.nearest import Search, accept, admits, decide, within_reach


@cache
def make_keep_nearest(shortlist: bool) -> Kernel:
    def keep_nearest(
        tile: DeviceArray,
        search: Search,
        means: Means,
        top: int,
        left: int,
        both: bool,
        words: DeviceArray,
    ) -> None:
        """With `both`, the columns are queries too. `words` is scratch: a byte for each column."""
        width = tile.shape[1]
        groups, reaches = search.groups[left:], search.reach[left:]
        halves, inverses = search.halves[left:], search.inverses[left:]
        words[len(words) - 1] = 0
        flags = words.view(np.uint8)
        for row in range(tile.shape[0]):
            query, values = top + row, tile[row]
            group, reach = search.groups[query], search.reach[query]
            half, inverse = search.halves[query], search.inverses[query]
            # Few pairs pass, so flag them without a branch and then skip eight flags at a time.
            for column in range(width):
                theirs = reaches[column]
                flags[column] = (groups[column] != group) & within_reach(
                    shortlist,
                    values[column],
                    half + halves[column],
                    inverse + inverses[column],
                    theirs if both & (theirs > reach) else reach,
                )
            for word in range(len(words)):
                if words[word] == 0:
                    continue
                for column in range(8 * word, 8 * word + 8):
                    if not flags[column]:
                        continue
                    other, value = left + column, values[column]
                    forward = admits(shortlist, search, query, other, value)
                    backward = both and admits(shortlist, search, other, query, value)
                    if forward or backward:
                        distance = decide(shortlist, search, means, query, other, value)
                        if forward:
                            accept(search, query, other, distance)
                        if backward:
                            accept(search, other, query, distance)

    return lean_jit(keep_nearest, reorder_sums=True)
