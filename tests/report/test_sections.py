"""What the sections show, against the tree's own methods."""

import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score

import gpuhc
from gpuhc.views.grouping import Grouping
from gpuhc.views.report import page as report_page
from tests.report.conftest import (
    DATA,
    as_text,
    both_browsers,
    chromium_only,
    members,
    run,
    states,
    wines,
)

SECTIONS = [
    "Summary",
    "Known groups",
    "Hierarchy",
    "Outline",
    "Choosing k",
    "Profile",
    "Map",
    "Data",
]


def test_it_opens_at_the_suggested_k_with_its_reason(reader, pages):
    tree, path = pages.report(wines)
    reader.open(path)
    assert reader.texts("h2") == SECTIONS
    assert reader.text("h1") == "178 rows in 3 clusters"
    assert "the best mean silhouette. Its mean silhouette is 0.28." in reader.text("#suggestion")
    assert "13 variables standardized Method Ward linkage" in reader.text(".conditions")
    heights = [float(row[1]) for row in reader.table("#merges")]
    np.testing.assert_allclose(heights, tree.linkage[:-20:-1, 2], atol=0.005)
    assert reader.table("#rows")[0][:4] == ["1", "1", "A", "14.23"]


@pytest.mark.parametrize("k", [4, 20])
def test_every_section_follows_the_slider(reader, pages, k):
    tree, path = pages.report(states, 2)
    reader.open(path).choose(k)
    labels, widths, colors = tree.cut(k), tree.silhouettes(k), Grouping.of(tree, k).colors[1:]

    assert reader.text("h1") == f"50 rows in {k} clusters"
    assert reader.texts("#clusters td.size") == as_text(np.bincount(labels)[1:])
    means = [f"{widths[labels == c].mean():z.2f}".replace("-", "−") for c in range(1, k + 1)]
    assert reader.texts("#clusters td.silhouette") == means
    assert reader.texts("#clusters td.medoid") == tree.profile(k).medoids.tolist()
    assert reader.colors("#clusters .chip", "backgroundColor") == colors
    assert sorted(reader.texts("#topics .chip"), key=int) == as_text(range(1, k + 1))
    assert set(reader.colors("#dendrogram path")) >= set(colors)
    assert reader.table("#merges")[k - 2] == reader.texts("#merges [aria-current] td")
    strength = tree.profile(k).eta_squared.sort_values(ascending=False)
    assert reader.table("#strength") == [[name, "", f"{eta:.2f}"] for name, eta in strength.items()]
    for marks in ("#radar .means polygon", ".box", "#scatter .lit"):
        assert set(reader.colors(marks)) == set(colors)
    assert reader.column("cluster") == as_text(labels[:20])
    assert reader.text("#command") == f"labels = tree.cut({k})"

    name, (headings, *rows) = reader.download()
    assert name == f"clusters-k{k}.csv"
    titles = [tree.titles(k)[label] for label in labels]
    expected = pd.read_csv(DATA / "usarrests.csv", dtype=str).assign(cluster=labels, title=titles)
    assert [headings, *rows] == [list(expected), *expected.astype(str).to_numpy().tolist()]


@both_browsers
def test_known_groups_are_set_against_the_clusters(reader, pages):
    tree, path = pages.report(wines)
    reader.open(path).choose(4)
    cultivars, labels = pd.read_csv(DATA / "wine.csv")["cultivar"], tree.cut(4)
    crossed = pd.crosstab(labels, cultivars)
    assert reader.texts("#known th") == ["Cluster", *crossed.columns]
    assert reader.table("#known") == crossed.reset_index().astype(str).to_numpy().tolist()
    assert f"index {adjusted_rand_score(cultivars, labels):.2f}:" in reader.text(".known p")

    keys = reader.colors("#bar-legends .swatch", "backgroundColor")
    assert set(reader.colors("#dendrogram .annotation rect", "fill")) == set(keys)
    reader.enter("#map-colors", "Colour by cultivar")
    dots = reader.run("all('#scatter .lit').map(e => e.getAttribute('d').split('M').length - 1)")
    counts = dict(zip(reader.colors("#scatter .lit"), dots, strict=True))
    assert [counts[color] for color in keys] == crossed.sum().tolist()


