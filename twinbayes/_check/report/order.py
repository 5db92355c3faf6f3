"""The order in which a reader meets a result's elements: the main ones, then the worst."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from twinbayes._verdict.table import TableRow
from twinbayes.values import InputError

if TYPE_CHECKING:
    from twinbayes._check.result import Result

AT_A_GLANCE = 12  # elements; so many fit one picture, and need no sorting
_MOST_LEADING = 8  # unless they were named, so that the picture has room for the worst others


class Order(NamedTuple):
    """The names of the elements that lead and of the rest, and each one's rows of the table."""

    leading: list[str]
    rest: list[str]
    worst: list[str]  # of both
    rows: dict[str, list[TableRow]]


def order_of(result: "Result") -> Order:
    """A variable that only repeats others is left out, unless it is asked for or found at fault."""
    rows, elements = _by_element(result)
    errors = {name: max(_error(row) for row in own) for name, own in rows.items()}
    element_of = {row.variable: name for name, own in rows.items() for row in own}
    named = [element_of.get(name, name) for name in result.worst]
    ranked = dict.fromkeys([*named, *sorted(errors, key=errors.__getitem__, reverse=True)])
    rank = {name: place for place, name in enumerate(ranked)}
    shown = {variable: own for variable, own in elements.items() if variable not in result.repeated}
    leading: list[str] = []
    for name in result.leading or _smallest(shown):
        own = elements.get(name, [name] * (name in rows))
        leading += own if len(own) <= AT_A_GLANCE else sorted(own, key=rank.__getitem__)
    kept = {*leading, *(name for own in shown.values() for name in own)}
    kept |= {name for name in named if name in rows and name in result.reason}
    worst, first = [name for name in ranked if name in kept], dict.fromkeys(leading)
    return Order(list(first), [name for name in worst if name not in first], worst, rows)


def checked_names(result: "Result", var_names: str | Iterable[str]) -> tuple[str, ...]:
    """Each is a variable that was judged, or one element of it."""
    several = isinstance(var_names, Iterable) and not isinstance(var_names, str)
    names = tuple(var_names) if several else (str(var_names),)
    rows, elements = _by_element(result)
    for name in names:
        if not isinstance(name, str) or (name not in elements and name not in rows):
            raise InputError(
                f"var_names holds {name!r}; give names from {list(elements)}, or their elements "
                "as result.table names them."
            )
    return names


def _smallest(elements: dict[str, list[str]]) -> list[str]:
    """A hierarchy's population-level parameters are its small variables, and its groups' large."""
    if sum(map(len, elements.values())) <= AT_A_GLANCE:
        return list(elements)
    chosen, count = set(), 0
    for variable in sorted(elements, key=lambda name: len(elements[name])):
        if (count := count + len(elements[variable])) <= _MOST_LEADING:
            chosen.add(variable)
    return [variable for variable in elements if variable in chosen]


def _by_element(result: "Result") -> tuple[dict[str, list[TableRow]], dict[str, list[str]]]:
    """The rows of each element, and the elements of each variable, in the model's order."""
    rows, elements = defaultdict[str, list[TableRow]](list), defaultdict[str, list[str]](list)
    variables = set(result.variables)
    for row in result.rows:
        name, variable = row.variable, _variable_of(row.variable, variables)
        if row.statistic == "probability":  # "k = 3", or "k[a] = 3"
            name = name[: name.rindex("] = ") + 1] if name.startswith(f"{variable}[") else variable
        if name not in rows:
            elements[variable].append(name)
        rows[name].append(row)
    return dict(rows), dict(elements)


def _variable_of(name: str, variables: Collection[str]) -> str:
    """A variable's own name may hold a bracket too, so the longest that fits is taken."""
    heads = [name[: end.start()] for end in re.finditer(r"\[| = |\Z", name)]
    return next((head for head in reversed(heads) if head in variables), name)


def _error(row: TableRow) -> float:
    return -1.0 if math.isnan(row.z) else abs(row.z)
