"""How the CUDA kernels are cut into blocks of threads."""

from typing import Any, NamedTuple, Protocol

from gpuhc.devices.interface import Device, Shape


class Geometry(NamedTuple):
    """Threads in a block, and what each one takes."""

    item_lanes: int = 64
    cell_block: tuple[int, int] = (32, 8)
    rows_per_thread: int = 4
    tile_threads: int = 16
    tile_span: int = 4
    note_lanes: int = 128
    band: int = 64
    notes: int = 64
    query_lanes: int = 32
    row_lanes: int = 1024
    row_block: tuple[int, int] = (32, 4)


# In the simulator, inputs of a few dozen rows must cross every edge.
SIMULATOR_GEOMETRY = Geometry(4, (4, 2), 4, 2, 3, 2, 8, 4, 3, 5, (2, 2))


class Launcher(Device, Protocol):
    geometry: Geometry

    def launch(self, kernel: Any, grid: Shape, block: Shape, *arguments: Any) -> None: ...


def blocks_for(count: int, per_block: int) -> int:
    return -(-int(count) // per_block)
