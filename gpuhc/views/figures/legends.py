"""What the colours mean: the clusters below a figure, and the annotations beside it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from matplotlib.lines import Line2D
from matplotlib.offsetbox import AnchoredOffsetbox, DrawingArea, HPacker, TextArea, VPacker
from matplotlib.patches import Rectangle
from matplotlib.text import Text

from gpuhc.views.colors import INK, MISSING, MUTED, TRUNK
from gpuhc.views.figures import style
from gpuhc.views.grouping import Grouping, counted, item_word, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from gpuhc.views.annotations import ColorKey
    from gpuhc.views.outline import Indices

MOST_IN_LEGEND = 30
# In points.
_SWATCH, _LINE, _SHADES_WIDTH = 8, 11.5, 64
_FONT = 8


def cluster_legend(figure: Figure, grouping: Grouping, codes: Indices) -> None:
    """Each cluster's colour, number, title and size. The figure grows to hold them."""
    word, cut = item_word(grouping.tree), grouping.cut
    entries = [
        (grouping.colors[code], f"{grouping.number(code)}: {shortened(title, 60)}", size)
        for code, title, size in zip(
            codes, cut.titles_of(codes), cut.counts[codes - 1], strict=True
        )
    ]
    entries += [(TRUNK, "In no cluster", cut.left_out)] * bool(cut.left_out)
    labels = [f"{text} ({counted(size, word)})" for _, text, size in entries]
    dots = [Line2D([], [], marker="o", linestyle="", color=color) for color, _, _ in entries]
    most_columns = max(1, int(figure.get_figwidth() / (0.25 + 0.92 * style.text_inches(labels, 8))))
    rows = -(-len(entries) // most_columns)
    figure.set_figheight(figure.get_figheight() + 0.25 + 0.172 * rows)
    legend = figure.legend(
        dots,
        labels,
        loc="outside lower center",
        ncols=-(-len(entries) // rows),
        frameon=False,
        fontsize=_FONT,
        labelcolor=INK,
        handletextpad=0.1,
        columnspacing=1.2,
    )
    for text in legend.texts:
        text.set(**style.as_typed())


def annotation_legends(
    ax: Axes, keys: list[ColorKey], inches: float, corner: tuple[float, float] = (1.02, 1)
) -> Any:
    """Legends from a top left `corner`, in as many columns as a height of `inches` needs."""
    columns: list[list[Any]] = [[]]
    room = free = inches * style.POINTS_PER_INCH
    for key in keys:
        lines = [_text(shortened(key.name), fontweight="bold"), *_entries(key)]
        needed = _LINE * (len(lines) + 1)
        if needed > free and columns[-1]:
            columns.append([])
            free = room
        columns[-1].append(VPacker(children=lines, pad=0, sep=2.5, align="left"))
        free -= needed
    packed = [VPacker(children=keys, pad=0, sep=_LINE, align="left") for keys in columns]
    box = AnchoredOffsetbox(
        "upper left",
        child=HPacker(children=[*packed], pad=0, sep=_LINE, align="top"),
        pad=0,
        borderpad=0,
        frameon=False,
        bbox_to_anchor=corner,
        bbox_transform=ax.transAxes,
    )
    box.set_clip_on(False)
    return ax.add_artist(box)


def legend_inches(keys: list[ColorKey], height: float) -> float:
    """About the width that `annotation_legends` takes."""
    lines = sum(len(key.labels or key.limits or ()) + 2 for key in keys)
    texts = [shortened(text) for key in keys for text in (key.name, *key.labels)]
    columns = min(len(keys), -(-lines * _LINE // (height * style.POINTS_PER_INCH)))
    return columns * max(0.35 + style.text_inches(texts, _FONT), 1.1)


def _entries(key: ColorKey) -> list[Any]:
    named = list(zip(key.colors, key.labels, strict=False))
    named += [(MISSING, "missing")] * bool((key.codes < 0).any())
    entries = [
        HPacker(children=[_swatch([color], _SWATCH), _text(shortened(label))], pad=0, sep=4)
        for color, label in named
    ]
    if key.limits is None:
        return entries
    scale = DrawingArea(_SHADES_WIDTH, _SWATCH)
    for end, place, side in zip(key.limits, (0, _SHADES_WIDTH), ("left", "right"), strict=True):
        text = f"{end:{',.0f' if 1e3 <= abs(end) < 1e9 else '.3g'}}".replace("-", "−")
        scale.add_artist(Text(place, 1, text, ha=side, fontsize=_FONT - 0.5, color=MUTED))
    return [_swatch(key.colors, _SHADES_WIDTH), scale, *entries]


def _swatch(colors: list[str], width: float) -> DrawingArea:
    area, step = DrawingArea(width, _SWATCH, 0, 1), width / len(colors)
    for place, color in enumerate(colors):
        edge = TRUNK if color == MISSING else color
        area.add_artist(Rectangle((place * step, -1), step, _SWATCH, fc=color, ec=edge, lw=0.4))
    return area


def _text(text: str, **options: Any) -> TextArea:
    return TextArea(
        text, textprops={"fontsize": _FONT, "color": INK, **style.as_typed(), **options}
    )