def test_stability_is_given_in_words_for_the_cut_that_was_tested(reader, pages):
    tree, path = pages.report(states, 4, stability=True)
    reader.open(path)
    found = tree.stability(4)
    shown = reader.texts("#clusters td.stability")
    assert [text[-5:-1] for text in shown] == [f"{jaccard:.2f}" for jaccard in found]
    assert [text.startswith(("stable", "highly")) for text in shown] == (found >= 0.75).tolist()
    assert f"resampled: {(found >= 0.75).sum()} of 4" in reader.text("#verdict")
    assert "in 100 resamples" in reader.text("#clusters-note")
    reader.choose(5)
    assert reader.count("#clusters .stability") == 0


def test_labels_that_are_no_branches(reader, pages):
    labels = np.tile([7, 0, 30, 7, 12], 10)
    tree, path = pages.report(states, labels, titles={30: "Thirty"})
    reader.open(path)
    assert reader.text("h1") == "40 rows in 3 clusters"
    assert "10 rows are in no cluster" in reader.text("#cautions")
    assert reader.texts("#clusters .chip") == ["7", "12", "30"]
    assert reader.texts("#clusters .title")[2] == "Thirty"
    widths = tree.profile(labels).silhouettes
    assert reader.texts("#clusters td.silhouette") == [
        f"{w:z.2f}".replace("-", "−") for w in widths
    ]
    assert not reader.shows(".cut")
    assert reader.count("#merges [aria-current]") == 0
    assert reader.downloaded("cluster") == as_text(labels)
    reader.click("#topics button", "In no cluster")
    assert reader.texts("#branch-rows li") == tree.names[1::5]
    reader.choose(5)
    assert reader.shows(".cut")
    reader.click("#own-cut")
    assert reader.texts("#clusters .chip") == ["7", "12", "30"]


def test_a_dynamic_cut_and_its_command(reader, pages):
    folder = pages.command(DATA / "wine.csv", "--dynamic", "--min-size", "10")
    reader.open(folder / "report.html")
    assert "Cut by the shape of the branches" in reader.text("#verdict")
    assert reader.downloaded("cluster") == as_text(pd.read_csv(folder / "labels.csv")["cluster"])
    assert "--dynamic --min-size 10" in reader.text("#command")


def blobs_and_outliers():
    random = np.random.default_rng(0)
    groups = random.normal(size=(300, 2)) + np.repeat([[0, 0], [7, 0], [0, 7]], 100, axis=0)
    return gpuhc.cluster(np.vstack([groups, [[90, 90], [-200, 0]]]), "average", standardize=False)


def test_the_slider_sets_the_same_outliers_aside(reader, pages):
    tree, path = pages.report(blobs_and_outliers)
    reader.open(path)
    assert reader.text("h1") == "300 rows in 3 clusters"
    assert "2 rows are set aside" in reader.text("#cautions")
    reader.choose(2)
    assert reader.text("#command") == "labels = tree.cut(2, min_size=3)"
    assert reader.downloaded("cluster") == as_text(tree.cut(2, min_size=3))


def test_the_suggestion_may_be_a_cut_that_the_slider_lacks(reader, pages):
    reader.open(pages.report(blobs_and_outliers, 3)[1])
    assert reader.texts("#clusters td.size") == ["300", "1", "1"]
    assert "strong structure" not in reader.text("#verdict")
    assert "One cluster holds 99.3% of the rows" in reader.text("#cautions")
    reader.click("#use-suggestion")
    assert reader.texts("#clusters td.size") == ["100", "100", "100"]


def stopped_tree():
    points = pd.DataFrame({"x": [0, 2, 5, 12, 30.0]}, index=list("abcde"))
    return gpuhc.cluster(points, "average", standardize=False, max_height=4)


def test_a_tree_that_stops_at_a_height(reader, pages):
    reader.open(pages.report(stopped_tree)[1])
    assert reader.text("h1") == "5 rows in 3 clusters"
    assert reader.run("[one('#k').min, one('#k').max]") == ["3", "5"]
    assert "∞" in reader.texts("#dendrogram .heights text")
    assert "never joined" in reader.text("#hierarchy-note")
    reader.focus("#dendrogram")
    reader.press("ArrowDown")
    assert reader.text("#branch-title") == "5 rows never joined, in several clusters"


