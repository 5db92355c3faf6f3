"""The Bayes factor of a hypothesis within one model."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm

from twinbayes import _normalisation as normalisation
from twinbayes._integrate import Goal
from twinbayes._normalisation.normalisation import Declared
from twinbayes._pymc import point_null
from twinbayes._pymc.conversion import as_pymc
from twinbayes._runtime.progress import progress_bar
from twinbayes._runtime.quiet import quiet
from twinbayes._runtime.threads import one_thread
from twinbayes.evidence import restriction
from twinbayes.evidence.estimator import estimate_toward
from twinbayes.values import Estimate, InputError, Seed, validate

# For each of a point null's two evidences, which leaves their ratio an error below 0.02.
_GOAL = Goal(((1e-5, 1), (3e-3, 4), (0.01, math.inf)))
_EXAMINED = 256  # draws at which the normalisation is


@quiet()
def hypothesis(
    model: pm.Model,
    hypothesis: Mapping[str, Any] | restriction.Restriction,
    *,
    seed: Seed = None,
    improper: str | Iterable[str] = (),
    potentials: Mapping[str, str] | None = None,
) -> Estimate:
    """log p(data | hypothesis) − log p(data | model): above 0, the data favour the hypothesis.

    Parameters
    ----------
    model
        A PyMC or Bambi model. It needs no draws.
    hypothesis
        A point null is a dict, which fixes variables, as in ``{"Days": 0}``, or elements by their
        labels, as in ``{"beta[age]": 0}``. Every other prior stays as it is.

        A restriction is a function, such as ``lambda d: d["a"] > d["b"]``. Each ``d[name]`` is an
        array with a leading axis of points, and it returns a boolean for each point. The
        hypothesis has the model's prior, cut to that region.
    seed
        Fixes the result.
    improper, potentials
        As for ``tb.log_evidence``. A flat prior that the hypothesis does not concern cancels, and
        need not be listed.

    Raises
    ------
    InputError
        If the hypothesis names no parameter, concerns a flat prior, or is impossible.

    Examples
    --------
    >>> with pm.Model() as model:
    ...     _ = pm.Binomial("heads", 10, pm.Beta("theta", 1, 1), observed=2)
    >>> round(hypothesis(model, {"theta": 0.5}, seed=1).value, 3)
    -0.727
    >>> round(hypothesis(model, lambda d: d["theta"] < 0.5, seed=1).value, 2)
    0.66
    """
    rng = validate.generator(seed)
    model, _ = as_pymc(model)
    declared = declared_for(model, improper, potentials)
    if isinstance(hypothesis, Mapping):
        return _of_point_null(model, hypothesis, declared, rng)
    if not callable(hypothesis):
        raise InputError(
            f'hypothesis is {hypothesis!r}; give a dict of values, as in {{"slope": 0}}, or a '
            'function, as in lambda d: d["slope"] > 0.'
        )
    with progress_bar("Hypothesis") as report, np.errstate(all="ignore"), one_thread():
        prior, posterior = restriction.restricted(model, hypothesis, declared, rng, report=report)
        factor = restriction.log_ratio(prior, posterior)
        # A constant cancels from the factor, but a density whose mass varies would not.
        rows = posterior.whole.draw(_EXAMINED, rng)
        examined = normalisation.correct(
            Estimate(0.0), posterior.density, rows, declared, rng, _GOAL.no_finer_than(0.02)
        )
    doubts = () if examined.reliable else examined.warnings
    return replace(
        factor,
        reliable=factor.reliable and examined.reliable,
        warnings=(*factor.warnings, *doubts),
        data=examined.data,
    )


def declared_for(
    model: pm.Model, improper: str | Iterable[str], potentials: Mapping[str, str] | None
) -> Declared:
    """With every flat prior declared, since both sides of the factor share it."""
    return normalisation.admit(model, improper, potentials, withhold=True)._replace(withheld=())


def null_of(
    model: pm.Model, fixed: Mapping[str, Any], declared: Declared
) -> tuple[pm.Model, Declared]:
    """A point null as a model, and its declarations."""
    null = point_null.null_model(model, fixed, declared.improper)
    return null, normalisation.admit(null, declared.improper, declared.potentials)


def _of_point_null(
    model: pm.Model, fixed: Mapping[str, Any], declared: Declared, rng: np.random.Generator
) -> Estimate:
    def evidence(model: pm.Model) -> Estimate:
        improper, roles = declared.improper, declared.potentials
        return estimate_toward(_GOAL, model, None, seed=rng, improper=improper, potentials=roles)

    null_model, _ = null_of(model, fixed, declared)
    full = evidence(model)
    impossible = (
        f"Under the hypothesis {dict(fixed)} the data are impossible, or a distribution has no "
        "density. Give values that the model allows, and write an effect whose scale becomes 0 as "
        "scale × a standard variable."
    )
    try:
        null = evidence(null_model)
    except InputError as error:
        raise InputError(f"{impossible} The null model's error was: {error}") from None
    if null.value == -math.inf:
        raise InputError(impossible)
    if math.isnan(null.value) and declared.improper and not math.isnan(full.value):
        raise point_null.flat_prior(list(declared.improper))
    return ratio_of_evidences(null, full)


def ratio_of_evidences(null: Estimate, full: Estimate) -> Estimate:
    """The log Bayes factor of a point null. A prior that both share needs no comparing."""
    own = (f"Under the hypothesis: {x}" for x in null.warnings if x not in full.warnings)
    return Estimate(
        null.value - full.value,
        math.hypot(null.se, full.se),
        "ratio of two evidences",
        null.reliable and full.reliable,
        (*full.warnings, *own),
        data=full.data,
        diagnostics={"log_evidence_of_null": null.value, "log_evidence_of_model": full.value},
    )
