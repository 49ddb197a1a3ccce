"""What runs on a Dask worker: an ordinary device, which keeps its sources from pass to pass."""

import hashlib
import importlib.metadata
import pickle
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

from distributed import get_worker

from gpuhc.devices.call import Call
from gpuhc.devices.choice import cuda_problem, open_device
from gpuhc.devices.dask.updates import Update
from gpuhc.devices.interface import Device
from gpuhc.devices.workers import Share
from gpuhc.kernels import jit
from gpuhc.support.progress import Progress
from gpuhc.support.settings import Settings

_OPEN = weakref.WeakSet["WorkerCall"]()


@cache
def version() -> str:
    """With a digest of the code that workers run: two commits may bear one version number."""
    package, kernels = Path(__file__).parents[2], Path(jit.__file__).parent
    folders = *(package / name for name in ("devices", "distances", "engine", "tree")), kernels
    files = [file for top in folders for file in sorted(top.rglob("*.py"))]
    digest = hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode())
    number = next((found.version for found in importlib.metadata.distributions(name="gpuhc")), "0")
    return f"{number}+{digest.hexdigest()[:8]}"


def check_version(worker: str, theirs: str | None, ours: str) -> None:
    if theirs != ours:
        has = f"gpuhc {theirs}" if theirs else "no gpuhc that it can import"
        raise ValueError(
            f"The Dask worker at {worker} has {has}, and this program has gpuhc {ours}. "
            "Install the same gpuhc on every worker, and restart them."
        )


def own_backend() -> str:
    return "cpu" if cuda_problem() else "cuda"


def tiling_of(device: Device) -> dict[str, int]:
    """The fields of `Tuning` that a tile's side depends on."""
    return {name: getattr(device.tuning, name) for name in ("side", "product_columns")}


def make_survey() -> Callable[[], dict[str, Any]]:
    """A closure travels as code, so it answers even where gpuhc is missing or differs."""

    def survey() -> dict[str, Any]:
        try:
            from gpuhc.devices.dask import replica

            return replica.describe()
        except (ImportError, AttributeError):
            return {"version": None}

    return survey


def describe() -> dict[str, Any]:
    device = open_device(Settings(own_backend()), True)
    device.close()
    return {"version": version(), "backend": device.name, "tiling": tiling_of(device)}


@dataclass(frozen=True)
class Terms:
    """What a call asks of every worker."""

    name: str
    version: str
    needs_cpu: bool
    needs_one_thread: bool


@dataclass(frozen=True)
class Part:
    """A share of a pass. All shares are cut from one list of tiles, on any device."""

    share: Share
    side: int
    tiling: dict[str, Any]

    def run(self, call: Call, work: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        device = call.device
        before = call.share, call.side, call.workers, device.tuning
        call.share, call.side, call.workers = self.share, self.side, None
        device.tuning = device.tuning._replace(**self.tiling)
        try:
            return work(*arguments)
        finally:
            call.share, call.side, call.workers, device.tuning = before


class WorkerCall:
    """A worker's side of one call. It has a thread of its own, to which a GPU's state is tied."""

    def __init__(self, terms: Terms) -> None:
        self.terms, self.is_stopped = terms, False
        self._requests, self._known = SimpleQueue[Any](), dict[Any, Any]()
        self._applied = 0
        served = self._requests, self._known
        Thread(target=_serve, args=served, name="gpuhc-worker", daemon=True).start()
        # The collector may run this while any lock is held, and only this queue's `put` takes none.
        weakref.finalize(self, self._requests.put, None).atexit = False
        _OPEN.add(self)

    def run(self, updates: tuple[Update, ...], part: Part, threads: int) -> bytes:
        answer = Future[bytes]()
        self._requests.put((answer, partial(self._run, updates, part, threads)))
        return answer.result()

    def _heed(self, _: float) -> None:
        if self.is_stopped:  # Nobody else can stop a thread.
            raise CancelledError

    def _run(self, updates: tuple[Update, ...], part: Part, threads: int) -> bytes:
        known, terms = self._known, self.terms
        self._heed(0)
        try:
            if not known:
                backend = "cpu" if terms.needs_cpu else own_backend()
                settings = Settings(backend, 1 if terms.needs_one_thread else threads)
                known["device"], self._applied = open_device(settings, True), 0
                known["call"] = Call(known["device"], Progress(False), part.side)
            known["call"].progress = Progress(self._heed)
            for update in updates[self._applied :]:
                update.apply(known)
                self._applied += 1
            result = part.run(known["call"], *updates[-1].work.load(known))
        except BaseException:
            _clear(known)
            raise
        known["call"].progress = Progress(False)  # Or `known` would keep `self` alive.
        # Arrays that Dask unpacks may be read-only, for which Numba would compile again.
        return pickle.dumps(result)


def _clear(known: dict[Any, Any]) -> None:
    if known:
        known["device"].close()
    known.clear()


def _serve(requests: SimpleQueue[Any], known: dict[Any, Any]) -> None:
    """Until the request None. It keeps no request, which would keep its `WorkerCall` alive."""
    while _answer(requests.get()):
        pass
    _clear(known)


def _answer(request: tuple[Future[bytes], Callable[[], bytes]] | None) -> bool:
    if request is None:
        return False
    answer, work = request
    try:
        answer.set_result(work())
    except BaseException as error:
        answer.set_exception(error)
    return True


class Replica:
    """A worker's copy of the sources, as the result of a task. Dask frees it, and may move it."""

    def __init__(
        self, terms: Terms, updates: tuple[Update, ...], call: WorkerCall | None = None
    ) -> None:
        self.terms, self.updates, self.call = terms, updates, call or WorkerCall(terms)

    def __reduce__(self) -> tuple[Any, ...]:
        return Replica, (self.terms, self.updates)

    def __sizeof__(self) -> int:
        return sum(update.__sizeof__() for update in self.updates)


def advance(terms: Terms, replica: Replica | None, update: Update) -> Replica:
    if replica is None:
        return Replica(terms, (update,))
    return Replica(terms, (*map(Update.without_work, replica.updates), update), replica.call)


def run_part(replica: Replica, part: Part) -> bytes:
    worker = get_worker()
    check_version(worker.address, version(), replica.terms.version)  # It may have just joined.
    return replica.call.run(replica.updates, part, worker.state.nthreads)


def stop(name: str) -> None:
    """End a call's tasks at their next tile."""
    for call in list(_OPEN):
        call.is_stopped |= call.terms.name == name
