"""`gpuhc.cluster` on arrays, frames and files, against R and against the definitions."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import gpuhc
from gpuhc.tables.prepare.fitting import encode_for_metric
from gpuhc.tables.prepare.new_rows import read_new_rows

DATA = Path(__file__).parent / "data"
EXPECTED = json.loads((DATA / "expected.json").read_text())
R_TREES = {
    "seven_points_single": {"method": "single", "standardize": False},
    "seven_points_average": {"method": "average", "standardize": False},
    "seven_points_complete": {"method": "complete", "standardize": False},
    "f1_average": {"method": "average"},
    "mtcars_average": {"method": "average", "standardize": False},
    "usarrests_complete": {"method": "complete", "standardize": False},
    "usarrests_ward_d": {"method": "ward.D"},
    "usarrests_diana": {"method": "diana"},
    "wine_complete": {"method": "complete"},
    "wine_ward": {},
    "mtcars_columns_pearson": {"target": "columns"},
    "mtcars_columns_spearman": {"target": "columns", "metric": "spearman"},
}
ARRESTS = pd.read_csv(DATA / "usarrests.csv")
X = ARRESTS.iloc[:, 1:].to_numpy()
pytestmark = pytest.mark.filterwarnings("ignore::gpuhc.api.cluster.MissingRowsWarning")
LINE = np.array([[0.0], [2], [5], [11]])


def encode(table, new):
    return table.encoding.apply(read_new_rows(new, table.encoding))


def heights(data, *arguments, **options):
    return gpuhc.cluster(data, *arguments, **options).linkage[:, 2]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("case", R_TREES)
def test_files_give_the_trees_of_r(case):
    expected = EXPECTED[case]
    tree = gpuhc.cluster(DATA / expected["file"], **R_TREES[case])
    assert_close(np.sort(tree.linkage[:, 2]), expected["heights"])
    assert tree.cut(expected["k"]).tolist() == expected["labels"]


FORMS = {
    "array": lambda: X,
    "Fortran order": lambda: np.asfortranarray(X),
    "lists": lambda: X.tolist(),
    "objects": lambda: X.astype(object),
    "masked": lambda: np.ma.masked_array(X),
    "sparse": lambda: sparse.coo_matrix(X),
    "pandas": lambda: ARRESTS,
    "pandas with an index": lambda: ARRESTS.set_index("state"),
    "nullable types": lambda: ARRESTS.convert_dtypes(),
    "records": lambda: ARRESTS.to_dict("records"),
    "Polars": lambda: pl.read_csv(DATA / "usarrests.csv"),
    "lazy Polars": lambda: pl.scan_csv(DATA / "usarrests.csv"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_container_gives_the_same_tree(form):
    data = FORMS[form]()
    tree = gpuhc.cluster(data, "ward.D")
    assert_close(tree.linkage[:, 2], EXPECTED["usarrests_ward_d"]["heights"])
    if list(FORMS).index(form) >= list(FORMS).index("pandas"):
        assert list(tree.names) == ARRESTS["state"].tolist()


def test_the_input_is_not_changed_and_later_changes_do_not_reach_the_tree():
    data = X.copy()
    tree = gpuhc.cluster(data, standardize=False)
    np.testing.assert_array_equal(data, X)
    data[:] = 0
    np.testing.assert_array_equal(tree.prepared.points, X)
    np.testing.assert_array_equal(tree.prepared.values, X)


def test_sparse_rows_stay_sparse():
    rows = sparse.random_array((40, 30), density=0.3, format="csr", rng=0)
    for metric in ("euclidean", "cosine"):
        tree = gpuhc.cluster(rows, "average", metric)
        assert tree.prepared.points.nnz == rows.nnz
        assert_close(tree.linkage[:, 2], heights(rows.toarray(), "average", metric))


@pytest.mark.parametrize(("scale", "shift"), [(1e200, 0), (1e-200, 0), (1, 1e9), (1e307, 0)])
def test_standardizing_is_blind_to_scale(scale, shift):
    expected = np.array([2, 4, 26 / 3]) / LINE.std(ddof=1)
    assert_close(heights(LINE * scale + shift, "average"), expected)


def test_only_the_euclidean_family_is_standardized_by_default():
    assert gpuhc.cluster(X, metric="average").info["standardized"]
    assert_close(heights(X, metric="cosine"), gpuhc.linkage(X, "average", "cosine")[:, 2])


@pytest.mark.parametrize("constant", [[0.0], [0.1], [0.1 + 0.2, 0.3]])
def test_a_constant_column_adds_nothing(constant):
    tree = gpuhc.cluster(ARRESTS.assign(flat=np.resize(constant, 50)))
    assert_close(tree.linkage[:, 2], heights(X))
    assert tree.info["constant_columns"] == ["flat"]
    assert not encode(tree.prepared, ARRESTS.assign(flat=7))[:, -1].any()


def test_one_row_and_two_rows():
    assert gpuhc.cluster([[1.0, 2.0]]).cut(1).tolist() == [1]
    assert gpuhc.cluster([[1.0, 2.0], [3.0, 5.0]]).linkage.shape == (1, 4)


def test_a_weight_counts_as_repeated_rows_in_the_scaling_too():
    weights = np.arange(50) % 3 + 1
    repeated = heights(np.repeat(X, weights, axis=0))[-49:]
    assert_close(heights(X, sample_weight=weights), repeated)
    assert_close(heights(ARRESTS.assign(n=weights), sample_weight="n"), repeated)


def test_dropped_rows_stay_in_the_labels_and_leave_the_scaling_alone():
    holed = np.insert(X, 3, [np.nan, 1e6, 0, 0], axis=0)
    with pytest.warns(UserWarning, match="Left out 1 of the rows .* 'V1'"):
        tree = gpuhc.cluster(holed)
    assert tree.cut(4).tolist() == np.insert(gpuhc.cluster(X).cut(4), 3, 0).tolist()
    assert (tree.info["dropped_rows"], tree.info["missing_cells"]) == ([3], {"V1": 1})


def test_pairwise_distances_are_those_of_r():
    rows = [[0, 1], [np.nan, 3], [4, 4], [np.nan, np.nan]]
    tree = gpuhc.cluster(rows, "average", standardize=False, missing="pairwise")
    assert_close(tree.linkage[:, 2], [2**0.5, (8**0.5 + 5) / 2])
    assert tree.cut(2).tolist() == [1, 2, 2, 0]


def test_columns_and_label():
    tree = gpuhc.cluster(ARRESTS, columns=["rape", 1], label="Assault")
    assert_close(tree.linkage[:, 2], heights(X, columns=[3, 0]))
    assert tree.names[0] == "236"


def test_variables_are_standardized_before_they_are_compared():
    scaled = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    tree = gpuhc.cluster(ARRESTS, metric="euclidean", target="columns")
    assert_close(tree.linkage[:, 2], gpuhc.linkage(scaled.T, "average")[:, 2])
    assert list(tree.names) == ["Murder", "Assault", "UrbanPop", "Rape"]


def test_degrees_are_converted_for_haversine():
    degrees = np.array([[48.9, 2.4], [-33.9, 151.2], [90, -180], [40.7, -74]])
    tree = gpuhc.cluster(degrees, metric="haversine")
    assert_close(tree.linkage, gpuhc.linkage(np.radians(degrees), "average", "haversine"))
    assert "degrees" in tree.info["notes"][0]


NAMES = ["a", "b", "c", "d"]
SQUARE = pd.DataFrame(squareform(pdist(LINE)), NAMES, NAMES)
DISTANCE_FILES = {
    "labelled": SQUARE.to_csv(),
    "named corner": SQUARE.rename_axis("city").to_csv(),
    "header only": SQUARE.to_csv(index=False),
    "names only": SQUARE.to_csv(header=False),
    "bare": SQUARE.to_csv(index=False, header=False),
    "numbers as names": pd.DataFrame(SQUARE.to_numpy(), [7, 3, 9, 20], [7, 3, 9, 20]).to_csv(),
    "lower half": SQUARE.where(np.tri(4, dtype=bool)).to_csv(),
    "upper half": SQUARE.mask(np.tri(4, dtype=bool)).to_csv(),
    "short rows": ",a,b,c,d\na,0\nb,2,0\nc,5,3,0\nd,11,9,6,0\n",
    "columns in another order": SQUARE[["c", "a", "d", "b"]].to_csv(),
}


@pytest.mark.parametrize("form", DISTANCE_FILES)
def test_a_file_of_distances_is_refused_until_it_is_called_precomputed(tmp_path, form):
    path = tmp_path / "distances.csv"
    path.write_text(DISTANCE_FILES[form])
    with pytest.raises(ValueError, match="precomputed"):
        gpuhc.cluster(path)
    tree = gpuhc.cluster(path, metric="precomputed")
    assert_close(tree.linkage[:, 2], [2, 4, 26 / 3])
    names = {"bare": ["1", "2", "3", "4"], "numbers as names": ["7", "3", "9", "20"]}
    assert list(tree.names) == names.get(form, NAMES)


@pytest.mark.parametrize("data", [SQUARE, SQUARE.to_numpy() + 1e-7 * np.eye(4), pdist(LINE)])
def test_distances_in_memory(data):
    with pytest.raises(ValueError, match="precomputed"):
        gpuhc.cluster(data)
    assert_close(heights(data, "average", "precomputed"), [2, 4, 26 / 3])


def test_gower_is_that_of_daisy():
    expected = np.array(EXPECTED["penguins_gower"]["distances"])
    penguins = pd.read_csv(DATA / "penguins.csv")
    assert_close(squareform(gpuhc.pdist(penguins, "gower"))[:8, :8], expected)
    for data in (DATA / "penguins.csv", pl.read_csv(DATA / "penguins.csv", null_values="NA")):
        tree = gpuhc.cluster(data, metric="gower", missing="pairwise")
        np.testing.assert_array_equal(
            tree.prepared.points, encode_for_metric(penguins, tree.metric)
        )


def test_gower_on_ranks_flags_and_constants():
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["S", "L", "M"], ["XS", "S", "M", "L"], ordered=True),
            "smokes": [False, False, True],
            "flat": [3, 3, 3],
            "region": ["NA", "EU", None],
        }
    )
    # Two rows that are both false say nothing about each other, as in daisy.
    assert_close(gpuhc.pdist(frame, "gower"), [2 / 3, 1.5 / 3, 1.5 / 3])


def test_matching_and_jaccard_on_categories():
    frame = pd.DataFrame({"a": list("xxyz"), "b": list("pqqr"), "c": list("uuuv")})
    shared = np.array([2, 1, 0, 2, 0, 0])
    assert_close(gpuhc.pdist(frame, "matching"), 1 - shared / 3)
    assert_close(gpuhc.pdist(frame, "jaccard"), 1 - shared / (6 - shared))
    codes = frame.apply(lambda column: pd.factorize(column)[0] + 1)
    for data, options in ((frame, {}), (codes, {"categories": ["a", "b", "c"]})):
        assert_close(heights(data, "complete", "jaccard", **options), [0.5, 0.8, 1])


@pytest.mark.parametrize("metric", ["euclidean", "gower", "matching", "jaccard"])
def test_new_rows_are_encoded_as_the_old_ones_were(metric):
    penguins = pd.read_csv(DATA / "penguins.csv").dropna()
    table = gpuhc.cluster(penguins, metric=metric).prepared
    shuffled = penguins.iloc[5:8, ::-1].assign(extra=1)
    np.testing.assert_array_equal(encode(table, shuffled), table.points[5:8])
    np.testing.assert_array_equal(encode(table, penguins.iloc[5]), table.points[5:6])
    with pytest.raises(ValueError, match="no column 'body_mass_g'"):
        encode(table, penguins.drop(columns="body_mass_g"))


def test_an_unseen_category_differs_from_every_known_one():
    table = gpuhc.cluster(pd.DataFrame({"a": list("xxy")}), metric="gower").prepared
    assert encode(table, {"a": ["new", "y"]}).ravel().tolist() == [2, 1]


def changed(row, column, value):
    frame = ARRESTS.astype({column: object})
    frame.loc[row, column] = value
    return frame


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (X, {"method": "ward", "metric": "manhattan"}, "average"),
        (X, {"target": "cols"}, "'rows', 'columns'"),
        (X, {"missing": "mean"}, "'drop', 'pairwise', 'error'"),
        (X, {"metric": "gower", "standardize": True}, "Standardizing"),
        (X, {"metric": "precomputed"}, "square"),
        (X, {"sheet": "a"}, "sheet="),
        (X, {"sample_weight": [1, 2]}, "each of the 50"),
        (X, {"sample_weight": np.arange(50)}, "weight of row 0"),
        (X[:0], {}, "no rows"),
        (X[None], {}, "shape"),
        ([[1, 2], [3]], {}, "different lengths"),
        ([[1, np.nan], [np.nan, 2]], {}, "Every row has a missing value"),
        (ARRESTS, {"columns": ["Murdr"]}, "Did you mean 'Murder'"),
        (ARRESTS, {"columns": ["state", "Rape"]}, "'state' is not numbers"),
        (changed(1, "Rape", "12..5"), {}, "row 1 (counting from 0), column 'Rape', '12..5'"),
        (changed(1, "Rape", np.inf), {}, "('Alaska'), column 'Rape' is infinite"),
        (changed(1, "Rape", None), {"missing": "error"}, "('Alaska'), column 'Rape' is missing"),
        (ARRESTS.assign(flat=1), {"target": "columns"}, "Column 'flat' is constant"),
    ],
)
def test_bad_input_names_its_cause(data, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        gpuhc.cluster(data, **options)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "Title\n\nname,x,y\na,1,\nb,1,2\nc,0,0\nd,3,1\n",
            {"metric": "cosine"},
            "Row 6 ('c') is all zeros",
        ),
        (
            "name,x,y\nz,,\na,1,\nb,,2\nc,3,3\n",
            {"missing": "pairwise"},
            "Row 3 ('a') has no distance to row 4 ('b'):",
        ),
        ("x,y\n1,0\n2,0\n4,0\n", {"metric": "seuclidean"}, "Column 'y' is constant"),
        ("x,y\n1,0\n2,1e305\n", {"standardize": False}, "Row 3 has 1e+305 in column 'y'."),
        (
            ",a,b,c\na,0,2,5\nb,2,0,3\nc,6,3,0\n",
            {"metric": "precomputed"},
            "row 2 ('a'), column 'c' is 5.0, but row 4 ('c'), column 'a' has 6.0",
        ),
    ],
)
def test_an_error_uses_the_rows_and_columns_of_the_file(tmp_path, text, options, message):
    path = tmp_path / "table.csv"
    path.write_text(text)
    with pytest.raises(ValueError, match=re.escape(message)):
        gpuhc.cluster(path, **options)


def test_a_leaf_order_too_large_is_refused_before_the_tree_is_built():
    rows, reports = np.arange(100_000.0)[:, None], []
    for build in (gpuhc.cluster, gpuhc.linkage):
        with pytest.raises(ValueError, match="the limit is"):
            build(rows, optimal_ordering=True, progress=reports.append)
    assert not reports


def test_a_table_or_copy_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr("gpuhc.tables.read.limits._SURELY_FITS", 0)
    monkeypatch.setattr("gpuhc.tables.read.limits.free_host_memory", lambda: 1000)
    with pytest.raises(MemoryError, match=r"1\.6 kB, and 1 kB is free\. Use standardize=False"):
        gpuhc.cluster(X)
    with pytest.raises(MemoryError, match=r"Reading the table .* \.npy"):
        gpuhc.cluster(DATA / "usarrests.csv")
    assert len(gpuhc.cluster(X, standardize=False).names) == 50
