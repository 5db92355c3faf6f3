"""From the integral of a model's density to its ``Reference``."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from twinbayes import _normalisation as normalisation
from twinbayes._pymc import Density
from twinbayes._pymc.content import content_of
from twinbayes._pymc.elements import elements_of
from twinbayes._pymc.integral import ModelIntegral
from twinbayes._pymc.model_record import record_of
from twinbayes._pymc.target import ModelTarget
from twinbayes._reference import joint
from twinbayes._reference.marginals import Bins
from twinbayes.values import Reference
from twinbayes.values.findings import Finding, annotate
from twinbayes.values.marginals import Steps
from twinbayes.values.resampling import Resampler

MOST_DERIVED = 10_000  # elements of Deterministics, or as many as there are parameters
_EXAMINED = 2048  # draws at which the normalisation is


def assemble(
    integrate: Callable[..., ModelIntegral],
    given: Any,
    density: Density,
    declared: normalisation.Declared,
    rng: np.random.Generator,
    *,
    keep: int,
    deterministics: bool = True,
    quantiles: int | None = None,
) -> Reference:
    """For the model that the user has ``given``, whose private copy has this ``density``.

    ``integrate`` takes ``marginals`` and ``keep`` as ``integrate_model`` does. ``quantiles`` is the
    number at which each CDF is tabulated, if the usual would be too coarse.
    """
    shapes, notes = _shapes(density, deterministics)
    counted: list[Bins] = []

    def bins(target: ModelTarget) -> Bins:
        values, labels = elements_of(density, list(shapes)), rng.spawn(1)[0]
        counted.append(Bins(lambda points: values(target.rows(points, labels)), shapes, quantiles))
        return counted[-1]

    integral = integrate(marginals=bins, keep=keep)
    sample, estimate = integral.sample, integral.estimate
    marginals = counted[-1].read(sample.cdf_error)
    notes += [
        Finding(f"{name} got no marginal, as it is sometimes NaN or infinite.", harmless=True)
        for name in shapes
        if name not in marginals
    ]
    drawn = sample.draw(max(min(_EXAMINED, 2**22 // density.size), 32), rng)
    evidence = normalisation.correct(annotate(estimate, notes), density, drawn, declared, rng)

    free = density.constrain(sample.points, deterministics=False)
    discrete = {slot.name for slot in density.slots if slot.discrete}
    # A sample of the points adds its own noise to that of them all.
    thinned = len(sample.points) >= min(keep, 2**25 // density.size)
    return Reference(
        marginals={
            name: Steps(x.parts, x.shape) if name in discrete else x
            for name, x in marginals.items()
        },
        log_evidence=evidence,
        log_density=partial(joint.log_posterior, density, estimate.value),
        sample=Resampler(free, sample.weights),
        cdf_error=sample.cdf_error,
        source="density",
        doubts=sample.doubts if estimate.reliable or sample.doubts else estimate.warnings,
        effective_draws=1 / (sample.weights @ sample.weights)
        if thinned
        else sample.diagnosis.effective,
        log_weight=partial(joint.log_weight, integral) if integral.sampler else None,
        derived=tuple(name for name in marginals if name not in free),
        landmarks=joint.landmarks(density, drawn),
        content=content_of(density.model),
        model_record=record_of(density.model, given),
        lacks_a_mode=partial(joint.lacks_a_mode, integral) if integral.search else None,
    )


def _shapes(
    density: Density, deterministics: bool
) -> tuple[dict[str, tuple[int, ...]], list[Finding]]:
    """Of the free variables and any Deterministics; of those, the largest go if there are many."""
    values = density.constrain(density.initial_point(jitter=0)[None], deterministics=deterministics)
    free = {slot.name for slot in density.slots}
    derived = sorted((x.size, name) for name, x in values.items() if name not in free)
    most = max(MOST_DERIVED, density.size)
    totals = np.cumsum([size for size, _ in derived])
    left_out = [name for (_, name), total in zip(derived, totals, strict=True) if total > most]
    message = (
        f"{', '.join(left_out)} got no marginal, as the Deterministics have over {most:,} elements."
    )
    shapes = {name: x.shape[1:] for name, x in values.items() if x.size and name not in left_out}
    return shapes, [Finding(message, harmless=True)] * bool(left_out)
