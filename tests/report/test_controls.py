"""A mouse, fingers and the keyboard; phones, dark screens and paper."""

import numpy as np
import pandas as pd
import pytest

import gpuhc
from tests.report.browsers import DESKTOP, PHONE
from tests.report.conftest import both_browsers, chromium_only, members, penguins, states, wines


def straight(start, end, steps=5):
    return np.linspace(start, end, steps + 1).tolist()


def first_dot(reader):
    """Where on the screen the first row lies on the map."""
    reader.centre("#scatter")
    return reader.run(
        """((path) => {
            const [x, y] = path.getAttribute('d').match(/[\\d.]+/g).map(Number);
            const point = new DOMPoint(x, y).matrixTransform(path.getScreenCTM());
            return [point.x, point.y];
        })(one('#scatter .lit'))"""
    )


@pytest.mark.parametrize(
    ("action", "part", "size"),
    [("drag", ".grip", DESKTOP), ("touch", ".cut", DESKTOP), ("touch", ".grip", PHONE)],
)
@both_browsers
def test_dragging_the_cut_line(reader, pages, action, size, part):
    tree, path = pages.report(states, 2)
    reader.open(path, size).centre("#dendrogram")
    x, start = reader.centre(part)
    target = reader.centre("#dendrogram .heights text", "4")[1]
    getattr(reader, action)(straight((x, start), (x, target)))
    reader.wait_for("one('#k-value').textContent === a", str(tree.cut(height=4.0).max()))
    assert reader.centre(".grip")[1] == pytest.approx(target, abs=3)
    assert not reader.shows("#branch")


@both_browsers
def test_a_small_move_of_the_zoomed_handle_is_a_small_move_of_the_cut(reader, pages):
    reader.open(pages.report(wines)[1]).choose(5)
    for _ in range(5):
        reader.click("#zoom-in")
    assert reader.text(".grip").startswith("↑")
    x, y = reader.centre(".grip")
    reader.drag([(x, y), (x, y - 1)])
    assert reader.text("#k-value") in ("4", "5")
    reader.drag(straight((x, y), (x, y - 40)))
    assert reader.text("#k-value") == "3"


@both_browsers
def test_a_branch_under_the_cut_line_takes_a_click(reader, pages):
    tree, path = pages.report(states, 2)
    reader.open(path).centre("#dendrogram")
    top = reader.box("#dendrogram .links")
    reader.drag([(top["left"], reader.centre(".cut")[1])])
    assert reader.texts("#branch-rows li") in (members(tree, 2, 1), members(tree, 2, 2))
    assert reader.text("#k-value") == "2"


def test_a_selected_cluster_is_marked_on_the_map_and_listed_in_data(reader, pages):
    tree, path = pages.report(states, 2)
    reader.open(path).choose(4)
    expected = members(tree, 4, 1)
    reader.click("#dendrogram .badge", "1:")
    assert reader.texts("#branch-rows li") == expected
    assert reader.run("one('#scatter .lit').getAttribute('d')").count("M") == len(expected)
    reader.click("#branch-data")
    assert reader.column("state") == expected
    reader.click("#branch-clear")
    assert reader.text("#page-range") == "1 to 20 of 50 rows"


@both_browsers
def test_a_tap_on_a_dot_names_it_and_finds_it_in_the_dendrogram(reader, pages):
    reader.open(pages.report(states, 2)[1], PHONE).tap(first_dot(reader))
    assert reader.text("#tooltip").startswith("Alabama Cluster 1")
    assert reader.texts("#branch-rows li") == ["Alabama"]
    assert reader.count("#map-dendrogram .selection") == 1


@both_browsers
def test_a_tap_and_the_keyboard_give_a_marks_figures(reader, pages):
    reader.open(pages.report(penguins, 3)[1], PHONE)
    marks = {
        ".box": "middle half",
        "#radar circle": "mean",
        ".cells .share": "%",
        "#scatter": "Cluster",
    }
    for mark, figures in marks.items():
        reader.tap(first_dot(reader) if mark == "#scatter" else reader.centre(mark))
        assert figures in reader.text("#tooltip")
        tooltip = reader.box("#tooltip")
        assert 0 <= tooltip["left"] < tooltip["right"] <= reader.run("innerWidth")
        reader.press("Escape")
        assert not reader.shows("#tooltip")
        reader.run("one(a).closest('[role=application]').focus()", mark)
        seen = set()
        for _ in range(2):
            reader.press("ArrowRight")
            seen.add(reader.text("#tooltip"))
        assert len({text for text in seen if figures in text}) == 2


