"""The driver's side: hands the shares of large passes to a client's workers."""

import heapq
import pickle
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from distributed import CancelledError, Client, Future, KilledWorker

from gpuhc.devices.call import Call
from gpuhc.devices.dask import costs, replica
from gpuhc.devices.dask.replica import Part, Terms
from gpuhc.devices.dask.updates import StaysHere, Update, UpdateWriter
from gpuhc.devices.workers import Pass, Portable, Share
from gpuhc.support.settings import format_bytes

# Dask runs a dead worker's tasks again where it can. These say that it could not.
_LOSSES = (CancelledError, KilledWorker, OSError, MemoryError)
_MOST_LOSSES = 4
# Seconds that sending waits for a worker that has gone.
_PATIENCE = 2
# The largest side of a tile on a kind of device whose memory the driver has not planned for.
_FOREIGN_SIDE = 4096
# A worker holds the rows, the means and the packed rows, and Dask pauses it at 80% of its limit.
_COPIES, _PYTHON_BYTES = 3.2, 4e8


class DaskWorkers:
    """One call's use of a client. Nothing is sent until a pass is large enough to gain."""

    def __init__(self, client: Client, call: Call, data: Portable, builds_tree: bool) -> None:
        if client.asynchronous:
            raise ValueError("backend must be an ordinary Client, not one with asynchronous=True.")
        # A tree outlives its client, and then scores by itself.
        if builds_tree and client.status != "running":
            raise ValueError("The Dask client is closed. Open a new one, or use backend='auto'.")
        self._client, self._call, self._size = client, call, data.sent_bytes
        self._needs = not data.suits_gpu, not data.is_thread_safe
        self._facts: dict[str, dict[str, Any]] = {}
        self._used: dict[str, str] = {}
        self._totals, self._seconds, self._losses = Counter[str](), 0.0, 0
        self._why_local, self._given_up = "no pass is large enough to gain from workers", False
        self._replicas: dict[str, Future] = {}
        self._parts: list[Future] = []
        self._writer, self._name = UpdateWriter(call), uuid.uuid4().hex
        if not self._size:
            self._give_up("given distances are quicker to read than to send")

    def run(self, job: Pass) -> Iterator[Any] | None:
        if self._given_up:
            return None
        device, estimate, started = self._call.device, costs.estimate(job), time.perf_counter()
        own_threads = device.threads if device.is_host else costs.GPU_THREADS
        if not estimate.gains(own_threads, 0 if self._replicas else self._size):
            return None
        threads = self._survey()
        update = self._write(job) if threads else None
        if update is None:
            return None
        parts = self._cut(estimate.shares(job, list(threads.values())), threads)
        return self._results(job, parts, update, threads, started)

    def describe(self) -> dict[str, Any]:
        if not self._used:
            return {"dask": {"workers": 0, "ran_locally": self._why_local}}
        gpus = list(self._used.values()).count("cuda")
        facts = {"workers": len(self._used), "gpus": gpus, **self._totals, "seconds": self._seconds}
        return {"backend": "dask", "dask": facts}

    def close(self) -> None:
        """Outright, because a traceback may still refer to the futures."""
        if self._parts and self._client.status == "running":
            with suppress(*_LOSSES):
                self._client.run(replica.stop, self._name, on_error="ignore")
        for future in [*self._parts, *self._replicas.values()]:
            future.release()
        self._parts, self._replicas = [], {}
        self._writer, self._name = UpdateWriter(self._call), uuid.uuid4().hex

    def _give_up(self, reason: str) -> None:
        self._why_local, self._given_up = reason, True

    def _write(self, job: Pass) -> Update | None:
        try:
            return self._writer.write(job)
        except (pickle.PicklingError, TypeError) as error:
            self._give_up(f"the metric function cannot be sent to workers: {error}")
        except StaysHere:
            pass
        return None

    def _survey(self) -> dict[str, int]:
        """The workers that can take part now, and the threads that each one is worth."""
        present = {}
        if self._client.status == "running":
            with suppress(*_LOSSES):
                present = self._client.scheduler_info(n_workers=-1).get("workers", {})
                if new := list(present.keys() - self._facts.keys()):
                    survey = replica.make_survey()
                    self._facts |= self._client.run(survey, workers=new, on_error="ignore")
        threads, needed = {}, _COPIES * self._size + _PYTHON_BYTES
        for address in sorted(present.keys() & self._facts.keys()):
            worker, facts = present[address], self._facts[address]
            replica.check_version(address, facts["version"], replica.version())
            if (worker["memory_limit"] or needed) >= needed:
                on_gpu = self._backend_of(address) == "cuda"
                threads[address] = costs.GPU_THREADS if on_gpu else worker["nthreads"]
        if not threads:
            lack = f"a worker needs {format_bytes(needed)} of memory, and none has that"
            self._why_local = lack if present else "the client has no workers"
        return threads

    def _backend_of(self, address: str) -> str:
        return "cpu" if self._needs[0] else str(self._facts[address]["backend"])

    def _cut(self, count: int, threads: dict[str, int]) -> list[Part]:
        """Among devices like the driver's the tiles are its own, and so are the result's bits."""
        device, side = self._call.device, self._call.side
        tiling = replica.tiling_of(device)
        if not self._needs[0]:
            least = min(threads, key=lambda address: self._facts[address]["tiling"]["side"])
            side = side if self._backend_of(least) == device.name else _FOREIGN_SIDE
            tiling = self._facts[least]["tiling"]
        side = min(side, tiling["side"])
        return [Part(Share(number, count), side, tiling) for number in range(count)]

    def _results(
        self,
        job: Pass,
        parts: list[Part],
        update: Update | None,
        threads: dict[str, int],
        started: float,
    ) -> Iterator[Any]:
        """In order. After a loss that Dask cannot make good, the workers begin afresh."""
        done = 0
        while update is not None and done < len(parts):
            try:
                self._submit(update, parts[done:], threads)
                while self._parts:
                    result = self._parts[0].result()
                    self._parts.pop(0).release()
                    self._totals["bytes_received"] += len(result)
                    done += 1
                    self._call.progress.update(done / len(parts))
                    self._seconds += time.perf_counter() - started
                    yield pickle.loads(result)
                    started = time.perf_counter()
            except Exception as error:
                if not isinstance(error, _LOSSES) and self._client.status == "running":
                    raise
                self.close()
                self._losses += 1
                if self._losses >= _MOST_LOSSES:
                    self._give_up(f"the workers keep failing with {type(error).__name__}")
                threads = {} if self._given_up else self._survey()
                update = self._write(job) if threads else None
        self._totals["passes"] += 1
        for part in parts[done:]:
            yield part.run(self._call, job.work, job.arguments)

    def _submit(self, update: Update, parts: list[Part], threads: dict[str, int]) -> None:
        """Dask drops spare copies of a key between passes, so each worker has a key of its own."""

        def submit(worker: str, function: Any, *arguments: Any) -> Future:
            place = {"workers": [worker], "allow_other_workers": True}
            return self._client.submit(function, *arguments, pure=False, **place)

        # The driver sends it once, and the workers pass it on.
        sent = self._client.scatter([update], list(threads), hash=False, timeout=_PATIENCE)[0]
        terms, before = Terms(self._name, replica.version(), *self._needs), self._replicas
        anyones = next((before[worker] for worker in threads if worker in before), None)
        if before and anyones is None:
            raise CancelledError
        self._replicas = {
            worker: submit(worker, replica.advance, terms, before.get(worker, anyones), sent)
            for worker in threads
        }
        self._totals["bytes_sent"] += update.__sizeof__() * len(threads)
        # Each part goes to the worker that would finish it first.
        ends = sorted((1 / count, worker) for worker, count in threads.items())
        for part in parts:
            end, worker = ends[0]
            heapq.heapreplace(ends, (end + 1 / threads[worker], worker))
            self._parts.append(submit(worker, replica.run_part, self._replicas[worker], part))
            self._used[worker] = self._backend_of(worker)
