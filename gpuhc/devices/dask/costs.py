"""Whether a pass is worth sending to workers, and in how many shares. All figures are rough."""

import math
from typing import NamedTuple

from gpuhc.devices.workers import Pass

# A pass goes to the workers if here it would take this many times what sending it does.
GAIN = 2.0
# Seconds for a pass's few round trips, for one task's, and for one byte.
_PASS, _TASK, _BYTE = 0.05, 0.025, 2e-9
# A GPU counts as this many threads.
GPU_THREADS = 500
# More shares even out the load and lose less to a dead worker, but each must be long beside its
# fixed cost.
_LONG, _MOST_EACH = 20, 32
_STEADY_SECONDS, _MOST_STEADY = 0.5, 256


class Estimate(NamedTuple):
    """Seconds of one thread for the pass, and those to send its result."""

    work: float
    result: float

    def gains(self, threads: int, unsent_bytes: int) -> bool:
        sending = _PASS + self.result + unsent_bytes * _BYTE
        return self.work / threads > GAIN * sending

    def shares(self, job: Pass, threads: list[int]) -> int:
        """`threads` has each worker's."""
        if job.steady:
            least = max(_STEADY_SECONDS, _LONG * self.result)
            return min(math.ceil(self.work / least), _MOST_STEADY)
        fixed = _TASK + self.result
        each = min(int(self.work / sum(threads) / (_LONG * fixed)), _MOST_EACH)
        return len(threads) * max(each, math.ceil(job.least_shares / len(threads)))


def estimate(job: Pass) -> Estimate:
    work = job.pairs * job.source.pair_seconds(job.shortlists, job.slots)
    return Estimate(work, job.size * _BYTE)
