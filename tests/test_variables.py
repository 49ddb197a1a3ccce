import numpy as np
import pandas as pd
import pytest

from gpuhc.tree.cuts import flat
from gpuhc.tree.describing import variables
from gpuhc.tree.partition import Partition
from tests.trees import shape_of


@pytest.fixture(params=["plain", "weighted", "any labels"])
def case(request, monkeypatch):
    """A table's statistics, its cut, and the same table with each row repeated by its weight."""
    monkeypatch.setattr(variables, "_CELLS", 16)
    rng = np.random.default_rng(0)
    points = rng.normal(size=(40, 2))
    table = pd.DataFrame(
        {
            "x": points[:, 0],
            "side": pd.Categorical(np.where(points[:, 1] > 0, "up", "down")),
            "gaps": np.where(rng.random(40) < 0.3, np.nan, points[:, 1]),
            "constant": np.where(points[:, 0] > 0, 0.3, 0.1 + 0.2),
        }
    )
    table.loc[3, "side"] = None
    weights = rng.integers(1, 5, 40).astype(float) if request.param != "plain" else None
    shape = shape_of(points)
    labels = flat.label_leaves(shape, flat.cut_nodes(shape, 9))
    if request.param == "any labels":
        labels = rng.permutation(40) % 10
    repeats = 1 if weights is None else weights.astype(int)
    repeated = table.assign(cluster=labels).loc[table.index.repeat(repeats)].reset_index(drop=True)
    repeated = repeated[repeated["cluster"] > 0]
    return variables.Variables(lambda: table), Partition(shape, labels, weights), repeated


def test_means_and_quartiles(case):
    described, partition, repeated = case
    grouped = repeated.drop(columns="side").groupby("cluster")
    np.testing.assert_allclose(described.means(partition), grouped.mean())
    quartiles = described.quartiles(partition)
    np.testing.assert_allclose(np.vstack(quartiles), grouped.quantile(variables.QUARTILES))
    np.testing.assert_array_equal(
        described.quartiles(partition, np.array([4, 1])), quartiles[[4, 1]]
    )
    assert list(described.numeric) == ["x", "gaps", "constant"]


def test_shares(case):
    described, partition, repeated = case
    counts = pd.crosstab(repeated["cluster"], repeated["side"])
    expected = counts.div(repeated["cluster"].value_counts(), axis=0)
    np.testing.assert_allclose(described.shares(partition.members)[0], expected)


def test_eta_squared(case):
    described, partition, repeated = case

    def explained(column):
        column = column.dropna()
        return column.groupby(repeated["cluster"]).transform("mean").var() / column.var()

    side = repeated["side"].map({"up": 1, "down": 0}).astype(float)
    expected = [explained(repeated["x"]), explained(side), explained(repeated["gaps"]), 0]
    np.testing.assert_allclose(described.eta_squared(partition), expected)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_eta_squared_does_not_depend_on_the_unit(scale):
    partition = Partition(shape_of([0, 2, 5, 11]), np.array([1, 1, 1, 2]), None)
    table = pd.DataFrame(np.array([0, 2, 5, 11]) * scale)
    found = variables.Variables(lambda: table).eta_squared(partition)
    assert found[0] == pytest.approx(1 - (38 / 3) / 69)
