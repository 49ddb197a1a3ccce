"""Offer a tile's pairs to the neighbour lists."""

from functools import cache

import numpy as np

from gpuhc.kernels.arrays import DeviceArray
from gpuhc.kernels.cpu.offers import decide, gains, offer
from gpuhc.kernels.jit import Kernel, lean_jit
from gpuhc.kernels.means import Means
from gpuhc.kernels.nearest import WASTED, Lists, Side, as_listed, audit, within_reach


@cache
def make_keep_nearest(shortlist: bool) -> Kernel:
    def keep_nearest(
        tile: DeviceArray,
        rows: Side,
        columns: Side,
        both: bool,
        lists: Lists,
        means: Means,
        locks: DeviceArray,
        words: DeviceArray,
    ) -> None:
        """With `both`, the columns' lists gain too. `words` is scratch: a byte for each column."""
        slots, groups, lines, reaches, inverses, halves = columns
        words[len(words) - 1] = wasted = 0
        flags = words.view(np.uint8)
        for row in range(tile.shape[0]):
            slot, group, values = rows.slots[row], rows.groups[row], tile[row]
            half, inverse, reach = rows.halves[row], rows.inverses[row], rows.reach[row]
            # Few pairs pass, so flag them without a branch and then skip eight flags at a time.
            for column in range(len(values)):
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
                    value, other = values[column], slots[column]
                    terms = half + halves[column], inverse + inverses[column]
                    farther = max(reach, reaches[column]) if both else reach
                    if not within_reach(shortlist, value, terms[0], terms[1], farther):
                        continue
                    total = np.float64(value)
                    if shortlist:
                        total = decide(means, slot, other)
                        wasted += audit(lists, total, terms[0] - value, terms[1], farther)
                    distance = as_listed(lists, total, slot, other)
                    if gains(lists, rows.lines[row], distance):
                        rows.reach[row] = offer(lists, locks, rows.lines[row], other, distance)
                        reach = rows.reach[row]
                    if both and gains(lists, lines[column], distance):
                        reaches[column] = offer(lists, locks, lines[column], slot, distance)
        lists.tallies[WASTED] += wasted

    return lean_jit(keep_nearest)
