"""Two trees over the same rows: which leaves match, how alike they are, and how to turn them."""

from __future__ import annotations

import math

import numpy as np

from gpuhc.tree.clustering import Clustering
from gpuhc.tree.scores.scorer import Score
from gpuhc.tree.topology import Topology
from gpuhc.views.outline import Floats, Indices, drawn_heights, meetings

MOST_COMPARED = 5_000
_STARTS = 8


def matching_leaves(first: Clustering, second: Clustering) -> Indices:
    """(2, rows) the leaves of the rows that both trees hold: by name, or else by row."""
    named = first.prepared.names is not None and second.prepared.names is not None
    if named and all(len(set(tree.names)) == len(tree.names) for tree in (first, second)):
        places = {name: leaf for leaf, name in enumerate(second.names)}
        pairs = [(leaf, places[name]) for leaf, name in enumerate(first.names) if name in places]
        shared = np.array(pairs, np.int64).reshape(-1, 2).T
    elif len(first.prepared.kept) == len(second.prepared.kept) and (
        not named or first.prepared.names == second.prepared.names
    ):
        shared = np.array(np.intersect1d(first.rows, second.rows, return_indices=True)[1:])
    else:
        raise ValueError(
            "A tanglegram needs two trees over the same rows: in the same order, or each with a "
            f"name of its own. These have {len(first.rows):,} and {len(second.rows):,}."
        )
    if shared.shape[1] < 2:
        raise ValueError("A tanglegram needs two trees over the same rows, and these share none.")
    return shared


def correlate_trees(first: Topology, second: Topology, shared: Indices) -> Score:
    """The correlation of the heights at which each pair of rows meets in the two trees."""
    count = shared.shape[1]
    sampled = MOST_COMPARED if count > MOST_COMPARED else 0
    if sampled:
        shared = shared[:, np.random.default_rng(0).choice(count, sampled, replace=False)]
    shared = shared[:, np.argsort(first.starts[shared[0]])]
    order = np.argsort(second.starts[shared[1]])
    places = np.argsort(order)
    joins = (
        meetings(first, first.starts[shared[0]]),
        meetings(second, second.starts[shared[1, order]]),
    )
    heights = [_centered_heights(tree) for tree in (first, second)]
    sums, products = np.zeros(2), np.zeros((2, 2))
    for row, place in enumerate(places[:-1].tolist()):
        # Two leaves meet at the last of the merges between them.
        before, after = joins[1][:place][::-1], joins[1][place:]
        others = [np.maximum.accumulate(before)[::-1], joins[1][:1], np.maximum.accumulate(after)]
        met = np.maximum.accumulate(joins[0][row:]), np.concatenate(others)[places[row + 1 :]]
        pair = np.array([heights[0][met[0]], heights[1][met[1]]])
        sums += pair.sum(axis=1)
        products += np.einsum("ik,jk", pair, pair)
    products -= np.outer(sums, sums) / math.comb(len(places), 2)
    spread = products[0, 0] * products[1, 1]
    return Score(products[0, 1] / math.sqrt(spread) if spread > 0 else math.nan, sampled)


def untangled(first: Indices, second: Indices, partners: Indices) -> tuple[Indices, Indices]:
    """The places of two outlines' tips, given their `children`, with few lines crossing.

    Each tree in turn takes its best order against the other's, until neither gains.
    """
    random, count, back = np.random.default_rng(0), len(partners), np.argsort(partners)
    best: tuple[float, Indices, Indices] = (math.inf, partners, partners)
    for start in range(_STARTS):
        left = _best_places(first, random.permutation(count)) if start else np.arange(count)
        least = math.inf
        while True:
            right = _best_places(second, left[back])
            crossings = count_crossings(left, right[partners])
            best = min(best, (crossings, left, right), key=lambda found: found[0])
            if crossings >= least:
                break
            least, left = crossings, _best_places(first, right[partners])
    return best[1], best[2]


def count_crossings(left: Indices, right: Indices) -> int:
    return int(((left[:, None] < left) & (right[:, None] > right)).sum())


def _best_places(children: Indices, facing: Indices) -> Indices:
    """Whether two lines cross depends only on the merge at which their tips meet."""
    orders = [np.array([tip]) for tip in range(len(facing))]
    for left, right in children.tolist():
        crossed = facing[orders[left], None] > facing[orders[right]]
        sides = (right, left) if 2 * crossed.sum() > crossed.size else (left, right)
        orders.append(np.concatenate([orders[side] for side in sides]))
    return np.argsort(orders[-1])


def _centered_heights(topology: Topology) -> Floats:
    """By node, near 1 in size and from the root's, so that sums of squares keep their digits."""
    heights = drawn_heights(topology, np.arange(topology.root + 1))
    return (heights - heights[-1]) / (topology.top or 1)
