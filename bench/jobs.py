"""What a suite is made of. Each file in bench/suites/ defines one `SUITE`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from bench import datasets
from bench.sources import Unavailable as Unavailable

GB = 10**9


@dataclass(frozen=True)
class Data:
    """A function of bench/datasets.py and its size. No `n` means all the rows."""

    name: str
    n: int | None = None
    d: int | None = None

    def load(self, max_rows: int | None = None) -> Any:
        n = min(self.n or max_rows, max_rows) if max_rows else self.n
        return getattr(datasets, self.name)(*([n, self.d] if self.d else [n]))

    def __str__(self) -> str:
        name = self.name.replace("_", " ")
        if self.n is None:
            return f"all {name}"
        return f"{name} {self.n:,}" + (f" × {self.d:,}" if self.d else "")


@dataclass(frozen=True)
class Run:
    """One thing to time, in a process of its own. Jobs that name equal runs share one.

    The process works in an empty temporary folder. The functions must be picklable
    (top-level ones, or a `partial` of one), and import what they need when called.
    """

    label: str
    call: Callable[[Any], Any]  # timed; given setup's result, or else the data
    data: Data | None = None
    setup: Callable[[Any], Any] | None = None  # not timed; given the data
    check: Callable[[Any, Any], object] | None = None  # given the result and the data; asserts
    imports: Sequence[str] = ()  # counted in the cold time only
    once_above: float = 2.0  # seconds; a first call that takes longer is not repeated
    patience: float | None = None  # seconds; a peer's first call is stopped then
    rehearse: bool = False  # if its data is large, call it on a few of the rows first
    commit: str | None = None  # whose gpuhc the process imports, if not this checkout's


@dataclass(frozen=True)
class Measured:
    """What a call may return in place of its bare result."""

    result: Any = None
    share: float | None = None  # of its time, for a `Share`
    seconds: float | None = None  # of the whole job, where the call did a part and scaled it


@dataclass(frozen=True)
class Faster:
    """At least `factor` times as fast as `other`. With no factor, only a comparison."""

    other: Run
    factor: float | None = None


@dataclass(frozen=True)
class Within:
    """At most `factor` times the time of `other`."""

    other: Run
    factor: float


@dataclass(frozen=True)
class Seconds:
    limit: float


@dataclass(frozen=True)
class Memory:
    """A limit in bytes on the peak of the whole process."""

    limit: float


@dataclass(frozen=True)
class Share:
    """A limit on the share of the time that the run reports, such as "on the driver"."""

    what: str
    limit: float | None = None


Target = Faster | Within | Seconds | Memory | Share


class Job:
    """A run of ours and its targets. The name is the key of the stored result."""

    def __init__(self, name: str, run: Run, *targets: Target, headline: bool = False) -> None:
        self.name, self.run, self.targets = name, run, targets
        self.headline = headline  # It opens the page, beside its first peer.
        self.others = {t.other.label: t.other for t in targets if isinstance(t, Faster | Within)}


@dataclass(frozen=True)
class Suite:
    title: str
    about: str
    jobs: Sequence[Job]
    order: int = 50  # its place on the page
    needs_gpu: bool = False
    on_request: bool = False  # too long or too large to run unless it is named
