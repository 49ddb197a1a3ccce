"""The table and its download: what they hold, and what they must not."""

import csv

import numpy as np
import pandas as pd
import pytest

import gpuhc
from tests.report.conftest import DATA, as_text, both_browsers, chromium_only, states

TYPED = """\
account;code;price;share;joined;score;size
1234567890123456789;007;$1.021,50;0,5;03/02/2021;0,6;12500000
1234567890123456701;010;$980;1,25;28/12/2019;0,9;0,36
1234567890123456755;001;$12.400,00;0,75;15/01/2021;0,48;301139946
1234567890123456702;100;$5;;01/03/2020;-3;7
9234567890123456700;020;$1.100,00;2,5;02/03/2021;10;301139948
"""


def lines_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture
def typed(pages):
    options = (
        "--label",
        "code",
        "--columns",
        "size,share",
        "--annotate",
        "score,joined,account,price",
    )
    return pages.command(pages.file("typed.csv", TYPED), *options, "-k", "2")


@both_browsers
def test_the_download_has_the_cells_as_typed_and_in_their_order(reader, typed):
    lines = reader.open(typed / "report.html").download()[1]
    assert [line[:7] for line in lines] == [line.split(";") for line in TYPED.splitlines()]
    assert [line[7] for line in lines] == [line[7] for line in lines_of(typed / "labels.csv")]


def test_columns_sort_by_value(reader, typed):
    orders = {
        "score": ["-3", "0,48", "0,6", "0,9", "10"],
        "joined": ["28/12/2019", "01/03/2020", "15/01/2021", "03/02/2021", "02/03/2021"],
        "account": [f"123456789012345{end}" for end in (6701, 6702, 6755, 6789)],
        "price": ["$5", "$980", "$1.021,50", "$1.100,00", "$12.400,00"],
        "size": ["0,36", "7", "12500000", "301139946", "301139948"],
    }
    reader.open(typed / "report.html")
    for heading, order in orders.items():
        reader.click("#rows th button", heading)
        assert reader.column(heading)[: len(order)] == order


@chromium_only
def test_dollars_keep_their_commas(reader, pages):
    source = pages.file("dollars.csv", 'item,price\na,"$1,021"\nb,$980\nc,"$12,400"\n')
    reader.open(pages.report(lambda: gpuhc.cluster(source, decimal="."), 2)[1])
    reader.click("#rows th button", "price")
    assert reader.column("price") == ["$980", "$1,021", "$12,400"]
    assert reader.downloaded("price") == ["$1,021", "$980", "$12,400"]


@chromium_only
def test_annotations_from_outside_the_table_are_columns_too(reader, pages):
    def annotated():
        return gpuhc.cluster(np.arange(4.0)[:, None] ** 2, annotate={"year": [1999, 2008] * 2})

    reader.open(pages.report(annotated, 2)[1])
    assert reader.column("year") == ["1999", "2008"] * 2
    assert reader.texts("#known th") == ["Cluster", "1999", "2008"]


def test_a_row_that_was_left_out_shows_the_values_that_it_has(reader, typed):
    reader.open(typed / "report.html").enter("#row-filter", "left-out")
    assert "Left out for missing values: 1 row" in reader.text("#notices")
    shown = [reader.column(name) for name in ("code", "cluster", "size", "share")]
    assert shown == [["100"], ["left out"], ["7"], ["–"]]
    assert reader.search("100").startswith("100, left out")


def test_an_earlier_cluster_column_makes_way_as_in_labels_csv(reader, pages):
    first = pages.command(DATA / "wine.csv", "-k", "6", "--no-report") / "labels.csv"
    folder = pages.command(first, "-k", "3", "--annotate", "cultivar,cluster")
    headings, *rows = reader.open(folder / "report.html").download()[1]
    found = pd.DataFrame(rows, columns=headings)
    expected = pd.read_csv(folder / "labels.csv", dtype=str)
    assert (found["cluster"].nunique(), found["cluster_previous"].nunique()) == (3, 6)
    for heading in ("cluster", "cluster_previous", "alcohol"):
        assert found[heading].tolist() == expected[heading].tolist()


