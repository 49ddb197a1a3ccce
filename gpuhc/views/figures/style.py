"""The look that all figures share, and the only way in which users' text gets into one."""

from __future__ import annotations

import io
import re
import sys
import warnings
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

import matplotlib
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from gpuhc.views.colors import FAINT, INK, MUTED, text_color_on
from gpuhc.views.grouping import Grouping

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

POINTS_PER_INCH = 72
# Matplotlib's own font has no Chinese, Japanese or Korean.
_FALLBACK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Micro Hei", "Arial Unicode MS"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
)
_MISSING_LETTER = r"Glyph \d+ .* missing from font"


class StandaloneFigure(Figure):
    """A figure that needs no pyplot, in a notebook either."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), layout=_layout())
        FigureCanvasAgg(self)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Warn once of letters that no font has, where Matplotlib does so for each letter."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", _MISSING_LETTER)
            super().savefig(*arguments, **options)
        others = [found for found in caught if not re.match(_MISSING_LETTER, str(found.message))]
        for found in others:
            warnings.warn_explicit(found.message, found.category, found.filename, found.lineno)
        if len(others) < len(caught):
            warnings.warn(
                "Some names have letters that the figure's fonts lack, and show boxes. Install "
                "Noto Sans CJK, or name a font that has them in Matplotlib's font.family.",
                stacklevel=2,
            )

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=100)
        return image.getvalue()


def _layout() -> ConstrainedLayoutEngine:
    return ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.1, wspace=0, hspace=0)


def new_figure(width: float, height: float) -> Figure:
    """One of pyplot's where the user has imported it, so that `plt.show()` shows it."""
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        return pyplot.figure(figsize=(width, height), layout=_layout())
    return StandaloneFigure(width, height)


@cache
def _installed_fallbacks() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in _FALLBACK_FONTS if name in installed]


def as_typed() -> dict[str, Any]:
    """Text options under which `$x$` and `a_b` are shown, not typeset."""
    families = [*matplotlib.rcParams["font.family"], *_installed_fallbacks()]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def write(ax: Axes, x: float, y: float, text: str, offset: Any = (0, 0), **options: Any) -> Any:
    """Text at a point, moved by `offset` in points."""
    options = {"color": INK, "fontsize": 8, "annotation_clip": False, **as_typed(), **options}
    return ax.annotate(text, (x, y), offset, textcoords="offset points", **options)


def badge(ax: Axes, x: float, y: float, grouping: Grouping, code: int, **options: Any) -> Any:
    """A cluster's number in a ring of its colour, which stands out among its own points too."""
    number = grouping.number(code)
    shape = "circle,pad=0.28" if len(number) == 1 else "round,pad=0.25,rounding_size=0.6"
    ring = {"boxstyle": shape, "fc": "white", "ec": grouping.colors[code], "linewidth": 1.8}
    options = {"ha": "center", "va": "center_baseline", "fontsize": 8.5, "zorder": 6, **options}
    return write(ax, x, y, number, fontweight="bold", bbox=ring, **options)


def name_ticks(axis: Axis, positions: Any, names: list[str], size: float, turn: float = 0) -> None:
    axis.set_ticks(positions, names, rotation=turn, **as_typed())
    axis.set_tick_params(length=0, pad=2.5, labelsize=size, labelcolor=INK)


def text_inches(texts: Iterable[str], size: float) -> float:
    """About the width of the longest, for choosing a figure's size. Its layout then measures."""
    return 0.6 * size / POINTS_PER_INCH * max(map(len, texts), default=0)


def width_in_points(ax: Axes) -> float:
    return ax.bbox.width / ax.figure.dpi * POINTS_PER_INCH


def write_on(ax: Axes, x: float, y: float, text: str, background: str, **options: Any) -> Any:
    options = {"ha": "center", "va": "center_baseline", "fontweight": "bold", **options}
    return write(ax, x, y, text, color=text_color_on(background), **options)


def tidy(ax: Axes, *spines: str, grid: Any = None) -> None:
    """Keep only the named spines, and quieten the ticks."""
    for side, spine in ax.spines.items():
        spine.set(visible=side in spines, color=MUTED, linewidth=0.7)
    ax.tick_params(color=MUTED, labelcolor=MUTED, labelsize=8, length=3, width=0.7)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(color=MUTED, fontsize=9)
        axis.get_offset_text().set(color=MUTED, fontsize=8)
    ax.grid(False)
    if grid:
        ax.grid(True, axis=grid, color=FAINT, linewidth=0.6)
        ax.set_axisbelow(True)


def heading(ax: Axes, title: str, subtitle: str = "", size: float = 11.5) -> None:
    lines = subtitle.count("\n") + 1 if subtitle else 0
    options = {"color": INK, "fontsize": size, "fontweight": "bold", **as_typed()}
    ax.set_title(title, loc="left", y=1, pad=7 + 13 * lines, **options)
    if subtitle:
        write(ax, 0, 1, subtitle, (0, 7), xycoords="axes fraction", color=MUTED, fontsize=8.5)
