"""One look for all figures."""

import io
import warnings
from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure
from PIL import Image

from twinbayes._records.escaping import printable
from twinbayes._records.typeset import DOTS_PER_INCH

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
SAMPLED = PALETTE[0]
EXACT = PALETTE[1]
MUTED = "#808080"

_LONGEST_LABEL = 40
_SETTINGS: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "axes.formatter.limits": (-3, 5),
    "figure.constrained_layout.use": True,
    "figure.facecolor": "white",
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "text.usetex": False,
}


def styled() -> AbstractContextManager[None]:
    """The context in which our figures are drawn and saved."""
    return mpl.rc_context(_SETTINGS)


def figure(rows: int = 1, columns: int = 1, *, height: float = 3.2, **options: Any) -> Any:
    """A figure of the report's width, and its axes as ``plt.subplots`` returns them.

    ``height`` is that of one row, in inches.
    """
    size = options.pop("figsize", (9.0 if columns > 1 else 6.5, height * rows))
    with styled():
        canvas = Figure(figsize=size)
        return canvas, canvas.subplots(rows, columns, **options)


def literal(label: str) -> str:
    """A user's label, such that Matplotlib shows it as it is and not as mathematics."""
    text = printable(label)
    short = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    return short.replace("$", r"\$")


def as_png(canvas: Figure) -> bytes:
    """A PNG with a palette, which is a third the size of a full-colour one."""
    full, small = io.BytesIO(), io.BytesIO()
    with styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the label whole
        canvas.savefig(full, format="png", dpi=DOTS_PER_INCH)
    image = Image.open(full).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    image.save(small, format="png", optimize=True)
    return small.getvalue()
