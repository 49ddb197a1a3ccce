"""What one call of the library has to work with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpuhc.devices.interface import Device, Task
from gpuhc.devices.workers import Share, Workers
from gpuhc.support.progress import Progress


@dataclass
class Call:
    device: Device
    progress: Progress
    # Rows and columns of a tile.
    side: int
    # Who takes large passes off this device, and on a worker, its part of a pass.
    workers: Workers | None = None
    share: Share = field(default_factory=Share)
    # What ran, in order, for a tree's `info`.
    stages: list[str] = field(default_factory=list)
    # What a worker keeps from one pass to the next.
    kept: dict[str, Any] = field(default_factory=dict)

    def each(
        self, work: Callable[[Task], Any], tasks: Sequence[Task], in_order: bool = False
    ) -> None:
        """`Device.each`, with the tasks filling the progress bar's current window."""
        self.device.each(work, tasks, in_order, self.progress.update)

    def note_stage(self, stage: str) -> None:
        if stage not in self.stages:
            self.stages.append(stage)

    def close(self) -> None:
        self.kept.clear()
        if self.workers is not None:
            self.workers.close()
        self.device.close()
        self.progress.close()
