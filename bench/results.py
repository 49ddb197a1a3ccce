"""Stored results: one JSON file for each suite, with an entry for each job."""

import datetime
import json
import os
import platform
import shutil
import subprocess
import sys
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from bench.worker import ROOT, environment

FOLDER = ROOT / "bench" / "results"
PACKAGES = ("numpy", "scipy", "numba", "numba-cuda", "fastcluster", "quitefastmst", "cuhc")
_BLAS = """import numpy, threadpoolctl
for found in threadpoolctl.threadpool_info():
    print(found["internal_api"], found["version"], "with its", found.get("architecture"), "kernel")
"""

# "ours": figures, "others": figures by label, and the "conditions" of the run
Result = dict[str, Any]


def read(folder: Path, suite: str) -> dict[str, Result]:
    path = folder / f"{suite}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def write(folder: Path, suite: str, by_job: dict[str, Result]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    entries = (json.dumps({job: result}, ensure_ascii=False) for job, result in by_job.items())
    draft = folder / f"{suite}.draft"
    # A line for each job, so that a diff shows which jobs were run again.
    draft.write_text("{\n" + ",\n".join(entry[1:-1] for entry in entries) + "\n}\n", "utf-8")
    draft.replace(folder / f"{suite}.json")


def _first_line(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    process = subprocess.run(command, cwd=ROOT, env=environment(), capture_output=True, text=True)
    return "" if process.returncode else process.stdout.partition("\n")[0].strip()


@cache
def gpu_name() -> str:
    return _first_line("nvidia-smi", "--query-gpu=name", "--format=csv,noheader")


@cache
def conditions() -> dict[str, str]:
    """The machine, software and code that today's figures come from."""
    processor = _first_line("grep", "-m1", "model name", "/proc/cpuinfo").partition(": ")[2]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    machine = [processor or platform.machine(), f"{cores} cores", gpu_name()]
    installed = {package.name: package.version for package in metadata.distributions()}
    versions = [f"{name} {installed[name]}" for name in PACKAGES if name in installed]
    versions += filter(None, [_first_line(sys.executable, "-c", _BLAS)])
    return {
        "machine": ", ".join(filter(None, machine)),
        "software": ", ".join([f"Python {platform.python_version()}", *versions]),
        "commit": _first_line("git", "rev-parse", "--short", "HEAD"),
        "date": datetime.date.today().isoformat(),
    }
