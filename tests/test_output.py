import os
import stat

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
