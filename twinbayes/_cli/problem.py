"""What a family makes of its options, and how the options' text is parsed."""

import csv
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from twinbayes._records.escaping import printable
from twinbayes.cases.case import Case
from twinbayes.values import Array, Estimate, InputError

type Records = list[dict[str, Any]]


@dataclass
class Notes:
    """What the user did not say: how files were read, and the value of each option left out."""

    sentences: list[str] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)
    baselines: dict[str, str] = field(default_factory=dict)

    def unless[T](self, given: T | None, option: str, value: T, why: str) -> T:
        """What was ``given``, or else a default."""
        return self.default(option, value, why) if given is None else given

    def default[T](self, option: str, value: T, why: str) -> T:
        """Record a default, and return it."""
        array = np.asarray(value)
        rows = array.reshape(-1, array.shape[-1] if array.ndim else 1)
        style = "" if isinstance(value, str) else ".4g"
        shown = ";".join(",".join(f"{x:{style}}" for x in row) for row in rows[:12, :12])
        shown = f" {shown}" if array.size <= 12 else ""
        self.sentences.append(f"Default {option}{shown}: {why}.")
        self.defaults[option] = array.tolist()
        return value


class BayesFactor(NamedTuple):
    """The log Bayes factor of a problem's model, and what it is against."""

    log: Estimate
    against: str


@dataclass(frozen=True)
class PosedProblem:
    """``predictions`` takes the probability inside an interval, and gives a table's rows."""

    case: Case
    notes: Notes
    predictions: Callable[[float], Records] | None = None
    predicted: str = "Predictions"
    bayes_factor: BayesFactor | None = None
    inclusion: Records | None = None


def progress(message: str) -> None:
    """Say what is going on, apart from the answer."""
    print(printable(message), file=sys.stderr, flush=True)


def parse_numbers(option: str, text: str, count: int | None = None) -> Array:
    """One number, or with commas a list of them."""
    try:
        values = np.array([float(item) for item in re.split(r"\s*,\s*|\s+", text.strip())])
    except ValueError:
        values = np.array([np.nan])
    if not np.isfinite(values).all() or count not in (None, values.size):
        wanted = f"{count} numbers with a comma between" if count else "numbers with commas between"
        raise InputError(f"{option} is {text!r}; give {wanted}, and . as the decimal mark.")
    return values


def parse_intercept(text: str) -> str | Array | None:
    """``--intercept``, as the regressions in ``tb.cases`` take it."""
    named = {"flat": "flat", "none": None}
    try:
        return named[text.lower()] if text.lower() in named else parse_numbers("", text, 2)
    except InputError:
        raise InputError(f"--intercept is {text!r}; give flat, none, or MEAN,SD.") from None


def one_or_each(option: str, text: str, size: int, per: str) -> Array:
    """``size`` numbers, from one for all or one for each."""
    values = parse_numbers(option, text)
    if values.size not in (1, size):
        raise InputError(
            f"{option} has {values.size} numbers; give one, or {size}: one for each {per}."
        )
    return np.resize(values, size)


def split(texts: Sequence[str] | None) -> list[str]:
    """The items of a repeatable option, parted by commas that are not in quotes."""
    lines = (" ".join(text.split()) for text in texts or ())
    rows = (next(csv.reader([line], skipinitialspace=True)) for line in lines)
    return [item.strip() for row in rows for item in row if item.strip()]


def require_at_most(count: int, limit: int, what: str, mend: str) -> None:
    """Refuse what would take too long or not fit in memory, before starting on it."""
    if count > limit:
        raise InputError(f"{count:,} {what} are more than the limit of {limit:,}; {mend}.")


def refuse(options: Any, names: Sequence[str], why: str) -> None:
    """An option that would have no effect is a mistake."""
    for name in names:
        if getattr(options, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} is given, but {why}; leave it out.")
