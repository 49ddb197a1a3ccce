"""The report, used in headless Chromium as a reader would use it."""

import csv
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from playwright.sync_api import expect, sync_playwright
from scipy.spatial.distance import pdist, squareform

import gpuhc
from gpuhc.cli import app
from gpuhc.views.report import page as report_page

DATA = Path(__file__).parent / "data"
SECTIONS = ["Summary", "Hierarchy", "Choosing k", "Profile", "Map", "Data"]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("The report's tests need chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-background-networking"]
        )


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens a tree's report. Whatever the test does, the page must stay quiet and offline."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    path = tmp_path / "report.html"
    problems = []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url == path.as_uri() or problems.append(sent.url))

    def opened(tree, k=None, **options):
        tree.report(path, k, **options)
        assert path.stat().st_size <= 5_000_000
        page.goto(path.as_uri())
        assert problems == []
        return page

    yield opened
    shown = page.locator("main").inner_text()
    page.close()
    assert problems == []
    assert not re.search(r"\b(NaN|nan|undefined|null|None|Infinity)\b", shown)


@pytest.fixture(scope="module")
def states():
    return gpuhc.cluster(DATA / "usarrests.csv", label="state")


def table(page, name):
    return page.locator(f"#{name} tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def strokes(page, selector):
    found = page.locator(selector).evaluate_all("all => all.map(e => getComputedStyle(e).stroke)")
    return {"#" + bytes(map(int, re.findall(r"\d+", color))).hex() for color in found}


def download(page):
    with page.expect_download() as started:
        page.click("#download")
    with open(started.value.path(), encoding="utf-8-sig", newline="") as file:
        return started.value.suggested_filename, list(csv.DictReader(file))


def centre(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def listed(page):
    return page.locator("#branch-rows li").all_text_contents()


def members(tree, k, number):
    return [name for name, c in zip(tree.names, tree.cut(k), strict=True) if c == number]


def test_it_opens_at_the_suggested_k_with_its_reason(open_report):
    tree = gpuhc.cluster(DATA / "wine.csv")
    page = open_report(tree)
    expect(page.locator("h2")).to_have_text(SECTIONS)
    expect(page.locator("h1")).to_have_text("178 rows in 3 clusters")
    expect(page.locator("#suggestion")).to_contain_text("3 clusters. Its mean silhouette, 0.28,")
    expect(page.locator(".conditions")).to_contain_text("13 variablesstandardized")
    expect(page.locator(".conditions")).to_contain_text("Ward linkage")
    expect(page.locator("#notices")).to_contain_text("cultivar")
    heights = [float(row[1]) for row in table(page, "merges")]
    np.testing.assert_allclose(heights, tree.linkage[:-20:-1, 2], atol=0.005)
    assert table(page, "rows")[0][:4] == ["1", "1", "A", "14.23"]


@pytest.mark.parametrize("k", [4, 20])
def test_every_section_follows_the_slider(open_report, states, k):
    page = open_report(states, 2)
    page.fill("#k", str(k))
    labels, widths = states.cut(k), states.silhouettes(k)
    dots = states.plot_map(k).legends[0].get_lines()
    colors = {to_hex(dot.get_color()) for dot in dots}

    expect(page.locator("h1")).to_have_text(f"50 rows in {k} clusters")
    summary = table(page, "clusters")
    assert [int(row[1]) for row in summary] == np.bincount(labels)[1:].tolist()
    means = [f"{widths[labels == c].mean():z.2f}".replace("-", "−") for c in range(1, k + 1)]
    assert [row[4] for row in summary] == means
    chips = page.locator("#clusters .chip").evaluate_all("all => all.map(e => e.style.background)")
    assert chips == [f"rgb{tuple(bytes.fromhex(dot.get_color()[1:]))}" for dot in dots]

    assert strokes(page, "#dendrogram path") >= colors
    expect(page.locator("#merges [aria-current] td").first).to_have_text(str(k))
    strength = states.profile(k).eta_squared.sort_values(ascending=False)
    assert table(page, "strength") == [[name, "", f"{eta:.2f}"] for name, eta in strength.items()]
    assert strokes(page, "#radar .means polygon") == strokes(page, ".box") == colors
    assert strokes(page, "#scatter .lit") == colors
    assert [int(row[1]) for row in table(page, "rows")] == labels[:20].tolist()
    expect(page.locator("#command")).to_have_text(f"labels = tree.cut({k})")

    name, rows = download(page)
    assert name == f"clusters-k{k}.csv"
    expected = pd.read_csv(DATA / "usarrests.csv").assign(cluster=labels)
    pd.testing.assert_frame_equal(pd.DataFrame(rows).astype(expected.dtypes), expected)


def test_dragging_the_cut_line(open_report, states):
    page = open_report(states, 2)
    grip = page.locator(".cut .grip")
    x, start = centre(grip)
    ticks = page.locator("#dendrogram > g").first
    box = ticks.get_by_text("4", exact=True).bounding_box()
    target = box["y"] + box["height"] / 2
    page.mouse.move(x, start)
    page.mouse.down()
    page.mouse.move(x, target, steps=5)
    # It recolours before the button is released, and the line stays under the pointer.
    expect(page.locator("#k-value")).to_have_text(str(states.cut(height=4.0).max()))
    assert grip.bounding_box()["y"] + 11 == pytest.approx(target, abs=2)
    page.mouse.up()
    expect(page.locator("#branch")).to_be_hidden()


def test_a_click_on_a_branch_lists_its_rows_and_marks_them_on_the_map(open_report, states):
    page = open_report(states, 4)
    expected = members(states, 4, 1)
    chart = page.locator("#dendrogram")
    x, _ = centre(chart.get_by_text(f"1: {len(expected)} rows"))
    color = page.locator("#clusters .chip").first.evaluate("e => e.style.background")
    links = chart.locator(".links").evaluate_all(
        """(paths, color) => paths.filter(path => getComputedStyle(path).stroke === color)
            .map(path => path.getBoundingClientRect().top)""",
        color,
    )
    page.mouse.move(x, links[0])
    expect(page.locator("#tooltip")).to_contain_text(f"{len(expected)} rows")
    page.mouse.click(x, links[0])
    assert listed(page) == expected
    assert page.locator("#scatter .lit").get_attribute("d").count("M") == len(expected)
    page.click("#branch-data")
    assert [row[0] for row in table(page, "rows")] == expected
    page.click("#branch-clear")
    expect(page.locator("#page-range")).to_have_text("1 to 20 of 50 rows")


def test_a_dot_on_the_map_is_found_in_the_dendrogram(open_report, states):
    page = open_report(states, 4)
    page.click("#clusters .chip >> nth=0")
    page.locator("#scatter").scroll_into_view_if_needed()
    x, y = page.locator("#scatter .lit").evaluate(
        """path => {
            const [x, y] = path.getAttribute("d").match(/[\\d.]+/g);
            const point = new DOMPoint(x, y).matrixTransform(path.getScreenCTM());
            return [point.x, point.y];
        }"""
    )
    page.mouse.click(x, y)
    assert listed(page) == ["Alabama"]
    expect(page.locator("#map-dendrogram .selection")).to_have_count(1)


def test_search_and_zoom(open_report):
    names = [f"Café {i}" for i in range(400)]
    tree = gpuhc.cluster(pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), names))
    page = open_report(tree, 3)
    name = page.locator("#dendrogram").get_by_text("Café 7", exact=True)
    expect(name).to_have_count(0)
    page.fill("#search", "cafe 7")
    expect(page.locator("#search-result")).to_contain_text("11 found")
    page.press("#search", "Enter")
    expect(name).to_be_visible()
    expect(page.locator("#search-result")).to_have_text(f"Café 7, cluster {tree.cut(3)[7]}")
    page.click("#zoom-reset")
    expect(name).to_have_count(0)
    for _ in range(3):
        page.click("#zoom-in")
    assert 40 < page.locator("#dendrogram text.strong").count() < 60


