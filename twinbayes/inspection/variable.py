"""All the checks of one variable, at several values of its parents."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.traversal import toposort

from twinbayes.inspection import gradients, members, multivariate, transforms, univariate
from twinbayes.inspection.conditional import Conditional
from twinbayes.inspection.findings import CHECKS, Finding, merged, raised
from twinbayes.inspection.parameters import Subject, describe
from twinbayes.runtime.pymc_internals import FlatRV, HalfFlatRV, PartialObservedRV, SimulatorRV
from twinbayes.values import Array, Point

_SETTINGS, _COSTLY_SETTINGS = 5, 2  # values of the parents at which a variable is tested
_ELEMENTS = 16  # of a long variable, at each setting
_MOST_ELEMENTS = 4096  # of one that cannot be taken apart
_GRADIENT_VALUES = 12
_MEMBERS = " members"  # the input that picks them; the space keeps it apart from a user's names


class Inspection(NamedTuple):
    """A finding for each of ``CHECKS``, and what they cover."""

    name: str
    observed: bool
    findings: dict[str, Finding]
    scope: str = ""
    skipped: tuple[str, ...] = ()


class _Part(NamedTuple):
    """What is tested in the variable's place. ``taken`` is 0 unless it is some of the members."""

    variable: Conditional
    elementwise: bool
    taken: int = 0
    batch: tuple[int, ...] = ()
    scope: str = ""


def untested(name: str, observed: bool, why: Finding) -> Inspection:
    """The row of something whose density cannot be tested at all."""
    return Inspection(name, observed, {c: Finding(c, "none") for c in CHECKS} | {"density": why})


def inspect(
    subject: Subject, settings: Sequence[Point], level: float, rng: np.random.Generator
) -> Inspection:
    """``level`` is the chance that a right variable fails."""
    whole, observed = subject.whole, subject.data is not None
    if why := _untestable(whole):
        return untested(subject.name, observed, Finding("density", "untested", why))
    generates = _has_generator(whole, settings[-1], rng)
    try:
        part = _part(subject, settings, generates, rng)
    except Exception as error:
        return untested(subject.name, observed, raised("density", error))

    cheap = part.elementwise and part.variable.size <= 8 * _ELEMENTS
    wanted = (_SETTINGS if cheap else _COSTLY_SETTINGS) if whole.parents or part.taken else 1
    found: dict[str, list[Finding]] = defaultdict(list)
    skipped, used = [], 0
    # Without parents one setting is as good as another.
    for index, given in enumerate(settings if whole.parents or part.taken else settings[-1:]):
        other = settings[(index + 1) % len(settings)]
        findings = _at(subject, part, given, other, generates, level / (2 * wanted), rng)
        for finding in findings:
            found[finding.check].append(finding.at(describe(whole.parents, given)))
        if all(f.outcome == "untested" for f in findings):
            skipped.append(found["density"][-1].detail)
        elif (used := used + 1) == wanted or any(f.outcome == "fail" for f in findings):
            break
    if not used and all(why.startswith(univariate.NO_MASS) for why in skipped):
        found["density"] = [Finding("density", "fail", skipped[-1], 0.0, 0.0)]

    exists = {"density": True, "generator": generates, "transform": subject.mapped is not None}
    for check in CHECKS:
        missed = Finding(check, "untested", f"has a {check} that could not be tested")
        found[check] = found[check] or [missed if exists.get(check) else Finding(check, "none")]
    results = {check: merged(found[check]) for check in CHECKS}
    return Inspection(subject.name, observed, results, part.scope, tuple(skipped) if used else ())


def _untestable(whole: Conditional) -> str:
    ops = [node.op for node in toposort([whole.rv])]
    if any(isinstance(op, FlatRV | HalfFlatRV) for op in ops):
        return "has a flat density, or one built on it, which is improper"
    if isinstance(ops[-1], SimulatorRV):
        return "is a Simulator, whose log density is random"
    if isinstance(ops[-1], PartialObservedRV):
        return "is part of a multivariate variable with missing values"
    return "" if whole.size else "is empty"


def _has_generator(whole: Conditional, given: Point, rng: np.random.Generator) -> bool:
    try:
        whole.draw_one(given, rng)
    except Exception as error:  # any other error is reported where the draws are tested
        return not isinstance(error, NotImplementedError)
    return True


def _part(
    subject: Subject, settings: Sequence[Point], generates: bool, rng: np.random.Generator
) -> _Part:
    """The smallest variable that stands for the whole one."""
    whole, given = subject.whole, settings[-1]
    first, second = (setting[subject.name] for setting in settings[-2:])
    if generates:
        with suppress(Exception):
            first, second = (np.array(whole.draw_one(given, rng)) for _ in range(2))
    terms = whole.log_density(given, first[None])[0]
    support = whole.rv.owner.op.ndim_supp if hasattr(whole.rv.owner.op, "ndim_supp") else 0
    elementwise = whole.size == 1 or (
        terms.size == whole.size and _separable(whole, given, first, second + (first == second))
    )
    with suppress(Exception):
        if generates and (series := members.shortened(whole.rv)) is not None:
            shape = whole.like(series, ()).draw_one(given, rng).shape
            if shape != whole.shape:
                scope = f"its first {shape[-support]} steps"
                return _Part(whole.like(series, shape), False, scope=scope)

    batch = whole.shape[: len(whole.shape) - support]
    total, count = int(np.prod(batch)), _ELEMENTS if elementwise else 1
    if total > count:
        with suppress(Exception):  # then the variable is tested whole
            index = pt.tensor(_MEMBERS, shape=(count,), dtype="int64")
            shape = (count, *whole.shape[len(batch) :])
            few = whole.like(members.select(whole.rv, batch, index), shape, index)
            if _stands_for(few, given, first.reshape(total, *shape[1:]), terms, rng):
                scope = f"{count} of its {total:,} members at a time"
                return _Part(few, few.size == count, count, batch, scope)
    return _Part(whole, elementwise)


