"""``reference``: the posterior and evidence of any PyMC model, from weighted points."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from twinbayes import _normalisation as normalisation
from twinbayes._integrate import Goal
from twinbayes._pymc import Density, compile_density
from twinbayes._pymc.content import content_of
from twinbayes._pymc.conversion import as_pymc
from twinbayes._pymc.copies import private_copy
from twinbayes._pymc.elements import elements_of
from twinbayes._pymc.integral import integrate_model, require_size
from twinbayes._pymc.model_record import record_of
from twinbayes._pymc.target import ModelTarget
from twinbayes._reference import joint
from twinbayes._reference.marginals import Bins
from twinbayes._runtime.progress import progress_bar
from twinbayes._runtime.quiet import quiet
from twinbayes.values import InputError, Point, Reference, Seed, validate
from twinbayes.values.findings import Finding, annotate
from twinbayes.values.marginals import Steps
from twinbayes.values.resampling import Resampler

MOST_PARAMETERS, MOST_DISCRETE = 2000, 16  # TEMPORARY: goes with flow/
MOST_DERIVED = 10_000  # elements of Deterministics, or as many as there are parameters
_KEPT = 2**15  # points to draw from
_EXAMINED = 2048  # draws at which the normalisation is


def reference(
    model: Any,
    improper: str | Iterable[str] = (),
    seed: Seed = None,
    *,
    potentials: Mapping[str, str] | None = None,
    cdf_error: float = 0.01,
    max_evaluations: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Reference:
    """The posterior and the evidence of a model, with their errors, from its density alone.

    Weighted points give every element's marginal. A short pilot run and a search for modes place
    the points, and only their weights make the answer. It judges a sampler or a parametrisation.
    It cannot find that the model is wrong.

    Parameters
    ----------
    model
        A PyMC or Bambi model.
    improper
        The variables with a flat prior, which the evidence is to count as density 1. If one is
        left out, the posterior is still given, and the evidence is NaN.
    seed
        Fixes the result.
    potentials
        The role of each Potential, by name: ``"prior"``, which is renormalised, or
        ``"likelihood"``. If one is left out, the evidence is not reliable.
    cdf_error
        The standard error of the marginal CDFs to work toward. A model that is cheap to evaluate
        gets a quarter of it. The result's ``cdf_error`` is what was reached.
    max_evaluations
        The most evaluations of the log density to spend: 2,000 or more.
    jobs, scheduler
        The number of processes to weigh points in, or the address of a Dask scheduler. By default
        they are weighed in this process, on every core. The result does not depend on either.
    progress
        Whether long work shows a progress bar, on the standard error stream.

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
    return reference_from(
        model,
        None,
        improper,
        seed,
        potentials=potentials,
        cdf_error=cdf_error,
        max_evaluations=max_evaluations,
        jobs=jobs,
        scheduler=scheduler,
        progress=progress,
    )


@quiet()
def reference_from(
    given: Any,
    starts: Point | None,
    improper: str | Iterable[str] = (),
    seed: Seed = None,
    *,
    potentials: Mapping[str, str] | None = None,
    cdf_error: float = 0.01,
    max_evaluations: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Reference:
    """``reference``, whose search for modes also sets out from a few draws of the free variables.

    They say where else to look. What is found there is weighed by the density like all the rest.
    """
    rng = validate.generator(seed)
    goal = Goal.marginals(checked_cdf_error(cdf_error), checked_evaluations(max_evaluations))
    jobs = None if jobs is None else validate.whole("jobs", jobs, 1)
    model = private_copy(as_pymc(given)[0])
    declared = normalisation.admit(model, improper, potentials, withhold=True)
    density = compile_density(model)
    if not density.size:
        raise InputError("The model has no free variable; tb.log_evidence gives its likelihood.")
    require_size(density)
    shapes, notes = _shapes(density)
    rows = None if starts is None else density.unconstrain(starts)
    counted: list[Bins] = []

    def bins(target: ModelTarget) -> Bins:
        values, labels = elements_of(density, list(shapes)), rng.spawn(1)[0]
        counted.append(Bins(lambda points: values(target.rows(points, labels)), shapes))
        return counted[0]

    with progress_bar("Reference", enabled=progress) as report:
        integral = integrate_model(
            density,
            goal,
            rng,
            flat=declared.improper,
            starts=None if rows is None else rows[np.isfinite(rows).all(axis=1)],
            marginals=bins,
            keep=_KEPT,
            jobs=jobs,
            scheduler=scheduler,
            report=report,
        )
        sample, estimate = integral.sample, integral.estimate
        marginals = counted[0].read(sample.cdf_error)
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
    thinned = len(sample.points) >= min(_KEPT, 2**25 // density.size)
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
        content=content_of(model),
        model_record=record_of(model, given),
    )


def checked_cdf_error(cdf_error: float) -> float:
    """A goal for the CDFs' standard error."""
    array = validate.positive("cdf_error", cdf_error, 0)
    validate.require("cdf_error", array, array < 0.5, "give a small probability, such as 0.01")
    return float(array)


def checked_evaluations(most: int | None) -> int | None:
    """A limit on the evaluations. Fewer than 2,000 leave too few points to judge their error by."""
    return None if most is None else validate.whole("max_evaluations", most, 2000)


def _shapes(density: Density) -> tuple[dict[str, tuple[int, ...]], list[Finding]]:
    """Of the free variables and the Deterministics; of those, the largest go if there are many."""
    values = density.constrain(density.initial_point(jitter=0)[None])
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
