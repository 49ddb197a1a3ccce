"""The page's colours for groups, as CSS variables for a light and a dark screen."""

from __future__ import annotations

import colorsys
from collections.abc import Iterable

from gpuhc.views.colors import text_color_on

# On a dark screen, lightness from 0 to 1 is squeezed into this range.
_DARK_RANGE = (0.36, 0.9)


class Palette:
    def __init__(self) -> None:
        self._places: dict[str, int] = {}

    def places(self, colors: Iterable[str]) -> list[int]:
        return [self._places.setdefault(color, len(self._places)) for color in colors]

    def css(self) -> str:
        light, dark = _variables(self._places), _variables(map(_lightened, self._places))
        return f"{light}\n@media screen and (prefers-color-scheme: dark) {{ {dark} }}\n"


def _variables(colors: Iterable[str]) -> str:
    pairs = (
        f"--color-{i}:{color};--on-{i}:{text_color_on(color)}" for i, color in enumerate(colors)
    )
    return f":root {{ {';'.join(pairs)} }}"


def _lightened(color: str) -> str:
    hue, lightness, saturation = colorsys.rgb_to_hls(*(c / 255 for c in bytes.fromhex(color[1:])))
    low, high = _DARK_RANGE
    channels = colorsys.hls_to_rgb(hue, low + (high - low) * lightness, saturation)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
