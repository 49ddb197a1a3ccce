"""The dendrogram: names, colours, the cut and its boxes, and counted branches when large."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from matplotlib.collections import PolyCollection

from gpuhc.views.annotations import ColorKey, color_keys
from gpuhc.views.colors import INK, MUTED
from gpuhc.views.figures import branches, legends, style
from gpuhc.views.figures.support import mark_support
from gpuhc.views.figures.tips import COUNTED_BRANCHES, Tips, choose_tips
from gpuhc.views.grouping import Grouping, conditions, leaf_name, shortened
from gpuhc.views.outline import Floats, Indices, Outline, drawn_heights

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Sheet = TypeVar("Sheet", bound="Figure")

MOST_BOXES = 50
SMALLEST_FONT = 4
HEIGHT = 5.4
# In points: the clusters' numbers stand on a foot below the tips, and each annotation below that.
FOOT, BAR = 17, 11
# An annotation's bar shows this many members of a counted branch.
SHOWN_MEMBERS = 12


@dataclass(frozen=True)
class Dendrogram:
    """A tree of more than `max_leaves` leaves is drawn down to that many counted branches."""

    grouping: Grouping
    max_leaves: int | None = None
    support: pd.DataFrame | None = None

    def plot(self, ax: Axes | None = None) -> Figure:
        if ax is None:
            return self._fill(style.new_figure)
        self._draw(ax, choose_tips(self.grouping, self.max_leaves), color_keys(self.grouping.tree))
        return ax.get_figure(root=True)  # type: ignore[return-value]

    def png(self) -> bytes:
        """The figure as an image, leaving pyplot's figures alone."""
        return self._fill(style.StandaloneFigure)._repr_png_()

    def _fill(self, new_figure: Callable[[float, float], Sheet]) -> Sheet:
        grouping, keys = self.grouping, color_keys(self.grouping.tree)
        tips = choose_tips(grouping, self.max_leaves)
        height = HEIGHT + len(keys) * BAR / style.POINTS_PER_INCH + 1.5 * (self.support is not None)
        width = self._width(tips.outline) if tips.places is None else 10.0
        figure = new_figure(width, height)
        ax = figure.subplots()
        self._draw(ax, tips, keys)
        upright = [text.get_text() for text in ax.texts if text.get_rotation()]
        figure.set_figheight(height + max(0.0, style.text_inches(upright, 8) - 0.8))
        figure.set_figwidth(width + legends.legend_inches(keys, HEIGHT - 1.5))
        if len(tips.listed) and grouping.k + bool(grouping.cut.left_out) > 1:
            legends.cluster_legend(figure, grouping, tips.listed)
        return figure

    def _width(self, outline: Outline) -> float:
        """Room for each tip's label and each cluster's box. Row numbers are not worth as much."""
        tree, tips, k = self.grouping.tree, outline.tips.tolist(), self.grouping.k
        width = 1.5 + 0.14 * min(len(tips), COUNTED_BRANCHES)
        if self.max_leaves or not all(
            tip < tree.topology.n_leaves and leaf_name(tree, tip).isdigit() for tip in tips
        ):
            width += 0.055 * max(0, len(tips) - COUNTED_BRANCHES)
        for_support = 0 if self.support is None else 1.5 + 0.22 * len(tips)
        return min(max(6.4, width, for_support, 0.4 * k * (k <= MOST_BOXES)), 18)

    def _draw(self, ax: Axes, tips: Tips, keys: list[ColorKey]) -> None:
        outline, places = tips.outline, tips.places
        grouping, topology = self.grouping, self.grouping.tree.topology
        width, peak = style.width_in_points(ax), branches.peak_height(topology, outline)
        if places is None:
            codes = grouping.codes_of(outline.tips)
            has_foot = grouping.k + bool(grouping.cut.left_out) > 1 and bool(codes.any())
            positions, edges = _spread(grouping, codes, width)
            spans = positions[:, None] + np.array([-0.5, 0.5])
        else:
            has_foot, positions, edges = True, places, None
            spans = branches.equal_spans(len(places), topology.n_leaves)
        span = spans[-1, 1] if edges is None else edges[-1, 1]
        spacing = width / span * (spans[0, 1] - spans[0, 0])
        point = peak / (ax.bbox.height / ax.figure.dpi * style.POINTS_PER_INCH - BAR * len(keys))
        foot = -FOOT * point * has_foot
        floor = foot - BAR * point * len(keys)
        _frame(ax, grouping, span, floor, peak)

        line_width = float(np.clip(spacing / 6, 0.8 if places is None else 0.5, 1.5))
        branches.draw_branches(ax, grouping, outline, positions, line_width)
        _draw_wedges(ax, grouping, outline, positions, line_width)
        if places is not None:
            branches.draw_cluster_bar(ax, grouping, (foot, 0.08 * foot), width)
        elif edges is not None:
            _draw_boxes(ax, grouping, codes[np.diff(codes, prepend=-1) != 0], edges, foot, spacing)
        elif has_foot:
            branches.draw_bar(ax, spans, codes - (codes == 0), grouping.colors, (foot, 0.08 * foot))
        for line, key in enumerate(keys):
            top = foot - (BAR * line + 1.5) * point
            _draw_annotation(ax, grouping, outline, spans, key, (top - (BAR - 1.5) * point, top))
        if keys:
            legends.annotation_legends(ax, keys, HEIGHT - 1.5)
        if places is None:
            _label_tips(ax, grouping, outline.tips, positions, floor, spacing)
        notes = _notes(grouping, tips.note)
        if self.support is not None:
            notes.append(mark_support(ax, topology, outline, positions, self.support))
        style.heading(ax, grouping.headline, "\n".join(notes))


