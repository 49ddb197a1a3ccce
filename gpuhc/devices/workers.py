"""Passes over pairs that workers can take in shares. Nothing here needs Dask.

A worker runs the very code that would have run here, on a copy of the source and a device of its
own. That device's `share` says which of the tiles are its part.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce, wraps
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from gpuhc.kernels.arrays import HostArray

Task = TypeVar("Task")
Function = TypeVar("Function", bound=Callable[..., HostArray])
Recipe = tuple[Callable[..., Any], tuple[Any, ...]]


class Share(NamedTuple):
    number: int = 0
    parts: int = 1

    def of(self, tasks: Sequence[Task]) -> Sequence[Task]:
        return tasks[self.number :: self.parts]


class Portable:
    """What a source tells workers of itself. They make it once in a call, and keep it."""

    # The bytes that each worker gets, or 0 if reading them here is quicker than sending.
    sent_bytes = 0
    suits_gpu, is_thread_safe = False, True
    # For one that is made from others: the function and its arguments.
    origin: Recipe | None = None
    # For one that changes: an entry for each change, while the call has workers.
    log: Sequence[Any] = ()

    def recipe(self) -> Recipe | None:
        """How a worker makes it, from host arrays and other sources. None if it cannot."""
        return self.origin

    def replay(self, entry: Any) -> None:
        """On a worker, repeat a change from the driver's `log`."""
        raise NotImplementedError


def with_state(kind: type[Any], state: dict[str, Any]) -> Any:
    """The recipe of a source whose arrays are all on the host."""
    source = object.__new__(kind)
    vars(source).update(state)
    return source


class Pass(NamedTuple):
    """`work(*arguments)` gives one share's result. The arguments may hold sources."""

    source: Any
    work: Callable[..., Any]
    arguments: tuple[Any, ...]
    pairs: float
    # The bytes of the whole result.
    size: float
    # The slots that the pairs are among, where those are clusters.
    slots: int = 0
    shortlists: bool = False
    least_shares: int = 1
    # Whether the result's rounding depends on the shares. Their number and order are then fixed.
    steady: bool = False


class Workers(Protocol):
    def run(self, job: Pass) -> Iterator[Any] | None:
        """Each share's result, or None if the pass is better done here."""

    def describe(self) -> dict[str, Any]:
        """What to add to a tree's `info`."""

    def close(self) -> None:
        """Stop this call's tasks, and free the workers' memory."""


def on_workers(job: Pass) -> Iterator[Any] | None:
    workers = job.source.call.workers
    return None if workers is None else workers.run(job)


def in_shares(
    extent: Callable[..., tuple[float, float]],
    join: Callable[[HostArray, HostArray], HostArray] = np.add,
    steady: bool = False,
) -> Callable[[Function], Function]:
    """Let workers run a function whose first argument has a `source`, and join their arrays.

    `extent` takes the other arguments, and gives the pairs to go through and the result's cells.
    """

    def decorate(function: Function) -> Function:
        @wraps(function)
        def anywhere(*arguments: Any) -> HostArray:
            pairs, cells = extent(*arguments[1:])
            job = Pass(arguments[0].source, anywhere, arguments, pairs, 8 * cells, steady=steady)
            results = on_workers(job)
            return function(*arguments) if results is None else reduce(join, results)

        return cast(Function, anywhere)

    return decorate
