"""Trees with more rows than a dendrogram can show."""

import numpy as np
import pandas as pd
import pytest

import gpuhc
from gpuhc.views.report import page as report_page
from gpuhc.views.report import rows as report_rows
from tests.report.conftest import as_text, both_browsers, chromium_only

SUBJECTS = ["birds", "rivers", "music", "metals"]
KINDS = ["ancient", "northern", "famous", "hidden", "modern"]
ROWS = 3_000


def texts():
    """Embeddings of four subjects, each of five kinds, named by their text."""
    random = np.random.default_rng(0)
    subjects, kinds = random.integers(4, size=ROWS), random.integers(5, size=ROWS)
    points = np.hstack([3 * np.eye(4)[subjects], np.eye(5)[kinds], np.zeros((ROWS, 55))])
    points += random.normal(size=points.shape) * 0.03
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    pairs = enumerate(zip(subjects, kinds, strict=True))
    names = [
        f"a note on {KINDS[kind]} {SUBJECTS[subject]}, page {i}" for i, (subject, kind) in pairs
    ]
    return gpuhc.cluster(points, "ward", label=names)


def open_all(reader):
    """List every cluster, and return their numbers."""
    closed = "all('#topics .topic [aria-expanded=false]').filter(e => !e.querySelector('.chip'))"
    more = "all('#topics .more button').filter(e => /cluster|topic/.test(e.textContent))"
    while reader.run(f"[...{closed}, ...{more}].map(e => e.click()).length"):
        pass
    return sorted(map(int, reader.texts("#topics .chip")))


@both_browsers
def test_the_outline_opens_level_by_level_down_to_the_typical_row(reader, pages):
    tree, path = pages.report(texts, 4)
    reader.open(path)
    assert sorted(reader.texts("#topics .title")) == sorted(SUBJECTS)
    assert reader.texts("#clusters .title") == list(tree.titles(4).values())
    assert reader.count(".trait, #strength") == 0
    wedges = reader.texts("#dendrogram text[transform*='rotate'].strong")
    assert sum(any(kind in text for kind in KINDS) for text in wedges) >= 10
    assert reader.texts("#rows th") == ["name", "cluster", "title"]

    path_down = "#topics > ul"
    while reader.count(f"{path_down} > li > .topic [aria-expanded]"):
        size = int(reader.text(f"{path_down} .size").replace(",", ""))
        reader.click(f"{path_down} button")
        path_down += " > li:first-child > ul"
        # Its rows are lit on the map, and marked in the dendrogram.
        lit = reader.run("all('#scatter .lit').map(e => e.getAttribute('d')).join('')")
        assert lit.count("M") == size
        assert reader.count("#dendrogram .selection") == 1
        assert f"{size:,} rows" in reader.text("#branch-title")
    assert path_down.count("li") == 3
    inside = np.isin(tree.names, reader.texts("#branch-rows li"))
    medoid = tree.profile(inside.astype(int)).medoids[1]
    assert reader.texts(f"{path_down} .row")[0] == f"{medoid}typical"


@chromium_only
@pytest.mark.parametrize("rule", [{"k": 300}, {"dynamic": True, "min_size": 5, "deep_split": 4}])
def test_every_cluster_is_in_the_outline(reader, pages, rule):
    cut = pages.report(texts, 4)[0].describe(**rule)
    reader.open(pages.report(texts, cut)[1])
    assert open_all(reader) == list(range(1, cut.k + 1))
    assert reader.downloaded("title") == [cut.titles.get(label, "") for label in cut.labels]


def test_a_second_search_within_one_wedge(reader, pages):
    tree, path = pages.report(texts, 4)
    reader.open(path)
    first_pair = next(pair for pair in tree.linkage[:, :2].astype(int) if pair.max() < ROWS)
    for row in first_pair:
        name = tree.names[row]
        assert reader.search(name).startswith(f"{name}, cluster {tree.cut(4)[row]}.")
        reader.press("Enter")
        assert reader.texts("#branch-rows li")[0] == name
        assert reader.texts("#topics [aria-current]")[0].startswith(name)
        assert 0 < reader.box("#topics [aria-current]")["top"] < 800


