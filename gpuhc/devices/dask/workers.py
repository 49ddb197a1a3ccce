"""The Dask backend: hands the shares of large passes to a client's workers."""

import math
import pickle
import time
import uuid
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from distributed import Client, Future, KilledWorker, as_completed
from distributed.client import ClosedClientError

from gpuhc.devices.dask import costs
from gpuhc.devices.dask import tasks as dask_tasks
from gpuhc.devices.dask.tasks import Order
from gpuhc.devices.dask.transfer import Parcel, can_travel, data_bytes, write_note
from gpuhc.devices.workers import Pass, Share
from gpuhc.distances.given import GivenDistances
from gpuhc.distances.source import Source
from gpuhc.support.settings import format_bytes

# What a dead or full worker, or a lost scheduler, looks like from here.
_LOSSES = (CancelledError, KilledWorker, ClosedClientError, OSError, MemoryError)
_MOST_TRIES = 4
# Seconds that a scatter waits for a worker that has gone, and between looks for new workers.
_PATIENCE, _SURVEY_EVERY = 2, 5
# The largest side of a tile on a kind of device whose memory the driver has not planned for.
_FOREIGN_SIDE = 4096
# A worker holds the rows, the means and the packed rows, and Dask pauses it at 80% of its limit.
_COPIES, _PYTHON_BYTES = 3.2, 4e8


