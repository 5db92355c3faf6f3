"""A model as a report sets it out: in mathematics, in PyMC, and solved."""

import re
from dataclasses import dataclass
from typing import NamedTuple

# Renderers differ on escapes inside \text, so these characters are set outside it.
_RESERVED = {character: f"\\{character}" for character in "_%$#&{}"} | {
    "\\": r"\backslash{}",
    "^": r"\wedge{}",
    "~": r"\sim{}",
    "<": r"\lt{}",
    ">": r"\gt{}",
    "`": r"\text{‘}",
}


class Step(NamedTuple):
    """One line of mathematics in LaTeX, without dollar signs, and a few plain words on it."""

    formula: str
    words: str = ""


@dataclass(frozen=True)
class Exposition:
    """What a reader needs in order to follow a case by hand.

    Attributes
    ----------
    model
        The priors and the likelihood, one to a line.
    derivation
        The few lines that lead from the model to its exact posterior and evidence.
    source
        The same model in plain PyMC.
    remark
        A sentence on the source, such as where it comes from. Backticks mark code.
    sampled
        The formulas of the PyMC model that was sampled, if that is not the one in ``source``. A
        report fills them in.
    printed
        The model as its own library prints it: for Bambi, the formula and the priors.
    """

    model: tuple[Step, ...]
    derivation: tuple[Step, ...] = ()
    source: str = ""
    remark: str = ""
    sampled: tuple[Step, ...] = ()
    printed: str = ""


def as_latex(text: str) -> str:
    """Any text, such as a user's name for a variable, as LaTeX that shows it upright and as it is.

    >>> print(as_latex("50% off"))
    \\text{50}\\%\\text{ off}
    """
    pieces = re.split(f"([{re.escape(''.join(_RESERVED))}])", " ".join(text.split()))
    return "".join(_RESERVED.get(piece) or rf"\text{{{piece}}}" for piece in pieces if piece)
