"""The evidence of a PyMC model."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm

from twinbayes import _normalisation as normalisation
from twinbayes._integrate import Goal
from twinbayes._integrate.engine import is_summable
from twinbayes._normalisation import observed
from twinbayes._pymc import compile_density, counts
from twinbayes._pymc.conversion import as_pymc
from twinbayes._pymc.integral import integrate_model, plain_target
from twinbayes._reference.reference import checked_evaluations
from twinbayes._runtime.progress import progress_bar
from twinbayes._runtime.quiet import quiet
from twinbayes.evidence import posterior_draws
from twinbayes.values import Estimate, Seed, validate
from twinbayes.values.findings import Finding, annotate

_EXAMINED = 256  # draws at which the normalisation is


def log_evidence(
    model: pm.Model,
    idata: Any = None,
    *,
    seed: Seed = None,
    improper: str | Iterable[str] = (),
    potentials: Mapping[str, str] | None = None,
    target_se: float | None = None,
    max_evaluations: int | None = None,
) -> Estimate:
    """The log marginal likelihood, log ∫ p(data | θ) p(θ) dθ, with its standard error.

    A proposal is fitted to the posterior, and quasi-random points from it are weighed by the
    model's density. Read ``reliable`` and ``warnings`` before you use the value.

    Parameters
    ----------
    model
        A PyMC or Bambi model, holding the data that it was sampled with.
    idata
        Its posterior draws from any sampler: a DataTree, or ``{"name": array[chain, draw, ...]}``.
        They only place the proposal. Without them, a short pilot run does.
    seed
        Fixes the result.
    improper
        The variables with a flat prior, which is then counted as density 1.
    potentials
        The role of each Potential, by name: ``"prior"``, which is renormalised, or
        ``"likelihood"``. If one is left out, the evidence is not reliable.
    target_se
        The standard error to work toward. By default a cheap model gets 1e-5 or what a second
        gives, and a costly one 0.02. The work is bounded, and ``se`` is what was reached.
    max_evaluations
        The most evaluations of the log density, each with its gradient, to spend: 2,000 or more.
        It is for a costly likelihood. The checks of the priors and the data take a few hundred
        besides.

    Raises
    ------
    InputError
        If a variable stands in the way, or the draws cannot be of this model and these data.

    Examples
    --------
    >>> with pm.Model() as model:
    ...     _ = pm.Binomial("heads", 10, pm.Beta("theta", 1, 1), observed=2)
    >>> draws = {"theta": np.random.default_rng(0).beta(3, 9, size=(4, 1000))}
    >>> z = log_evidence(model, draws, seed=1)
    >>> round(z.value, 3), z.reliable
    (-2.398, True)
    """
    se = None if target_se is None else float(validate.positive("target_se", target_se, 0))
    goal = Goal.integral(se, checked_evaluations(max_evaluations))
    estimate = estimate_toward(
        goal, model, idata, seed=seed, improper=improper, potentials=potentials
    )
    if se and estimate.reliable and estimate.se > se:
        message = f"target_se={se:g} is out of reach; the work stopped at {estimate.se:.2g}."
        return annotate(estimate, [Finding(message, harmless=True)])
    return estimate


@quiet()
def estimate_toward(
    goal: Goal,
    model: pm.Model,
    idata: Any,
    *,
    seed: Seed,
    improper: str | Iterable[str],
    potentials: Mapping[str, str] | None = None,
) -> Estimate:
    """``log_evidence``, for callers that have a goal of their own."""
    rng = validate.generator(seed)
    model, idata = as_pymc(model, idata)
    declared = normalisation.admit(model, improper, potentials)
    density = compile_density(counts.without_missing(model))
    target = plain_target(density).target
    observed.require_same_data(density, idata)
    draws = None
    findings: list[Finding] = []
    if idata is not None and not is_summable(target, goal):
        draws = posterior_draws.read(density, idata)
        draws, findings = posterior_draws.possible(density, target, draws, goal.evaluations / 32)
    with progress_bar("Evidence") as report:
        integral = integrate_model(
            density,
            goal._replace(evaluations=goal.evaluations - target.evaluations),
            rng,
            flat=declared.improper,
            chains=draws and draws.rows.reshape(draws.chains, -1, density.size),
            report=report,
        )
        figures = dict(integral.estimate.diagnostics)
        figures["evaluations"] += target.evaluations
        if draws and np.isfinite(integral.estimate.value):
            more, found = posterior_draws.agreement(integral, draws)
            figures, findings = figures | more, [*findings, *found]
        estimate = replace(integral.estimate, diagnostics=figures)
        rows = integral.sample.draw(_EXAMINED, rng)
        return annotate(
            normalisation.correct(estimate, density, rows, declared, rng, goal), findings
        )
