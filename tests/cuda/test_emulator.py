"""The emulator computes what a GPU would, and fails on planted faults."""

import errno
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from gpuhc.devices.cuda.device import CudaDevice
from gpuhc.kernels import cache
from gpuhc.kernels.cuda.compiler import cuda, kernel
from gpuhc.kernels.jit import shared
from tests.cuda.emulator.gpu import counting
from tests.cuda.emulator.program import KernelFault

pytestmark = pytest.mark.backend
LANES, WHOLE_WARP = 64, 0xFFFFFFFF


def run(function, values, *arguments, blocks=1):
    with closing(CudaDevice()) as device:
        held = device.upload(values)
        device.launch(function, (blocks,), (LANES,), held, *arguments)
        return device.download(held)


@kernel
def reverse(values, waiting, shift):
    """Only the first `waiting` threads stop at the barrier."""
    staged = cuda.shared.array(LANES, np.float64)
    lane = cuda.threadIdx.x
    staged[lane] = values[lane]
    if lane < waiting:
        cuda.syncthreads()
    values[lane] = 3 * staged[LANES - 1 - lane + shift]


def test_a_sound_kernel_gives_its_result_and_its_counts():
    values = np.arange(float(LANES))
    with counting() as tally:
        assert np.array_equal(run(reverse, values, LANES, 0), 3 * values[::-1])
    counts = [
        tally.total(what) for what in ("launches", "transfers", "float64_operations", "bytes")
    ]
    assert counts == [tally["fill"]["launches"] + 1, 2, LANES, 2 * values.nbytes]


@pytest.mark.parametrize(
    ("length", "waiting", "shift", "message"),
    [
        (LANES - 1, LANES, 0, r"global memory was used out of bounds.*thread 63, byte 504"),
        (LANES, LANES, 1, "shared memory was used out of bounds"),
        (LANES, 0, 0, "a barrier is missing"),
    ],
)
def test_a_planted_fault_fails(length, waiting, shift, message):
    with pytest.raises(KernelFault, match=message):
        run(reverse, np.zeros(length), waiting, shift)


@kernel
def count_up(values, waiting):
    if cuda.threadIdx.x < waiting:
        cuda.syncthreads()
    values[cuda.blockIdx.x + 1] = values[cuda.blockIdx.x] + 1


def test_a_barrier_that_some_threads_skip_fails():
    with pytest.raises(KernelFault, match="skipped a barrier"):
        run(count_up, np.zeros(2), LANES - 1)


def test_a_race_between_blocks_gives_a_wrong_result():
    assert run(count_up, np.zeros(51), 0, blocks=50)[-1] < 50


@kernel
def exchange(out):
    lane = cuda.threadIdx.x
    out[0, lane] = cuda.shfl_down_sync(WHOLE_WARP, lane, 3)
    out[1, lane] = cuda.shfl_up_sync(WHOLE_WARP, lane, 3)
    out[2, lane] = cuda.shfl_xor_sync(WHOLE_WARP, lane + 0.5, 5)
    out[3, lane] = cuda.shfl_sync(WHOLE_WARP, lane, 7)
    out[4, lane] = cuda.ballot_sync(WHOLE_WARP, lane % 32 < 3)
    out[5, lane] = cuda.any_sync(WHOLE_WARP, lane == 40) + 2 * cuda.all_sync(WHOLE_WARP, lane != 40)
    out[6, lane] = cuda.syncthreads_count(np.int32(lane % 4 == 0))
    out[7, lane] = cuda.libdevice.double2float_ru(1 + lane * 1e-12)
    cuda.atomic.add(out, (8, 0), lane)
    cuda.atomic.max(out, (8, 1), lane)


def test_shuffles_votes_atomics_and_directed_rounding():
    out, lane = run(exchange, np.zeros((9, LANES))), np.arange(LANES)
    expected = [
        np.where(lane % 32 < 29, lane + 3, lane),
        np.where(lane % 32 >= 3, lane - 3, lane),
        (lane ^ 5) + 0.5,
        lane // 32 * 32 + 7,
        np.full(LANES, 0b111),
        np.where(lane < 32, 2, 1),
        np.full(LANES, LANES // 4),
        1 + (lane > 0) * 2.0**-23,
    ]
    assert np.array_equal(out[:8], expected)
    assert out[8, :2].tolist() == [lane.sum(), LANES - 1]


@shared
def add_anything(item, out, rows, nested, flag, half, word, small):
    out[item] = rows[item, 1] + nested[1][0] + flag + np.float32(half[0]) + (word >> 60) + small


def test_every_kind_of_argument_reaches_a_kernel():
    with closing(CudaDevice()) as device:
        out, rows = device.empty((2,), float), device.upload(np.arange(6.0).reshape(3, 2))
        nested = device.empty((0, 2), float), (2.5, np.float32(3))
        scalars = np.True_, device.full((2,), 0.25, np.float16), np.uint64(1 << 63), np.int32(-7)
        device.for_each(add_anything, 2, out, rows[1:], nested, *scalars)
        assert device.download(out).tolist() == [7.75, 9.75]


def test_kernels_are_kept_on_disk_and_outlast_a_damaged_file_and_a_full_disk(monkeypatch, tmp_path):
    def found_on_disk():
        fresh = kernel(count_up.py_func)
        assert run(fresh, np.zeros(2), 0)[1] > 0
        return bool(fresh.stats.cache_hits)

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(cache, "folders", lambda: [tmp_path])
    monkeypatch.setattr(cache, "writable_folder", lambda: tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        assert not found_on_disk()
    assert [found_on_disk(), found_on_disk()] == [False, True]
    (file,) = tmp_path.glob("*.kernel")
    file.write_bytes(file.read_bytes()[:-100])
    assert [found_on_disk(), found_on_disk()] == [False, True]
