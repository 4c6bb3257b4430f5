"""How figures look. Nothing here uses pyplot or leaves a setting changed."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager

from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9"
INK, QUIET, RULE = "#1d2329", "#5a646e", "#e4e4e0"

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
    "text.color": INK,
    "text.parse_math": False,  # "$5 to $10" in a user's label is text
    "xtick.color": QUIET,
    "ytick.color": QUIET,
}


@contextmanager
def drawing(width: float = 8.4, height: float = 3.8) -> Iterator[Figure]:
    """A new figure, in inches. Draw inside the block, where the style holds.

    A logarithmic axis needs a plain formatter, because matplotlib's own writes mathtext.
    """
    with style.context(["default", _STYLE]):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        # Ticks are made on demand, and would otherwise take the settings in force at that time.
        for axes in figure.axes:
            axes.get_xticklabels()
            axes.get_yticklabels()


def data_uri(figure: Figure) -> str:
    """The figure as the `src` of an `<img>`. The same figure gives the same bytes."""
    image = io.BytesIO()
    with style.context(["default", _STYLE]):
        figure.savefig(image, format="png", dpi=170, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
