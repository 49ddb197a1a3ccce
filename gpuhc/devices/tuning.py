"""What the planner and the shared code know of a device's speed."""

from collections.abc import Callable
from typing import NamedTuple


class Tuning(NamedTuple):
    """The number of threads never changes it, and so never changes a result."""

    # Rows and columns of a tile, where memory allows.
    side: int
    # From this many columns, a float64 product builds a Euclidean tile faster than steps do.
    product_columns: int
    # From this many columns, the shortlist uses float16 rather than float32.
    half_columns: float
    # A round's fixed cost, and that of one merge on its own, as entries of a matrix scanned.
    round_entries: float
    walk_entries: Callable[[int], float]
    has_kdtree: bool
    # Whether filling a matrix costs less than the host's work on lists of members to avoid it.
    outruns_host: bool
    # Below this many clusters, a matrix beats another search.
    small_matrix: float
    # Up to this many rows, the stored matrix beats every other route.
    small_job: int
    # The tiles that can be in use at once.
    most_tiles: int
    # Multiply-adds a second in float64: a whole card's, or about one core's.
    float64_rate: float = 1e10
