"""Linkage matrices for the tests of what is done with a tree."""

from pathlib import Path

import numpy as np
from scipy.cluster import hierarchy

from gpuhc.tree.topology import Topology

DATA = Path(__file__).parent / "data"
AWKWARD_NAMES = [
    "it's",
    'say "a,b"',
    "f(x):[1];",
    "</script>",
    "$x$",
    "=1+1",
    "a_b",
    "é\\😀",
    "007",
]


def shape_of(points, method="average"):
    points = np.asarray(points, float)
    return Topology(hierarchy.linkage(points.reshape(len(points), -1), method))


def chain(n):
    """Each merge adds one leaf, so the tree is n - 1 deep."""
    rows = np.arange(n - 1)
    return np.column_stack([rows + 1, np.r_[0, n + rows[:-1]], rows + 1.0, rows + 2])


def by_first_appearance(labels):
    numbers = {}
    return [numbers.setdefault(label, len(numbers) + 1) for label in np.asarray(labels).tolist()]


def blobs(n):
    """DenseRows around four centres, and the centre of each."""
    rng = np.random.default_rng(0)
    owners = rng.integers(0, 4, n)
    return rng.normal(size=(n, 5)) + np.diag([14, 12, 10, 9, 0])[owners], owners


def medoid_rows(distances, labels):
    """By label from 1, the first row with the least total distance to its own cluster."""
    totals = (distances * (labels[:, None] == labels)).sum(axis=1)
    clusters = (np.flatnonzero(labels == label) for label in np.unique(labels[labels > 0]))
    return [int(rows[totals[rows] <= totals[rows].min() * (1 + 1e-10)][0]) for rows in clusters]