def test_with_the_keyboard_alone(open_report, states):
    page = open_report(states, 2)

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("#k")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#k-value")).to_have_text("3")
    tab_to("#dendrogram")
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    assert listed(page) == members(states, 2, 2)
    tab_to(".cut")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#k-value")).to_have_text("4")
    tab_to('[data-key="column-2"]')
    page.keyboard.press("Enter")
    assert table(page, "rows")[0][0] == "North Dakota"
    page.keyboard.press("Enter")
    assert table(page, "rows")[0][0] == "Georgia"


def test_stepping_through_the_merges(open_report):
    points = pd.DataFrame({"x": [0, 2, 5, 11.0]}, index=list("abcd"))
    page = open_report(gpuhc.cluster(points, "average", standardize=False), 2)
    captions = [
        "Merge 1 of 3: a joins b at height 2.",
        "Merge 2 of 3: c joins the group of a (2 rows) at height 4.",
        "Merge 3 of 3: d joins the group of c (3 rows) at height 8.667.",
    ]
    widths = []
    for caption in captions:
        page.click("#next-merge")
        expect(page.locator("#merge-caption")).to_have_text(caption)
        expect(page.locator(".newest")).to_have_count(2)
        widths.append(page.locator("#scatter .group").last.evaluate("e => e.getBBox().width"))
    np.testing.assert_allclose(np.array(widths) / widths[0], [1, 2.5, 5.5], rtol=0.01)
    expect(page.locator("#next-merge")).to_be_disabled()
    page.click("#stop-merging")
    expect(page.locator(".newest")).to_have_count(0)


