from functools import partial
from pathlib import Path
from typing import Any

from bench.jobs import Data, Job, Run, Seconds, Suite, Within
from bench.suites.tree import build, fresh

PAGE = Path("report.html")
MANY = Data("normal", 10**6, 2)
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


SUITE = Suite(
    "Figures",
    "Each starts from a finished tree, and includes suggesting k and writing the file.",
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
    ],
    order=60,
)