def _frame(ax: Axes, grouping: Grouping, span: float, floor: float, peak: float) -> None:
    """The axis of heights, which ends at the highest real merge, and the cut line."""
    tree = grouping.tree
    top = 1.06 * (min(tree.topology.top, peak) or 1.0)
    ylabel = "Height (km)" if tree.metric.name == "km" else "Height"
    ax.set(xlim=(-0.01 * span, 1.01 * span), ylim=(floor, 1.06 * peak), xticks=[], ylabel=ylabel)
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= top])
    ax.spines["left"].set_bounds(0, top)
    style.tidy(ax, "left")
    if grouping.k > 1 and grouping.height is not None:
        line = min(grouping.height, 0.98 * top)
        ax.axhline(line, color=INK, linewidth=0.8, linestyle=(0, (5, 3)), zorder=3)


def _notes(grouping: Grouping, of_tips: str) -> list[str]:
    tree, height = grouping.tree, grouping.height
    topology, first = tree.topology, conditions(tree)
    if grouping.cut.inversion:
        first += ". The cut falls within an inversion."
    elif grouping.k > 1 and height is not None:
        first += f". Cut at {height:{',.0f' if 1e4 <= height < 1e12 else '.4g'}}."
    notes = [first, of_tips] if of_tips else [first]
    if topology.n_parts > 1:
        notes.append(f"Dots join {topology.n_parts:,} parts that do not merge.")
    return notes


def _spread(grouping: Grouping, codes: Indices, width: float) -> tuple[Floats, Floats | None]:
    """Tip positions and, if the clusters can be boxed, the two edges of each run of one code."""
    firsts = np.flatnonzero(np.diff(codes, prepend=-1))
    is_cluster = codes[firsts] > 0
    fits = len(firsts) > 1 and is_cluster.sum() <= min(MOST_BOXES, width / 16)
    if not (fits and grouping.cut.nodes is not None and not _hides_clusters(grouping, codes)):
        return np.arange(0.5, len(codes), dtype=float), None
    counts = np.diff(firsts, append=len(codes))
    room = counts + 0.5 * is_cluster
    # Widening the narrow clusters for their numbers shrinks the scale, and narrows them again.
    for _ in range(8):
        room = np.maximum(room, is_cluster * 15 * room.sum() / width)
    ends = np.cumsum(room)
    shifts = ends - (room + counts) / 2 - firsts
    positions = np.arange(len(codes)) + 0.5 + np.repeat(shifts, counts)
    return positions, np.column_stack([ends - room, ends])


def _hides_clusters(grouping: Grouping, codes: Indices) -> bool:
    """Whether some tip may hold several."""
    return not codes.all() and len(np.unique(codes[codes > 0])) < grouping.k


