"""Every public method of `Tree`, on every kind of input, against the same values in float64."""

import inspect
import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform

import gpuhc

# Whole numbers that every type holds, whose sums overflow the narrow ones, and with no ties.
_RNG = np.random.default_rng(5)
VALUES = (_RNG.integers(0, 60, (24, 8)) + 60 * np.eye(8)[np.arange(24) % 3]).astype(np.float64)
NEW = VALUES[:5] + 1
COLUMNS = [f"V{number}" for number in range(1, 9)]
BITS = _RNG.random((24, 8)) < 0.5
WEIGHTS = 1 + np.arange(24) % 3
GAPS = np.where(np.eye(24, 8, -3) * (np.arange(8) < 2), np.nan, VALUES)
ROUNDED = squareform(pdist(VALUES * 100).round())
NAMED = {"label": [f"r{row}" for row in range(24)]}
GIVEN = {"metric": "precomputed", "method": "average", "standardize": None}
NEAR, LISTED = np.where(ROUNDED < 6200, ROUNDED, 0), {**GIVEN, "unlisted": 9000}


def frame(values):
    return pd.DataFrame(values, columns=COLUMNS)


def in_file(name, write):
    def make(folder):
        write(folder / name)
        return folder / name

    return make


def polars(_):
    return pytest.importorskip("polars").from_numpy(VALUES.astype(np.int16), COLUMNS)


TYPES = ("uint8", "int8", "int16", "uint32", "int64", ">i4", "float16", "float32", "object")
# name: (the input or a function of a folder, the same in float64, options for both)
KINDS = {
    **{dtype: (VALUES.astype(dtype), VALUES, {}) for dtype in TYPES},
    "uint8, standardized": (VALUES.astype(np.uint8), VALUES, {"standardize": True}),
    "uint8, correlation": (VALUES.astype(np.uint8), VALUES, {"metric": "correlation"}),
    "uint8, columns": (VALUES.astype(np.uint8).T, VALUES.T, {"target": "columns"}),
    "bool": (BITS, BITS.astype(float), {}),
    "lists": (VALUES.astype(int).tolist(), VALUES, {}),
    "fortran": (np.asfortranarray(VALUES), VALUES, {}),
    "frame of ints": (frame(VALUES.astype(np.int32)), frame(VALUES), {}),
    "mixed frame": (frame(VALUES).astype({"V1": "uint8", "V2": "Int64"}), frame(VALUES), {}),
    "polars": (polars, frame(VALUES), {}),
    "npy": (in_file("x.npy", lambda path: np.save(path, VALUES.astype(np.uint8))), VALUES, {}),
    "csv": (in_file("x.csv", lambda path: frame(VALUES).to_csv(path, index=False)), VALUES, NAMED),
    "parquet": (in_file("x.parquet", frame(VALUES.astype(np.int8)).to_parquet), VALUES, NAMED),
    "sparse": (sparse.csr_array(VALUES.astype(np.uint8)), sparse.csr_array(VALUES), {}),
    "precomputed": (ROUNDED.astype(np.uint16), ROUNDED, GIVEN),
    "condensed": (squareform(ROUNDED).astype(np.float32), ROUNDED, GIVEN),
    "listed pairs": (sparse.coo_array(NEAR.astype(np.uint16)), sparse.csr_array(NEAR), LISTED),
    "connectivity": (VALUES.astype(np.uint8), VALUES, {"connectivity": sparse.csr_array(NEAR)}),
    "weights": (VALUES.astype(np.uint8), VALUES, {"sample_weight": WEIGHTS}),
    "dropped": (frame(GAPS).astype("Int64"), frame(GAPS), {}),
    "pairwise": (GAPS.astype(np.float32), GAPS, {"missing": "pairwise"}),
    "median": (GAPS.astype(np.float16), GAPS, {"missing": "median"}),
    "max_height": (VALUES.astype(np.int8), VALUES, {"max_height": 135}),
}


def new_rows(tree):
    if tree.metric.name == "precomputed":
        return cdist(NEW, VALUES) * 100
    return NEW.T if tree.info["target"] == "columns" else NEW


def whole_profile(tree, _):
    profile = tree.profile(4)
    parts = ("sizes", "means", "quartiles", "shares", "medoids", "silhouettes", "eta_squared")
    return [getattr(profile, part) for part in parts]


def saved(tree, folder):
    tree.save(folder / "tree.npz")
    return whole_profile(gpuhc.load(folder / "tree.npz"), folder)


