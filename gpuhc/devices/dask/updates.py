"""What a pass sends to the workers: the sources that they lack, new merges, and the work."""

import io
import itertools
import pickle
from functools import cache
from importlib import import_module
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import cloudpickle
import numpy as np

from gpuhc.devices.call import Call
from gpuhc.devices.workers import Pass, Portable
from gpuhc.kernels.arrays import HostArray
from gpuhc.kernels.jit import Kernel, shared

_LARGE_BYTES = 1 << 16


class StaysHere(Exception):
    """A pass reads something that no worker can make."""


class Pickled(NamedTuple):
    content: bytes
    # Kept apart, so that Dask sends them without a copy.
    arrays: list[HostArray]

    def load(self, known: dict[Any, Any]) -> Any:
        """`known` has the call, its device, and the sources by their numbers."""

        def find(key: Any) -> Any:
            if not isinstance(key, tuple):
                return known[key]
            # Numba compiles again for an array that is unaligned, or newly read-only.
            place, is_writeable = key
            self.arrays[place] = array = np.require(self.arrays[place], requirements="A")
            array = array.copy() if is_writeable else array.view()
            array.flags.writeable = is_writeable
            return array

        class Reader(pickle.Unpickler):
            persistent_load = staticmethod(find)

        return Reader(io.BytesIO(self.content)).load()


class Update:
    """Steps that each make or change one source, and then the pass's function and arguments."""

    def __init__(self, steps: list[tuple[int, Pickled]], alive: set[int], work: Pickled) -> None:
        self.steps, self.alive, self.work = steps, alive, work

    def __sizeof__(self) -> int:
        parts = [self.work, *(part for _, part in self.steps)]
        return sum(len(part.content) + sum(a.nbytes for a in part.arrays) for part in parts)

    def without_work(self) -> "Update":
        return Update(self.steps, self.alive, Pickled(b"", []))

    def apply(self, known: dict[Any, Any]) -> None:
        for number, step in self.steps:
            function, arguments = step.load(known)
            known.setdefault(number, function(*arguments))
        for number in {key for key in known if isinstance(key, int)} - self.alive:
            del known[number]


class UpdateWriter:
    """Remembers what the workers have, so that nothing goes twice."""

    def __init__(self, call: Call) -> None:
        self._call, self._numbers = call, itertools.count()
        # Each source's number, and how much of its log has gone.
        self._sent = WeakKeyDictionary[Portable, tuple[int, int]]()

    def write(self, job: Pass) -> Update:
        steps, sent = list[tuple[int, Pickled]](), self._sent.copy()

        def number_of(source: Portable) -> int:
            if source not in sent:
                if (recipe := source.recipe()) is None:
                    raise StaysHere
                made = self._pickle(recipe, number_of)
                sent[source] = next(self._numbers), 0
                steps.append((sent[source][0], made))
            number, done = sent[source]
            if entries := source.log[done:]:
                sent[source] = number, len(source.log)
                steps.append((number, self._pickle((_replay, (source, entries)), number_of)))
            return number

        work = self._pickle((job.work, job.arguments), number_of)
        self._sent = sent
        return Update(steps, {number for number, _ in sent.values()}, work)

    def _pickle(self, content: Any, number_of: Any) -> Pickled:
        call, file, arrays = self._call, io.BytesIO(), list[HostArray]()

        class Writer(cloudpickle.Pickler):
            def persistent_id(self, value: Any) -> Any:
                if value is call or value is call.device:
                    return "call" if value is call else "device"
                if isinstance(value, np.ndarray) and (
                    value.nbytes > _LARGE_BYTES or not value.flags.writeable
                ):
                    arrays.append(np.asarray(value))
                    return len(arrays) - 1, value.flags.writeable
                return number_of(value) if isinstance(value, Portable) else None

            def reducer_override(self, value: Any) -> Any:
                is_closure = isinstance(value, FunctionType) and value.__closure__
                if is_closure and value.__module__.startswith("gpuhc.kernels"):
                    captured = tuple(cell.cell_contents for cell in value.__closure__)
                    return _kernel, (value.__module__, value.__code__, captured)
                return super().reducer_override(value)

        Writer(file).dump(content)
        return Pickled(file.getvalue(), arrays)


def _replay(source: Portable, entries: list[Any]) -> None:
    for entry in entries:
        source.replay(entry)


@cache
def _kernel(module: str, code: CodeType, captured: tuple[Any, ...]) -> Kernel:
    """One copy of each closure, which finds its machine code in the worker's cache."""
    cells = tuple(map(CellType, captured))
    return shared(FunctionType(code, vars(import_module(module)), closure=cells))
