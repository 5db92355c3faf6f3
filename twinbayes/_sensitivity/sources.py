"""Where a curve's rows come from: exact references, or PyMC models. Only the latter load PyMC."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from twinbayes._sensitivity import rows
from twinbayes._sensitivity.comparisons import Hypothesis, Rival
from twinbayes._sensitivity.grid import SettingGrid
from twinbayes._sensitivity.rows import Request, Row
from twinbayes.cases.case import Case
from twinbayes.values import InputError, Reference


class Task(NamedTuple):
    """What the user asked for. ``report`` shows progress."""

    grid: SettingGrid
    request: Request
    against: Rival
    rng: np.random.Generator
    report: Callable[..., None]
    potentials: Mapping[str, str] | None
    hypothesis: Hypothesis | None


def solve(model: Any, task: Task, idata: Any, improper: str | Iterable[str]) -> list[Row]:
    """A row for each of the grid's settings."""
    if isinstance(model, Case):
        raise InputError(
            "model is a Case, whose prior is fixed; give a function that builds it, such as "
            "lambda a: tb.cases.coin(2, 8, prior=(a, a))."
        )
    # A pm.Model is not callable, and nor is a Bambi model.
    if not callable(model):
        from twinbayes._sensitivity.pymc_models import vary_data

        return vary_data(model, task, idata, improper)
    if idata is not None:
        raise InputError("idata belongs to one model; give that model, or leave idata out.")
    return _of_function(model, task, improper)


def _of_function(build: Callable[..., Any], task: Task, improper: str | Iterable[str]) -> list[Row]:
    _require_arguments(build, task.grid.names)
    found: dict[int, Row] = {}
    models: dict[int, tuple[Any, str | Iterable[str]]] = {}
    for i, setting in enumerate(task.grid.settings):
        task.report("building", done=i / len(task.grid.settings))
        match built := build(**setting):
            case Case() if built.reference is None or task.hypothesis is not None:
                models[i] = built.model, built.improper
            case Case():
                labels = {name: [x, x] for name, x in built.labels.items()}
                found[i] = rows.of_reference(built.exact, labels, task.request)
            case Reference() if task.hypothesis is None:
                found[i] = rows.of_reference(built, {}, task.request)
            case _:
                models[i] = built, improper
    if models:
        from twinbayes._sensitivity.pymc_models import vary_models

        found |= vary_models(models, task)
    return [found[i] for i in sorted(found)]


def _require_arguments(build: Callable[..., Any], names: list[str]) -> None:
    try:
        inspect.signature(build).bind(**dict.fromkeys(names))
    except TypeError as error:
        raise InputError(
            f"The function cannot be called with {' and '.join(names)} by name: {error}."
        ) from None
