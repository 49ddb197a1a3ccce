"""What a figure holds."""

from pathlib import Path

from matplotlib import colors as mcolors
from matplotlib.text import Text

DATA = Path(__file__).parents[1] / "data"
FIGURES = ["plot", "plot_scores", "plot_map", "plot_profile", "plot_heatmap"]


def texts(figure):
    figure.draw_without_rendering()
    return [text.get_text() for text in figure.findobj(Text) if text.get_visible()]


def tip_labels(figure):
    return [text.get_text() for text in figure.axes[0].texts if text.get_va() == "top"]


def collections(ax, kind):
    return [found for found in ax.collections if isinstance(found, kind)]


def part(figure, name):
    return next(ax for ax in figure.axes if ax.get_label() == name)


def hexes(colors):
    return [mcolors.to_hex(color) for color in colors]


def tick_names(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def color_at(bar, point):
    shapes = zip(bar.get_paths(), hexes(bar.get_facecolors()), strict=True)
    return next(color for path, color in shapes if path.contains_point(point))