def remembered(tree, _):
    copy = tree.reorder()
    copy.remember(4, titles={2: "two"})
    return copy.table()


def written(method, name):
    def call(tree, folder):
        getattr(tree, method)(folder / name, 4)
        return (folder / name).read_text(encoding="utf-8").count("\n")

    return call


def drawn(method):
    def call(tree, _):
        figure = getattr(tree, method)(4)
        return [[[text.get_text() for text in ax.texts], ax.dataLim.bounds] for ax in figure.axes]

    return call


METHODS = {
    "cut": lambda tree, _: [tree.cut([4, 9]), tree.cut(min_size=3), tree.cut()],
    "dynamic_cut": lambda tree, _: tree.dynamic_cut(3),
    "describe": lambda tree, _: repr(tree.describe(4)),
    "suggested_cut": lambda tree, _: tree.suggested_cut().how,
    "remember": remembered,
    "titles": lambda tree, _: tree.titles(4),
    "table": lambda tree, _: tree.table([4, 9]),
    "scores": lambda tree, _: tree.scores(),
    "suggest_k": lambda tree, _: [tree.suggest_k(by) for by in ("silhouette", "gap", "elbow")],
    "silhouettes": lambda tree, _: tree.silhouettes(4),
    "cophenetic_correlation": lambda tree, _: tree.cophenetic_correlation(),
    "coefficient": lambda tree, _: tree.coefficient(),
    "profile": whole_profile,
    "coordinates": lambda tree, _: tree.coordinates(),
    "predict": lambda tree, _: [
        tree.predict(new_rows(tree), 4, by=by, return_distance=True)
        for by in ("nearest", "linkage")
    ],
    "reorder": lambda tree, _: tree.reorder().linkage,
    "to_newick": lambda tree, _: tree.to_newick().count("("),
    "to_hclust": lambda tree, _: tree.to_hclust(),
    "to_json": lambda tree, _: json.loads(tree.to_json())["children"],
    "save": saved,
    "stability": lambda tree, _: tree.stability(4, draws=3),
    "support": lambda tree, _: tree.support(draws=10),
    "gap_statistic": lambda tree, _: tree.gap_statistic(4, references=2),
    "agreement": lambda tree, _: tree.agreement(np.arange(24) % 3, 4).table,
    "write_labels": written("write_labels", "labels.csv"),
}
VIEWS = {
    "report": written("report", "report.html"),
    **{name: drawn(name) for name in dir(gpuhc.Tree) if name.startswith("plot")},
}
# Views are slow, so they get one input of each family.
VIEWED = ("uint8", "sparse", "listed pairs", "dropped", "max_height")
# What needs variables, a box around the rows, or the whole tree may refuse, but alike for both.
MAY_REFUSE = ("support", "gap_statistic", "plot_profile")


def assert_alike(found, expected, where):
    if isinstance(expected, dict):
        assert list(found) == list(expected), where
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, pd.DataFrame | pd.Series):
        check = pd.testing.assert_frame_equal
        check(pd.DataFrame(found), pd.DataFrame(expected), rtol=1e-9, atol=1e-9, obj=where)
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair, where)
    elif isinstance(expected, np.ndarray | float):
        np.testing.assert_allclose(found, expected, 1e-9, 1e-9, err_msg=where, strict=True)
    else:
        assert found == expected, where


def test_no_public_method_is_left_out():
    methods = {name for name, _ in inspect.getmembers(gpuhc.Tree, inspect.isfunction)}
    assert {name for name in methods if not name.startswith("_")} == {*METHODS, *VIEWS}


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:Left out")
@pytest.mark.parametrize("kind", KINDS)
def test_every_method_gives_what_float64_gives(kind, tmp_path):
    data, reference, options = KINDS[kind]
    options = {"standardize": False, **options}
    tree = gpuhc.cluster(data(tmp_path) if callable(data) else data, **options)
    plain = gpuhc.cluster(reference, **options)
    for name, call in (METHODS | VIEWS if kind in VIEWED else METHODS).items():
        try:
            expected = call(plain, tmp_path)
        except ValueError as refusal:
            if name not in MAY_REFUSE and (name, kind) != ("stability", "connectivity"):
                raise
            with pytest.raises(ValueError, match=str(refusal)[:20]):
                call(tree, tmp_path)
        else:
            assert_alike(call(tree, tmp_path), expected, name)
