"""All the checks of one variable, at several values of its parents."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pytensor.graph.traversal import toposort

from twinbayes._audit import gradients, multivariate, transforms, univariate
from twinbayes._audit.parameters import Subject, describe, in_turn
from twinbayes._audit.rounding import saturated
from twinbayes._normalisation.measure import joint, parts, scalar
from twinbayes._normalisation.measure.conditional import Conditional
from twinbayes._normalisation.measure.observations import (
    CHECKS,
    Observation,
    merged,
    raised,
)
from twinbayes._normalisation.measure.parts import ELEMENTS, Part
from twinbayes._runtime.pymc_internals import FlatRV, HalfFlatRV, PartialObservedRV, SimulatorRV
from twinbayes.values import Array, Point

_SETTINGS, _COSTLY_SETTINGS = 5, 2  # values of the parents at which a variable is tested
_GRADIENT_VALUES = 12
_WEIGHTED = Observation(
    "density", "untested", "has weights that are not counts of repeated data, so it is no density"
)
_NO_GENERATOR = Observation("generator", "none")


class Inspection(NamedTuple):
    """A finding for each of ``CHECKS``, and what they cover."""

    name: str
    observed: bool
    findings: dict[str, Observation]
    scope: str = ""
    skipped: tuple[str, ...] = ()


def untested(name: str, observed: bool, why: Observation) -> Inspection:
    """The row of something whose density cannot be tested at all."""
    return Inspection(
        name, observed, {c: Observation(c, "none") for c in CHECKS} | {"density": why}
    )


def inspect(
    subject: Subject, points: Sequence[Point], level: float, rng: np.random.Generator
) -> Inspection:
    """``level`` is the chance that a right variable fails."""
    whole, observed = subject.whole, subject.data is not None
    if why := _untestable(whole):
        return untested(subject.name, observed, Observation("density", "untested", why))
    settings = in_turn(whole.parents, points, rng)
    lacking = _without_draws(whole, settings, rng)
    try:
        part = _smallest(subject, settings, not lacking, rng)
        weights = whole.weights(settings[-1])
    except Exception as error:
        return untested(subject.name, observed, raised("density", error))

    if np.any(weights % 1 if observed else weights != 1):
        return untested(subject.name, observed, _WEIGHTED)

    varies = whole.parents or part.turns is not None  # else one setting is as good as another
    cheap = part.elementwise and part.variable.size <= 8 * ELEMENTS
    wanted = (_SETTINGS if cheap else _COSTLY_SETTINGS) if varies else 1
    found: dict[str, list[Observation]] = defaultdict(list, generator=[lacking] if lacking else [])
    used = 0
    for index, given in enumerate(settings if varies else settings[-1:]):
        others = [*settings[index + 1 :], *settings[: index + 1]]
        given = part.at(given, used)
        findings = _at(subject, part, given, others, not lacking, level / (2 * wanted), rng)
        for finding in findings:
            found[finding.check].append(finding.at(describe(whole.parents, given)))
        used += any(f.outcome != "untested" for f in findings)
        if used == wanted or any(f.outcome == "fail" for f in findings):
            break

    skipped = [f.detail for f in found["density"] if f.outcome == "untested"]
    if not used and all(why.startswith(scalar.NO_MASS) for why in skipped):
        found["density"] = [Observation("density", "fail", skipped[-1], 0.0, 0.0)]
    elif barring := [f for f in found["density"] if f.detail.startswith(univariate.BARRING)]:
        found["density"] = [f for f in found["density"] if f.outcome == "fail"] or barring
    exists = {"density": True, "generator": True, "transform": subject.mapped is not None}
    for check in CHECKS:
        missed = Observation(check, "untested", f"has a {check} that could not be tested")
        found[check] = found[check] or [missed if exists.get(check) else Observation(check, "none")]
    results = {check: merged(found[check]) for check in CHECKS}
    replaced = tuple(skipped) if results["density"].outcome == "pass" else ()
    return Inspection(subject.name, observed, results, part.scope, replaced)


def _untestable(whole: Conditional) -> str:
    ops = [node.op for node in toposort([whole.rv])]
    if any(isinstance(op, FlatRV | HalfFlatRV) for op in ops):
        return "has a flat density, or one built on it, which is improper"
    if isinstance(ops[-1], SimulatorRV):
        return "is a Simulator, whose log density is random"
    if isinstance(ops[-1], PartialObservedRV):
        return "is part of a multivariate variable with missing values"
    return "" if whole.size else "is empty"


def _without_draws(
    whole: Conditional, settings: Sequence[Point], rng: np.random.Generator
) -> Observation | None:
    """The finding on a generator that is missing, or that works at none of the settings."""
    for given in reversed(settings):
        try:
            shape = whole.draw_one(given, rng).shape
        except NotImplementedError:
            return _NO_GENERATOR
        except Exception as error:
            fault = raised("generator", error).detail
        else:
            if np.prod(shape) == whole.size:
                return None
            fault = f"gives shape {shape}, not {whole.shape}"
    return Observation("generator", "untested", f"has a generator that {fault}")


def _at(
    subject: Subject,
    part: Part,
    given: Point,
    others: Sequence[Point],
    generates: bool,
    level: float,
    rng: np.random.Generator,
) -> list[Observation]:
    """All the findings at one setting."""
    variable, mapped, whole = part.variable, subject.mapped, subject.whole
    example = given[subject.name] if subject.data is None else subject.data

    def own(values: Array) -> Array:
        return part.share(values, given)

    def distribution() -> list[Observation]:
        if variable.size > (parts if part.elementwise else joint).MOST_ELEMENTS:
            return [parts.TOO_LARGE]
        if not part.elementwise:
            transform = mapped.transform if mapped and not mapped.orders else None
            start = None if generates else own(example)
            return multivariate.inspect(variable, given, transform, start, level, rng)
        known = scalar.Known(subject.data, mapped.limits(given) if mapped else None)
        return [
            replace(finding, detail=scalar.OUT_OF_REACH)
            if finding.detail.startswith(scalar.NO_MASS) and saturated(variable, given, others)
            else finding
            for finding in univariate.inspect(part, given, known, generates, level, rng)
        ]

    def gradient(of: Conditional, share: Callable[[Array], Array]) -> list[Observation]:
        count = _GRADIENT_VALUES if of.size <= ELEMENTS else 2
        values = [*of.draw(given, count, rng)] if generates else []
        values += [share(others[0][subject.name]), share(example)]
        values = [np.asarray(value) for value in values]
        return [gradients.inspect(of, given, others, values, free=subject.data is None)]

    found = _guarded("density", distribution)
    if all(finding.outcome == "untested" for finding in found) and not _has_mass(
        whole, given, example
    ):
        return found
    if mapped:
        found += _guarded(
            "transform", lambda: [transforms.inspect(mapped, given, example, generates, rng)]
        )
    checked = _guarded("gradient", lambda: gradient(variable, own))
    if variable is not whole and checked[0].outcome == "fail":
        # Taking members out can keep PyTensor from stabilising an expression.
        checked = _guarded("gradient", lambda: gradient(whole, np.asarray))
    return found + checked


def _smallest(
    subject: Subject, settings: Sequence[Point], generates: bool, rng: np.random.Generator
) -> Part:
    whole, given = subject.whole, settings[-1]
    values = [setting[subject.name] for setting in settings[-2:]]
    if generates:
        if series := parts.first_steps(whole, given, rng):
            return series
        with suppress(Exception):
            values = [whole.draw_one(given, rng) for _ in range(2)]
    data = [] if subject.data is None else [subject.data]
    return parts.smallest(whole, given, [*values, *data], _SETTINGS, rng)


def _has_mass(whole: Conditional, given: Point, example: Array) -> bool:
    with suppress(Exception):
        return bool(np.isfinite(whole.log_density(given, example[None])).all())
    return False


def _guarded(check: str, test: Callable[[], list[Observation]]) -> list[Observation]:
    """The variable's own code may raise, at these parameters or at all."""
    try:
        return test()
    except Exception as error:
        return [raised(check, error)]