class DaskWorkers:
    """One call's use of a client. Nothing is sent until a pass is large enough to gain."""

    def __init__(self, client: Client, root: Source, builds_tree: bool) -> None:
        if client.asynchronous:
            raise ValueError("backend must be an ordinary Client, not one with asynchronous=True.")
        # A tree outlives its client, and then scores by itself.
        if builds_tree and client.status != "running":
            raise ValueError("The Dask client is closed. Open a new one, or use backend='auto'.")
        self._client, self._root, self._device = client, root, root.device
        self._call = root.call
        is_cpu = self._device.name == "cpu"
        self._threads = self._device.threads if is_cpu else costs.GPU_THREADS
        self._workers: dict[str, dict[str, Any]] = {}
        self._surveyed = -math.inf
        self._parcel: Parcel | None = None
        # Each worker's copy of the data, the present pass's note, and its running tasks.
        self._copies: dict[str, Future] = {}
        self._note: Future | None = None
        self._running: dict[Future, tuple[str, int]] = {}
        self._used: dict[str, str] = {}
        self._totals = dict.fromkeys(("passes", "bytes_sent", "bytes_received", "seconds"), 0.0)
        self._why_local, self._given_up = "no pass is large enough to gain from workers", False
        if isinstance(root, GivenDistances):
            self._give_up("given distances are quicker to read than to send")

    def run(self, job: Pass) -> Iterator[Any] | None:
        if self._given_up or not can_travel(job.source, self._root):
            return None
        estimate = costs.estimate(job)
        if not estimate.gains(self._threads, 0 if self._copies else data_bytes(self._root)):
            return None
        started = time.perf_counter()
        if started > self._surveyed + _SURVEY_EVERY:
            self._survey()
        if not self._workers:
            return None
        try:
            self._parcel = self._parcel or Parcel(self._root)
            note = write_note((job.work, job.arguments), self._root)
        except (pickle.PicklingError, TypeError) as error:
            self._give_up(f"the metric function cannot be sent to workers: {error}")
            return None
        threads = [
            facts["threads"] if facts["backend"] == "cpu" else costs.GPU_THREADS
            for facts in self._workers.values()
        ]
        results = self._gather(note, estimate.shares(job, threads), started)
        return _in_order(results) if job.steady else (result for _, result in results)

    def use(self, source: Source) -> None:
        self._root = source

    def describe(self) -> dict[str, Any]:
        if not self._used:
            return {"dask": {"workers": 0, "ran_locally": self._why_local}}
        totals = {name: int(total) for name, total in self._totals.items()}
        gpus = sum(backend == "cuda" for backend in self._used.values())
        facts = {"workers": len(self._used), "gpus": gpus, **totals}
        return {"backend": "dask", "dask": facts | {"seconds": self._totals["seconds"]}}

    def close(self) -> None:
        """Outright, because a traceback may still refer to the futures."""
        futures = [*self._running, *self._copies.values(), *filter(None, [self._note])]
        self._running, self._copies, self._note, self._parcel = {}, {}, None, None
        for future in futures:
            future.release()

    def _give_up(self, reason: str) -> None:
        self._why_local, self._given_up, self._workers = reason, True, {}

    def _survey(self) -> None:
        """Find the workers that can take part now, and forget what those that left held."""
        answers, self._surveyed = dict[str, Any](), time.perf_counter()
        if self._client.status == "running":
            with suppress(*_LOSSES):
                answers = self._client.run(dask_tasks.make_survey(), on_error="ignore")
        for address, facts in answers.items():
            dask_tasks.check_version(address, facts["version"], dask_tasks.version())
        needed = _COPIES * data_bytes(self._root) + _PYTHON_BYTES
        self._workers = {a: f for a, f in answers.items() if (f["memory"] or needed) >= needed}
        if not self._workers:
            lack = f"a worker needs {format_bytes(needed)} of memory, and none has that"
            self._why_local = lack if answers else "the client has no workers"
        self._copies = {a: f for a, f in self._copies.items() if a in answers and _is_held(f)}

    def _orders(self, count: int) -> list[Order]:
        """Among devices like the driver's the tiles are its own, and so are the result's bits."""
        assert self._parcel is not None
        own = dask_tasks.describe_device(self._device)
        kinds = [own] if self._parcel.needs_cpu else self._workers.values()
        kind = min(kinds, key=lambda facts: facts["tuning"]["side"])
        side = self._call.side if kind["backend"] == own["backend"] else _FOREIGN_SIDE
        side = min(side, kind["tuning"]["side"])
        return [Order(Share(number, count), side, kind["tuning"]) for number in range(count)]

    def _gather(self, note: bytes, count: int, started: float) -> Iterator[tuple[int, Any]]:
        """A worker has one task at a time, which takes all its threads."""
        waiting, tries, orders = deque(range(count)), Counter[int](), self._orders(count)
        finished, idle = as_completed(loop=self._client.loop), list(self._workers)

        def recover(number: int, error: BaseException) -> None:
            tries[number] += 1
            if tries[number] >= _MOST_TRIES:
                self._give_up(f"the workers keep failing with {type(error).__name__}")
            elif not self._given_up:
                self._survey()
            idle[:] = set(self._workers) - {worker for worker, _ in self._running.values()}

        def hand_out() -> None:
            while waiting and idle and self._workers:
                try:
                    future = self._submit(idle[-1], note, orders[waiting[0]])
                except _LOSSES as error:
                    recover(waiting[0], error)
                else:
                    self._running[future] = idle.pop(), waiting.popleft()
                    finished.add(future)

        while waiting or self._running:
            hand_out()
            if self._running:
                future = next(finished)
                worker, number = self._running[future]
                if future.status == "finished":
                    idle.append(worker)
                    hand_out()
                try:
                    result = self._fetch(future)
                except _LOSSES as error:
                    waiting.appendleft(number)
                    recover(number, error)
                    continue
            else:
                number = waiting.popleft()
                result = self._run_here(note, orders[number])
            self._call.progress.update(1 - (len(waiting) + len(self._running)) / count)
            yield number, pickle.loads(result)
        self._note = None
        self._totals["passes"] += 1
        self._totals["seconds"] += time.perf_counter() - started

    def _submit(self, worker: str, note: bytes, order: Order) -> Future:
        client, parcel = self._client, self._parcel
        place = {"workers": [worker], "allow_other_workers": True}
        if worker not in self._copies:
            # The driver sends the data once, and the workers pass it on.
            other = next(filter(_is_held, self._copies.values()), None)
            self._copies[worker] = (
                self._scatter(parcel, worker)
                if other is None
                else client.submit(dask_tasks.keep, other, key=_key("data"), **place)
            )
            self._totals["bytes_sent"] += parcel.__sizeof__()
        if self._note is None or not _is_held(self._note):
            self._note = self._scatter(note, worker)
            self._totals["bytes_sent"] += len(note) * len(self._workers)
        self._used[worker] = self._workers.get(worker, {}).get("backend", "cpu")
        arguments = dask_tasks.version(), self._copies[worker], self._note, order
        return client.submit(dask_tasks.run_on_worker, *arguments, key=_key("share"), **place)

    def _scatter(self, value: Any, worker: str) -> Future:
        return self._client.scatter([value], workers=[worker], hash=False, timeout=_PATIENCE)[0]

    def _fetch(self, future: Future) -> bytes:
        try:
            result = future.result()
        finally:
            del self._running[future]
            future.release()
        self._totals["bytes_received"] += len(result)
        return result

    def _run_here(self, note: bytes, order: Order) -> bytes:
        assert self._parcel is not None
        desk = dask_tasks.Desk.of(self._parcel, "driver", self._device.name, self._threads)
        return desk.run(self._parcel, note, order, lambda: False)


def _is_held(future: Future) -> bool:
    return future.status in ("pending", "finished")


def _key(kind: str) -> str:
    return f"gpuhc-{kind}-{uuid.uuid4().hex}"


def _in_order(results: Iterator[tuple[int, Any]]) -> Iterator[Any]:
    early, due = {}, 0
    for number, result in results:
        early[number] = result
        while due in early:
            yield early.pop(due)
            due += 1
