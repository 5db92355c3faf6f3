"""A model as a report sets it out: in mathematics, in PyMC, and solved."""

from dataclasses import dataclass
from typing import NamedTuple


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
    """

    model: tuple[Step, ...]
    derivation: tuple[Step, ...] = ()
    source: str = ""
    remark: str = ""