@both_browsers
def test_renaming_a_cluster(reader, pages):
    tree, path = pages.report(states, 2)
    reader.open(path).choose(4)
    reader.click("#clusters .rename")
    reader.enter("#new-title", "=The <b>South</b>")
    reader.press("Enter")
    assert reader.texts("#clusters td.about")[0].startswith("=The <b>South</b>")
    assert reader.column("title")[0] == "=The <b>South</b>"
    titles = tree.titles(4) | {1: "'=The <b>South</b>"}
    assert reader.downloaded("title") == [titles[label] for label in tree.cut(4)]
    # The name stays with these rows: at another k, and after a reload.
    for k in (2, 5):
        reader.choose(k)
        same = np.array_equal(tree.cut(k) == 1, tree.cut(4) == 1)
        assert ("South" in reader.text("#clusters")) == same == (k == 5)
    reader.open_again()
    assert reader.text("#k-value") == "5"
    assert reader.texts("#clusters td.about")[0].startswith("=The <b>South</b>")


NAMES = [
    *("</script><script>alert(1)</script>", "<!--<script>", '<img src=x onerror="alert(2)">'),
    *(
        "{{ 6 * 7 }}",
        'a "quoted", name',
        "two\nlines",
        "__proto__",
        "007",
        "-5",
        "=1+1",
        "@SUM(A1)",
    ),
]


def markup():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(11, 11)), NAMES, NAMES)
    frame["<b>group</b>"] = [NAMES[0], NAMES[2]] * 5 + [NAMES[9]]
    tree = gpuhc.cluster(frame, annotate="<b>group</b>")
    tree.info.update(source="</title><i>.csv", command="gpuhc cluster '</code>$(x).csv'")
    return tree


@both_browsers
def test_names_stay_text(reader, pages):
    reader.open(pages.report(markup, 3, titles={1: NAMES[2]})[1]).focus("#dendrogram")
    reader.press("ArrowDown")
    assert reader.texts("#branch-rows li") == reader.column("row") == NAMES
    reader.click("#topics button")
    assert reader.count("main :is(img, b, i, script)") == 0
    assert reader.run("document.title") == "</title><i>.csv"
    assert reader.text("#known h3") == "<b>group</b>"
    assert reader.text("#command") == "gpuhc cluster '</code>$(x).csv' -k 3"
    inert = [*NAMES[:-2], "'=1+1", "'@SUM(A1)"]
    headings, *rows = reader.download()[1]
    assert headings == ["row", *inert, "<b>group</b>", "cluster", "title"]
    assert [row[0] for row in rows] == inert


def patients(**options):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "code": [f"P{i}" for i in range(30)],
            "email": [f"secret{i}@example.org" for i in range(30)],
            "age": random.integers(20, 80, 30),
            "bmi": random.normal(25, 3, 30).round(1),
            "diagnosis": ["secretive", "secreted"] * 15,
            "ward": ["north", "south", "east"] * 10,
        }
    )
    return gpuhc.cluster(frame, label="code", annotate="ward", **options)


@chromium_only
@pytest.mark.parametrize("options", [{}, {"columns": ["age", "bmi"]}])
def test_only_the_columns_that_were_asked_for_reach_the_page(reader, pages, options):
    path = pages.report(lambda: patients(**options), 3)[1]
    assert not any(word in path.read_text() for word in ("secret", "email", "diagnosis"))
    assert reader.open(path).download()[1][0] == ["code", "age", "bmi", "ward", "cluster", "title"]


@chromium_only
def test_the_unused_columns_of_an_older_saved_tree_stay_out(reader, pages):
    def older():
        tree = gpuhc.load(DATA / "format-1.npz")
        tree.prepared.carried["note"] = "secret"
        return tree

    tree, path = pages.report(older, 2)
    assert "secret" not in path.read_text()
    assert reader.open(path).texts("#rows th") == ["name", "cluster", "x", "kind", "grade", "flag"]
    assert reader.downloaded("cluster") == as_text(tree.cut(2))
