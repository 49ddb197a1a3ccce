import numpy as np
import pandas as pd
import pytest

from gpuhc.tree.cuts import flat
from gpuhc.tree.scores import variables
from tests.trees import shape_of


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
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
            "constant": 0.1,
        }
    )
    table.loc[3, "side"] = None
    weights = rng.integers(1, 5, 40).astype(float) if request.param else None
    shape = shape_of(points)
    nodes = flat.cut_nodes(shape, 9)
    labels = flat.label_leaves(shape, nodes)
    repeats = 1 if weights is None else weights.astype(int)
    repeated = table.assign(cluster=labels).loc[table.index.repeat(repeats)].reset_index(drop=True)
    return variables.Variables(shape, table, weights), nodes, labels, repeated


def test_means_and_quartiles(case):
    described, nodes, _, repeated = case
    grouped = repeated.drop(columns="side").groupby("cluster")
    np.testing.assert_allclose(described.means(nodes), grouped.mean())
    np.testing.assert_allclose(described.quartiles(nodes), grouped.quantile(variables.QUARTILES))
    assert list(described.means(nodes)) == ["x", "gaps", "constant"]


def test_shares(case):
    described, nodes, labels, repeated = case
    expected = pd.crosstab(repeated["cluster"], repeated["side"], normalize="index")
    np.testing.assert_allclose(described.shares(labels, nodes)["side"], expected)


def test_eta_squared(case):
    described, nodes, labels, repeated = case

    def explained(column):
        column = column.dropna()
        return column.groupby(repeated["cluster"]).transform("mean").var() / column.var()

    side = repeated["side"].map({"up": 1, "down": 0}).astype(float)
    expected = [explained(repeated["x"]), explained(side), explained(repeated["gaps"]), 0]
    np.testing.assert_allclose(described.eta_squared(labels, nodes), expected)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_eta_squared_does_not_depend_on_the_unit(scale):
    shape = shape_of([0, 2, 5, 11])
    nodes = flat.cut_nodes(shape, 2)
    described = variables.Variables(shape, pd.DataFrame(np.array([0, 2, 5, 11]) * scale), None)
    found = described.eta_squared(flat.label_leaves(shape, nodes), nodes)
    assert found[0] == pytest.approx(1 - (38 / 3) / 69)
