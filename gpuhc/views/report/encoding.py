"""Values as they go into the page: JSON in named parts, packed where the page is large."""

from __future__ import annotations

import base64
import gzip
import json
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from markupsafe import Markup

# Higher levels take several times as long, and save a twentieth.
_GZIP_LEVEL = 3


@dataclass
class Parts:
    """The text of each script element that holds data."""

    is_packed: bool
    texts: dict[str, Markup] = field(default_factory=dict)
    size: int = 0

    @property
    def media_type(self) -> str:
        return "application/gzip" if self.is_packed else "application/json"

    def add(self, name: str, value: Any, room: float = math.inf) -> bool:
        """Add the part unless it takes more than `room` bytes, and say which."""
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
        if self.is_packed:
            packed = gzip.compress(text.encode(errors="replace"), _GZIP_LEVEL, mtime=0)
            content = base64.b64encode(packed)
        else:
            # With no "<", nothing can end the element.
            content = text.replace("<", "\\u003c").encode(errors="replace")
        if len(content) > room:
            return False
        self.texts[name] = Markup(content.decode())
        self.size += len(content)
        return True


def numbers(values: Any) -> Any:
    """A number or an array with all of its digits, and None where it is not finite."""
    array = np.asarray(values, float)
    return np.where(np.isfinite(array), array, np.array(None)).tolist()


def indices(values: Any) -> list[int | None]:
    """With None in place of a negative one."""
    array = np.asarray(values, np.int64)
    return np.where(array >= 0, array, np.array(None)).tolist()
