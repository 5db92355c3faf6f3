"""A reference for any PyMC model with up to three continuous parameters."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pymc as pm

from twinbayes import audits
from twinbayes.density import Density, compile_density
from twinbayes.numerics import cloud, importance, panels, peaks
from twinbayes.numerics.importance import Bump
from twinbayes.numerics.line import normalise
from twinbayes.numerics.log_density import LogDensity
from twinbayes.values import Array, Estimate, InputError, Point, Reference
from twinbayes.values.findings import Finding, annotate

MAX_PARAMETERS = 3
_MOST_PEAKS = 12
_BUMPS = 16


def quadrature(model: pm.Model, *, improper: str | Iterable[str] = ()) -> Reference:
    """The posterior and evidence of a small model, without MCMC, for ``tb.compare``.

    One parameter is integrated by adaptive quadrature, two or three by quasi-Monte Carlo. The
    answer states its errors; if they are too large, ``log_evidence.reliable`` is false and nothing
    can pass against it. It reads the model's own density, so it judges a sampler, not the model.

    Parameters
    ----------
    model
        With at most three continuous parameters. A simplex of K elements counts as K − 1.
    improper
        The variables with a flat prior, which the evidence is to count as density 1.

    Examples
    --------
    >>> reference = tb.quadrature(tb.cases.coin(2, 8).model)
    >>> round(reference.log_evidence.value, 6)
    -2.397895
    """
    density = compile_density(model)
    _require_small(density)
    flat = audits.admit(model, improper)

    def log_density(points: Array) -> Array:
        values = density.log_density(points)
        return np.where(values < np.inf, values, -np.inf)

    with np.errstate(all="ignore"):
        tops = peaks.find(log_density, density.initial_point(jitter=0))
        if not tops:
            raise InputError(
                "The model's density is 0 or NaN wherever it was tried; check that its priors "
                "allow the data, with model.debug()."
            )
        integrate = _on_line if density.size == 1 else _in_space
        points, estimate = integrate(log_density, tops[:_MOST_PEAKS])
        values, weights = _constrain(density, points), points.weights
        marginals = {name: cloud.tabulate(x, weights) for name, x in values.items()}
    cdf_error = max(marginal.cdf_error for marginal in marginals.values())
    estimate = estimate or points.log_evidence(cdf_error)
    log_integral = estimate.value
    estimate = _audit(estimate, density, points, flat)
    if len(tops) > _MOST_PEAKS:
        crowded = f"The posterior has over {_MOST_PEAKS} peaks, too many to be sure of them all."
        estimate = annotate(estimate, [Finding(crowded)])

    def log_posterior(point: Point) -> Array:
        shapes = {name: x.shape[2:] for name, x in values.items()}
        first, shape = next(iter(shapes.items()))
        batch = np.shape(point[first])[: np.ndim(point[first]) - len(shape)]
        draws = {name: np.reshape(point[name], (-1, *shape)) for name, shape in shapes.items()}
        return density.log_joint(draws).reshape(batch) - log_integral

    return Reference(
        marginals=marginals,
        log_evidence=estimate,
        log_density=log_posterior,
        sample=lambda size, rng: cloud.resample(values, weights, size, rng),
        cdf_error=cdf_error,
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
            f"{MAX_PARAMETERS}. tb.log_evidence takes any number."
        )


def _on_line(log_density: LogDensity, tops: Sequence[Bump]) -> tuple[cloud.Cloud, Estimate | None]:
    knots = np.concatenate([top.centre + top.root[0] * [-3, 0, 3] for top in tops])
    line = normalise(lambda x: log_density(x[:, None]), (-np.inf, np.inf), knots)
    # Many more nodes than the integral needs, since they are to be the draws and the CDF too.
    edges = np.append(line.integral.edges, line.integral.ppf(np.linspace(0, 1, 2**13)))
    fine = panels.integrate(line.log_integrand, edges)
    points = line.axis.place(fine.nodes).x.reshape(1, -1, 1)
    return cloud.Cloud(points, np.log(fine.weights).reshape(1, -1)), line.log_evidence()


def _in_space(log_density: LogDensity, tops: Sequence[Bump]) -> tuple[cloud.Cloud, Estimate | None]:
    splits = max(2, _BUMPS // len(tops))
    return importance.integrate(log_density, tops, splits=splits, points=2**19), None


def _constrain(density: Density, points: cloud.Cloud) -> dict[str, Array]:
    """The free variables as declared. Far points without weight could break a transform."""
    rows = points.points.reshape(-1, density.size)
    weights = points.weights.ravel()
    rows = np.where(weights[:, None] > 0, rows, rows[weights.argmax()])
    values = density.constrain(rows, deterministics=False)
    return {name: x.reshape(points.log_weights.shape + x.shape[1:]) for name, x in values.items()}


def _audit(
    estimate: Estimate, density: Density, points: cloud.Cloud, flat: tuple[str, ...]
) -> Estimate:
    """Treat cut priors and undefined likelihoods as ``tb.log_evidence`` does, so the two agree."""
    rng = np.random.default_rng(0)
    rows = cloud.resample({"rows": points.points}, points.weights, 4096, rng)["rows"]
    nearby = density.log_density(rows + (rows - rng.permutation(rows)) / 2)
    counts = {"undefined": int(np.isnan(nearby).sum()), "evaluations": len(rows)}
    return audits.correct(replace(estimate, diagnostics=counts), density, rows, flat, rng)
