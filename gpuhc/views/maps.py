"""Where each leaf lies on a map: in principal coordinates, or for places on the globe itself."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpuhc.support.validation import on_host
from gpuhc.tree.clustering import Clustering
from gpuhc.views.outline import Floats


class MapView(NamedTuple):
    # (leaves, 2). Longitudes go on past 180 where the places lie across the date line.
    points: Floats
    axes: list[str]
    # How much longer a unit is drawn upward than across.
    stretch: float = 1.0
    sampled: int = 0
    on_globe: bool = False


def map_view(tree: Clustering) -> MapView:
    if not tree.metric.on_globe:
        found = tree.scoring.map()
        axes = [
            f"Coordinate {number}" + (f" ({share:.0%} of the variation)" if share > 0 else "")
            for number, share in enumerate(found.explained, 1)
        ]
        return MapView(found.points, axes, sampled=found.sampled)
    places = on_host(tree.prepared.points).astype(np.float64)
    latitudes, longitudes = (places if tree.metric.name == "km" else np.degrees(places)).T
    # A degree of longitude shrinks toward the poles.
    middle = np.radians(min(abs(latitudes.min() + latitudes.max()) / 2, 80))
    points = np.column_stack([_unwrapped(longitudes), latitudes])
    return MapView(points, ["Longitude", "Latitude"], float(1 / np.cos(middle)), on_globe=True)


def map_frame(points: Floats) -> Floats:
    """The low and high corner of a map. A few far outliers would shrink a crowd to a spot."""
    if len(points) == 0:
        return np.zeros((2, 2))
    whole = np.array([points.min(axis=0), points.max(axis=0)])
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    reach = 0.25 * (high - low).max()
    if len(points) < 1_000 or reach == 0:
        return whole
    return np.clip([low - reach, high + reach], *whole)


def _unwrapped(longitudes: Floats) -> Floats:
    """The map's edge goes in the widest empty stretch, unless the places circle the world."""
    longitudes = np.where(np.abs(longitudes) > 180, (longitudes + 180) % 360 - 180, longitudes)
    ordered = np.sort(longitudes)
    gaps = np.diff(ordered, prepend=ordered[-1] - 360)
    if gaps.max() < gaps[0] + 30:
        return longitudes
    return longitudes + 360 * (longitudes < ordered[gaps.argmax()])
