import shutil
from functools import partial
from pathlib import Path
from typing import Any

from bench.jobs import Data, Job, Run, Seconds, Suite, Unavailable, Within
from bench.suites.tree import build, fresh

PAGE = Path("report.html")
MOST_BYTES = 5_000_000
MANY, WIDE = Data("normal", 10**6, 2), Data("blobs", 30_000, 12)
FIGURES = ("plot_scores", "plot_map", "plot_profile", "plot_heatmap")

build_ward = partial(build, metric="euclidean")


def draw(tree: Any, names: tuple[str, ...]) -> Any:
    tree = fresh(tree)
    for name in names:
        getattr(tree, name)().savefig("figure.png", dpi=150)
    return tree


def figures(data: Data, *names: str) -> Run:
    return Run(
        str(data), partial(draw, names=names), data, build_ward, imports=["gpuhc.api.cluster"]
    )


def build_wine(_: None) -> Any:
    from importlib import resources

    import gpuhc

    return gpuhc.cluster(str(resources.files("gpuhc.cli") / "data" / "wine.csv"))


def draw_and_report(tree: Any) -> None:
    draw(tree, ("plot",)).report(PAGE)


def write_page(tree: Any) -> None:
    fresh(tree).report(PAGE)


def check_size(*_: Any) -> None:
    assert PAGE.stat().st_size <= MOST_BYTES, f"the page has {PAGE.stat().st_size:,} bytes"


def start_browser(X: Any) -> Any:
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        raise Unavailable("chromium is not on PATH")
    build_ward(X).report(PAGE)
    return sync_playwright().start().chromium.launch(executable_path=chromium)


def open_page(browser: Any) -> None:
    """From a new tab to the first painted frame."""
    page = browser.new_page()
    page.goto(PAGE.resolve().as_uri())
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert page.locator("#rows tbody tr").count() > 0
    page.close()


def opening(data: Data) -> Job:
    run = Run("Chromium", open_page, data, start_browser, check_size, ["playwright"])
    return Job(f"opening the report, {data}", run, Seconds(2))


SUITE = Suite(
    "Figures and the report",
    "Each starts from a finished tree, and includes suggesting k and writing the file. A report of "
    "more than 5 MB misses its target. The one on 12 columns is as large as a report gets.",
    [
        Job(
            "dendrogram and report, the demo's wines",
            Run("gpuhc", draw_and_report, None, build_wine, imports=["gpuhc.api.cluster"]),
            Seconds(1.5),
        ),
        Job(
            f"dendrogram, {MANY}",
            figures(MANY, "plot"),
            Within(figures(Data("normal", 10_000, 2), "plot"), 5),
        ),
        Job("the four other figures, all diamonds", figures(Data("diamonds"), *FIGURES)),
        Job(f"writing the report, {MANY}", Run("gpuhc", write_page, MANY, build_ward, check_size)),
        opening(MANY),
        opening(WIDE),
    ],
    order=60,
)
