"""The chart of the headline jobs: gpuhc's time and its peer's, on one line each."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

OURS, THEIRS = "#0072b2", "#777777"


class Line(NamedTuple):
    job: str
    seconds: float
    time: str
    peer_seconds: float
    peer: str


def draw(lines: Sequence[Line], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure((9, 0.9 + 0.3 * len(lines)), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Seconds, on a logarithmic scale")
    for row, line in enumerate(lines):
        axes.plot([line.seconds, line.peer_seconds], [row, row], color="#cccccc", zorder=1)
        side = -1 if line.seconds <= line.peer_seconds else 1
        for seconds, text, color, away in [
            (line.seconds, f"gpuhc {line.time}", OURS, side),
            (line.peer_seconds, line.peer, THEIRS, -side),
        ]:
            axes.scatter(seconds, row, color=color)
            place = {"textcoords": "offset points", "ha": "left" if away > 0 else "right"}
            axes.annotate(text, (seconds, row), (7 * away, -3), color=color, size=9, **place)
    times = [seconds for line in lines for seconds in (line.seconds, line.peer_seconds)]
    axes.set_yticks(range(len(lines)), [line.job for line in lines], size=9)
    axes.set(xlim=(min(times) / 25, max(times) * 40), ylim=(len(lines) - 0.4, -0.6))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.tick_params(left=False)
    axes.spines[["left", "top", "right"]].set_visible(False)
    with rc_context({"svg.hashsalt": "gpuhc", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