def places():
    frame = pd.DataFrame(
        {"lat": [-17.0, -17.1, -18.5, -18.6], "lon": [179.5, -179.5, 178.2, 178.3]},
        index=["West", "East", "Suva", "Nausori"],
    )
    return gpuhc.cluster(frame, "complete", "km")


def test_places_are_mapped_in_longitude_and_latitude(reader, pages):
    reader.open(pages.report(places, 2)[1])
    assert reader.texts("h2")[:2] == ["Summary", "Map"]
    assert {"Longitude", "Latitude", "179", "−179.5", "−17"} <= set(reader.texts("#scatter text"))
    places_by_name = "all('#scatter text').map(e => [e.textContent, [box(e).x, box(e).y]])"
    at = dict(reader.run(places_by_name))
    assert at["Suva"][0] < at["West"][0] < at["East"][0]
    assert at["West"][1] < at["Suva"][1]


def variables():
    return gpuhc.cluster(DATA / "mtcars.csv", target="columns")


def test_clustered_variables(reader, pages):
    tree, path = pages.report(variables, 2)
    reader.open(path)
    assert reader.text("h1") == "11 variables in 2 clusters"
    assert "32 rows" in reader.text(".conditions")
    reader.choose(3)
    reader.click("#clusters .chip")
    assert reader.texts("#branch-rows li") == members(tree, 3, 1)
    assert [line[:2] for line in reader.download()[1][:2]] == [
        ["variable", "cluster"],
        ["mpg", "1"],
    ]


def given_distances():
    points = np.random.default_rng(0).normal(size=(150, 2))
    return gpuhc.cluster(squareform(pdist(points)), "complete", "precomputed")


def test_precomputed_distances_cut_at_a_height(reader, pages):
    tree, path = pages.report(given_distances, height=3.0)
    reader.open(path)
    assert reader.text("#verdict").startswith("Cut at height 3,")
    assert reader.text(".grip") == "↕ 3"
    assert reader.text("#command") == "labels = tree.cut(height=3.0)"
    assert reader.shows("#distances")
    assert reader.downloaded("cluster") == as_text(tree.cut(height=3.0))


@chromium_only
@pytest.mark.parametrize(
    ("points", "k", "headline"),
    [
        (np.ones((1, 3)), None, "1 row in 1 cluster"),
        (np.eye(2, 3), 2, "2 rows in 2 clusters"),
        (np.eye(3), [0, 0, 0], "0 rows in 0 clusters"),
        (np.ones((5, 3)), None, "5 rows in 1 cluster"),
        (
            1e200 * np.array([[0, 1, 0], [1, 0, 0], [9, 9, 9], [9, 8, 9]]),
            None,
            "4 rows in 2 clusters",
        ),
    ],
)
def test_degenerate_trees(reader, pages, points, k, headline):
    k = np.array(k) if isinstance(k, list) else k
    reader.open(pages.report(lambda: gpuhc.cluster(points, standardize=False), k)[1])
    assert reader.text("h1") == headline
    reader.focus("#dendrogram")
    reader.press("ArrowDown", "ArrowDown", "+", "ArrowRight")
    reader.focus("#k")
    reader.press("End")
    assert reader.text("#k-value") == str(len(points))


@chromium_only
def test_the_command_reproduces_the_cut_in_the_same_folder(reader, pages):
    source = pages.file("the states.csv", (DATA / "usarrests.csv").read_text())
    folder = pages.command(source, "--method", "average", "--no-standardize", "-k", "3")
    reader.open(folder / "report.html").choose(6)
    program, *arguments = shlex.split(reader.text("#command"))
    assert program == "gpuhc"
    run(*arguments, "--no-report")
    labels = pd.read_csv(folder / "labels.csv")["cluster"]
    assert labels.max() == 6
    assert reader.downloaded("cluster") == as_text(labels)


def test_a_failure_leaves_the_earlier_report(tmp_path, monkeypatch):
    tree, path = states(), tmp_path / "report.html"
    tree.report(path)
    earlier = path.read_bytes()
    with pytest.raises(ValueError, match="k must be from 1 to 50"):
        tree.report(path, 51)
    monkeypatch.setattr(report_page, "SCRIPTS", ["absent"])
    with pytest.raises(FileNotFoundError):
        tree.report(path, 3)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [earlier]
