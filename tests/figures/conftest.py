import sys

import pytest

import gpuhc
from tests.figures.reading import DATA


@pytest.fixture(autouse=True)
def _without_pyplot(monkeypatch):
    """Other tests import it, after which it would keep every figure alive."""
    monkeypatch.delitem(sys.modules, "matplotlib.pyplot", raising=False)


@pytest.fixture(scope="package")
def states():
    return gpuhc.cluster(DATA / "usarrests.csv", label="state")
