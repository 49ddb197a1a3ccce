"""Distances, similarities and graphs as `cluster` reads them from files and tables."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import squareform

import gpuhc

NAMES = list("ABCD")
CONDENSED = np.array([0.1, 0.5, 0.7, 0.6, 0.8, 0.2])
SQUARE = squareform(CONDENSED)
PAIRS = [("a", "b", 0.1), ("c", "d", 0.2), ("b", "c", 0.4)]


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "given.txt").write_text(text)
        return tmp_path / "given.txt"

    return file


def heights(data, **options):
    return gpuhc.cluster(data, metric="precomputed", **options).linkage[:, 2]


TRIANGLES = {
    "PHYLIP": "4\nA\nB .1\nC .5 .6\nD .7 .8 .2\n",
    "padded": "    4\nA         \nB          0.1\nC          0.5  0.6\nD          0.7  0.8  0.2\n",
    "Mash": "\t4\nA\nB\t.1\nC\t.5\t.6\nD\t.7\t.8\t.2\n",
    "upper": "4\nA .1 .5 .7\nB .6 .8\nC .2\nD\n",
    "lower with its diagonal": "4\nA 0\nB .1 0\nC .5 .6 0\nD .7 .8 .2 0\n",
    "upper with its diagonal": "A,0,.1,.5,.7\nB,0,.6,.8\nC,0,.2\nD,0\n",
    "no count": "A\nB .1\nC .5 .6\nD .7 .8 .2\n",
    "square": "4\nA 0 .1 .5 .7\nB .1 0 .6 .8\nC .5 .6 0 .2\nD .7 .8 .2 0\n",
    "wrapped": "4\nA 0 .1\n .5 .7\nB .1 0\n .6 .8\nC .5 .6\n 0 .2\nD .7 .8\n .2 0\n",
    "numbers as names": "4\n1\n2 .1\n3 .5 .6\n4 .7 .8 .2\n",
    "lower with no names": ".1\n.5 .6\n.7 .8 .2\n",
    "upper with no names": ".1 .5 .7\n.6 .8\n.2\n",
    "no names but a diagonal": "0\n.1 0\n.5 .6 0\n.7 .8 .2 0\n",
}


@pytest.mark.parametrize("form", TRIANGLES)
def test_triangles(file, form):
    tree = gpuhc.cluster(file(TRIANGLES[form]), metric="precomputed")
    np.testing.assert_allclose(tree.linkage[:, 2], [0.1, 0.2, 0.65])
    assert tree.names == (list("1234") if "names" in form else NAMES)
    with pytest.raises(ValueError, match="precomputed"):
        gpuhc.cluster(file(TRIANGLES[form]))


def test_names_with_spaces_and_the_triangle_that_r_prints(file):
    for text in ("3\nE. coli\nB. x .1\nC .5 .6\n", ",E. coli,B. x\nB. x,.1,\nC,.5,.6\n"):
        tree = gpuhc.cluster(file(text), metric="precomputed")
        assert tree.names == ["E. coli", "B. x", "C"]
        np.testing.assert_allclose(tree.linkage[:, 2], [0.1, 0.55])


def test_given_distances_default_to_average_linkage():
    tree = gpuhc.cluster([0.01, 0.045, 0.045], metric="precomputed")
    assert tree.cut(height=0.05).tolist() == [1, 1, 1]


@pytest.mark.parametrize("greatest", [1, 100])
def test_similarities(file, greatest):
    square = pd.DataFrame(greatest * (1 - SQUARE), NAMES, NAMES)
    half = file(square.where(np.tri(4, k=-1, dtype=bool)).to_csv())
    for data in (square, square.to_numpy(), greatest * (1 - CONDENSED), half):
        tree = gpuhc.cluster(data, similarity=greatest)
        np.testing.assert_allclose(tree.linkage[:, 2], np.array([0.1, 0.2, 0.65]) * greatest)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (-CONDENSED, {}, "place 0 .* is -0.1, .*negative.*similarity="),
        (pd.DataFrame(-SQUARE, NAMES, NAMES), {}, "row 'A', column 'B' is -0.1.*similarity="),
        (1 - SQUARE, {}, "row 0 .* is 1.0, not 0.*similarity="),
        (100 - 100 * SQUARE, {"similarity": 1}, "is 100, which is above similarity=1"),
        (1 - SQUARE, {"similarity": 100}, "is 1, but .*similarity=100"),
        (PAIRS, {}, "'a' and 'c'.*unlisted="),
        ([*PAIRS, ("a", "b", 0.3)], {"unlisted": 1}, "row 3 .*'a' and 'b'"),
        (
            sparse.coo_array(([1, 2], ([0, 0], [1, 1])), (2, 2)),
            {},
            "row 0, column 1.*more than once",
        ),
        ([*PAIRS, ("a", "d", -0.3)], {"unlisted": 1}, r"row 3 .*\('a', 'd'\).*negative"),
        ([*PAIRS, ("a", "a", 1.0)], {"unlisted": 1}, "row 3 .*similarity="),
        ([*PAIRS, ("a", "", 0.3)], {"unlisted": 1}, "missing in row 3"),
        (PAIRS, {"unlisted": 1, "label": list("abc")}, "row 1 .*'d' is not among the names"),
    ],
)
def test_faults_have_their_place(data, options, message):
    with pytest.raises(ValueError, match=message):
        heights(data, **options)


def test_rounding_is_relative_to_one():
    np.testing.assert_allclose(heights(np.float32([[2.4e-7, 0.1], [0.1, 0]])), [0.1], rtol=1e-6)
    rows = (1 + np.random.default_rng(0).normal(0, 0.01, (20, 384))).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    given = 1 - rows @ rows.T
    for matrix in (given, given.astype(float)):
        np.testing.assert_allclose(
            heights(matrix), gpuhc.linkage(rows, "average", "cosine")[:, 2], atol=1e-5
        )


LISTED = {
    "tuples": lambda _: PAIRS,
    "frame": lambda _: pd.DataFrame(PAIRS, columns=["left", "right", "d"]),
    "file": lambda file: file("one,two,d\na,b,.1\nc,d,.2\nb,c,.4\n"),
    "by its header": lambda file: file("a,b,distance\na,b,.1\nc,d,.2\nb,c,.4\n"),
    "no header": lambda file: file("a b .1\nc d .2\nb c .4\n"),
    "Mash": lambda file: file(
        "a\ta\t0\t0\t9/9\na\tb\t.1\t0\t5/9\nc\td\t.2\t0\t3/9\nb\tc\t.4\t0\t1/9"
    ),
    "both ways": lambda file: file("a b .05\nb a .15\nc d .2\nb c .4\nc b .4\n"),
}


@pytest.mark.parametrize("form", LISTED)
def test_a_table_of_pairs(file, form):
    data = LISTED[form](file)
    tree = gpuhc.cluster(data, metric="precomputed", unlisted=1)
    np.testing.assert_allclose(tree.linkage[:, 2], [0.1, 0.2, 0.85])
    assert tree.names == list("abcd")
    assert ("1 pair is listed both ways" in str(tree.info["notes"])) == (form == "both ways")
    with pytest.raises(ValueError, match="precomputed"):
        gpuhc.cluster(data)


def test_pairs_of_numbers_of_similarities_and_in_a_sparse_matrix(file):
    numbered = "source,target,score\n10,9,90\n11,12,80\n10,11,60\n"
    tree = gpuhc.cluster(file(numbered), similarity=100, unlisted=100)
    assert (tree.names, tree.linkage[:, 2].tolist()) == (["9", "10", "11", "12"], [10, 20, 85])
    with pytest.raises(ValueError, match="precomputed"):
        gpuhc.cluster(file(numbered))
    three = [(0, 1, 0.1), (2, 3, 0.2), (1, 2, 0.4)]
    np.testing.assert_allclose(heights(three, unlisted=1), [0.1, 0.2, 0.85])
    listed = sparse.coo_array(([0.0, 0.2, 0.4], ([0, 3, 1], [1, 2, 2])), (4, 4))
    np.testing.assert_allclose(heights(listed, unlisted=1), [0, 0.2, 0.85])
    alone = gpuhc.cluster(PAIRS, metric="precomputed", unlisted=1, label=list("edcba"))
    assert alone.cut(3).tolist() == [1, 2, 2, 3, 3]


def test_two_columns_of_categories_are_not_pairs():
    trips = {"home": list("aabb") * 3, "work": list("abab") * 3, "minutes": range(12)}
    assert gpuhc.cluster(trips).info["columns"] == ["minutes"]


@pytest.mark.filterwarnings("ignore::gpuhc.api.cluster.MissingRowsWarning")
def test_connectivity_by_name_and_by_input_row(file):
    data = {"name": list("axbc"), "x": [0, np.nan, 10, 1]}
    by_row = sparse.coo_array(([1, 1, 1], ([0, 2, 0], [2, 3, 1])), (4, 4))
    graphs = (
        lambda: by_row,
        lambda: by_row.toarray(),
        lambda: [("a", "b"), ("b", "c"), ("x", "c")],
        lambda: file("a,b\nb,c\n"),
        lambda: file("from\tto\na\tb\nb\tc\n"),
    )
    for graph in graphs:
        tree = gpuhc.cluster(data, standardize=False, connectivity=graph())
        np.testing.assert_allclose(tree.linkage[:, 2], [9, 6.350853], rtol=1e-6)
    with pytest.raises(ValueError, match=r"connectivity.* row 2, 'z' is not among the names"):
        gpuhc.cluster(data, connectivity=file("a,b\nb,z\n"))
    with pytest.raises(ValueError, match=r"shape \(3, 3\), but there are 4"):
        gpuhc.cluster(data, connectivity=sparse.eye_array(3))
