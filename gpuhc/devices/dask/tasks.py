"""What runs on a Dask worker: an ordinary device, which lives as long as the call's data does."""

import hashlib
import importlib.metadata
import pickle
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from distributed import get_worker

from gpuhc.devices.call import Call
from gpuhc.devices.choice import cuda_problem, open_device
from gpuhc.devices.cpu.device import CpuDevice
from gpuhc.devices.dask.transfer import Parcel, read_note
from gpuhc.devices.workers import Share
from gpuhc.kernels import jit
from gpuhc.support.progress import Progress
from gpuhc.support.settings import Settings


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


@dataclass(frozen=True)
class Order:
    """A worker's part of a pass. All shares are cut from one list of tiles, on any device."""

    share: Share
    side: int
    # The fields of `Tuning` that a tile's side depends on.
    tuning: dict[str, int]


def describe_device(kind: Any) -> dict[str, Any]:
    tuning = {name: getattr(kind.tuning, name) for name in ("side", "product_columns")}
    return {"backend": kind.name, "tuning": tuning}


def own_device() -> Any:
    return (
        CpuDevice
        if cuda_problem()
        else importlib.import_module("gpuhc.devices.cuda.device").CudaDevice
    )


def make_survey() -> Callable[[Any], dict[str, Any]]:
    """A closure travels as code, so it answers even where gpuhc is missing or differs."""

    def survey(dask_worker: Any) -> dict[str, Any]:
        try:
            from gpuhc.devices.dask import tasks

            facts = tasks.describe_device(tasks.own_device())
            facts["version"] = tasks.version()
        except (ImportError, AttributeError):
            return {"version": None}
        memory = dask_worker.memory_manager.memory_limit
        return {**facts, "threads": dask_worker.state.nthreads, "memory": memory}

    return survey


def keep(parcel: Parcel) -> Parcel:
    """Dask drops spare replicas of a key between passes, so each worker has a key of its own."""
    return parcel


def run_on_worker(wanted: str, parcel: Parcel, note: bytes, order: Order) -> bytes:
    worker = get_worker()
    check_version(worker.address, version(), wanted)  # It may have only just joined.
    task = worker.state.tasks[worker.get_current_task()]
    desk = Desk.of(parcel, worker.address, own_device().name, worker.state.nthreads)
    return desk.run(parcel, note, order, lambda: task.state == "cancelled")


class Desk:
    """A device with the data on it. It has a thread of its own, to which a GPU's state is tied."""

    _lock = threading.Lock()

    def __init__(self, parcel: Parcel, backend: str, threads: int) -> None:
        backend = "cpu" if parcel.needs_cpu else backend
        self._settings = Settings(backend, 1 if parcel.one_thread else threads)
        self._thread, self._known = ThreadPoolExecutor(1, "gpuhc-desk"), dict[str, Any]()
        weakref.finalize(parcel, self._close).atexit = False

    @classmethod
    def of(cls, parcel: Parcel, owner: str, backend: str, threads: int) -> "Desk":
        with cls._lock:
            if owner not in parcel.desks:
                parcel.desks[owner] = cls(parcel, backend, threads)
            return parcel.desks[owner]

    def run(
        self, parcel: Parcel, note: bytes, order: Order, is_cancelled: Callable[[], bool]
    ) -> bytes:
        abandoned = threading.Event()

        def heed(_: float) -> None:
            if abandoned.is_set() or is_cancelled():  # Nobody else can stop a thread.
                raise CancelledError

        try:
            return self._thread.submit(self._run, parcel, note, order, heed).result()
        finally:
            abandoned.set()

    def _run(
        self, parcel: Parcel, note: bytes, order: Order, heed: Callable[[float], None]
    ) -> bytes:
        known = self._known
        try:
            if not known:
                known["device"] = open_device(self._settings, True)
                known["call"] = Call(known["device"], Progress(False), order.side)
                known["root"] = parcel.unpack(known["call"])
            call, device = known["call"], known["device"]
            device.tuning = device.tuning._replace(**order.tuning)
            call.side, call.share, call.progress = order.side, order.share, Progress(heed)
            work, arguments = read_note(note, known)
            # Arrays that Dask unpacks may be read-only, for which Numba would compile again.
            result = pickle.dumps(work(*arguments))
        except BaseException:
            self._clear()
            raise
        call.progress = Progress(False)  # `heed` knows the task, and so keeps the parcel alive.
        return result

    def _clear(self) -> None:
        if self._known:
            self._known["device"].close()
        self._known.clear()

    def _close(self) -> None:
        with suppress(RuntimeError):  # Python is shutting down.
            self._thread.submit(self._clear)
        self._thread.shutdown(wait=False)
