"""The number game, on one of our spaces or on hypotheses typed in."""

import re

import numpy as np

from twinbayes import cases
from twinbayes._cli.conjugate_options import NumberGameOptions
from twinbayes._cli.problem import Notes, PosedProblem, Records, refuse, require_at_most
from twinbayes._cli.reader import Groups, Reader
from twinbayes.values import Array, InputError

MAX_NUMBER = 100_000
_SPAN = re.compile(r"\s*(\d{1,18})\s*(?:-\s*(\d{1,18})\s*)?")
_PREDICTED = 10


def read(options: NumberGameOptions, reader: Reader) -> Groups[list[int]]:
    """The examples."""
    return reader.typed(options.examples or [])


def number_game(options: NumberGameOptions, examples: list[int], notes: Notes) -> PosedProblem:
    """Its predictions are the other numbers that most probably belong to the set."""
    space: str | dict[str, Array] = options.space or "classic"
    if options.hypothesis:
        refuse(options, ["space"], "so is --hypothesis")
        space = dict(map(_hypothesis, options.hypothesis))
        if len(space) < len(options.hypothesis):
            raise InputError("Two of --hypothesis have one name; give each its own.")
    case = cases.number_game(examples, space=space)

    def predictions(interval: float) -> Records:
        assert case.exact.predictive
        chances = dict(enumerate(case.exact.predictive(), 1))
        others = sorted(chances.keys() - set(examples), key=lambda x: (-chances[x].round(12), x))
        return [{"number": x, "probability": chances[x]} for x in others[:_PREDICTED] if chances[x]]

    return PosedProblem(case, notes, predictions, "Other likely members")


def _hypothesis(text: str) -> tuple[str, Array]:
    name, _, members = text.rpartition("=")
    spans = []
    for item in members.split(","):
        found = _SPAN.fullmatch(item)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (1, 0)
        if not name.strip() or first > last:
            raise InputError(f"--hypothesis is {text!r}; give one like teens=13-19,30.")
        require_at_most(last, MAX_NUMBER, "numbers", "keep each hypothesis within that")
        spans.append(np.arange(first, last + 1))
    return name.strip(), np.unique(np.concatenate(spans))
