"""Run the simulator's threads as greenlets, in a shuffled order.

Numba's own scheduler starts a system thread for each, which is slow, and they tend to run in step,
which hides a missing barrier. Here a thread runs alone up to its next barrier, blocks come in any
order, and memory that nothing has written holds NaN or -1.
"""

import itertools
import random
import sys
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from greenlet import getcurrent, greenlet
from numba.cuda.simulator.kernel import FakeCUDAKernel
from numba.cuda.simulator.kernelapi import FakeCUDAModule

from gpuhc.devices.cuda.memory import Memory

order = random.Random(0)


class BarrierError(AssertionError):
    """A block's threads did not all meet at one barrier, which would hang or corrupt a GPU."""


class Place(NamedTuple):
    x: int
    y: int = 0
    z: int = 0


def poisoned(shape, dtype):
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8).fill(0xFF)
    return array


def _places(extent):
    places = [Place(*place) for place in itertools.product(*map(range, extent))]
    order.shuffle(places)
    return places


def _call_site():
    frame = sys._getframe(2)
    return frame.f_code, frame.f_lasti


class Launch:
    """What kernels know as `cuda`. Whatever does not depend on the schedule is Numba's."""

    def __init__(self, grid, block):
        self._stock = FakeCUDAModule(grid, block, 0)
        self.gridDim, self.blockDim = Place(*grid), Place(*block)
        self.local = SimpleNamespace(array=poisoned)
        self.shared = SimpleNamespace(array=self._shared_array)
        self.atomic, self.ffs = self._stock.atomic, self._stock.ffs

    def _shared_array(self, shape, dtype):
        site = _call_site()
        if site not in self._arrays:
            self._arrays[site] = poisoned(shape, dtype)
        return self._arrays[site]

    def grid(self, axes):
        x = self.blockIdx.x * self.blockDim.x + self.threadIdx.x
        return x if axes == 1 else (x, self.blockIdx.y * self.blockDim.y + self.threadIdx.y)

    def syncthreads(self):
        getcurrent().parent.switch(_call_site(), False)

    def syncthreads_or(self, vote):
        return int(getcurrent().parent.switch(_call_site(), vote))

    def run(self, function, arguments):
        def thread(_):
            function(*arguments)
            return None, False

        places = _places(self.blockDim)
        for block in _places(self.gridDim):
            self.blockIdx, self._arrays, any_vote = block, {}, False
            threads = [(place, greenlet(thread)) for place in places]
            while not threads[0][1].dead:
                order.shuffle(threads)
                stops = []
                for self.threadIdx, running in threads:
                    stops.append(running.switch(any_vote))
                if len({site for site, _ in stops}) > 1:
                    raise BarrierError(f"{function.__name__}, block {block}")
                any_vote = any(vote for _, vote in stops)


def _call(kernel, *arguments):
    names = kernel.fn.__globals__
    if kernel._device:
        return kernel.fn(*arguments)
    stock = names["cuda"]
    launch = names["cuda"] = Launch(kernel.grid_dim, kernel.block_dim)
    try:
        with np.errstate(all="ignore"):
            return launch.run(kernel.fn, arguments)
    finally:
        names["cuda"] = stock


def install():
    FakeCUDAKernel.__call__ = _call
    Memory.library = SimpleNamespace(**{**vars(np), "empty": poisoned})
