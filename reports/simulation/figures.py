"""How figures look. Nothing here uses pyplot or leaves a setting changed."""

import base64
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9"
INK, QUIET, RULE = "#1d2329", "#5a646e", "#e4e4e0"

# Inches. picture.html shows the narrow one below 800 px, so that 8 points never come under 10 px.
WIDE, NARROW = 8.4, 3.7

_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": QUIET,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, PURPLE, SKY]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "font.size": 10,
    "grid.color": RULE,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.linewidth": 2,
    "svg.hashsalt": "engramgate",
    "text.color": INK,
    "text.parse_math": False,  # "$5 to $10" in a user's label is text
    "xtick.color": QUIET,
    "ytick.color": QUIET,
}


@dataclass(frozen=True)
class Picture:
    """A figure as the `src` of an image, laid out for a wide screen and for a phone."""

    wide: str
    narrow: str


@contextmanager
def drawing(height: float = 3.8, *, narrow: bool = False) -> Iterator[Figure]:
    """A new figure, in inches. Draw inside the block, where the style holds.

    A logarithmic axis needs a plain formatter, because matplotlib's own writes mathtext.
    """
    with style.context(["default", _STYLE]):
        figure = Figure(figsize=(NARROW if narrow else WIDE, height), layout="constrained")
        yield figure
        # Ticks are made on demand, and would otherwise take the settings in force at that time.
        for axes in figure.axes:
            axes.get_xticklabels()
            axes.get_yticklabels()


def picture(draw: Callable[..., Figure], *tables: object, **options: object) -> Picture:
    wide, narrow = (data_uri(draw(*tables, **options, narrow=each)) for each in (False, True))
    return Picture(wide, narrow)


def data_uri(figure: Figure) -> str:
    """The same figure gives the same bytes. Its letters are outlines, and need no font."""
    image = io.BytesIO()
    with style.context(["default", _STYLE]):
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Creator", "Date")))
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
