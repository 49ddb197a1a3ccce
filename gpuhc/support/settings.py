"""How a call may use the machine."""

import numbers
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from gpuhc.support.keywords import keyword

_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_SIZE = re.compile(r"\s*(\d+\.?\d*(?:e\d+)?|\.\d+)\s*([kmgt]?)(i?)b?\s*", re.IGNORECASE)
_CGROUP = Path("/sys/fs/cgroup")
# The part of the free memory that a call takes when it is given no limit.
SAFE_SHARE = 0.75


@dataclass(frozen=True)
class Settings:
    backend: Any = "auto"
    threads: int | None = None
    memory_limit: int | str | None = None
    progress: bool | Callable[[float], Any] | None = None
    # For tests and benchmarks: the route, and fields of the device's tuning and of the plan.
    route: str | None = None
    tuning: Mapping[str, Any] = field(default_factory=dict)
    plan: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.threads is not None:
            if isinstance(self.threads, bool) or not isinstance(self.threads, numbers.Integral):
                raise TypeError(f"threads must be a whole number, not {self.threads!r}")
            if self.threads < 1:
                raise ValueError(f"{keyword('threads')} must be at least 1, not {self.threads}")
        if not (
            self.progress is None or isinstance(self.progress, bool) or callable(self.progress)
        ):
            raise TypeError(f"progress must be True, False or a function, not {self.progress!r}")
        parse_bytes(self.memory_limit)

    @property
    def is_default(self) -> bool:
        """Whether a job that takes a moment and little memory has nothing to heed here."""
        unlimited = self.memory_limit is None and self.route is None
        return unlimited and not self.progress and self.backend in ("auto", "cpu")

    @property
    def memory_bytes(self) -> int | None:
        return parse_bytes(self.memory_limit)


def parse_bytes(limit: Any) -> int | None:
    if limit is None:
        return None
    if isinstance(limit, str):
        match = _SIZE.fullmatch(limit)
        if match is None:
            raise ValueError(
                f"{keyword('memory_limit')} must be bytes or text such as '2GB', not {limit!r}"
            )
        size = float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2].lower()]
    elif isinstance(limit, numbers.Real) and not isinstance(limit, bool):
        size = float(limit)
    else:
        raise TypeError(
            f"{keyword('memory_limit')} must be bytes or text such as '2GB', not {limit!r}"
        )
    if not size >= 1:
        raise ValueError(f"{keyword('memory_limit')} must be at least one byte, not {limit!r}")
    return int(min(size, 2.0**62))


def format_bytes(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def _words(file: Path) -> list[str]:
    try:
        return file.read_text().split()
    except OSError:
        return []


@cache
def _memory_groups(root: Path) -> list[tuple[Path, Path, Path, str]]:
    """Of the process's Linux control groups and their parents, those that can hold a limit.

    Each has its files for the limit, the use and the statistics, and its name for the page cache.
    """
    folders = {root, root / "memory"}
    for line in _words(Path("/proc/self/cgroup")):
        _, _, entry = line.partition(":")
        controllers, _, path = entry.partition(":")
        if not controllers or "memory" in controllers.split(","):
            own = root / controllers / path.lstrip("/")
            folders.update(folder for folder in (own, *own.parents) if root in folder.parents)
    return [
        (folder / limit, folder / used, folder / "memory.stat", page_cache)
        for folder in folders
        for limit, used, page_cache in (
            ("memory.max", "memory.current", "inactive_file"),
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        )
        if _words(folder / limit)
    ]


def free_host_memory() -> int:
    import psutil

    free = int(psutil.virtual_memory().available)
    for limit_file, used_file, stats_file, page_cache in _memory_groups(_CGROUP):
        limit = _words(limit_file)
        # Version 1 writes "no limit" as a number near 2 ** 63.
        if limit and limit[0].isdigit() and int(limit[0]) < 2**62:
            stats = _words(stats_file)
            reclaimable = int(stats[stats.index(page_cache) + 1]) if page_cache in stats else 0
            used = int(next(iter(_words(used_file)), 0))
            free = min(free, int(limit[0]) - used + reclaimable)
    return max(free, 0)


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = _words(_CGROUP / "cpu.max")
    if len(quota) == 2 and quota[0].isdigit():
        return min(cores or 1, -(-int(quota[0]) // int(quota[1])))
    return cores or 1
