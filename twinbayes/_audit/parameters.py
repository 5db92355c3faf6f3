"""The values of the parents at which each variable is tested: draws from the prior."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from twinbayes._audit.transforms import Mapped
from twinbayes._normalisation.measure.conditional import Conditional
from twinbayes._normalisation.measure.spread import spread_rows
from twinbayes._pymc import graphs
from twinbayes._runtime.pymc_internals import MinibatchOp, support_point
from twinbayes.values import Array, InputError, Point

_DRAWS, _TRIED, _NEAR_START = 32, 10, 2  # chosen by judgement, for their cost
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
    values = (
        graphs.interpret([], [model.rvs_to_values[rv] for rv in observed])() if observed else []
    )
    data = {rv.name: np.asarray(x, rv.dtype) for rv, x in zip(observed, values, strict=True)}
    stand_ins = {rv: rv.type(name=rv.name) for rv in model.basic_RVs}
    declared = list(model.named_vars)  # a variable depends only on those declared before it
    points: list[dict[str, Array]] = [dict(data) for _ in range(_DRAWS + _NEAR_START)]
    parents = set(ancestors([x for rv in model.basic_RVs for x in rv.owner.inputs]))

    subjects = []
    for rv in sorted(model.basic_RVs, key=lambda rv: declared.index(rv.name)):
        _require_all_rows(rv)
        others = {x: new for x, new in stand_ins.items() if x is not rv}
        if rv.name in data:
            subject = Subject(
                rv.name, Conditional(rv, data[rv.name].shape, others), None, data[rv.name]
            )
        else:
            start = _start(model, Conditional(rv, (), others), rv, points[-1])
            whole, transform = Conditional(rv, start.shape, others), model.rvs_to_transforms[rv]
            subject = Subject(rv.name, whole, transform and Mapped(whole, transform), None)
        for point in points[:_DRAWS] if rv in parents or rv.name not in data else ():
            with suppress(Exception):  # a failing generator is reported with its own variable
                point[rv.name] = next(_ordinary_draws(subject, point, rng))
        for point in points:
            if rv.name not in point:
                point[rv.name] = _jittered(subject, start, point, rng)
        subjects.append(subject)
    return subjects, list(points)


def in_turn(
    parents: Sequence[Variable], points: Sequence[Point], rng: np.random.Generator
) -> list[Point]:
    """Some of the prior's draws, the first few spanning the parents' ranges; then the others.

    A slip may lie in one branch of a ``logp``, such as that for a negative shape.
    """
    values = [np.array([point[x.name] for point in points[:_DRAWS]]) for x in parents]
    return [*(points[i] for i in spread_rows(values, _DRAWS, _TRIED, rng)), *points[_DRAWS:]]


def describe(parents: Sequence[Variable], given: Point, most: int = 4) -> str:
    """Such as "s = 0.9, w = [0.31, -1.2, 0.5, …]"."""

    def text(value: Any) -> str:
        numbers = [f"{x:.3g}" for x in np.ravel(value)[:3]] + ["…"] * (np.size(value) > 3)
        return f"[{', '.join(numbers)}]" if np.ndim(value) else numbers[0]

    shown = [f"{x.name} = {text(given[x.name])}" for x in parents[:most]]
    return ", ".join(shown + ["…"] * (len(parents) > most))


def _require_all_rows(rv: Variable) -> None:
    if any(x.owner and isinstance(x.owner.op, MinibatchOp) for x in ancestors([rv])):
        raise InputError("The model has a pm.Minibatch, so its density is random; use all rows.")


def _start(model: pm.Model, variable: Conditional, rv: Variable, given: Point) -> Array:
    """PyMC's support point, or the ``initval``. Failing both, zeros of the variable's shape."""

    def build() -> tuple[list[Variable], list[Variable]]:
        try:
            return [], [support_point(variable.rv)]
        except NotImplementedError:
            return [], [graphs.stabilise(pt.zeros(variable.rv.shape))]

    start = np.array(variable.function("start", build)(given)[0], rv.dtype)
    if np.asarray(initval := model.rvs_to_initial_values.get(rv)).dtype.kind in "iuf":
        start[...] = initval
    return start


def _jittered(subject: Subject, start: Array, given: Point, rng: np.random.Generator) -> Array:
    """A value near the start, of positive density if one is found."""
    whole, mapped = subject.whole, subject.mapped
    with suppress(Exception):  # whatever raises is reported with its own variable
        centre = mapped.forward(given, start[None])[0] if mapped else start
        centre = np.where(np.isfinite(centre), centre, 0)
        for spread in np.geomspace(1, 100, _ATTEMPTS)[: 0 if whole.discrete else None]:
            point = centre + rng.uniform(-spread, spread, centre.shape)
            value = np.asarray(mapped.backward(given, point)[0] if mapped else point, start.dtype)
            if np.isfinite(whole.log_density(given, value[None])).all():
                return value
    return start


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
