import errno
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from gpuhc.support.output import atomic_write, spreadsheet_text, terminal_text


def test_an_interrupted_write_leaves_the_earlier_file_and_no_draft(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("earlier")

    def interrupted():
        with atomic_write(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


WRITER = """
import sys
from gpuhc.support.output import atomic_write
with atomic_write(sys.argv[1]) as outer, atomic_write(outer) as draft:
    draft.write_text("private")
    print(flush=True)
    input()
"""


def test_the_next_write_clears_a_killed_writers_draft_but_not_a_living_ones(tmp_path):
    def files_after_a_write():
        with atomic_write(tmp_path / "other.csv") as draft:
            draft.write_text("other")
        return sorted(file.read_text() for file in tmp_path.iterdir())

    (tmp_path / ".draft-letter.txt").write_text("mine")
    command = [sys.executable, "-c", WRITER, tmp_path / "labels.csv"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], **pipes) as writer:
        writer.stdout.readline()
        assert files_after_a_write() == ["mine", "other", "private"]
        writer.kill()
    assert files_after_a_write() == ["mine", "other"]


@pytest.mark.parametrize("error", [OSError(errno.EFBIG, "File too large"), OSError("too large")])
def test_a_failed_write_names_the_file(tmp_path, error):
    with (
        pytest.raises(OSError, match=r"too large.*page\.html"),
        atomic_write(tmp_path / "page.html") as outer,
        atomic_write(outer),
    ):
        raise error


def test_a_replaced_file_keeps_its_permissions_and_links_to_it(tmp_path):
    path, link = tmp_path / "private.csv", tmp_path / "link.csv"
    path.write_text("earlier")
    path.chmod(0o600)
    link.symlink_to(path)
    with atomic_write(link) as draft:
        assert draft.suffix == ".csv"
        draft.write_text("new")
    assert link.is_symlink()
    assert path.read_text() == "new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with atomic_write(pipe) as draft:
        assert draft == pipe
    assert pipe.is_fifo()


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+A1", "-2+3", "-E1", " =1", "\tx"])
def test_formulas_are_defused(text):
    assert spreadsheet_text(text) == "'" + text


@pytest.mark.parametrize("text", ["007", "1E5", "NA", "-1.5", "-1,5", "+3e-7", "-", "a=b", ""])
def test_other_text_stays_as_typed(text):
    assert spreadsheet_text(text) == text


def test_terminal_controls_are_spelled_out():
    assert terminal_text("é\x1b[2J\n\u202e") == "é\\x1b[2J\\n\\u202e"
