"""Values as they go into the page's JSON."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup


def as_json(value: Any) -> Markup:
    """ASCII that cannot end the script element that holds it."""
    return htmlsafe_json_dumps(value, separators=(",", ":"), allow_nan=False)


def rounded(values: Any, digits: int = 6) -> Any:
    """A number or an array, to so many significant digits, with None where it is not finite."""
    array = np.asarray(values, float)
    short = [
        float(f"{value:.{digits}g}") if math.isfinite(value) else None
        for value in array.ravel().tolist()
    ]
    return np.array(short, object).reshape(array.shape).tolist()
