"""The manual's examples run as they are printed, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# The recipes have tests of their own, which make their files. The others need a cluster or data.
NOT_RUN_HERE = {"recipes.md", "dask.md", "development.md"}


def examples(name):
    return re.findall(r"```python\n(.*?)```", PAGES[name].read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("name", [n for n in PAGES if examples(n) and n not in NOT_RUN_HERE])
def test_a_pages_examples_run_in_order(name, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "gpuhc/cli/data", "gpuhc/cli/data")
    exec(compile("\n".join(examples(name)), name, "exec"), {})


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files(name):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", PAGES[name].read_text(encoding="utf-8"))
    assert not [link for link in links if not (PAGES[name].parent / link).exists()]
