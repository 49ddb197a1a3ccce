"""`Tree` as users call it: R's results, exports and `compare`."""

import json
import pickle
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import gpuhc
from gpuhc.api.tree import Tree
from gpuhc.tree.export import hclust_as_r
from tests.trees import AWKWARD_NAMES, DATA, blobs, chain

EXPECTED = json.loads((DATA / "expected.json").read_text())
RAW = {"standardize": False}
CALLS = {
    "seven_points_single": {"method": "single", **RAW},
    "seven_points_average": {"method": "average", **RAW},
    "seven_points_complete": {"method": "complete", **RAW},
    "f1_average": {"method": "average"},
    "mtcars_average": {"method": "average", **RAW},
    "usarrests_complete": {"method": "complete", **RAW},
    "usarrests_ward_d": {"method": "ward.D"},
    "wine_complete": {"method": "complete"},
    "wine_ward": {},
    "mtcars_columns_pearson": {"target": "columns"},
    "mtcars_columns_spearman": {"target": "columns", "metric": "spearman"},
    "usarrests_diana": {"method": "diana"},
    "usarrests_pcoa": {"metric": "manhattan"},
    "penguins_gower": {"metric": "gower", "missing": "pairwise"},
}
# How to get each of R's results, from the tree and the entry's k.
RESULTS = {
    "heights": lambda tree, k: np.sort(tree.linkage[:, 2]),
    "labels": lambda tree, k: tree.cut(k),
    "sizes": lambda tree, k: tree.profile(k).sizes,
    "cophenetic_correlation": lambda tree, k: tree.cophenetic_correlation(),
    "mean_silhouette": lambda tree, k: tree.silhouettes(k).mean(),
    "labels_at_height_0.75": lambda tree, k: tree.cut(height=0.75),
    "labels_at_height_110": lambda tree, k: tree.cut(height=110),
    "merge": lambda tree, k: tree.to_hclust()["merge"],
    "order": lambda tree, k: tree.to_hclust()["order"],
    "mean_silhouette_k2_to_10": lambda tree, k: tree.scores(10)["silhouette"],
    "within_ss_k2_to_10": lambda tree, k: tree.scores(10)["within_ss"],
    "eta_squared": lambda tree, k: tree.profile(k).eta_squared.to_dict(),
    "divisive_coefficient": lambda tree, k: tree.coefficient(),
    "eigenvalues": lambda tree, k: np.square(tree.coordinates()).sum(axis=0),
    "points_up_to_sign": lambda tree, k: -tree.coordinates() * [1, -1],
    "distances": lambda tree, k: tree.scoring.distances(np.arange(8)),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_results_of_r(name):
    entry = EXPECTED[name]
    tree = gpuhc.cluster(DATA / entry["file"], **CALLS[name])
    for result in entry.keys() - {"r_call", "file", "k"}:
        expected = entry[result]
        expected = np.array(expected) if isinstance(expected, list) else expected
        found = RESULTS[result](tree, entry.get("k"))
        found = found.to_numpy() if isinstance(found, pd.Series) else found
        assert found == pytest.approx(expected, rel=1e-10), result


def line(*values, method):
    return gpuhc.cluster(np.array(values)[:, None], method, standardize=False)


def test_cuts_that_other_tools_get_wrong():
    inverted = gpuhc.cluster([[0, 0], [4, 0], [2, 3.6]], "centroid", standardize=False)
    assert inverted.cut(2).tolist() == [1, 1, 2]
    assert inverted.cut(height=3.8).tolist() == [1, 2, 3]
    assert inverted.scores()["gap"].tolist() == [0, 4]
    assert set(line(0, 1, 2, 3, method="single").cut(2)) == {1, 2}
    assert line(0, 2, 5, 11, method="single").cut(height=3).tolist() == [1, 1, 1, 2]


def test_dropped_rows_keep_their_place():
    points = blobs(60)[0]
    whole = gpuhc.cluster(points)
    gapped = gpuhc.cluster(np.insert(points, [0, 30], np.nan, axis=0))
    kept = ~np.isin(np.arange(62), [0, 31])
    assert gapped.names == [str(row) for row in np.flatnonzero(kept)]
    for result, absent in [
        (lambda tree: tree.cut(4), 0),
        (lambda tree: tree.dynamic_cut(5), 0),
        (lambda tree: tree.silhouettes(4), np.nan),
        (lambda tree: tree.coordinates(), np.nan),
    ]:
        np.testing.assert_allclose(result(gapped)[kept], result(whole))
        np.testing.assert_array_equal(result(gapped)[~kept], absent)
    medoids = whole.profile(4).medoids.astype(int)
    assert gapped.profile(4).medoids.tolist() == [gapped.names[leaf] for leaf in medoids]


def test_a_profile_is_in_the_original_units():
    penguins = pd.read_csv(DATA / "penguins.csv").dropna()
    tree = gpuhc.cluster(penguins, metric="gower")
    profile, grouped = tree.profile(3), penguins.groupby(tree.cut(3))
    np.testing.assert_allclose(profile.means, grouped.mean(numeric_only=True))
    medians = profile.quartiles.xs(0.5, level="quantile")
    np.testing.assert_allclose(medians, grouped.median(numeric_only=True))
    shares = grouped["sex"].agg(lambda sexes: (sexes == "male").mean())
    np.testing.assert_allclose(profile.shares["sex", "male"], shares)


def test_the_optimal_order(backend):
    points = np.array([[20, 24], [0, 24], [14, 15], [18, 8], [29, 1], [8, 11]])
    tree = gpuhc.cluster(points, "average", standardize=False, backend=backend)
    for linkage in (
        tree.reorder().linkage,
        gpuhc.linkage(pdist(points), "average", optimal_ordering=True, backend=backend),
    ):
        steps = np.diff(points[hierarchy.leaves_list(linkage)], axis=0)
        assert np.linalg.norm(steps, axis=1).sum() == pytest.approx(61.506468)
    assert tree.reorder().cut(3).tolist() == tree.cut(3).tolist()
    np.testing.assert_allclose(tree.reorder().scores(), tree.scores())


def test_an_order_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="optimal order of 900 leaves"):
        gpuhc.cluster(blobs(900)[0], memory_limit="10MB").reorder()