@both_browsers
def test_two_fingers_zoom_and_one_pans(reader, pages):
    reader.open(pages.report(wines)[1], PHONE)
    x, y = np.add(reader.centre("#dendrogram"), (0, 80))
    reader.touch(straight((x - 20, y), (x - 90, y)), straight((x + 20, y), (x + 90, y)))
    reader.wait_for("one('#hierarchy-note').textContent.includes('Zoomed in')")
    before = reader.run("one('#dendrogram .links').getAttribute('d')")
    reader.touch(straight((x, y), (x - 100, y)))
    reader.wait_for("one('#dendrogram .links').getAttribute('d') !== a", before)
    assert not reader.shows("#branch")


@both_browsers
def test_a_phone_shows_everything_at_a_size_to_read(reader, pages):
    reader.open(pages.report(wines)[1], PHONE)
    assert reader.run("document.documentElement.scrollWidth <= innerWidth")
    assert reader.run("all('svg, .grip, nav a').every(e => box(e).right <= innerWidth)")
    sizes = """all('svg text').filter(e => box(e).width).map(
        e => parseFloat(getComputedStyle(e).fontSize) * e.closest('svg').getScreenCTM().a)"""
    assert min(reader.run(sizes)) >= 9.9
    for section in ("hierarchy", "profile", "data"):
        reader.tap(reader.centre(f"nav a[href='#{section}']"))
        reader.wait_for("location.hash === a", f"#{section}")
        assert reader.box("#bar")["bottom"] <= reader.box(f"#{section} h2")["top"] < 250


@both_browsers
def test_with_the_keyboard_alone(reader, pages):
    tree, path = pages.report(states, 2)
    reader.open(path)

    def tab_to(selector):
        for _ in range(60):
            reader.press("Tab")
            if reader.run("document.activeElement.matches(a)", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("#k")
    reader.press("ArrowRight")
    assert reader.text("#k-value") == "3"
    tab_to("#dendrogram")
    reader.press("ArrowDown", "ArrowDown", "ArrowRight")
    assert reader.texts("#branch-rows li") == members(tree, 2, 2)
    tab_to(".cut")
    reader.press("ArrowDown")
    assert reader.text("#k-value") == "4"
    tab_to("#topics button")
    reader.press("Enter")
    assert reader.count("#topics .row") == 8
    tab_to('[data-key="column-2"]')
    reader.press("Enter")
    assert reader.column("state")[0] == "North Dakota"
    reader.press("Enter")
    assert reader.column("state")[0] == "Georgia"


@both_browsers
def test_tab_in_the_bar_leaves_the_page_where_it_is(reader, pages):
    reader.open(pages.report(states, 2)[1])
    reader.run("(scrollTo(0, 1500), one('nav a').focus({preventScroll: true}))")
    reader.press(*["Tab"] * 8)
    assert reader.run("[document.activeElement.id, scrollY]") == ["search", 1500]


def test_the_answer_to_a_search_follows_k(reader, pages):
    tree, path = pages.report(states, 2)
    reader.open(path).choose(4)
    texas = tree.names.index("Texas")
    assert reader.search("texas") == f"Texas, cluster {tree.cut(4)[texas]}. 1 found."
    reader.press("Enter")
    reader.choose(12)
    assert tree.cut(12)[texas] != tree.cut(4)[texas]
    assert reader.text("#search-result") == f"Texas, cluster {tree.cut(12)[texas]}"
    assert reader.text("#branch-title") == f"Texas in cluster {tree.cut(12)[texas]}"
    assert reader.search("Atlantis") == "No name contains this."


def cafes():
    names = [f"Café {i}" for i in range(400)]
    return gpuhc.cluster(pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), names))


def test_search_and_zoom(reader, pages):
    reader.open(pages.report(cafes, 3)[1])
    assert "Café 7" not in reader.texts("#dendrogram text")
    assert reader.search("cafe 7").endswith("11 found.")
    reader.click("#matches button")
    assert "Café 7" in reader.texts("#dendrogram text")
    reader.click("#zoom-reset")
    assert "Café 7" not in reader.texts("#dendrogram text")
    for _ in range(3):
        reader.click("#zoom-in")
    assert 40 < reader.count("#dendrogram text.strong") < 60


