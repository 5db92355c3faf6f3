"""Numbers and source code, as an exposition shows them."""

import ast
import builtins
import inspect
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_LISTED = 6  # a longer vector would not fit a phone's line
_SAME_DENSITY = "`case.model` is a faster form of it."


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


def law(name: str, *parameters: Any) -> str:
    """A distribution, such as ``Beta(2, 2)``. Each parameter is a number, or already LaTeX."""
    shown = (x if isinstance(x, str) else number(x) for x in parameters)
    return rf"\operatorname{{{name}}}({', '.join(shown)})"


def squared(latex: str) -> str:
    """The square of a number or a symbol."""
    return f"({latex})^2" if "^" in latex or latex.startswith("-") else f"{latex}^2"


def plain_source(plain: Callable[..., Any], **changes: Sequence[str]) -> tuple[str, str]:
    """The source of a ``plain`` model, and a remark on it.

    Each of the ``changes`` names a variable, and gives the lines that make it in this case.
    """
    source, origin = source_of(plain), f"`{plain.__module__}.{plain.__name__}`"
    if not changes:
        return source, f"This is {origin}. {_SAME_DENSITY}"
    function = ast.parse(source).body[0]
    assert isinstance(function, ast.FunctionDef)
    lines = source.splitlines()[function.body[1].lineno - 1 :]  # from after the docstring
    for name, new in changes.items():
        at = next(i for i, line in enumerate(lines) if re.search(rf'pm\.\w+\("{name}"', line))
        lines[at : at + 1] = [f"        {line}" for line in new]
    body = "\n".join(lines)
    remark = f"This is {origin}, changed to fit this case. {_SAME_DENSITY}"
    return f"def plain({', '.join(_inputs(body))}):\n{body}", remark


def _inputs(body: str) -> list[str]:
    """The names that a function's body uses and does not make, in their order."""
    nodes = [x for x in ast.walk(ast.parse(f"def _():\n{body}")) if isinstance(x, ast.Name)]
    made = {x.id for x in nodes if isinstance(x.ctx, ast.Store)} | {"np", "pm", *dir(builtins)}
    nodes.sort(key=lambda x: (x.lineno, x.col_offset))
    return list(dict.fromkeys(x.id for x in nodes if x.id not in made))