def test_names_stay_text(open_report):
    names = [
        "</script><script>alert(1)</script>",
        "<!--<script>",
        '<img src=x onerror="alert(2)">',
        "{{ 6 * 7 }}",
        'a "quoted", name',
        "two\nlines",
        "__proto__",
        "007",
        "-5",
        "=1+1",
        "@SUM(A1)",
    ]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(11, 11)), names, names)
    frame["<b>unused</b>"] = names
    tree = gpuhc.cluster(frame)
    tree.info.update(source="</title><i>.csv", command="gpuhc cluster '</code>$(x).csv'")
    page = open_report(tree, 3)
    page.press("#dendrogram", "ArrowDown")
    assert listed(page) == [row[0] for row in table(page, "rows")] == names
    headings = [name.replace("\n", " ") for name in names]
    assert page.locator("#rows th").all_text_contents()[2:] == ["<b>unused</b>", *headings]
    expect(page.locator("main :is(img, b, i, script)")).to_have_count(0)
    expect(page).to_have_title("</title><i>.csv")
    expect(page.locator("#notices")).to_contain_text("<b>unused</b>")
    expect(page.locator("#command")).to_have_text("gpuhc cluster '</code>$(x).csv' -k 3")
    inert = [*names[:-2], "'=1+1", "'@SUM(A1)"]
    _, rows = download(page)
    assert list(rows[0])[2:-1] == [name.replace("\n", " ") for name in inert]
    assert [row["row"] for row in rows] == inert
    assert [row["<b>unused</b>"] for row in rows] == inert


def test_rows_left_out_stay_in_the_data(open_report):
    with pytest.warns(UserWarning, match="Left out 2"):
        tree = gpuhc.cluster(DATA / "penguins.csv")
    page = open_report(tree, 3)
    expect(page.locator("#notices")).to_contain_text("Left out for missing values: 2 rows")
    page.select_option("#row-filter", label="Left out")
    assert [row[:3] for row in table(page, "rows")] == [
        ["4", "left out", "Adelie"],
        ["272", "left out", "Gentoo"],
    ]
    assert [int(row["cluster"]) for row in download(page)[1]] == tree.cut(3).tolist()


def test_a_gower_table(open_report):
    with pytest.warns(UserWarning, match="Left out 11"):
        tree = gpuhc.cluster(DATA / "penguins.csv", "average", "gower")
    page = open_report(tree, 3)
    frame = pd.read_csv(DATA / "penguins.csv")[tree.cut(3) > 0]
    shares = pd.crosstab(frame["island"], tree.cut(3)[tree.cut(3) > 0], normalize="columns")
    panel = page.locator("figure", has_text="island")
    shown = panel.locator(".share text").all_text_contents()
    assert sorted(shown) == sorted(f"{share:.0%}" for share in shares.stack() if share > 0)
    expect(page.locator("#clusters")).to_contain_text("species Gentoo")


def test_clustered_variables(open_report):
    tree = gpuhc.cluster(DATA / "mtcars.csv", target="columns")
    page = open_report(tree, 2)
    expect(page.locator("h1")).to_have_text("11 variables in 2 clusters")
    expect(page.locator(".conditions")).to_contain_text("32 rows")
    page.fill("#k", "3")
    assert page.locator(".members ul").first.locator("li").all_text_contents() == members(
        tree, 3, 1
    )
    assert download(page)[1][0] == {"variable": "mpg", "cluster": "1"}


