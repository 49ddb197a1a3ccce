"""What travels to a worker: the data once, and for each pass a note that refers to it."""

import copy
import io
import pickle
import uuid
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle
import numpy as np

from gpuhc.devices.call import Call
from gpuhc.distances.dense import DenseRows
from gpuhc.distances.metrics import HAMMING_ON_BITS, METRICS
from gpuhc.distances.source import Source, frozen
from gpuhc.distances.sparse import SparseRows
from gpuhc.engine.clusters.means import ClusterMeans
from gpuhc.engine.clusters.members import Members

# A copy of one of these closures would be compiled anew, so they go by their place here.
_KERNELS = [
    kernel
    for metric in (*METRICS.values(), HAMMING_ON_BITS)
    for formula in (metric.formula, metric.with_gaps)
    if formula is not None
    for kernel in (formula.pair, formula.step, *(formula.quotient or ()))
    if kernel is not None
]
_NAMES = WeakKeyDictionary[ClusterMeans, str]()


def can_travel(source: Source, root: Source) -> bool:
    """Whether a worker that has `root`, the call's data, can make this source."""
    if isinstance(source, Members):
        return can_travel(source.source, root)
    if source.origin is None:
        return source is root
    return can_travel(source.origin[1][0], root)


def data_bytes(root: Source) -> int:
    return 8 * root.count * root.columns if isinstance(root, DenseRows) else root.held_bytes


class Parcel:
    """The call's data on the host. Dense rows stay an array, which Dask sends without a copy."""

    def __init__(self, root: Source) -> None:
        bare, self.values = copy.copy(root), None
        if isinstance(root, DenseRows):
            self.values = root.device.download(root.values)
            for on_device in ("values", "means", "center"):
                vars(bare).pop(on_device, None)
        self.rest = write_note((type(bare), vars(bare)), root)
        # By worker, what it has made of the data. That goes when Dask drops the parcel.
        self.desks: dict[str, Any] = {}
        self.needs_cpu = not isinstance(root, DenseRows)
        self.one_thread = self.needs_cpu and not isinstance(root, SparseRows)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "desks": {}}

    def __sizeof__(self) -> int:
        return len(self.rest) + (0 if self.values is None else self.values.nbytes)

    def unpack(self, call: Call) -> Source:
        device = call.device
        root: Any = _with_state(*read_note(self.rest, {"call": call, "device": device}))
        if self.values is not None:
            # It may have arrived at an odd address, and every task would then copy it.
            self.values = np.require(self.values, requirements="A")
            root.values = frozen(device.upload(self.values))
        return root


def write_note(content: Any, root: Source) -> bytes:
    class Writer(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> Any:
            if value is root or value is root.device:
                return "root" if value is root else "device"
            if value is root.call:
                return "call"
            if isinstance(value, ClusterMeans):
                name = _NAMES.setdefault(value, uuid.uuid4().hex)
                return name, value.origin, np.concatenate(value.log, axis=1)
            return next((at for at, kernel in enumerate(_KERNELS) if kernel is value), None)

        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Members):  # Its private state serves the driver's searches.
                state = {name: part for name, part in vars(value).items() if name[0] != "_"}
                return _with_state, (Members, state)
            return value.origin if isinstance(value, Source) else super().reducer_override(value)

    file = io.BytesIO()
    Writer(file).dump(content)
    return file.getvalue()


def read_note(note: bytes, known: dict[str, Any]) -> Any:
    """`known` has the device and the root. It keeps the clusters' means from pass to pass."""

    class Reader(pickle.Unpickler):
        def persistent_load(self, key: Any) -> Any:
            if not isinstance(key, tuple):
                return _KERNELS[key] if isinstance(key, int) else known[key]
            name, (make, arguments), log = key
            summaries, done = known.get(name) or (make(*arguments), 0)
            if done < log.shape[1]:
                summaries.merge(*log[:, done:])
            known[name] = summaries, log.shape[1]
            return summaries

    return Reader(io.BytesIO(note)).load()


def _with_state(kind: type[Source], state: dict[str, Any]) -> Source:
    source = kind.__new__(kind)
    vars(source).update(state)
    return source
