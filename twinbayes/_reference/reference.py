"""``reference``: the posterior and evidence of any PyMC model, from weighted points."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from twinbayes import _normalisation as normalisation
from twinbayes._integrate import Goal
from twinbayes._pymc import compile_density
from twinbayes._pymc.conversion import as_pymc
from twinbayes._pymc.copies import private_copy
from twinbayes._pymc.integral import integrate_model, require_size
from twinbayes._reference.assembly import assemble
from twinbayes._runtime.progress import progress_bar
from twinbayes._runtime.quiet import quiet
from twinbayes.values import InputError, Point, Reference, Seed, validate

_KEPT = 2**15  # points to draw from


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
    useful: float = 1.0,
) -> Reference:
    """``reference``, whose search for modes also sets out from a few draws of the free variables.

    They say where else to look. What is found there is weighed by the density like all the rest.
    ``useful`` is a finer error that the caller could use, if it came cheaply.
    """
    rng = validate.generator(seed)
    goal = Goal.marginals(
        checked_cdf_error(cdf_error), checked_evaluations(max_evaluations), useful
    )
    jobs = None if jobs is None else validate.whole("jobs", jobs, 1)
    model = private_copy(as_pymc(given)[0])
    declared = normalisation.admit(model, improper, potentials, withhold=True)
    density = compile_density(model)
    if not density.size:
        raise InputError("The model has no free variable; tb.log_evidence gives its likelihood.")
    require_size(density)
    rows = None if starts is None else density.unconstrain(starts)
    with progress_bar("Reference", enabled=progress) as report:
        integrate = partial(
            integrate_model,
            density,
            goal,
            rng,
            flat=declared.improper,
            starts=None if rows is None else rows[np.isfinite(rows).all(axis=1)],
            jobs=jobs,
            scheduler=scheduler,
            report=report,
        )
        return assemble(integrate, given, density, declared, rng, keep=_KEPT)


def checked_cdf_error(cdf_error: float) -> float:
    """A goal for the CDFs' standard error."""
    array = validate.positive("cdf_error", cdf_error, 0)
    validate.require("cdf_error", array, array < 0.5, "give a small probability, such as 0.01")
    return float(array)


def checked_evaluations(most: int | None) -> int | None:
    """A limit on the evaluations. Fewer than 2,000 leave too few points to judge their error by."""
    return None if most is None else validate.whole("max_evaluations", most, 2000)
