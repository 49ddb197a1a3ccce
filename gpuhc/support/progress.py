"""Report how far a call has come, to a callback or as a bar."""

import sys
import time
from collections.abc import Callable
from typing import Any

_QUIET_SECONDS = 1.0
_REPORT_EVERY = 0.05


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """The work is a series of stages, each of which takes a share of what is left."""

    def __init__(self, choice: bool | Callable[[float], Any] | None) -> None:
        self._choice = choice
        self._started = self._reported = time.monotonic()
        self._done = self._stage_start = self._stage_width = 0.0
        self._label, self._window = "Working", (0.0, 1.0)
        self._bar: Any = None

    def stage(self, label: str, share: float) -> None:
        self._label = label
        self._stage_start += self._stage_width
        self._stage_width = (1.0 - self._stage_start) * share
        self._reported = 0.0
        self.window(0.0, 1.0)

    def window(self, start: float, width: float) -> None:
        """The stage has come as far as `start`, and updates now cover `width` more of it."""
        self._window = start, width
        self.update(0.0)

    def update(self, fraction: float) -> None:
        """`fraction` is of the current window."""
        if self._choice is False or time.monotonic() < self._reported + _REPORT_EVERY:
            return
        self._reported = time.monotonic()
        fraction = self._window[0] + fraction * self._window[1]
        self._done = max(self._done, min(self._stage_start + fraction * self._stage_width, 1.0))
        if callable(self._choice):
            self._choice(self._done)
        elif self._choice or (self._reported > self._started + _QUIET_SECONDS and _is_watched()):
            self._draw()

    def finish(self) -> None:
        self.stage(self._label, 1.0)
        self._stage_start, self._stage_width, self._reported = 1.0, 0.0, 0.0
        self.update(0.0)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()

    def _draw(self) -> None:
        if self._bar is None:
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                progress.TextColumn("{task.description}"),
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=self._choice is None,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._bar.add_task(self._label, total=1.0)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=self._done, description=self._label)
