"""A reference for any PyMC model with up to three continuous parameters."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from twinbayes import _normalisation as normalisation
from twinbayes._numerics import modes, panels, population
from twinbayes._numerics.line import normalise
from twinbayes._numerics.log_density import LogDensity
from twinbayes._numerics.weighted_points import WeightedPoints, tabulate
from twinbayes._pymc import Density, compile_density
from twinbayes._pymc.circles import Turn
from twinbayes._pymc.content import content_of
from twinbayes._pymc.conversion import as_pymc
from twinbayes._pymc.copies import private_copy
from twinbayes._pymc.model_record import record_of
from twinbayes._pymc.prior_draws import starting_points
from twinbayes._reference import joint
from twinbayes._reference.integrand import Integrand
from twinbayes._runtime.quiet import quiet
from twinbayes.values import Array, Estimate, InputError, Reference
from twinbayes.values.findings import Finding, annotate
from twinbayes.values.resampling import Resampler

MAX_PARAMETERS = 3
_STARTS = 256
_MOST_MODES = 12  # each needs components of its own
_COMPONENTS = 16
_WIDER = 1.5  # than the Laplace approximation: EM narrows a component sooner than it widens one
_AUDITED_DRAWS = 4096


@quiet()
def quadrature(
    model: Any, *, improper: str | Iterable[str] = (), potentials: Mapping[str, str] | None = None
) -> Reference:
    """The posterior and evidence of a small model, without MCMC, for ``tb.compare``.

    One parameter is integrated by adaptive quadrature, two or three by quasi-Monte Carlo. The
    answer states its errors; if they are too large, ``log_evidence.reliable`` is false and nothing
    can pass against it. It reads the model's own density, so it judges a sampler, not the model.

    Parameters
    ----------
    model
        A PyMC or Bambi model with at most three continuous parameters. A simplex of K elements
        counts as K − 1.
    improper
        The variables with a flat prior, which the evidence is to count as density 1.
    potentials
        The role of each Potential, by name: ``"prior"``, which is renormalised, or
        ``"likelihood"``. If one is left out, the evidence is not reliable.

    Examples
    --------
    >>> reference = tb.quadrature(tb.cases.coin(2, 8).model)
    >>> round(reference.log_evidence.value, 6)
    -2.397895
    """
    given, model = model, private_copy(as_pymc(model)[0])
    declared = normalisation.admit(model, improper, potentials)
    density = compile_density(model)
    _require_small(density)
    rng = np.random.default_rng(0)
    with quiet():
        integrand, found = _modes(density, rng)
        integrate = _on_line if density.size == 1 else _in_space
        points, estimate = integrate(integrand.log_density, found[:_MOST_MODES])
        values = _constrain(integrand, points)
        marginals = {name: tabulate(x, points) for name, x in values.items()}
        cdf_error = max(marginal.cdf_error for marginal in marginals.values())
        estimate = estimate or points.log_evidence(cdf_error)
        if len(found) > _MOST_MODES:
            crowded = (
                f"The posterior has over {_MOST_MODES} modes, too many to be sure of them all."
            )
            estimate = annotate(estimate, [Finding(crowded)])
        drawn = Resampler({"x": points.points}, points.weights)(_AUDITED_DRAWS, rng)["x"]
        nearby = integrand(drawn + (drawn - rng.permutation(drawn)) / 2)[0]
        counts = {"undefined": int(np.isnan(nearby).sum()), "evaluations": len(drawn)}
        rows = integrand.rows(drawn)
        return Reference(
            marginals=marginals,
            log_evidence=normalisation.correct(
                replace(estimate, diagnostics=counts), density, rows, declared, rng
            ),
            log_density=partial(joint.log_posterior, density, estimate.value),
            sample=Resampler(values, points.weights),
            cdf_error=cdf_error,
            source="density",
            doubts=estimate.warnings,
            effective_draws=np.inf if density.size == 1 else 1 / np.sum(points.weights**2),
            landmarks=joint.landmarks(density, rows),
            content=content_of(model),
            model_record=record_of(model, given),
        )


def _require_small(density: Density) -> None:
    if discrete := [slot.name for slot in density.slots if slot.discrete]:
        raise InputError(
            f"The model's variable {discrete[0]} is discrete, and quadrature takes continuous "
            "ones only; sum it out, as pm.Mixture does."
        )
    if not 1 <= density.size <= MAX_PARAMETERS:
        names = ", ".join(slot.name for slot in density.slots) or "none"
        raise InputError(
            f"The model has {density.size} free parameters ({names}), and quadrature takes 1 to "
            f"{MAX_PARAMETERS}. tb.reference takes more."
        )


def _modes(density: Density, rng: np.random.Generator) -> tuple[Integrand, list[modes.Mode]]:
    starts = starting_points(density, _STARTS, rng)
    if len(starts):
        best = starts[[density.log_density(starts).argmax()]]
        integrand = Integrand(density, Turn.about(density, best))
        if found := modes.find(integrand, integrand.points(starts, rng), rng):
            return integrand, found
    raise InputError(
        "The model's density is 0 or NaN wherever it was tried; check that its priors allow the "
        "data, with model.debug()."
    )


def _on_line(
    log_density: LogDensity, found: Sequence[modes.Mode]
) -> tuple[WeightedPoints, Estimate | None]:
    knots = np.concatenate([mode.centre + mode.root[0] * [-3, 0, 3] for mode in found])
    line = normalise(lambda x: log_density(x[:, None]), (-np.inf, np.inf), knots)
    # Many more nodes than the integral needs, since they are to be the draws and the CDF too.
    edges = np.append(line.integral.edges, line.integral.ppf(np.linspace(0, 1, 2**13)))
    fine = panels.integrate(line.log_integrand, edges)
    points = line.axis.place(fine.nodes).x.reshape(1, -1, 1)
    return WeightedPoints(points, np.log(fine.weights).reshape(1, -1)), line.log_evidence()


def _in_space(
    log_density: LogDensity, found: Sequence[modes.Mode]
) -> tuple[WeightedPoints, Estimate | None]:
    shares = softmax([mode.log_mass for mode in found])
    starts = [
        population.Component(mode.centre, _WIDER * mode.root, share)
        for mode, share in zip(found, shares, strict=True)
    ]
    splits = max(2, _COMPONENTS // len(found))
    return population.integrate(log_density, starts, splits=splits, points=2**19), None


def _constrain(integrand: Integrand, points: WeightedPoints) -> dict[str, Array]:
    """The free variables as declared. Far points without weight could break a transform."""
    flat, weights = np.concatenate(points.points), points.weights.ravel()
    rows = integrand.rows(np.where(weights[:, None] > 0, flat, flat[weights.argmax()]))
    values = integrand.density.constrain(rows, deterministics=False)
    return {name: x.reshape(points.log_weights.shape + x.shape[1:]) for name, x in values.items()}
