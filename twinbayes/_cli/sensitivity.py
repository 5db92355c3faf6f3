"""``--sensitivity OPTION=VALUES``: the evidence at other values of a prior's options."""

import dataclasses
import math
import typing
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import twinbayes as tb
from twinbayes._cli.problem import PosedProblem, Records, parse_numbers, require_at_most
from twinbayes._records.blocks import Figure
from twinbayes.values import Estimate, InputError

if TYPE_CHECKING:
    from twinbayes._sensitivity.curve import Curve

type Grid = dict[str, list[float] | list[str]]
"""The values to try, by the name of the options' field."""

MAX_SETTINGS = 200
_UNSHOWN = ("log_bayes_factor_se", "method", "warnings")


def parse(texts: Sequence[str], variable: Sequence[str], options: Any) -> Grid:
    """Commas part the values; or semicolons, where a value is itself a list."""
    grid: Grid = {}
    for text in texts:
        option, _, values = text.partition("=")
        name = option.strip().lstrip("-").replace("-", "_")
        if name not in variable or name in grid or not values:
            choices = ", ".join(x.replace("_", "-") for x in variable)
            raise InputError(
                f"--sensitivity is {text!r}; give OPTION=VALUES, once for each OPTION out of "
                f"{choices}."
            )
        if ";" in values and _takes_text(options, name):
            grid[name] = list(dict.fromkeys(x.strip() for x in values.split(";") if x.strip()))
        else:
            numbers = parse_numbers(f"--sensitivity {option}", values.replace(";", ","))
            grid[name] = list(dict.fromkeys(numbers.tolist()))
    require_at_most(len(grid), 2, "options for --sensitivity", "vary two at a time")
    count = math.prod(map(len, grid.values()))
    require_at_most(count, MAX_SETTINGS, "settings for --sensitivity", "give fewer values")
    return grid


def curve(
    grid: Grid,
    options: Any,
    solve: Callable[[Any], PosedProblem],
    solved: PosedProblem,
    interval: float,
) -> "Curve":
    """``solve`` makes a problem of other options, on the data that gave ``solved``."""

    def case(**setting: float | str) -> tb.Case:
        typed = {name: str(x) if _takes_text(options, name) else x for name, x in setting.items()}
        try:
            return solve(dataclasses.replace(options, **typed)).case
        except InputError as error:
            at = ", ".join(f"{name.replace('_', '-')}={x}" for name, x in setting.items())
            lists = "If each value is a list, put semicolons between them: 'prior=1,1;2,2'."
            raise InputError(f"at --sensitivity {at}: {error} {lists}") from None

    null = None
    if solved.bayes_factor:  # the null is a closed form, which no variable option changes
        evidence = solved.case.exact.log_evidence
        value = evidence.value - solved.bayes_factor.log.value
        null = Estimate(value, improper=evidence.improper, data=evidence.data)
    return tb.sensitivity(case, grid, against=null, interval=interval)


def records(found: "Curve | None") -> Records | None:
    """A row for each setting."""
    return None if found is None else found.summary()["rows"]


def shown(found: "Curve | None") -> Records:
    """The settings and their evidences, without the posterior at each."""
    return [
        {key: x for key, x in row.items() if "(" not in key and key not in _UNSHOWN}
        for row in records(found) or ()
    ]


def figure(found: "Curve", number: int, group: str | None) -> Figure:
    """For the report. ``number`` tells one group's file from another's."""
    from twinbayes._records import style

    with style.styled():
        png = style.as_png(found.plot())
    if group is None:
        return Figure(
            "sensitivity.png", "How the evidence and the posterior depend on the prior.", png
        )
    caption = f"How the evidence and the posterior depend on the prior, where {group}."
    return Figure(f"sensitivity-{number}.png", caption, png)


def _takes_text(options: Any, name: str) -> bool:
    kind = typing.get_type_hints(type(options))[name]
    return str in (kind, *typing.get_args(kind))
