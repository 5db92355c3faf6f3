"""The values of the parents at which each variable is tested: draws from the prior."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pytensor.graph import Variable

from twinbayes.density import compile_density, interpret
from twinbayes.inspection.conditional import Conditional
from twinbayes.inspection.transforms import Mapped
from twinbayes.values import Array, Point

_DRAWS, _NEAR_START = 10, 2
_ATTEMPTS = 8
# Vague priors mostly give values at which double precision fails, which is no fault of a density.
_ORDINARY = (1e-12, 1e12)


class Subject(NamedTuple):
    """One of the model's variables. ``data`` is None unless it is observed."""

    name: str
    whole: Conditional
    mapped: Mapped | None
    data: Array | None


def prepare(model: pm.Model, rng: np.random.Generator) -> tuple[list[Subject], list[Point]]:
    """The model's variables, and values for all of them: first from the prior, then near the start.

    A variable that has no generator, or none that gives ordinary values, keeps a jittered starting
    value if it is free, and its data if it is observed.
    """
    observed = model.observed_RVs
    values = interpret([], [model.rvs_to_values[rv] for rv in observed])() if observed else []
    data = {rv.name: np.asarray(x, rv.dtype) for rv, x in zip(observed, values, strict=True)}
    points = [start | data for start in _starts(model, _DRAWS + _NEAR_START, rng)]
    stand_ins = {rv: rv.type(name=rv.name) for rv in model.basic_RVs}

    subjects = []
    for rv in model.basic_RVs:
        others = {x: new for x, new in stand_ins.items() if x is not rv}
        whole = Conditional(rv, points[0][rv.name].shape, others)
        transform = model.rvs_to_transforms.get(rv)
        mapped = None if transform is None else Mapped(whole, transform)
        subjects.append(Subject(rv.name, whole, mapped, data.get(rv.name)))

    needed = {parent.name for subject in subjects for parent in subject.whole.parents}
    for subject in _parents_first(model, subjects):
        for point in points[:_DRAWS] if subject.name in needed else ():
            with suppress(Exception):  # a failing generator is reported with its own variable
                point[subject.name] = next(_ordinary_draws(subject, point, rng))
    return subjects, points


def describe(parents: Sequence[Variable], given: Point, most: int = 4) -> str:
    """Such as "s = 0.9, w = [0.31, -1.2, 0.5, …]"."""

    def text(value: Any) -> str:
        numbers = [f"{x:.3g}" for x in np.ravel(value)[:3]] + ["…"] * (np.size(value) > 3)
        return f"[{', '.join(numbers)}]" if np.ndim(value) else numbers[0]

    shown = [f"{x.name} = {text(given[x.name])}" for x in parents[:most]]
    return ", ".join(shown + ["…"] * (len(parents) > most))


def _starts(model: pm.Model, count: int, rng: np.random.Generator) -> list[dict[str, Array]]:
    if not model.free_RVs:
        return [{} for _ in range(count)]
    density = compile_density(model)
    rows = np.stack([density.initial_point(rng) for _ in range(count)])
    values = density.constrain(rows, deterministics=False)
    return [
        {rv.name: np.asarray(values[rv.name][i], rv.dtype) for rv in model.free_RVs}
        for i in range(count)
    ]


def _parents_first(model: pm.Model, subjects: list[Subject]) -> list[Subject]:
    """A variable can depend only on those that were declared before it."""
    declared = list(model.named_vars)
    return sorted(subjects, key=lambda subject: declared.index(subject.name))


def _ordinary_draws(subject: Subject, given: Point, rng: np.random.Generator) -> Iterator[Array]:
    """Draws of ordinary size that the variable's transform can reach."""
    mapped = subject.mapped
    for _ in range(_ATTEMPTS):
        value = np.array(subject.whole.draw_one(given, rng))
        if mapped and mapped.orders:
            value = np.sort(value, axis=-1)
        size = np.abs(value[value != 0])
        ordinary = np.all((size > _ORDINARY[0]) & (size < _ORDINARY[1]))
        if ordinary and (not mapped or np.isfinite(mapped.forward(given, value[None])).all()):
            yield value
