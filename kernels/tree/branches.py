"""Which branches of one tree are also in another."""

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.jit import jit


@jit
def count_shared(
    linkage: HostArray, children: HostArray, starts: HostArray, sizes: HostArray, counts: HostArray
) -> None:
    """Add 1 to `counts` for each merge of the laid-out tree whose leaves are a branch of `linkage`.

    Day's method (1985): such leaves are a run of the first tree's order, and no two left children
    end at the same place, nor do two right children start at one.
    """
    n = len(children) + 1
    ending_at, starting_at = np.full(n + 1, 2 * n - 2), np.full(n + 1, 2 * n - 2)
    for row in range(n - 1):
        left, right = children[row, 0], children[row, 1]
        ending_at[starts[left] + sizes[left]], starting_at[starts[right]] = left, right
    lows, highs = starts.copy(), starts + 1
    for row in range(n - 1):
        left, right = int(linkage[row, 0]), int(linkage[row, 1])
        low, high = min(lows[left], lows[right]), max(highs[left], highs[right])
        lows[n + row], highs[n + row] = low, high
        if high - low == linkage[row, 3]:
            node = ending_at[high] if starts[ending_at[high]] == low else starting_at[low]
            if starts[node] == low and sizes[node] == high - low:
                counts[node - n] += 1