def four_points():
    points = pd.DataFrame({"x": [0, 2, 5, 11.0]}, index=list("abcd"))
    return gpuhc.cluster(points, "average", standardize=False)


def test_stepping_through_the_merges(reader, pages):
    reader.open(pages.report(four_points, 2)[1])
    captions = [
        "Merge 1 of 3: a joins b at height 2.",
        "Merge 2 of 3: c joins the group of a (2 rows) at height 4.",
        "Merge 3 of 3: d joins the group of c (3 rows) at height 8.667.",
    ]
    widths = []
    for caption in captions:
        reader.click("#next-merge")
        assert reader.text("#merge-caption") == caption
        assert reader.count("#map-dendrogram .newest") == 1
        widths.append(reader.run("all('#scatter .group').at(-1).getBBox().width"))
    np.testing.assert_allclose(np.array(widths) / widths[0], [1, 2.5, 5.5], rtol=0.01)
    reader.click("#stop-merging")
    assert reader.count(".newest") == 0


def contrast(first, second):
    """As WCAG 2 defines it."""
    channels = np.array([list(bytes.fromhex(color[1:])) for color in (first, second)]) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    low, high = np.sort(linear @ [0.2126, 0.7152, 0.0722]) + 0.05
    return high / low


def check_contrasts(reader, background):
    text = [
        *reader.colors("svg text.strong, .heights text", "fill"),
        *reader.colors("h1, .note", "color"),
    ]
    assert min(contrast(color, background) for color in set(text)) >= 4.5
    assert min(contrast(color, background) for color in reader.colors("#scatter .lit")) >= 2.5
    assert len(set(reader.colors("#clusters .chip", "backgroundColor"))) == 20


@both_browsers
def test_a_dark_screen(reader, pages):
    reader.open(pages.report(states, 2)[1]).choose(20)
    try:
        reader.darken(True)
        (background,) = reader.colors("html", "backgroundColor")
        assert contrast(background, "#000000") < 1.5
        check_contrasts(reader, background)
    finally:
        reader.darken(False)


@chromium_only
def test_forced_colours_keep_the_names(reader, pages):
    reader.open(pages.report(states, 2)[1]).choose(20)
    try:
        reader.page.emulate_media(forced_colors="active", color_scheme="dark")
        check_contrasts(reader, "#000000")
    finally:
        reader.page.emulate_media(forced_colors="none", color_scheme="light")


def thirty_columns():
    values = np.random.default_rng(0).normal(size=(60, 30)).round(3)
    return gpuhc.cluster(pd.DataFrame(values).add_prefix("measurement_"))


@both_browsers
def test_a_print_says_what_it_leaves_out(reader, pages):
    tree, path = pages.report(states, 2)
    reader.open(path).start_printing()
    assert len(reader.table("#rows")) == 50
    assert reader.text("#data-note") == "Every row with its cluster."
    reader.open(path).click("#zoom-in")
    reader.enter("#row-filter", "1")
    reader.start_printing()
    assert reader.column("state") == members(tree, 2, 1)
    assert f"That is {len(members(tree, 2, 1))} of 50 rows" in reader.text("#data-note")
    assert "Every row" not in reader.text("#data-note")
    assert "Zoomed in on 2" in reader.text("#hierarchy-note")


@chromium_only
def test_thirty_columns_are_printed_at_a_size_to_read(reader, pages):
    reader.open(pages.report(thirty_columns, 3)[1], PHONE).start_printing()
    try:
        reader.page.emulate_media(media="print")
        headings = [text for text in reader.texts("#rows th") if text not in ("row", "cluster")]
        assert headings == [f"measurement_{i}" for i in range(30)]
        # A4 is 703 pixels wide within the margins, and a point is 4/3 of a pixel.
        assert reader.run("Math.max(...all('table, svg').map(e => box(e).right))") <= 703
        sizes = (
            "all('#rows td').map(e => parseFloat(getComputedStyle(e).fontSize) * e.currentCSSZoom)"
        )
        assert min(reader.run(sizes)) * 3 / 4 >= 8
        assert not any(map(reader.shows, ("#k", "#search", "#download", "#next-merge")))
    finally:
        reader.page.emulate_media(media="screen")
