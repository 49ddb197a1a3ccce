"""An earlier commit as a peer, since no other library reaches the largest jobs."""

import compileall
import subprocess
import tempfile
from pathlib import Path

from bench.datasets import CACHE
from bench.sources import Unavailable

ROOT = Path(__file__).resolve().parent.parent
BASELINE = "d2f0585"


def package_at(commit: str) -> Path:
    """A folder from which `import gpuhc` gives that commit's package."""
    folder = CACHE / commit
    if not folder.exists():
        command = ["git", "archive", commit, "gpuhc", "kernels"]
        archive = subprocess.run(command, cwd=ROOT, capture_output=True)
        if archive.returncode:
            raise Unavailable(f"needs a clone that has commit {commit}")
        CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=CACHE))
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=unfinished, check=True)
        unfinished.replace(folder)
        compileall.compile_dir(folder, quiet=1)
    return folder
