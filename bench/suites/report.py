import shutil
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import sources
from bench.jobs import Data, Job, Run, Seconds, Suite, Unavailable, Within
from bench.suites.tree import fresh

PAGE = Path("report.html")
MOST_BYTES = 10_000_000
MANY, GLOSSES = Data("normal", 10**6, 2), Data("glosses")


def build_named(X: Any) -> Any:
    """The names are WordNet's definitions, over and over where there are more rows."""
    import gpuhc

    names = np.resize(np.array(sources.definitions(), object), len(X)).tolist()
    return gpuhc.cluster(X, "ward", label=names, standardize=False, backend="cpu", progress=False)


def write_page(tree: Any, k: int | None = None) -> None:
    fresh(tree).report(PAGE, k and min(k, len(tree.rows) * 9 // 10))


def check_size(*_: Any) -> None:
    assert PAGE.stat().st_size < MOST_BYTES, f"the page has {PAGE.stat().st_size:,} bytes"


def start_browser(X: Any) -> Any:
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        raise Unavailable("chromium is not on PATH")
    build_named(X).report(PAGE, 10)
    flags = ["--disable-background-networking"]
    browser = sync_playwright().start().chromium.launch(executable_path=chromium, args=flags)
    browser.new_page().close()  # The first tab also pays for the browser's start.
    return browser


def open_page(browser: Any) -> None:
    """From a new tab to the first painted frame of the whole page."""
    page = browser.new_page()
    page.goto(PAGE.resolve().as_uri())
    page.wait_for_function("!document.getElementById('opening')")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert page.locator("#rows tbody tr").count() > 0
    page.close()


SUITE = Suite(
    "The report",
    "Each starts from a finished tree by Ward's method, whose rows are named by WordNet's "
    "definitions. A page of 10 MB or more misses its target.",
    [
        Job(
            f"a cut into 100,000 clusters with its report, {GLOSSES}",
            Run("gpuhc", partial(write_page, k=100_000), GLOSSES, build_named, check_size),
            Within(Run("building the tree", build_named, GLOSSES, rehearse=True), 1),
        ),
        Job(
            f"opening the report, {MANY}",
            Run("Chromium", open_page, MANY, start_browser, check_size, ["playwright"]),
            Seconds(2),
        ),
    ],
    order=61,
)
