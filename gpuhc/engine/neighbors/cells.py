"""Order the candidates of a search by cell, so that near rows lie together."""

import math
import uuid
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from gpuhc.distances.dense import DenseRows
from gpuhc.distances.source import Source
from gpuhc.kernels import means, shortlist
from gpuhc.kernels.arrays import DeviceArray, HostArray

# The stamp of a position whose cluster is gone.
GONE = -1
# k-means runs this often, on so many rows for each centre.
_ITERATIONS, _SAMPLE = 3, 12
# A cell of more than this many times the intended size is divided around its own centre.
_CROWDED = 4


@dataclass
class Frame:
    """An origin amid some rows, and a scale that puts a typical one at a distance of 4 from it."""

    origin: HostArray
    scale: float

    @classmethod
    def around(cls, sample: HostArray) -> "Frame":
        sample = sample[:: len(sample) // 64 + 1]
        origin = np.sort(sample, axis=0)[len(sample) // 2]
        norms = np.sort(np.linalg.norm(sample - origin, axis=1))
        norms = norms[norms > 0]
        return cls(
            origin,
            4 / float(np.clip(norms[len(norms) // 2], 2.0**-450, None)) if len(norms) else 1.0,
        )

    def pack(self, points: DenseRows, slots: DeviceArray, out: DeviceArray) -> DeviceArray:
        """Write the means as seen from here, and return their squared norms and their traits."""
        device = points.device
        facts = device.empty((2, len(slots)), np.float64)
        arguments = points.means, slots, device.upload(self.origin), self.scale, out, facts
        steps = means.pack_mean, means.store_facts
        device.for_rows(*steps, len(slots), *arguments, cost=points.columns + 16)
        return facts

    def on_host(self, points: DenseRows, slots: HostArray) -> tuple[HostArray, ...]:
        """The means as seen from here, in float64, their squared norms and their traits."""
        device = points.device
        rows = device.empty((len(slots), points.columns), np.float64)
        facts = self.pack(points, device.upload(slots), rows)
        return device.download(rows), *device.download(facts)


@dataclass
class Cells:
    """A candidate has a *position*. A cell is a range of them, no longer than a tile's side."""

    slots: HostArray
    starts: HostArray  # (cells + 1,)
    # Only where the distance is a norm's.
    centers: HostArray | None
    frame: Frame | None
    # By position, how often its mean has changed, or GONE.
    stamps: HostArray
    name: str

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def homes(self) -> HostArray:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "homes"}


def make_cells(source: Source, slots: HostArray) -> Cells:
    formula, centers, frame = source.dense_formula, None, None
    if formula is not None and formula.fits_boxes:
        points, side = source.dense_rows, source.side
        # A GPU's tile must be large beside the cost of its launches.
        least = side * (0.6 if source.device.is_host else 0.25)
        size = max(least, min(1.5 * math.sqrt(len(slots)), 3 * side), 2)
        frame, parts = _divide(points, slots, size)
        # In sorted data every candidate would be nearer than the last, and rewrite every list.
        shuffle = np.random.default_rng(0).permutation
        pieces = [
            (piece, center)
            for part, center in parts
            for piece in np.array_split(shuffle(part), -(-len(part) // side))
        ]
        slots = np.concatenate([piece for piece, _ in pieces])
        starts = np.cumsum([0, *(len(piece) for piece, _ in pieces)])
        centers = np.array([center for _, center in pieces])
    else:
        slots = np.sort(slots)
        slots = slots if source.reads_in_order else np.random.default_rng(0).permutation(slots)
        starts = np.array([*(block.start for block in source.blocks(slots)), len(slots)])
    return Cells(slots, starts, centers, frame, np.zeros(len(slots), np.int32), uuid.uuid4().hex)


def nearest_centers(
    points: DenseRows, slots: HostArray, centers: HostArray, frame: Frame
) -> HostArray:
    """By a float32 product. A wrong answer makes a search slower, and never changes its result."""
    device = points.device
    if len(centers) == 1:
        return np.zeros(len(slots), np.int32)
    scaled = np.clip((centers - frame.origin) * frame.scale, -1e15, 1e15).astype(np.float32)
    held, squares = device.upload(scaled), device.upload(np.einsum("ij,ij->i", scaled, scaled) / 2)
    listed, homes = device.upload(slots), device.empty((len(slots),), np.int32)
    side = points.side
    step = max(min(side * side // (4 * len(centers)), 4 * side), 1)

    def work(start: int) -> None:
        part = listed[start : start + step]
        rows = device.scratch("left", (len(part), points.columns), np.float32)
        products = device.scratch("tile", (len(centers), len(part)), np.float32)
        frame.pack(points, part, rows)
        with np.errstate(all="ignore"):
            device.product(held, rows, products)
        device.for_each(shortlist.pick_center, len(part), products, squares, homes[start:])

    device.each(work, range(0, len(slots), step))
    return device.download(homes)


def _divide(
    points: DenseRows, slots: HostArray, size: float
) -> tuple[Frame, list[tuple[HostArray, HostArray]]]:
    """The slots and the centre of each cell, by k-means on a sample."""
    count, generator = int(len(slots) // size), np.random.default_rng(0)
    chosen = slots[generator.choice(len(slots), min(max(_SAMPLE * count, 64), len(slots)), False)]
    sample = points.device.download(points.take(chosen))
    frame = Frame.around(sample)
    if count < 2:
        return frame, [(slots, frame.origin)]
    centers = sample[:count]
    for _ in range(_ITERATIONS):
        order, starts = _by_home(nearest_centers(points, chosen, centers, frame))
        # From a member of each cell, so that a tight and far one keeps its digits.
        firsts = sample[order[starts[:-1]]]
        offsets = sample[order] - np.repeat(firsts, np.diff(starts), axis=0)
        centers = firsts + np.add.reduceat(offsets, starts[:-1]) / np.diff(starts)[:, None]
    centers = centers[_along_space(centers, np.arange(len(centers)))]
    homes = nearest_centers(points, slots, centers, frame)
    order, starts = _by_home(homes)
    parts = []
    for start, stop in pairwise(starts):
        part = slots[order[start:stop]]
        if _CROWDED * size < len(part) < 0.9 * len(slots):
            parts += _divide(points, part, size)[1]
        else:
            parts.append((part, centers[homes[order[start]]]))
    return frame, parts


def _by_home(homes: HostArray) -> tuple[HostArray, HostArray]:
    """The order that sorts them, and where each home that occurs starts in it."""
    counts = np.bincount(homes)
    order = homes.astype(np.min_scalar_type(len(counts))).argsort(kind="stable")
    return order, np.append(0, np.cumsum(counts[counts > 0]))


def _along_space(centers: HostArray, chosen: HostArray) -> HostArray:
    """An order in which near centres mostly follow each other."""
    if len(chosen) < 3:
        return chosen
    part = centers[chosen]
    far = part[np.abs(part - part[0]).sum(axis=1).argmax()]
    chosen = chosen[np.linalg.norm(part - far, axis=1).argsort(kind="stable")]
    return np.concatenate([_along_space(centers, half) for half in np.array_split(chosen, 2)])