def _separable(whole: Conditional, given: Point, first: Array, second: Array) -> bool:
    """Whether each term of the log density stays put while the other elements change."""
    place = np.arange(whole.size)
    kept = np.array(
        [(place >> bit) % 2 == side for bit in (0, whole.size.bit_length() - 1) for side in (0, 1)]
    )
    terms = whole.log_density(given, np.where(kept, first.ravel(), second.ravel()))
    original = whole.log_density(given, first[None])
    return bool(np.isclose(terms, original, rtol=1e-9, atol=1e-12)[kept].all())


def _stands_for(
    few: Conditional, given: Point, values: Array, terms: Array, rng: np.random.Generator
) -> bool:
    """Whether the members have the log densities that they have in the whole variable."""

    def of(chosen: Array) -> Array:
        return few.log_density({**given, _MEMBERS: chosen}, values[chosen][None])[0]

    if terms.size == len(values):
        chosen = rng.choice(len(values), few.shape[0], replace=False)
        return np.allclose(of(chosen), terms[chosen], rtol=1e-6)
    each = (of(np.array([member])).sum() for member in range(len(values)))  # a logp that sums
    return len(values) <= 4 * _MOST_ELEMENTS and bool(np.isclose(sum(each), terms.sum(), rtol=1e-9))


def _at(
    subject: Subject,
    part: _Part,
    given: Point,
    other: Point,
    generates: bool,
    level: float,
    rng: np.random.Generator,
) -> list[Finding]:
    """All the findings at one setting."""
    variable, mapped, whole = part.variable, subject.mapped, subject.whole
    example = given[subject.name] if subject.data is None else subject.data
    chosen = _choose(subject, part, given, generates, rng)
    given = {**given, _MEMBERS: chosen}

    def own(values: Array) -> Array:
        """The part's share of an array of the whole variable's shape."""
        if part.taken:
            return values.reshape(-1, *variable.shape[1:])[chosen]
        return values[tuple(map(slice, variable.shape))]

    def distribution() -> list[Finding]:
        if variable.size > (_MOST_ELEMENTS if part.elementwise else multivariate.MOST_ELEMENTS):
            return [Finding("density", "untested", "is too large, and could not be taken apart")]
        if not part.elementwise:
            transform = mapped.transform if mapped and not mapped.orders else None
            start = None if generates else own(example)
            return multivariate.inspect(variable, given, transform, start, level, rng)
        limits = mapped.limits(given) if mapped else None
        limits = limits[:, chosen] if part.taken and limits is not None else limits
        context = univariate.Context(subject.data, limits, generates)
        return univariate.inspect(variable, given, context, level, rng)

    def gradient(of: Conditional, share: Callable[[Array], Array]) -> list[Finding]:
        count = _GRADIENT_VALUES if of.size <= _ELEMENTS else 2
        values = [share(example), share(other[subject.name])]
        if generates:
            values = [*of.draw(given, count, rng), *values[: subject.data is not None]]
        values = [np.asarray(value) for value in values]
        return [gradients.inspect(of, given, other, values, free=subject.data is None)]

    found = _guarded("density", distribution)
    if all(finding.outcome == "untested" for finding in found) and not _has_mass(
        whole, given, example
    ):
        return found
    if mapped:
        found += _guarded(
            "transform", lambda: [transforms.inspect(mapped, given, example, generates, rng)]
        )
    slopes = _guarded("gradient", lambda: gradient(variable, own))
    if variable is not whole and slopes[0].outcome == "fail":
        # Taking members out can keep PyTensor from stabilising an expression.
        slopes = _guarded("gradient", lambda: gradient(whole, np.asarray))
    return found + slopes


def _has_mass(whole: Conditional, given: Point, example: Array) -> bool:
    with suppress(Exception):
        return bool(np.isfinite(whole.log_density(given, example[None])).all())
    return False


def _choose(
    subject: Subject, part: _Part, given: Point, generates: bool, rng: np.random.Generator
) -> Array:
    """Members at random, with those whose data or draws are the extremes."""
    chosen = rng.permutation(int(np.prod(part.batch)))
    if part.taken > 1:
        samples = [] if subject.data is None else [subject.data]
        with suppress(Exception):
            samples += [subject.whole.draw_one(given, rng)] if generates else []
        ends = [extreme(sample) for sample in samples for extreme in (np.argmin, np.argmax)]
        chosen = np.array(list(dict.fromkeys([*ends, *chosen[: part.taken]])))
    return np.sort(chosen[: part.taken])


def _guarded(check: str, test: Callable[[], list[Finding]]) -> list[Finding]:
    """The variable's own code may raise, at these parameters or at all."""
    try:
        return test()
    except Exception as error:
        return [raised(check, error)]
