"""What the plots share: a style, a frame, and names that fit.

Margins are worked out beforehand, in inches, as a layout engine would draw each figure twice.
"""

import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

# Blue and orange stay apart under every common colour blindness.
BLUE, ORANGE, INK, GREY, PALE = "#1f6cb0", "#d9730d", "#1d2733", "#66717e", "#d5dae0"

WIDTH = 4.2  # of a figure, unless its plot needs more; a phone shows it nearly at full size
EDGE = 0.2  # around it
HEADING, LINE = 0.55, 0.17  # the title, and each line of its subtitle
CHARACTER = 0.072
LONGEST_NAME = 36  # characters

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.dpi": 190,
    "font.size": 9,
    "grid.color": "#eceff2",
    "legend.frameon": False,
    "svg.fonttype": "none",  # Keep text as text, for the browser to draw.
    "text.color": INK,
    "text.parse_math": False,  # "$5 to $9" is a name, and no formula.
}


@contextmanager
def plain_style() -> Iterator[None]:
    """Our settings in place of the user's, for as long as figures are made and saved."""
    with matplotlib.rc_context(matplotlib.rcParamsDefault | _STYLE), warnings.catch_warnings():
        # The bundled font only measures users' text, so a glyph that it lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def new_figure(title: str, subtitle: str, width: float, height: float) -> Figure:
    """A figure with this much room under its heading."""
    width = max(width, WIDTH)
    lines = textwrap.wrap(subtitle, int((width - 2 * EDGE) / CHARACTER))
    figure = Figure((width, top := height + HEADING + LINE * len(lines)))
    inches = figure.dpi_scale_trans
    figure.text(EDGE, top - 0.3, title, size=10.5, weight="bold", transform=inches)
    figure.text(EDGE, top - 0.4, "\n".join(lines), color=GREY, va="top", transform=inches)
    return figure


def add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    box = Bbox.from_bounds(left, bottom, width, height)
    return figure.add_axes(box.transformed(figure.dpi_scale_trans - figure.transFigure).bounds)


def fit_names(names: Iterable[object]) -> tuple[list[str], float]:
    """Each name as one short line, and the width of the widest."""
    lines = [_shorten(str(name)) for name in names]
    font = FontProperties()
    points = max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    return lines, points / 72


def _shorten(name: str) -> str:
    """Cut from the middle, as long names often differ only at their ends."""
    name = re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", name)  # XML cannot hold these.
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
