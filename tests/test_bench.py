"""The benchmark reports what happened: wrong trees, missed targets and missing peers included."""

import time
from dataclasses import replace

import pytest

from bench import page, results, runs
from bench.__main__ import select
from bench.jobs import Data, Faster, Job, Memory, Run, Seconds, Share, Suite, Within
from bench.suites import discover, threads
from bench.worker import environment, measure

DATA = Data("blobs", 200, 4)
PEER = runs.scipy(DATA, "average")


def figures(seconds, **rest):
    return {"cold": seconds + 1, "warm": seconds, "peak": 3e9, "exact": True, "share": 0.04, **rest}


def test_a_run_is_timed_and_its_tree_checked():
    measured = measure(PEER)
    assert measured["exact"] is True
    assert measured["warm"] > 0
    assert measured["peak"] > 10**7


def test_a_wrong_tree_is_caught():
    measured = measure(replace(PEER, call=runs.scipy(DATA, "weighted").call))
    assert measured["exact"] is False
    assert "merge" in measured["fault"]


def test_a_missing_peer_and_a_failing_command_are_recorded():
    absent = replace(PEER, imports=["no_such_peer"])
    assert measure(absent) == {"unavailable": "no_such_peer is not installed"}
    assert "failed" in measure(runs.python("failing", "-c", "raise SystemExit(3)"))


def test_a_slow_peer_is_stopped_and_gives_only_a_bound():
    endless = Run("SciPy", time.sleep, DATA, setup=len)
    stopped = {"ours": figures(0.01), "others": {"SciPy": measure(replace(endless, patience=0.1))}}
    assert page.judge(Faster(PEER, 2), stopped) == ("> 10× as fast", "≥ 2×", True)
    assert page.judge(Faster(PEER, 20), stopped) == ("> 10× as fast", "≥ 20×", None)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (Faster(PEER, 4), ("4× as fast", "≥ 4×", True)),
        (Faster(PEER, 5), ("4× as fast", "≥ 5×", False)),
        (Faster(PEER), ("4× as fast", "", None)),
        (Within(PEER, 0.2), ("0.25× the time", "≤ 0.2×", False)),
        (Seconds(3), ("2 s", "≤ 3 s", True)),
        (Share("serial", 0.03), ("4.0% serial", "≤ 3%", False)),
        (Memory(2e9), ("3 GB", "≤ 2 GB", False)),
    ],
)
def test_targets_are_judged(target, expected):
    assert page.judge(target, {"ours": figures(2), "others": {"SciPy": figures(8)}}) == expected
    assert page.judge(target, {}) == ("", expected[1], None)


def test_the_page_shows_losses_wrong_trees_and_jobs_not_run(tmp_path):
    ours = {"fast": figures(1), "slow": figures(9), "wrong": figures(1, exact=False)}
    shared = {"others": {"SciPy": figures(4)}, "conditions": results.conditions()}
    results.write(tmp_path, "trial", {name: {"ours": ours[name], **shared} for name in ours})
    jobs = [Job(name, PEER, Faster(PEER, 2), headline=True) for name in [*ours, "new"]]
    text = page.render({"trial": Suite("Trial", "", jobs)}, tmp_path)
    assert "| `python -m bench trial` | 1 | 2 | 1 |" in text
    assert (
        "| slow | 10 s | 9 s | 3 GB | SciPy | 4 s | 3 GB | 0.444× as fast | ≥ 2× | **no** |" in text
    )
    assert "| wrong | 2 s | 1 s (inexact) |" in text
    assert "| new |  | not run |" in text
    opening, _, rest = text.partition("## Targets")
    assert "| fast | 1 s | 3 GB | SciPy | 4 s | 4× as fast |" in opening
    assert "| slow | SciPy | 0.444× as fast | ≥ 2× |" in rest


def test_the_serial_share_is_the_time_that_no_second_thread_can_take():
    assert threads.spared_by_a_second_thread([1, 1, 1, 1]) == 2
    assert threads.spared_by_a_second_thread([5, 1]) == 1
    assert threads.spared_by_a_second_thread([5]) == 0


def test_a_benchmark_lets_blas_choose_its_kernel(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    assert "OPENBLAS_CORETYPE" not in environment()


def test_suites_name_each_job_once_and_can_be_filtered():
    suites = discover()
    names = [(suite, job.name) for suite, job in select(suites, [])]
    assert len(set(names)) == len(names)
    assert {suite for suite, _ in select(suites, ["large", "gpu"])} == {"large", "gpu"}
    assert [job.name for _, job in select(suites, ["large: ward diamonds"])] == [
        "ward, all diamonds"
    ]
