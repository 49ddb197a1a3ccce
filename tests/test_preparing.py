"""Scaling, logarithms, filled gaps and indicators; Ward on a root; input that changes."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

import gpuhc
from gpuhc.tables.prepare.new_rows import read_new_rows

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(30, 6))
CUSTOMERS = pd.DataFrame(
    {
        "spend": RANDOM.lognormal(4, 1.5, 30).round(2),
        "visits": RANDOM.poisson(5, 30).astype(float),
        "region": RANDOM.choice(["north", "south", "west"], 30, p=[0.2, 0.6, 0.2]),
        "returns": (np.arange(30) % 10 == 0) * 2,
    }
)
CUSTOMERS.loc[[2, 9], "spend"] = CUSTOMERS.loc[4, "region"] = None
SEGMENTS = {"log": "spend", "standardize": "robust", "missing": "median", "categories": "region"}


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12)


def test_segments_are_prepared_as_pandas_would():
    numbers = CUSTOMERS.drop(columns="region")
    numbers = numbers.fillna(numbers.median())
    numbers["spend"] = np.log1p(numbers["spend"])
    spread = numbers.quantile(0.75) - numbers.quantile(0.25)
    scaled = (numbers - numbers.median()) / spread.where(spread > 0, numbers.std())
    points = pd.concat([scaled, pd.get_dummies(CUSTOMERS["region"].fillna("south"))], axis=1)
    tree = gpuhc.cluster(CUSTOMERS, **SEGMENTS)
    assert_close(tree.linkage, linkage(points.to_numpy(float), "ward"))
    assert tree.info["missing_cells"] == {"spend": 2, "region": 1}
    pd.testing.assert_series_equal(tree.prepared.values["spend"], CUSTOMERS["spend"])


def test_a_saved_tree_prepares_new_rows_alike(tmp_path):
    tree = gpuhc.cluster(CUSTOMERS, **SEGMENTS)
    tree.save(tmp_path / "tree.npz")
    loaded = gpuhc.load(tmp_path / "tree.npz").prepared
    np.testing.assert_array_equal(loaded.points, tree.prepared.points)

    def encode(new):
        return loaded.encoding.apply(read_new_rows(new, loaded.encoding))

    CUSTOMERS[2:5].to_excel(tmp_path / "new.xlsx", index=False)
    assert_close(encode(tmp_path / "new.xlsx"), loaded.points[2:5])
    assert_close(encode(CUSTOMERS.iloc[7].to_dict()), loaded.points[7:8])
    assert not encode(CUSTOMERS[:1].assign(region="east"))[0, 2:5].any()
    with pytest.raises(ValueError, match=r"new row 0 .*'spend' is -3, which has no log"):
        encode(CUSTOMERS[:1].assign(spend=-3))


def test_weights_count_as_repeated_rows_in_medians_and_quartiles():
    weights = np.arange(30) % 4 + 1
    weighted = gpuhc.cluster(CUSTOMERS, sample_weight=weights, **SEGMENTS).prepared
    repeated = gpuhc.cluster(CUSTOMERS.loc[CUSTOMERS.index.repeat(weights)], **SEGMENTS).prepared
    assert_close(weighted.points, repeated.points[weights.cumsum() - 1])


def test_codes_match_whether_or_not_a_blank_made_them_floats():
    table = gpuhc.cluster({"x": [1, 2, 4], "tier": [1, 2, 1]}, categories="tier").prepared
    raw = read_new_rows({"x": [1, 1], "tier": [2.0, np.nan]}, table.encoding)
    np.testing.assert_array_equal(raw[:, 1], [1, np.nan])


def test_the_logarithm_of_all_columns_keeps_sparse_rows_sparse():
    counts = RANDOM.poisson(1, (30, 6))
    expected = linkage(np.log1p(counts), "average")[:, 2]
    for data in (counts, sparse.csr_array(counts)):
        tree = gpuhc.cluster(data, "average", log=True, standardize=False)
        assert_close(np.sort(tree.linkage[:, 2])[:5], expected[:5])
    assert sparse.issparse(tree.prepared.points)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log": "region"}, "'region' is not one"),
        ({"log": "spent"}, "Did you mean 'spend'"),
        ({"standardize": "median"}, "'robust'"),
        ({"unlisted": 1}, 'metric="precomputed"'),
        ({"metric": "haversine", "max_height": 25}, 'radians.*metric="km"'),
        ({"method": "centroid", "metric": "manhattan"}, 'method="average"'),
    ],
)
def test_options_that_do_not_fit(options, message):
    with pytest.raises(ValueError, match=message):
        gpuhc.cluster(CUSTOMERS, **options)


@pytest.mark.parametrize(
    "metric", ["cosine", "correlation", "spearman", "abs_correlation", "gower"]
)
def test_ward_works_on_the_root(metric):
    tree = gpuhc.cluster(X, "ward", metric)
    factor = 1 if metric == "gower" else 2
    assert_close(
        tree.linkage[:, 2], linkage(np.sqrt(factor * gpuhc.pdist(X, metric)), "ward")[:, 2]
    )
    assert tree.metric.name == metric
    assert ("root" if metric in ("gower", "abs_correlation") else "unit rows") in tree.info[
        "built_on"
    ]


def test_ward_on_variables_with_gaps_and_on_gower_with_traits():
    holed = pd.DataFrame(np.where(np.eye(30, 6) == 1, np.nan, X))
    tree = gpuhc.cluster(holed, "ward", target="columns", missing="pairwise")
    roots = np.sqrt(2 - 2 * holed.corr().to_numpy()[np.triu_indices(6, 1)])
    assert_close(tree.linkage, linkage(roots, "ward"))
    mixed = CUSTOMERS.assign(member=X[:, 0] > 0)
    tree = gpuhc.cluster(mixed, "ward", "gower", missing="pairwise")
    assert_close(tree.linkage, linkage(np.sqrt(gpuhc.pdist(mixed, "gower")), "ward"))


def test_the_sign_of_a_correlation_can_be_ignored():
    rows = np.vstack([X, -3 * X[:1] + 1])
    assert_close(gpuhc.pdist(rows, "abs_correlation"), 1 - abs(1 - pdist(rows, "correlation")))
    holed = pd.DataFrame(np.where(np.eye(30, 6) == 1, np.nan, X))
    tree = gpuhc.cluster(holed, metric="abs_correlation", target="columns", missing="pairwise")
    expected = 1 - abs(holed.corr().to_numpy()[np.triu_indices(6, 1)])
    assert_close(tree.linkage, linkage(expected, "average"))


def test_kilometres_find_the_coordinates_by_name():
    places = {
        "city": list("abc"),
        "people": [5, 9, 7],
        "Lon": [179.5, -179.5, 0],
        "Lat": [0, 0, 90],
    }
    for columns in (None, ["Lon", "Lat"]):
        tree = gpuhc.cluster(places, "complete", "km", columns=columns)
        assert_close(tree.linkage[:, 2], np.radians([1, 90]) * 6371)
    with pytest.raises(ValueError, match="Row 1 is not a latitude and longitude in degrees"):
        gpuhc.linkage([[0, 0], [91, 0]], "single", "km")


def test_rows_of_unit_length_are_not_standardized():
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    for rows in (unit, unit.astype(np.float16), pd.DataFrame(unit.round(4))):
        tree = gpuhc.cluster(rows, "centroid")
        assert_close(tree.linkage, linkage(np.asarray(rows, float), "centroid"))
    assert gpuhc.cluster(unit, standardize=True).info["standardized"]
    assert gpuhc.cluster(unit * 1.1).info["standardized"]


@pytest.fixture
def in_place(monkeypatch):
    monkeypatch.setattr("gpuhc.tables.prepare.watching.LARGEST_COPY", 0)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_large_input_reaches_the_engine_as_it_is(tmp_path, in_place, dtype):
    rows = (abs(X) * 50).astype(dtype)
    np.save(tmp_path / "x.npy", rows)
    table = gpuhc.cluster(tmp_path / "x.npy", metric="cosine").prepared
    assert isinstance(table.points, np.memmap)
    assert np.shares_memory(table.values.to_numpy(), table.points)
    pd.DataFrame(rows, columns=list("abcdef")).to_parquet(tmp_path / "x.parquet")
    assert gpuhc.cluster(tmp_path / "x.parquet", metric="cosine").prepared.points.dtype == dtype


def test_a_small_file_may_change(tmp_path):
    np.save(tmp_path / "x.npy", X)
    tree = gpuhc.cluster(tmp_path / "x.npy", standardize=False)
    np.save(tmp_path / "x.npy", X[:2] * 0)
    pd.testing.assert_frame_equal(tree.scores(), gpuhc.cluster(X, standardize=False).scores())


USES = {
    "scores": lambda tree, _: tree.scores(),
    "silhouettes": lambda tree, _: tree.silhouettes(4),
    "means": lambda tree, _: tree.profile(4).means,
    "medoids": lambda tree, _: tree.profile(4).medoids,
    "coordinates": lambda tree, _: tree.coordinates(),
    "predict": lambda tree, _: tree.predict(X[:9] + 0.5, 4),
    "reorder": lambda tree, _: tree.reorder().linkage,
    "save": lambda tree, folder: tree.save(folder / "tree.npz"),
}


@pytest.mark.parametrize("change", ["array", "file", "shorter file"])
@pytest.mark.parametrize("use", USES)
def test_large_input_that_changed_gives_an_error_or_the_old_numbers(
    tmp_path, in_place, change, use
):
    rows, path = X.copy(), tmp_path / "x.npy"
    np.save(path, rows)
    tree = gpuhc.cluster(rows if change == "array" else path, standardize=False)
    assert len(tree.profile(2).means) == len(set(tree.predict(X, 2))) == 2  # fills the caches
    rows[:] = rows[::-1].copy()
    np.save(path, rows[:1] if change == "shorter file" else rows)
    try:
        result = USES[use](tree, tmp_path)
    except ValueError as error:
        result = str(error)
    if isinstance(result, str) or use == "save":
        assert "has changed since it was clustered" in result
    else:
        np.testing.assert_array_equal(result, USES[use](gpuhc.cluster(X, standardize=False), None))
    assert tree.cut(3).max() == 3
