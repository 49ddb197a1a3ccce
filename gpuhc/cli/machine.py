"""`gpuhc info`: what this machine offers, and whether its GPU agrees with its CPU."""

from importlib import metadata
from typing import Annotated, Any

import typer

from gpuhc.cli import options as opt
from gpuhc.cli.terminal import announce_compiling, show, show_json, show_table

_OTHER_METRICS = [("average", "cosine"), ("complete", "cityblock")]
_TOLERANCE = 1e-9
# The simulator runs every GPU thread in Python.
_ROWS, _SIMULATED_ROWS = 3000, 8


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
            facts["checks"] = _compare_backends(_SIMULATED_ROWS if gpu["simulated"] else _ROWS)
    if json:
        show_json(facts)
    elif check:
        _show_checks(facts["checks"], "simulator" if gpu["simulated"] else "GPU")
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


def _compare_backends(rows: int) -> list[dict[str, Any]]:
    """Random points have no ties, so both backends must make the same merges."""
    import numpy as np

    import gpuhc
    from gpuhc.distances.methods import METHODS

    points = np.random.default_rng(0).normal(size=(rows, 6))
    results = []
    for method, metric in [*((method, "euclidean") for method in METHODS), *_OTHER_METRICS]:
        cpu, gpu = (
            gpuhc.linkage(points, method, metric, backend=backend, progress=False)
            for backend in ("cpu", "cuda")
        )
        difference = float(np.max(abs(gpu[:, 2] - cpu[:, 2]) / cpu[:, 2]))
        agrees = np.array_equal(gpu[:, :2], cpu[:, :2]) and difference <= _TOLERANCE
        results.append(
            {"method": method, "metric": metric, "difference": difference, "agrees": agrees}
        )
    return results


def _show_checks(results: list[dict[str, Any]], device: str) -> None:
    show()
    rows = (
        (r["method"], r["metric"], f"{r['difference']:.1e}", "same" if r["agrees"] else "DIFFERENT")
        for r in results
    )
    show_table(
        ["Method", "Metric", "Heights differ by", "Tree"], rows, ["Method", "Metric", "Tree"]
    )
    if all(result["agrees"] for result in results):
        show(f"The {device} agrees with the CPU.")
    else:
        show(f"The {device} disagrees with the CPU. Use --backend cpu, and report this output.")
