from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bench.jobs import Data, Job, Run, Suite, Within
from bench.runs import ours

WIDE, NARROW = Data("unit_rows", 10_000, 384), Data("normal", 100_000, 3)


# Each changes the rows in place, so that the tree is checked against what it was built from.


def _far_groups(X: Any) -> Any:
    X[::2] += 1000 * np.random.default_rng(0).standard_normal(X.shape[1])
    return X


def _dominant_column(X: Any) -> Any:
    X[:, 0] *= 1000
    return X


def _huge_row(X: Any) -> Any:
    X[5] *= 1e15
    return X


def _one_hot(X: Any) -> Any:
    variables = X.reshape(len(X), 8, -1)
    variables[:] = variables == variables.max(axis=2, keepdims=True)
    return X


def _five_sites(X: Any) -> Any:
    X[:] = X[np.arange(len(X)) % 5] + 1e-9 * X
    return X


def _job(name: str, plain: Run, change: Callable[[Any], Any]) -> Job:
    ordinary = replace(plain, label="ordinary rows")
    return Job(f"{name}, {plain.data}", replace(plain, setup=change), Within(ordinary, 2))


_WARD = ours(WIDE, "ward")

SUITE = Suite(
    "Inputs that strain the search's bounds",
    "Each beside the rows that it was made from. The one-hot rows have 8 variables of 48 levels.",
    [
        _job("ward, two far groups", _WARD, _far_groups),
        _job("ward, one column × 1000", _WARD, _dominant_column),
        _job("ward, one row × 1e15", _WARD, _huge_row),
        _job("ward, one-hot rows", _WARD, _one_hot),
        _job("single, five sites with a jitter of 1e-9", ours(NARROW, "single"), _five_sites),
    ],
    order=43,
)
