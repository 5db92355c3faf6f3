"""Numbers and source code, as an exposition shows them."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

_LISTED = 6  # a longer vector would not fit a phone's line


def number(value: Any) -> str:
    """In LaTeX. A whole number keeps all its digits, and any other has six."""
    if float(value).is_integer() and abs(value) < 1e15:
        return f"{int(value)}"
    mantissa, _, exponent = f"{float(value):.6g}".partition("e")
    if not exponent:
        return mantissa.replace("inf", r"\infty")
    return ("" if mantissa == "1" else rf"{mantissa} \times ") + f"10^{{{int(exponent)}}}"


def numbers(values: Any, symbol: str) -> str:
    """The number that all of ``values`` equal, or else the ``symbol`` that stands for them."""
    values = np.ravel(values)
    return number(values[0]) if values.size and np.all(values == values[0]) else symbol


def vector(values: Any) -> str:
    """Such as ``(1, 2, 3)``, with the middle of a long one left out."""
    values = np.ravel(values)
    if values.size <= _LISTED:
        return f"({', '.join(map(number, values))})"
    return rf"({', '.join(map(number, values[:3]))}, \ldots, {number(values[-1])})"


def source_of(plain: Callable[..., Any]) -> str:
    """A function's source code."""
    return textwrap.dedent(inspect.getsource(plain)).rstrip()
