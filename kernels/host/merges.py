"""Bookkeeping on raw merges: (kept slot, gone slot, height)."""

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.formulas import finish
from gpuhc.kernels.jit import lean_jit, shared
from gpuhc.kernels.rules import NOBODY


@shared
def find_leader(leaders: HostArray, slot: int) -> int:
    while leaders[slot] != slot:
        leaders[slot] = leaders[leaders[slot]]
        slot = leaders[slot]
    return slot


@lean_jit
def find_twins(hashes: HostArray, table: HostArray, twins: HostArray) -> int:
    """Point each row at the first row with its hash. `table` is a power of two of -1s."""
    mask, count = np.uint64(len(table) - 1), 0
    for row in range(len(hashes)):
        place = (hashes[row] >> np.uint64(32)) & mask
        while table[place] >= 0 and hashes[table[place]] != hashes[row]:
            place = (place + np.uint64(1)) & mask
        if table[place] < 0:
            table[place] = row
        twins[row] = table[place]
        count += twins[row] != row
    return count


@lean_jit
def pick_reciprocal(
    alive: HostArray, nearest: HostArray, pairs: HostArray, stale: HostArray, merging: HostArray
) -> tuple[int, int, int]:
    """Find a round's pairs and the rows that it outdates, and drop the gone slots from `alive`."""
    pair_count = stale_count = alive_count = 0
    for slot in alive:
        partner = nearest[slot]
        merging[slot] = nearest[partner] == slot
        if merging[slot] and slot < partner:
            pairs[0, pair_count], pairs[1, pair_count] = slot, partner
            pair_count += 1
    for slot in alive:
        if merging[slot] and nearest[slot] < slot:
            continue
        alive[alive_count] = slot
        alive_count += 1
        if merging[nearest[slot]]:
            stale[stale_count] = slot
            stale_count += 1
    return pair_count, stale_count, alive_count


@lean_jit
def link_series(merges: HostArray, leaders: HostArray, firsts: HostArray, heads: HostArray) -> int:
    """Chain together, in merges[2], the merges that end in the same cluster, and count the chains.

    `leaders` and `firsts` are scratch by slot, -1 before and after.
    """
    count = 0
    for merge in range(merges.shape[1] - 1, -1, -1):
        kept, gone = merges[0, merge], merges[1, merge]
        if leaders[kept] < 0:
            leaders[kept] = heads[count] = kept
            count += 1
        leaders[gone] = leader = leaders[kept]
        merges[2, merge] = firsts[leader]
        firsts[leader] = merge
    for index in range(count):
        leader = heads[index]
        heads[index], firsts[leader], leaders[leader] = firsts[leader], -1, -1
    return count


@lean_jit
def add_sizes(kept: HostArray, gone: HostArray, sizes: HostArray) -> None:
    """Leaves 0 in the slots that are gone."""
    for merge in range(len(kept)):
        sizes[kept[merge]] += sizes[gone[merge]]
        sizes[gone[merge]] = 0.0


@lean_jit
def finish_all(ending: int, values: HostArray) -> None:
    """Leaves inf, which marks the end of a list."""
    for index in range(len(values) if ending else 0):
        if values[index] < np.inf:
            values[index] = finish(ending, values[index])


@lean_jit
def rank_merges(
    kept: HostArray,
    gone: HostArray,
    heights: HostArray,
    latest: HostArray,
    ties: HostArray,
    raise_parents: bool,
) -> None:
    """Give each merge its tie key, and keep rounding from sorting a parent before its child."""
    for merge in range(len(kept)):
        ties[merge] = np.int64(kept[merge]) * NOBODY + gone[merge]
        if not raise_parents:
            continue
        for child in (latest[kept[merge]], latest[gone[merge]]):
            if child < 0 or heights[child] < heights[merge]:
                continue
            heights[merge] = heights[child]
            ties[merge] = max(ties[merge], ties[child] + 1)
        latest[kept[merge]] = merge


@lean_jit
def label_merges(first: HostArray, second: HostArray, clusters: HostArray, out: HostArray) -> None:
    """Write SciPy's node numbers and counts.

    `clusters` is scratch, with a row for each slot: its leader, its node and its count.
    """
    leaders, nodes, counts = clusters[:, 0], clusters[:, 1], clusters[:, 2]
    for slot in range(len(clusters)):
        leaders[slot], nodes[slot], counts[slot] = slot, slot, 1
    for row in range(len(first)):
        a, b = find_leader(leaders, first[row]), find_leader(leaders, second[row])
        out[row, 0], out[row, 1] = min(nodes[a], nodes[b]), max(nodes[a], nodes[b])
        out[row, 3] = count = counts[a] + counts[b]
        leader = a if counts[a] >= counts[b] else b
        leaders[a], leaders[b], nodes[leader], counts[leader] = (
            leader,
            leader,
            len(clusters) + row,
            count,
        )
