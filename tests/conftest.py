import os
import re
import sys

import pytest

# One suite for all backends: every test that takes the `backend` fixture. See docs/gpu.md.
EMULATED = os.environ.get("GPUHC_TEST_BACKEND") == "emulator"
BACKEND = "cuda" if EMULATED else os.environ.get("GPUHC_TEST_BACKEND", "cpu")
# In the CUDA layers a skipped test proves nothing, so it fails.
NO_SKIPS = BACKEND == "cuda" or "GPUHC_TEST_KERNELS" in os.environ
_USES_BACKEND = re.compile(r"(\ndef |def test)\w+\([^)]*\bbackend\b|mark\.backend")


@pytest.fixture
def backend():
    return BACKEND


@pytest.fixture(autouse=True)
def _same_schedule_in_any_order_of_tests():
    if EMULATED:
        from tests.cuda.emulator import gpu

        gpu.order.seed(0)


@pytest.fixture(autouse=True)
def _no_figures_left_open():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


def pytest_configure():
    if EMULATED:
        from tests.cuda.emulator import gpu

        gpu.install()


def pytest_ignore_collect(collection_path):
    """The CUDA layers need none of the libraries that only other tests import."""
    if BACKEND == "cuda" and collection_path.match("test_*.py"):
        return not _USES_BACKEND.search(collection_path.read_text(encoding="utf-8")) or None
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "backend" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.backend)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if NO_SKIPS and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"This test may not skip: {report.longrepr[2]}"
    return report
