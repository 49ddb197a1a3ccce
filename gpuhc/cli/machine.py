"""`gpuhc info`: what this machine offers, and whether its GPU agrees with its CPU."""

from collections.abc import Iterator
from importlib import metadata
from typing import Annotated, Any

import typer

from gpuhc.cli import options as opt
from gpuhc.cli.terminal import announce_compiling, show, show_json, show_table

_TOLERANCE = 1e-9
# Rows, the side of a tile, and enough columns for float64 products and for tensor cores.
_ROWS, _SIDE, _COLUMNS = 3000, 1100, 72
# Enough to fill a tile of the largest side.
_MANY_ROWS = 20_000
# The simulator runs every GPU thread in Python.
_SIMULATED_ROWS = 8


def version(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print("gpuhc", *(found.version for found in metadata.distributions(name="gpuhc")))
        raise typer.Exit


def info(
    check: Annotated[
        bool, typer.Option("--check", help="Cluster on the GPU and on the CPU, and compare.")
    ] = False,
    json: opt.Json = False,
) -> None:
    """Show the backends, versions and memory.

    \b
    gpuhc info --check
    """
    from gpuhc.devices.choice import describe_backends

    facts = describe_backends()
    gpu = facts["cuda"]
    if not json:
        _show_facts(facts)
    if check and not gpu["available"]:
        raise ValueError(f"There is no GPU to check: {gpu['problem']}")
    if check:
        with announce_compiling():
            facts["checks"] = [_compare(*check) for check in _checks(gpu.get("simulated"))]
    if json:
        show_json(facts)
    elif check:
        _show_checks(facts["checks"], "simulator" if gpu.get("simulated") else "GPU")
    if check and not all(result["agrees"] for result in facts["checks"]):
        raise typer.Exit(1)


def _show_facts(facts: dict[str, Any]) -> None:
    from gpuhc.support.settings import format_bytes

    show("Versions: " + ", ".join(f"{name} {number}" for name, number in facts["versions"].items()))
    for backend in ("cpu", "cuda"):
        details = {
            name.replace("_", " "): format_bytes(value) if "memory" in name else value
            for name, value in facts[backend].items()
            if name not in ("available", "problem") and value
        }
        line = ", ".join(f"{name} {value}" for name, value in details.items())
        problem = facts[backend].get("problem")
        show(f"{backend.upper() + ':':9} " + (f"not available: {problem}" if problem else line))


def _checks(simulated: bool | None) -> Iterator[tuple[str, str, tuple[int, int], str | None]]:
    """A method, a metric, a shape, and the route to force."""
    from gpuhc.distances.methods import METHODS, find_method
    from gpuhc.distances.metrics import find_metric
    from gpuhc.engine.plan import Job, routes_for

    others = [("average", "cosine"), ("complete", "cosine"), ("complete", "cityblock")]
    for method, metric in [*((method, "euclidean") for method in METHODS), *others]:
        if simulated:
            yield method, metric, (_SIMULATED_ROWS, 6), None
            continue
        job = Job(_ROWS, _COLUMNS, find_method(method), find_metric(metric), dense=True)
        for route in [None] if job.method.divisive else routes_for(job):
            yield method, metric, (_ROWS, _COLUMNS), route
    if not simulated:
        yield "ward", "euclidean", (_MANY_ROWS, 3), None
        yield "average", "cosine", (_MANY_ROWS, _COLUMNS), None


def _compare(method: str, metric: str, shape: tuple[int, int], route: str | None) -> dict[str, Any]:
    """Random points have no ties, so both backends must make the same merges."""
    import numpy as np

    from gpuhc.distances.methods import find_method
    from gpuhc.distances.metrics import find_metric
    from gpuhc.engine import build
    from gpuhc.support.settings import Settings

    job = np.random.default_rng(0).normal(size=shape), find_method(method), find_metric(metric)
    # With no room for a large matrix, a forced route makes most merges itself.
    forced = (
        {"tuning": {"side": _SIDE}, "plan": {"largest_matrix": shape[0] // 10}} if route else {}
    )
    cpu, _ = build.build_linkage(*job, None, Settings("cpu", progress=False))
    gpu, how = build.build_linkage(*job, None, Settings("cuda", None, None, False, route, **forced))
    difference = float(np.max(abs(gpu[:, 2] - cpu[:, 2]) / cpu[:, 2]))
    agrees = np.array_equal(gpu[:, :2], cpu[:, :2]) and difference <= _TOLERANCE
    what = {"method": method, "metric": metric, "shape": shape, "route": how["route"]}
    return what | {"difference": difference, "agrees": agrees}


def _show_checks(results: list[dict[str, Any]], device: str) -> None:
    show()
    rows = (
        (
            *(result["method"], result["metric"], "{:,} × {}".format(*result["shape"])),
            *(result["route"], f"{result['difference']:.1e}"),
            "same" if result["agrees"] else "DIFFERENT",
        )
        for result in results
    )
    words = ["Method", "Metric", "Data", "Route"]
    show_table([*words, "Heights off by", "Tree"], rows, [*words, "Tree"])
    if all(result["agrees"] for result in results):
        show(f"The {device} agrees with the CPU.")
    else:
        show(f"The {device} disagrees with the CPU. Use --backend cpu, and report this output.")
