from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any
from unittest import mock

from bench.jobs import Data, Faster, Job, Measured, Share, Suite
from bench.runs import ours, tree_job


def spared_by_a_second_thread(task_seconds: Sequence[float]) -> float:
    """At best half of the time, and never any of the longest task."""
    total = sum(task_seconds)
    return total - max(total / 2, *task_seconds, 0)


def with_serial_share(X: Any, call: Any) -> Measured:
    """Time each task that the CPU device could have handed to another thread."""
    from gpuhc.devices.cpu.device import CpuDevice

    each, spared, in_task = CpuDevice.each, 0.0, False

    def timed_each(
        device: Any, work: Any, tasks: Any, in_order: bool = False, *rest: Any, **more: Any
    ) -> None:
        nonlocal spared, in_task
        if in_order or in_task or len(tasks) < 2:
            return each(device, work, tasks, in_order, *rest, **more)
        seconds, in_task = [], True

        def timed(task: Any) -> None:
            started = perf_counter()
            work(task)
            seconds.append(perf_counter() - started)

        each(device, timed, tasks, in_order, *rest, **more)
        spared, in_task = spared + spared_by_a_second_thread(seconds), False

    with mock.patch.object(CpuDevice, "each", timed_each):
        started = perf_counter()
        tree = call(X)
        return Measured(tree, share=1 - 2 * spared / (perf_counter() - started))


def jobs(data: Data, method: str, metric: str = "euclidean", has_targets: bool = True) -> list[Job]:
    one = ours(data, method, metric, label="one thread", threads=1)
    one = replace(one, call=partial(with_serial_share, call=one.call))
    two = tree_job(
        data, method, Faster(one, 1.85 if has_targets else None), metric=metric, threads=2
    )
    return [
        two,
        Job(f"{two.name}, one thread", one, Share("serial", 0.03 if has_targets else None)),
    ]


GLOSSES, POINTS = Data("glosses", 40_000), Data("normal", 2_000_000, 3)

SUITE = Suite(
    "Two threads against one",
    "One job for each way of building a tree. The serial share is that of one thread's time which "
    "no second thread can take: all outside the device's parallel tasks, and what the longest task "
    "of a batch has over the rest together.",
    [
        *jobs(GLOSSES, "average", "cosine"),
        *jobs(GLOSSES, "ward"),
        *jobs(POINTS, "ward"),
        *jobs(POINTS, "single"),
        *jobs(Data("glosses", 15_000), "centroid", has_targets=False),
        *jobs(Data("diamonds"), "average", has_targets=False),
        *jobs(Data("glosses", 6000), "average", has_targets=False),
    ],
    order=44,
)
