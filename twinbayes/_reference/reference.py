"""``reference``: the posterior and evidence of any PyMC model, from weighted points."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from twinbayes import _normalisation as normalisation
from twinbayes._pymc import Density, compile_density
from twinbayes._pymc.content import content_of
from twinbayes._pymc.conversion import as_pymc
from twinbayes._pymc.copies import private_copy
from twinbayes._pymc.model_record import record_of
from twinbayes._reference import joint
from twinbayes._reference.importance import Integral, integrate
from twinbayes._runtime.progress import reporter
from twinbayes._runtime.quiet import quiet
from twinbayes._runtime.threads import one_thread
from twinbayes.values import Array, Estimate, InputError, Reference, Seed, validate
from twinbayes.values.findings import Finding, annotate
from twinbayes.values.marginals import Steps
from twinbayes.values.resampling import Resampler

MOST_PARAMETERS = 2000
MOST_DISCRETE = 16  # each about halves the share of the points that are effective
MOST_DERIVED = 10_000  # elements of Deterministics


def reference(
    model: Any,
    improper: str | Iterable[str] = (),
    seed: Seed = None,
    *,
    potentials: Mapping[str, str] | None = None,
    progress: bool = True,
) -> Reference:
    """The posterior and the evidence of a model, with their errors, from its density alone.

    Weighted Sobol points give every element's marginal, to a standard error of 0.003 in its CDF.
    A short pilot run and a search for modes place the points, and only their weights make the
    answer. It judges a sampler or a parametrisation. It cannot find that the model is wrong.

    Parameters
    ----------
    model
        A PyMC or Bambi model of up to 2,000 parameters, of which up to 16 may be discrete.
    improper
        The variables with a flat prior, which the evidence is to count as density 1. If one is
        left out, the posterior is still given, and the evidence is NaN.
    seed
        Fixes the result.
    potentials
        The role of each Potential, by name: ``"prior"``, which is renormalised, or
        ``"likelihood"``. If one is left out, the evidence is not reliable.
    progress
        Whether to say on the standard error stream how long work is getting on.

    Returns
    -------
    Reference
        Read ``reliable`` before you use it; if that is false, ``doubts`` says why.

    Raises
    ------
    InputError
        If the model is too large, or a variable has no density to integrate.

    Examples
    --------
    >>> found = tb.reference(tb.cases.coin(2, 8).model, seed=1)
    >>> found.reliable, round(found.log_evidence.value, 2), round(float(found.mean["theta"]), 2)
    (True, -2.4, 0.25)
    """
    rng = validate.generator(seed)
    given, model = model, private_copy(as_pymc(model)[0])
    declared = normalisation.admit(model, improper, potentials, withhold=True)
    density = compile_density(model)
    _require_size(density)
    with quiet(), one_thread():
        shapes, notes = _shapes(density)
        integral = integrate(density, shapes, rng, reporter("Reference", enabled=progress))
        notes += [
            Finding(f"{name} got no marginal, as it is sometimes NaN or infinite.", harmless=True)
            for name in shapes
            if name not in integral.marginals
        ]
        evidence = normalisation.correct(
            annotate(integral.estimate, notes), density, integral.drawn, declared, rng
        )
        return replace(_assembled(integral, evidence), model_record=record_of(model, given))


def weighted_evidence(
    density: Density,
    declared: normalisation.Declared,
    rng: np.random.Generator,
    *,
    se: float = math.inf,
    chains: Array | None = None,
    least_efficiency: float = 0.0,
) -> Estimate:
    """The evidence that ``reference`` gives, worked toward ``se``.

    Flat posterior draws, as (chain, draw, coordinate), can take
    the place of the pilot run; the estimate does not rest on their being right. Little work is
    spent on a proposal whose share of effective points starts below ``least_efficiency``.
    """
    _require_size(density)
    with quiet(), one_thread():
        free = density.constrain(density.initial_point(jitter=0)[None], deterministics=False)
        shapes = {name: x.shape[1:] for name, x in free.items() if x.size}
        say = reporter("Evidence")
        integral = integrate(density, shapes, rng, say, se, chains, least_efficiency)
        return normalisation.correct(integral.estimate, density, integral.drawn, declared, rng)


def _require_size(density: Density) -> None:
    if not density.size:
        raise InputError("The model has no free variable; tb.log_evidence gives its likelihood.")
    discrete = [slot for slot in density.slots if slot.discrete]
    for slots, kind, most in (
        (density.slots, "", MOST_PARAMETERS),
        (discrete, "discrete ", MOST_DISCRETE),
    ):
        sizes = {slot.name: math.prod(slot.shape) for slot in slots}
        if sum(sizes.values()) > most:
            raise InputError(
                f"The model has {sum(sizes.values()):,} {kind}parameters, the most of them in "
                f"{max(sizes, key=sizes.__getitem__)}, and a reference takes up to {most:,}. "
                "Integrate or sum some out, or check the model on fewer groups."
            )


def _shapes(density: Density) -> tuple[dict[str, tuple[int, ...]], list[Finding]]:
    """Of the free variables and the Deterministics; of those, the largest go if there are many."""
    values = density.constrain(density.initial_point(jitter=0)[None])
    free = {slot.name for slot in density.slots}
    derived = sorted((x.size, name) for name, x in values.items() if name not in free)
    totals = np.cumsum([size for size, _ in derived])
    left_out = [
        name for (_, name), total in zip(derived, totals, strict=True) if total > MOST_DERIVED
    ]
    message = (
        f"{', '.join(left_out)} got no marginal, as the Deterministics have over "
        f"{MOST_DERIVED:,} elements."
    )
    shapes = {name: x.shape[1:] for name, x in values.items() if x.size and name not in left_out}
    return shapes, [Finding(message, harmless=True)] * bool(left_out)


def _assembled(integral: Integral, evidence: Estimate) -> Reference:
    density, pool = integral.integrand.density, integral.pool
    discrete = {slot.name for slot in density.slots if slot.discrete}
    free = density.constrain(pool.rows, deterministics=False)
    effective = integral.estimate.diagnostics["effective_points"]
    return Reference(
        marginals={
            name: Steps(x.parts, x.shape) if name in discrete else x
            for name, x in integral.marginals.items()
        },
        log_evidence=evidence,
        log_density=partial(joint.log_posterior, density, integral.estimate.value),
        sample=Resampler(free, pool.weights),
        cdf_error=max(marginal.cdf_error for marginal in integral.marginals.values()),
        source="density",
        doubts=integral.doubts,
        effective_draws=1 / (1 / effective + pool.weights @ pool.weights),
        log_weight=partial(joint.log_weight, integral),
        derived=tuple(name for name in integral.marginals if name not in free),
        landmarks=joint.landmarks(density, integral.drawn),
        content=content_of(density.model),
    )
