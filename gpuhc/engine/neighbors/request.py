"""What a search asks for and gives back, and what a way of going through cells must offer."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from gpuhc.kernels.arrays import DeviceArray, HostArray
from gpuhc.kernels.nearest import Lists

# A query meets its own cell first, which gives it the reach that rules other cells out.
HOME, AWAY = "home", "away"


class Neighbors(NamedTuple):
    """Lists run by (distance, slot). One that is not full ends in (NOBODY, its ceiling or cap)."""

    queries: DeviceArray  # (queries,) in an order of the search's own choosing, by place if it can
    found: DeviceArray  # (queries, width)
    distances: DeviceArray  # (queries, width)


class Index(Protocol):
    # Whether it is a k-d tree, in which searching again costs less than long lists do.
    is_tree: bool

    def note_merges(self, kept: DeviceArray, gone: DeviceArray) -> None:
        """The first clusters have changed, and the second are no longer candidates."""

    def nearest(
        self,
        queries: DeviceArray,
        width: int,
        groups: DeviceArray | None = None,
        caps: DeviceArray | None = None,
        cores: DeviceArray | None = None,
    ) -> Neighbors:
        """Each query's nearest candidates outside its own group. By default each slot is a group.

        A query need not be a candidate. `groups` and `cores` are by slot, and no distance counts
        as less than the core of either side. `caps` says, by group, that nothing farther is
        wanted. A search of width 1 may lower a cap to a distance that it found for the group.
        """


class Request(NamedTuple):
    """The arrays are by line, which follows the cells' order."""

    queries: HostArray
    homes: HostArray
    # Each query's position, where all are candidates and so many that a pair serves both sides.
    positions: HostArray | None
    width: int
    ceiling: float
    # These three may have no entries. The first two are by slot, and the last is by line.
    groups: DeviceArray
    cores: DeviceArray
    caps: DeviceArray


class Stint(NamedTuple):
    pairs: int
    is_last: bool


class Scan(Protocol):
    name: str
    # As in Lists.
    ending: int
    to_reach: float
    # The share of pairs that float64 may decide in vain before a higher precision pays.
    patience: float

    def renew(self, changed: HostArray, gone: HostArray) -> None:
        """Take note of the clusters at these positions."""

    def run(self, request: Request, lists: Lists, legs: tuple[str, ...]) -> Iterator[Stint]:
        """Fill the lists, with a few pauses in which the caller may give up."""