def _draw_wedges(
    ax: Axes, grouping: Grouping, outline: Outline, positions: Floats, line_width: float
) -> None:
    """One for each tip that stands for several leaves."""
    topology = grouping.tree.topology
    closed = topology.sizes[outline.tips] > 1
    x, y = positions[closed], drawn_heights(topology, outline.tips[closed])
    colors = branches.cluster_rgba(grouping, grouping.codes_of(outline.tips[closed]))
    wedges = PolyCollection(
        list(np.array([[x - 0.42, 0 * y], [x, y], [x + 0.42, 0 * y]]).transpose(2, 0, 1)),
        facecolors=colors * (1, 1, 1, 0.45),
        edgecolors=colors,
        linewidths=0.6 * line_width,
    )
    ax.add_collection(wedges, autolim=False)


def _draw_boxes(
    ax: Axes, grouping: Grouping, codes: Indices, edges: Floats, foot: float, spacing: float
) -> None:
    """A box up to the cut round each cluster, on a foot with its number and, room given, title."""
    topology, cut = grouping.tree.topology, grouping.cut
    codes, edges = codes[codes > 0], edges[codes > 0] + np.array([1, -1]) / spacing
    colors = branches.cluster_rgba(grouping, codes)
    assert cut.nodes is not None
    lid = topology.levels[cut.nodes[codes - 1]] + 0.02 * topology.top
    lid = np.minimum(lid if grouping.height is None else grouping.height, 1.04 * topology.top)
    for bottom, tops, opacity, rim in ((0, lid, 0.08, 0.45), (foot, 0.08 * foot, 1, 1)):
        sides = zip(edges, np.broadcast_to(tops, len(codes)), strict=True)
        boxes = PolyCollection(
            [[(a, bottom), (a, top), (b, top), (b, bottom)] for (a, b), top in sides],
            facecolors=colors * (1, 1, 1, opacity),
            edgecolors=colors * (1, 1, 1, rim),
            linewidths=0.6,
            zorder=0,
        )
        ax.add_collection(boxes, autolim=False)
    for code, (left, right) in zip(codes.tolist(), edges, strict=True):
        text, title = grouping.number(code), cut.own_titles.get(cut.numbers[code - 1], "")
        if title and 5.6 * (len(text) + len(title) + 3) < (right - left) * spacing:
            text += f": {shortened(title, 200)}"
        style.write_on(ax, (left + right) / 2, 0.54 * foot, text, grouping.colors[code])


def _draw_annotation(
    ax: Axes,
    grouping: Grouping,
    outline: Outline,
    spans: Floats,
    key: ColorKey,
    across: tuple[float, float],
) -> None:
    """Under a counted branch the bar shows evenly spaced members, sorted, and so their shares."""
    topology, steps = grouping.tree.topology, branches.equal_spans(SHOWN_MEMBERS, 1)
    starts, sizes = topology.starts[outline.tips, None], topology.sizes[outline.tips, None]
    members = topology.order[starts + (sizes * steps.mean(axis=1)).astype(np.int64)]
    cells = (spans[:, :1, None] + np.diff(spans)[:, :, None] * steps).reshape(-1, 2)
    branches.draw_bar(ax, cells, np.sort(key.codes[members]).ravel(), key.colors, across)
    beside = {"xycoords": ax.get_yaxis_transform(), "ha": "right", "va": "center_baseline"}
    style.write(ax, 0, sum(across) / 2, shortened(key.name, 20), fontsize=7.5, **beside)


def _label_tips(
    ax: Axes, grouping: Grouping, tips: Indices, positions: Floats, floor: float, spacing: float
) -> None:
    size = min(9.0, 0.85 * spacing if spacing > 6 else spacing)
    if size < SMALLEST_FONT:
        return
    tree = grouping.tree
    sizes = tree.topology.sizes[tips].tolist()
    collapsed = max(sizes) > 1
    texts = []
    for tip, count in zip(tips.tolist(), sizes, strict=True):
        name = leaf_name(tree, tip) if count == 1 else ""
        # Among counts, a bare row number would be read as one.
        is_count = count > 1 or (collapsed and name.isdigit())
        texts.append((f"({count:,})", MUTED) if is_count else (shortened(name), INK))
    upright = max(len(text) for text, _ in texts) * 0.62 * size < spacing
    for position, (text, color) in zip(positions, texts, strict=True):
        options = {"ha": "center", "va": "top", "rotation": 0 if upright else 90}
        style.write(ax, position, floor, text, (0, -4), fontsize=size, color=color, **options)
