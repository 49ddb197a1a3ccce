from functools import partial
from typing import Any

import numpy as np

from bench.jobs import Faster, Job, Run, Seconds, Suite, Within
from bench.suites.report import GLOSSES, build_named
from bench.suites.tree import fresh

LEVELS, NEW_ROWS = (10, 100, 1000), 10_000


def list_topics(tree: Any) -> Any:
    return fresh(tree).table([k for k in LEVELS if k < len(tree.rows)])


def check_topics(table: Any, X: Any) -> None:
    from scipy.spatial.distance import cdist

    assert table["title_10"].str.len().min() > 0
    for cluster in table["cluster_100"].value_counts().index[-5:]:
        rows = np.flatnonzero(table["cluster_100"] == cluster)
        totals = cdist(X[rows], X[rows]).sum(axis=1)
        (chosen,) = totals[table["representative_100"].to_numpy()[rows]]
        assert chosen <= totals.min() * (1 + 1e-9)


def hold_out(X: Any) -> tuple[Any, Any]:
    """The nearest row does not depend on the merges, so this tree stops at once."""
    import gpuhc

    is_new = np.arange(len(X)) % 12 == 0
    return gpuhc.cluster(X[~is_new], "single", max_height=0.1, backend="cpu", progress=False), X[
        is_new
    ]


def predict(given: tuple[Any, Any], count: int) -> Any:
    tree, new = given
    return given, tree.predict(new[:count], return_distance=True)[1]


def search_by_scikit_learn(given: tuple[Any, Any]) -> Any:
    from sklearn.metrics import pairwise_distances_argmin_min

    tree, new = given
    return pairwise_distances_argmin_min(new[:NEW_ROWS], tree.prepared.points)


def check_nearest(result: Any, _: Any) -> None:
    from scipy.spatial.distance import cdist

    (tree, new), distances = result
    expected = cdist(new[: len(distances)][:5], tree.prepared.points).min(axis=1)
    np.testing.assert_allclose(distances[:5], expected, rtol=1e-9)


SUITE = Suite(
    "Topics in text",
    "Each starts from a finished tree of WordNet's definitions. For `predict`, the new rows are "
    "held out of it.",
    [
        Job(
            f"table([10, 100, 1000]) with titles and representatives, {GLOSSES}",
            Run("gpuhc", list_topics, GLOSSES, build_named, check_topics),
            Within(Run("building the tree", build_named, GLOSSES, rehearse=True), 1),
        ),
        Job(
            f"predicting about {NEW_ROWS:,} rows, {GLOSSES}",
            Run("gpuhc", partial(predict, count=NEW_ROWS), GLOSSES, hold_out, check_nearest),
            Faster(Run("scikit-learn", search_by_scikit_learn, GLOSSES, hold_out, patience=15), 2),
        ),
        Job(
            f"predicting one row, {GLOSSES}",
            Run("gpuhc", partial(predict, count=1), GLOSSES, hold_out, check_nearest),
            Seconds(0.05),
        ),
    ],
    order=56,
)
