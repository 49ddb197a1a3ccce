"""Messages, tables and spinners, in which users' text is never markup or a control sequence."""

from __future__ import annotations

import json
import math
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpuhc.support.output import terminal_text


def describe_error(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        hint = " Check the name and the folder." if isinstance(error, FileNotFoundError) else ""
        text = f"{error.filename}: " * (error.filename is not None) + f"{error.strerror}.{hint}"
    else:
        text = str(error) or type(error).__name__
    return " ".join([text, *getattr(error, "__notes__", ())])


def say(message: str) -> None:
    """Write one line to standard error, which is never part of a command's result."""
    print(terminal_text(message.replace("\n", " ")), file=sys.stderr, flush=True)


def show(line: str = "", style: str = "") -> None:
    Console(soft_wrap=True).print(Text(terminal_text(line), style))


def show_line(heading: str, text: str) -> None:
    show(f"{heading + ':':10} {text}")


def show_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], text: Sequence[str]
) -> None:
    """Columns are aligned as numbers, except those named in `text`."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        justify: Any = "left" if header in text else "right"
        table.add_column(Text(terminal_text(header)), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(Text(terminal_text(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def show_json(result: Any, file: TextIO | None = None) -> None:
    print(json.dumps(_plain(result), indent=2, allow_nan=False), file=file)


def _plain(value: Any) -> Any:
    """Python's own types, with null for the NaN that JSON lacks."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def on_stop(handler: Any) -> Iterator[None]:
    """Handle Ctrl-C, a scheduler's stop and a closed terminal, unless ignored, as under nohup."""
    stops = [stop for stop in signal.Signals if stop.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    heeded = [stop for stop in stops if signal.getsignal(stop) != signal.SIG_IGN]
    earlier = {stop: signal.signal(stop, handler) for stop in heeded}
    try:
        yield
    finally:
        for stop, earlier_handler in earlier.items():
            signal.signal(stop, earlier_handler)


@contextmanager
def working_on(step: str, progress: bool | None = None) -> Iterator[None]:
    if progress is False or not sys.stderr.isatty():
        yield
        return
    with Console(stderr=True).status(step):
        yield


@contextmanager
def announce_compiling() -> Iterator[None]:
    """Explain the wait, once, if Numba finds a kernel missing from its disk cache."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _: event.Event) -> None:
            if not self.announced:
                self.announced = True
                if sys.stderr.isatty():
                    print("\r\x1b[K", end="", file=sys.stderr)  # over a progress bar
                say(f"Compiling for this machine. {_how_often()}")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


def _how_often() -> str:
    from gpuhc.kernels.cache import writable_folder

    if writable_folder() is None:
        return (
            "That happens on every run, as the kernel cache cannot be written to. "
            "Set NUMBA_CACHE_DIR to a folder that can."
        )
    return "That happens once; later runs start quickly."