def test_precomputed_distances(open_report):
    points = np.random.default_rng(0).normal(size=(150, 2))
    tree = gpuhc.cluster(squareform(pdist(points)), "complete", "precomputed")
    page = open_report(tree, height=3.0)
    expect(page.locator("#k-value")).to_have_text(str(tree.cut(height=3.0).max()))
    expect(page.locator("#distances")).to_be_visible()
    assert [int(row["cluster"]) for row in download(page)[1]] == tree.cut(height=3.0).tolist()


@pytest.mark.parametrize(
    ("points", "headline"),
    [
        (np.ones((1, 3)), "1 row in 1 cluster"),
        (np.eye(2, 3), "2 rows in 2 clusters"),
        (np.ones((5, 3)), "5 rows in 1 cluster"),
        (1e200 * np.array([[0, 1, 0], [1, 0, 0], [9, 9, 9], [9, 8, 9]]), "4 rows in 2 clusters"),
    ],
)
def test_degenerate_trees(open_report, points, headline):
    page = open_report(gpuhc.cluster(points, standardize=False))
    expect(page.locator("h1")).to_have_text(headline)
    for key in ("ArrowDown", "ArrowDown", "+", "ArrowRight"):
        page.press("#dendrogram", key)
    page.press("#k", "End")
    expect(page.locator("#k-value")).to_have_text(str(len(points)))


@pytest.mark.parametrize("k", [3, 2_000])
def test_a_chain_100_000_deep_is_shown_as_a_marked_sample(open_report, k):
    tree = gpuhc.cluster(np.arange(100_000.0)[:, None] ** 2, "single", standardize=False)
    page = open_report(tree, k)
    expect(page.locator("h1")).to_have_text(f"100,000 rows in {k:,} clusters")
    expect(page.locator("#data-note")).to_contain_text("A sample of 20,000 of 100,000 rows")
    expect(page.locator("#map .note").first).to_contain_text("a sample of 20,000 rows")
    expect(page.locator("#verdict")).to_contain_text("(sampled)")
    expect(page.locator("#verdict")).to_contain_text("Nearly all rows are in one cluster")
    expect(page.locator("#dendrogram")).to_contain_text("(99,000)")
    expect(page.locator("#stepper")).to_be_hidden()
    name, rows = download(page)
    assert name == f"clusters-k{k}-sample.csv"
    positions, labels = np.array([[row["row"], row["cluster"]] for row in rows], int).T
    assert (labels == tree.cut(k)[positions]).all()
    assert labels.max() == k


def test_long_names_and_many_columns_stay_within_the_size(open_report):
    names = [f"{i}{'<é>' * 300}" for i in range(1_500)]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1_500, 70)), names)
    page = open_report(gpuhc.cluster(frame), 50)
    expect(page.locator("#data-note")).to_contain_text("A sample of")
    expect(page.locator("#data-note")).to_contain_text("10 columns")
    expect(page.locator("#profile-note")).to_contain_text("24 strongest of 70 variables")
    expect(page.locator("#clusters tbody tr")).to_have_count(50)


def test_the_command_reproduces_the_cut(open_report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DATA / "usarrests.csv", "the states.csv")
    options = ["--method", "average", "--no-standardize", "--no-report"]
    app(["cluster", "the states.csv", *options, "-o", "first"], standalone_mode=False)
    page = open_report(gpuhc.load("first/tree.npz"))
    page.fill("#k", "6")
    program, *arguments = shlex.split(page.inner_text("#command"))
    assert program == "gpuhc"
    app([*arguments, "--no-report", "-o", "again"], standalone_mode=False)
    labels = pd.read_csv("again/labels.csv")["cluster"].tolist()
    assert [int(row["cluster"]) for row in download(page)[1]] == labels


def test_print_shows_every_row_and_no_controls(open_report, states):
    page = open_report(states, 4)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert len(table(page, "rows")) == 50
    for control in ("#k", "#search", "#download", "#next-merge"):
        expect(page.locator(control)).to_be_hidden()
    expect(page.locator("#dendrogram")).to_be_visible()


def test_a_failure_leaves_the_earlier_report(states, tmp_path, monkeypatch):
    path = tmp_path / "report.html"
    states.report(path)
    earlier = path.read_bytes()
    with pytest.raises(ValueError, match="k must be from 1 to 50"):
        states.report(path, 51)
    monkeypatch.setattr(report_page, "SCRIPTS", ["absent"])
    with pytest.raises(FileNotFoundError):
        states.report(path, 3)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [earlier]
