"""Given values as distances: similarities turned round, and negative distances refused."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuhc.distances.given import similarity_advice
from gpuhc.support.keywords import keyword
from gpuhc.support.validation import rounding_slack
from gpuhc.tables.read import limits


def as_distances(values: Any, similarity: float | None, describe: Callable[[int], str]) -> Any:
    """`describe` takes a place in the flattened values. What is not finite is passed on."""
    distances = values
    if similarity is not None:
        limits.check_memory(8 * values.size, "Distances from similarities", "Give distances.")
        distances = np.subtract(similarity, values, dtype=np.float64)
    if not values.size or distances.min() >= 0:
        return distances
    # With a NaN among them, max keeps its first argument.
    size = max(abs(similarity or 0), float(distances.max()), -float(distances.min()))
    is_negative = distances < -rounding_slack(size, values.dtype) * (
        1 if similarity is None else 10
    )
    if is_negative.any():
        place = int(is_negative.argmax())
        value = values.ravel()[place]
        if similarity is None:
            raise ValueError(
                f"The value in {describe(place)} is {float(value):g}, but a distance cannot be "
                f"negative. {similarity_advice()}"
            )
        raise ValueError(
            f"The similarity in {describe(place)} is {float(value):g}, which is above "
            f"{keyword('similarity', similarity)}. Give the greatest value that there can be."
        )
    return distances if similarity is None else np.maximum(distances, 0, out=distances)
