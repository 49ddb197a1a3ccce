"""Each page is written once, and each browser started once."""

import os
import re
import shutil
from pathlib import Path

import pytest

import gpuhc
from gpuhc.cli import app
from tests.report.browsers import Chromium, Firefox

DATA = Path(__file__).parents[1] / "data"
ALL_IN_FIREFOX = os.environ.get("GPUHC_TEST_FIREFOX") == "all"


def find_program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"The report's tests need {names[0]} on PATH.")
    return path


@pytest.fixture(scope="package")
def chromium():
    from playwright.sync_api import sync_playwright

    program = find_program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield Chromium(playwright, program)


@pytest.fixture(scope="package")
def firefox(tmp_path_factory):
    browser = Firefox(find_program("firefox-esr", "firefox"), tmp_path_factory.mktemp("firefox"))
    yield browser
    browser.close()


@pytest.fixture(params=["chromium", "firefox"] if ALL_IN_FIREFOX else ["chromium"])
def reader(request):
    """Whatever a test does, the page must stay quiet and offline, and show no stray value."""
    browser = request.getfixturevalue(request.param)
    yield browser
    shown = browser.text("main")
    assert browser.problems() == []
    assert not re.search(r"\b(NaN|nan|undefined|null|None|Infinity|inf|false)\b", shown)


# For what may differ between browsers. The other tests check what Python wrote.
both_browsers = pytest.mark.parametrize("reader", ["chromium", "firefox"], indirect=True)
chromium_only = pytest.mark.parametrize("reader", ["chromium"], indirect=True)


class Pages:
    def __init__(self, folder):
        self.folder, self._made = folder, {}

    def report(self, make, *arguments, **options):
        """The tree that `make` builds, and the path of its report."""
        if make not in self._made:
            self._made[make] = make()
        key, tree = (make, repr(arguments), repr(options)), self._made[make]
        if key not in self._made:
            self._made[key] = self.folder / f"{len(self._made)}.html"
            tree.report(self._made[key], *arguments, **options)
            assert self._made[key].stat().st_size < 10_000_000
        return tree, self._made[key]

    def command(self, file, *options):
        """The folder that `gpuhc cluster` fills."""
        key = (file, *options)
        if key not in self._made:
            self._made[key] = self.folder / f"results {len(self._made)}"
            run("cluster", file, *options, "-o", self._made[key])
        return self._made[key]

    def file(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")
        return self.folder / name


def run(*arguments):
    app(list(map(str, arguments)), standalone_mode=False)


@pytest.fixture(scope="package")
def pages(tmp_path_factory):
    return Pages(tmp_path_factory.mktemp("pages"))


def states():
    return gpuhc.cluster(DATA / "usarrests.csv", label="state")


def wines():
    return gpuhc.cluster(DATA / "wine.csv", annotate="cultivar")


def penguins():
    return gpuhc.cluster(DATA / "penguins.csv", "average", "gower", missing="pairwise")


def members(tree, k, number):
    return [name for name, c in zip(tree.names, tree.cut(k), strict=True) if c == number]


def as_text(labels):
    return list(map(str, labels))
