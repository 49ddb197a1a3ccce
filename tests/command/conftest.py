from pathlib import Path

import pytest

from gpuhc.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as exit_:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert exit_.value.code == code, printed
        return printed

    return run


@pytest.fixture
def cluster(run):
    """Without the drawings, which take most of the time."""

    def cluster(file, *arguments, code=0):
        if isinstance(file, str) and "\n" in file:
            Path("table.csv").write_text(file, encoding="utf-8")
            file = "table.csv"
        return run("cluster", file, "-o", "out", "--no-report", *arguments, code=code)

    return cluster
