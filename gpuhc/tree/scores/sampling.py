"""Seeded samples of leaves, spread over the clusters so that none is missed."""

import numpy as np

from gpuhc.kernels.arrays import HostArray
from gpuhc.tree.partition import LeafGroups


def sample_counts(groups: LeafGroups, size: int) -> HostArray:
    """About `size` draws, shared out by mass. A small group gets more than its share."""
    masses, least = groups.masses, max(size // (2 * groups.n_groups), 2)
    return np.maximum(size * (masses / masses.sum()), least).astype(np.int64)


def draw_sample(groups: LeafGroups, counts: HostArray) -> LeafGroups:
    """So many leaves of each group, spread evenly over its mass, and the mass each stands for."""
    weights, whole = groups.shares, counts >= groups.counts
    shares = np.where(whole[groups.owners], weights, 0.0)
    counts = np.where(whole, 0, counts)
    group = np.repeat(np.arange(len(counts)), counts)
    rank = np.arange(len(group)) - (np.cumsum(counts) - counts)[group]
    strides, passed = groups.masses[group] / counts[group], np.cumsum(weights)
    first, stop = groups.starts[group], groups.starts[group + 1]
    marks = (rank + np.random.default_rng(0).random(len(group))) * strides
    drawn = np.searchsorted(passed, marks + passed[first] - weights[first], "right")
    np.add.at(shares, drawn.clip(first, stop - 1), strides)
    places = np.flatnonzero(shares)
    return LeafGroups(groups.leaves[places], places.searchsorted(groups.starts), shares[places])


def sample_of(groups: LeafGroups, size: int) -> LeafGroups:
    """About `size` leaves, or for a size of 0 all of them, by number within each group."""
    return (draw_sample(groups, sample_counts(groups, size)) if size else groups).by_number()


def own_mass(weights: HostArray, shares: HostArray) -> HostArray:
    """What a leaf stands for, less its other copies: those are its neighbours at distance 0."""
    return np.maximum(shares - np.maximum(weights - 1, 0), np.minimum(weights, 1))
