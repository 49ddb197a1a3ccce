"""The Lance-Williams rules, and the order that settles ties."""

from gpuhc.kernels.jit import shared

SINGLE, COMPLETE, AVERAGE, WEIGHTED, WARD, CENTROID, MEDIAN = range(7)

# Stands for "no cluster", and sorts after every real one.
NOBODY = 2**31 - 1


@shared
def update(
    rule: int, to_a: float, to_b: float, between: float, size_a: float, size_b: float, size: float
) -> float:
    """The distance from a cluster of `size` to the union of a and b, which lie `between` apart.

    Ward, centroid and median take squared distances. Every rule grows with `to_a` and `to_b`,
    so lower bounds in give a lower bound out.
    """
    low = to_a if to_a < to_b else to_b
    high = to_b if to_a < to_b else to_a
    if rule == SINGLE:
        return low
    if rule == COMPLETE:
        return high
    if rule == WARD:
        total = (size_a + size) * to_a + (size_b + size) * to_b - size * between
        value = total / (size_a + size_b + size)
        return value if value > low and high > between else low
    by_size = (rule == AVERAGE) | (rule == CENTROID)
    share_a = size_a / (size_a + size_b) if by_size else 0.5
    share_b = size_b / (size_a + size_b) if by_size else 0.5
    value = share_a * to_a + share_b * to_b
    if (rule == CENTROID) | (rule == MEDIAN):
        return value - share_a * share_b * between
    # Clamped, so that rounding neither breaks a tie nor brings the union closer than its parts.
    value = value if value < high else high
    return value if value > low else low


@shared
def precedes(distance: float, a: int, b: int, other: float, other_a: int, other_b: int) -> bool:
    """Whether the pair (a, b) merges before the other pair."""
    if distance != other:
        return distance < other
    if min(a, b) != min(other_a, other_b):
        return min(a, b) < min(other_a, other_b)
    return max(a, b) < max(other_a, other_b)


@shared
def nearer(distance: float, slot: int, other: float, other_slot: int) -> bool:
    """`precedes`, for two pairs that share a cluster."""
    return distance < other or (distance == other and slot < other_slot)