def test_nothing_recurses_on_a_deep_chain(tmp_path):
    n = 100_000
    small = gpuhc.cluster([[0], [1]], "weighted", standardize=False)
    table = type(small.prepared)(
        np.arange(n, dtype=float)[:, None], None, np.ones(n, bool), None, small.prepared.encoding
    )
    tree = Tree(chain(n), table, small.info, small.metric, small.method, small.settings)
    tree.save(tmp_path / "chain.npz")
    for copy in (gpuhc.load(tmp_path / "chain.npz"), pickle.loads(pickle.dumps(tree))):
        assert np.array_equal(copy.linkage, tree.linkage)
    assert tree.to_newick().count("(") == len(json.loads(tree.to_json())["children"]) == n - 1
    assert tree.to_hclust()["order"][0] == n
    assert tree.predict([[n + 5.0]], 2).tolist() == [2]


@pytest.fixture
def named():
    table = pd.DataFrame({"name": AWKWARD_NAMES, "x": np.arange(9.0) ** 2})
    return gpuhc.cluster(table, "average", label="name")


def test_newick():
    assert line(0, 2, 5, 11, method="single").to_newick() == (
        "(3:6.0,(2:3.0,(0:2.0,1:2.0):1.0):3.0);"
    )
    assert line(7, method="single").to_newick() == "0;"


def test_names_stay_text_in_newick(named):
    tokens = re.findall(r"(?<=[(,])('(?:[^']|'')*'|[\w.]+):", named.to_newick())
    names = [name[1:-1].replace("''", "'") if name[0] == "'" else name for name in tokens]
    assert names == [AWKWARD_NAMES[leaf] for leaf in hierarchy.leaves_list(named.linkage)]


def test_json(named):
    found = json.loads(named.to_json())
    assert (found["names"], found["info"]["method"]) == (AWKWARD_NAMES, "average")
    linkage = np.column_stack([found["children"], found["heights"], found["sizes"]])
    assert np.array_equal(linkage, named.linkage)


IN_R = """
tree <- dget("tree.R")
pdf(NULL); plot(tree); invisible(as.dendrogram(tree))
cat(cutree(tree, 3), "\\n", sprintf("%.17g", cophenetic(tree)), "\\n")
for (label in tree$labels) cat(utf8ToInt(label), "\\n")
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_r_reads_the_hclust_export(named, tmp_path):
    tree = named.reorder()
    (tmp_path / "tree.R").write_text(hclust_as_r(tree.to_hclust()), "ascii")
    (tmp_path / "check.R").write_text(IN_R)
    output = subprocess.check_output(["Rscript", "check.R"], cwd=tmp_path, text=True)
    labels, heights, *names = (np.array(row.split(), float) for row in output.splitlines())
    assert labels.tolist() == tree.cut(3).tolist()
    np.testing.assert_allclose(heights, hierarchy.cophenet(tree.linkage), rtol=1e-15)
    assert ["".join(map(chr, name.astype(int))) for name in names] == AWKWARD_NAMES


def test_compare_ranks_by_cophenetic_correlation():
    table = gpuhc.compare(DATA / "wine.csv", ["ward", "complete"], ["euclidean", "cityblock"], k=3)
    assert table.index.tolist() == [1, 2, 3]
    assert table["cophenetic_correlation"].is_monotonic_decreasing
    assert table.attrs["skipped"] == [("ward", "cityblock")]
    assert list(table.attrs["info"]["cityblock"]["unused_columns"]) == ["cultivar"]
    for method in ("ward", "complete"):
        row = table.set_index(["method", "metric"]).loc[method, "euclidean"]
        entry = EXPECTED[f"wine_{method}"]
        assert row["cophenetic_correlation"] == pytest.approx(entry["cophenetic_correlation"])
        assert row["silhouette"] == pytest.approx(entry["mean_silhouette"])
        assert row["largest"] == max(entry["sizes"]) / 178


def test_compare_on_other_inputs():
    points = blobs(40)[0]
    by_columns = gpuhc.compare(points, target="columns")
    assert set(by_columns["method"]) == {"average", "complete", "single", "ward"}
    given = gpuhc.compare(squareform(pdist(points, "minkowski", p=3)), "average", "precomputed")
    both = gpuhc.compare(points, "average", ["minkowski", "cosine"], p=3, standardize=False)
    fits = both.set_index("metric")["cophenetic_correlation"]
    assert fits["minkowski"] == pytest.approx(given.loc[1, "cophenetic_correlation"])
    assert given.loc[1, "k"] == 4
    with pytest.raises(ValueError, match="nothing to compare"):
        gpuhc.compare(points, "ward", "cityblock")