def named_rows():
    names = [f"item {i}" for i in range(32_000)]
    return gpuhc.cluster(pd.DataFrame(np.random.default_rng(0).normal(size=(32_000, 2)), names))


@chromium_only
def test_every_name_can_be_found_and_downloaded(reader, pages):
    tree, path = pages.report(named_rows, 2_000)
    reader.open(path)
    labels = tree.cut(2_000)
    for row in (3, 319, 1_234, 31_999):
        assert reader.search(f"item {row}").startswith(f"item {row}, cluster {labels[row]}.")
    assert reader.downloaded("cluster") == as_text(labels)
    assert "Shown is a sample of 20,000 rows" in reader.text("#map .note")


@chromium_only
@pytest.mark.parametrize("k", [4, 2_500])
def test_past_the_limit_the_page_holds_a_marked_sample(reader, pages, monkeypatch, k):
    for name, limit in {"MOST_ROWS": 2_000, "SAMPLED_NAMES": 1_500, "MOST_DOTS": 1_200}.items():
        monkeypatch.setattr(report_rows, name, limit)
    tree, path = pages.report(lambda: texts(), k)
    reader.open(path)
    name, (_, *rows) = reader.download()
    assert name == f"clusters-k{k}-sample.csv"
    assert f"A sample of {len(rows):,} of 3,000 rows" in reader.text("#data-note")
    labels, held = dict(zip(tree.names, tree.cut(k), strict=True)), {row[0] for row in rows}
    assert [row[1] for row in rows] == [str(labels[row[0]]) for row in rows]
    assert ("no room for the smallest" in reader.text("#outline .note")) == (k > 2_000)

    absent = [name for name in tree.names if name not in held]
    assert reader.search(absent[-1]).startswith(
        f"Not in the sample. This page holds {len(rows):,} of"
    )
    prefix = next(name for name in absent if any(other.startswith(name) for other in held))
    assert "but not this exact name" in reader.search(prefix)


@chromium_only
def test_duplicates_are_listed_largest_first_and_found_together(reader, pages):
    def duplicates():
        places = np.repeat(np.arange(1_200.0), [1] * 1_197 + [2, 5, 3])
        names = [f"copy {i} of {place:g}" for i, place in enumerate(places)]
        return gpuhc.cluster(places[:, None], label=names, standardize=False, max_height=0.5)

    reader.open(pages.report(duplicates)[1])
    assert reader.texts("#clusters td.size") == ["5", "3", "2"] + ["1"] * 17
    assert not reader.shows("#dendrogram")
    assert "too many separate parts to draw" in reader.text("#hierarchy-note")
    reader.search("copy 1205 of 1199")
    reader.press("Enter")
    assert reader.texts("#branch-rows li") == [f"copy {i} of 1199" for i in (1205, 1204, 1206)]


@chromium_only
def test_a_chain_that_is_deeper_than_the_dendrogram(reader, pages):
    def chain():
        return gpuhc.cluster(np.arange(5_000.0)[:, None] ** 2, "single", standardize=False)

    reader.open(pages.report(chain, 3)[1])
    assert "says little with nearly all rows in one cluster" in reader.text("#verdict")
    assert "(4,000)" in reader.texts("#dendrogram text")
    assert not reader.shows("#stepper")


@chromium_only
def test_long_names_are_cut_to_fit_and_come_before_the_columns(reader, pages, monkeypatch):
    monkeypatch.setattr(report_page, "MOST_BYTES", 1_000_000)
    random = np.random.default_rng(0)
    names = [f"{i} {random.bytes(600).hex()}" for i in range(1_500)]
    frame = pd.DataFrame(random.normal(size=(1_500, 70)), names).add_prefix("v")
    tree, path = pages.report(lambda: gpuhc.cluster(frame), 3)
    assert path.stat().st_size < 1_250_000
    reader.open(path)
    assert "Names are cut off after" in reader.text("#data-note")
    omitted = 70 - reader.count("#rows th.number")
    assert f"download for {omitted} columns" in reader.text("#data-note")
    assert f"cluster {tree.cut(3)[77]}. 1 found." in reader.search(names[77])
    assert "24 strongest of 70 variables" in reader.text("#profile-note")
