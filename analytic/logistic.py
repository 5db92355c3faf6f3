"""Logistic regression: yᵢ ~ Bernoulli(1 / (1 + exp(−intercept − xᵢ · w))), under any prior on w.

No prior is conjugate, so the posterior is integrated by quasi-Monte Carlo, with a stated error. The
proposal is that of ``logistic_proposal``. Every point is weighed by the likelihood of all the rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from twinbayes._numerics import curves
from twinbayes._numerics.axis import Axis
from twinbayes._numerics.quasi_monte_carlo import Effort, Summary, summarise
from twinbayes.analytic import regression, univariate
from twinbayes.analytic._distributions.compound import Transformed, WithAtom
from twinbayes.analytic._regression import (
    heavy_tails,
    logistic_modes,
    logistic_priors,
    unknown_scale,
    weighted_points,
)
from twinbayes.analytic._regression.logistic_integrand import LogisticIntegrand
from twinbayes.analytic._regression.mixture_proposal import ScaledPoints
from twinbayes.analytic._regression.tabulated import TabulatedPriors
from twinbayes.analytic.rows import Intercept
from twinbayes.values import Array, Estimate, Fingerprint, InputError, Point, Reference, validate
from twinbayes.values.marginals import Stack

_LINE = Axis(-np.inf, np.inf)
_EVIDENCE_SE = 3e-5  # aimed for, with up to 10 columns
_WORK = 2**29  # evaluations of one row's likelihood that an estimate may cost: a few seconds
_ROWS_AT_A_TIME = 256


@dataclass(frozen=True, eq=False)
class LogisticPosterior:
    """Solved on first use. ``seed`` scrambles the Sobol points."""

    integrand: LogisticIntegrand = field(repr=False)
    names: tuple[str, ...] | None = None
    seed: int = 0

    @cached_property
    def summary(self) -> Summary:
        """Of each coefficient, and then of the intercept and the scale."""
        model, coefficients = self.integrand, self.integrand.coefficients
        # A point mass has no place in a smooth CDF, so sparse coefficients are left to ``slabs``.
        p = 0 if coefficients.sparse else model.X.shape[1]
        ranges = [coefficients.support] * p + [_LINE] * (model.intercept is not None)
        ranges += [Axis(0, np.inf)] if coefficients.scale else []

        def quantities(w: Array, b: Array, scale: Array) -> Array:
            found = list(model.point(w[:, :p], b, scale).values())
            return np.column_stack(found or [b])  # a summary needs some quantity, if only zeros

        return _summarise(self, quantities, ranges or [_LINE])

    @cached_property
    def inclusion(self) -> Array:
        """The probability that each coefficient is not 0."""
        if not self.integrand.coefficients.sparse:
            return np.ones(self.integrand.X.shape[1])
        return np.array([part.share for part in self.slabs])

    @cached_property
    def slabs(self) -> list[WithAtom]:
        """Under spike and slab, each coefficient's marginal, from the points that have it in."""
        model = self.integrand
        seen: dict[bytes, tuple[Array, ...]] = {}

        def of_column(j: int, uniforms: Array) -> tuple[Array, Array]:
            if (key := uniforms[0].tobytes()) not in seen:
                seen[key] = model.transport(uniforms)
            w, *_, log_weight = seen[key]
            taken = w[:, j] != 0
            values = np.where(taken, w[:, j], np.resize(w[taken, j], taken.size))
            return values[:, None], np.where(taken, log_weight, -np.inf)

        found = []
        efforts = [Effort(0, 0, points=self.summary.points)]
        for j in range(model.X.shape[1]):
            part = summarise(partial(of_column, j), model.dimension, [_LINE], efforts, self.seed)
            share = min(float(np.exp(part.log_integral - self.summary.log_integral)), 1.0)
            error = share * (part.cdf_error + part.se + self.summary.se)
            found.append(WithAtom(share, replace(part.marginals[0], cdf_error=error)))
        return found


def log_evidence(posterior: LogisticPosterior) -> Estimate:
    """With its standard error. It is not reliable if the weights were too uneven."""
    model, summary = posterior.integrand, posterior.summary
    goal = _EVIDENCE_SE * max(1, model.X.shape[1] / 10)
    value, se = summary.log_integral, summary.se
    if se > goal:
        value, se = weighted_points.antithetic_integral(
            model.weigh,
            model.dimension,
            goal,
            min(_WORK // model.cost, 2**21),
            posterior.seed,
        )
        se += _missed_mass(model, summary)
    details = weighted_points.details(summary._replace(se=se), len(model.proposal.components))
    return Estimate(
        float(value),
        float(se + np.finfo(float).eps * abs(value)),
        improper=("intercept",) if model.intercept == "flat" else (),
        data=Fingerprint.of(model.y),
        **details,
    )


def marginals(posterior: LogisticPosterior) -> dict[str, Any]:
    """Each variable's marginal."""
    model, found = posterior.integrand, list(posterior.summary.marginals)
    p, scale = model.X.shape[1], model.coefficients.scale
    w, rest = (posterior.slabs, found) if model.coefficients.sparse else (found[:p], found[p:])
    named: dict[str, Any] = {"w": Stack(w)} if p else {}
    if model.intercept is not None:
        named["intercept"] = rest[0]
    if scale:
        power = model.coefficients.power
        named[scale.name] = unknown_scale.with_existing_moments(
            rest[-1], scale.prior, 0 if logistic_modes.mle(model) is None else p, power
        )
    return named


def log_density(posterior: LogisticPosterior, log_evidence: float, point: Point) -> Array:
    """The log joint density minus the log evidence."""
    model, coefficients = posterior.integrand, posterior.integrand.coefficients
    p, unknown = model.X.shape[1], coefficients.scale
    shape = np.shape(point["w"])[:-1] if p else np.shape(point["intercept"])
    size = int(np.prod(shape))
    v = np.linalg.solve(coefficients.basis, np.reshape(point.get("w", []), (size, p)).T).T
    b = np.reshape(point["intercept"], size) if model.intercept is not None else np.zeros(size)
    value = model.log_likelihood(b, v) - np.linalg.slogdet(coefficients.basis).logabsdet
    scale, power = np.ones(size), coefficients.power
    with np.errstate(invalid="ignore"):
        if unknown:
            scale = np.reshape(point[unknown.name], size) ** (1 / power)
            value -= np.log(power * scale ** (power - 1))
        value += model.proposal.log_prior(ScaledPoints(v, np.ones(size), scale))
    return np.where(np.isnan(value), -np.inf, value - log_evidence).reshape(shape)


def sample(posterior: LogisticPosterior, size: int, rng: np.random.Generator) -> Point:
    """Independent draws, by rejection."""
    model, summary = posterior.integrand, posterior.summary
    return model.point(
        *weighted_points.by_rejection(model.transport, model.dimension, summary, size, rng)
    )


def predictive(posterior: LogisticPosterior, X: Any) -> Stack:
    """The distribution of the chance of success at each new row. Its mean is P(y = 1)."""
    rows, p = validate.finite("X", X, 2), posterior.integrand.X.shape[1]
    if rows.shape[1] != p:
        raise InputError(f"X has {rows.shape[1]} columns; give {p}, one for each of w.")
    given = tuple(map(str, getattr(X, "columns", posterior.names or ())))
    if posterior.names and given != posterior.names:
        raise InputError(f"X has the columns {given}; give {posterior.names}, in that order.")

    def of_block(block: Array) -> tuple[curves.ScoreCurve, ...]:
        def log_odds(w: Array, b: Array, _: Array) -> Array:
            return b[:, None] + w @ block.T

        return _summarise(posterior, log_odds, [_LINE] * len(block)).marginals

    starts = range(0, len(rows), _ROWS_AT_A_TIME)
    found = [x for i in starts for x in of_block(rows[i : i + _ROWS_AT_A_TIME])]
    return Stack([_chance(curve) for curve in found])


def reference(
    prior: logistic_priors.AnyPrior,
    X: Array,
    y: Array,
    intercept: Intercept,
    *,
    names: tuple[str, ...] | None = None,
    seed: int = 0,
) -> Reference:
    """All of the above in one record. Another ``seed`` gives an independent estimate."""
    coefficients = logistic_priors.of(prior, X, centred=intercept is not None)
    model = LogisticIntegrand(coefficients, X, y, intercept)
    posterior = LogisticPosterior(model, names, seed)
    evidence, found, mle = log_evidence(posterior), marginals(posterior), logistic_modes.mle(model)
    if coefficients.alone and isinstance(coefficients.priors, TabulatedPriors):
        ends = found["w"].ppf(np.array([[0.001], [0.999]]))
        evidence = regression.with_doubts(
            evidence, coefficients.priors, ends, left_to_prior=mle is None
        )
    whole = Reference(
        marginals=found,
        log_evidence=evidence,
        log_density=partial(log_density, posterior, evidence.value),
        sample=partial(sample, posterior),
        cdf_error=max(marginal.cdf_error for marginal in found.values()),
        mle=mle,
        map=logistic_modes.mode(model),
        predictive=partial(predictive, posterior),
        posterior=posterior,
    )
    return whole if mle is not None else _without_doubtful_moments(whole, model)


def _without_doubtful_moments(whole: Reference, model: LogisticIntegrand) -> Reference:
    """For separated data, along whose separating directions the prior's tail stays whole.

    Under a Cauchy prior a mean then exists unless its column separates the data by itself (Ghosh,
    Li and Mitra 2018). A heavy-tailed common scale stretches every column at once.
    """
    X, y, (prior, scale) = (
        model.X,
        model.y == 1,
        (model.coefficients.alone, model.coefficients.scale),
    )
    lacking = np.zeros((2, X.shape[1]), dtype=bool)
    if prior is not None and heavy_tails.lacks_moment(prior, 2):
        alone = np.zeros(X.shape[1], dtype=bool)
        for sign in (1, -1):
            low = (sign * X[y]).min(0, initial=np.inf)
            high = (sign * X[~y]).max(0, initial=-np.inf)
            alone |= (high <= 0) & (low >= 0) if model.intercept is None else high <= low
        lacking[0] = alone & heavy_tails.lacks_moment(prior, 1) | heavy_tails.lacks_moment(
            prior, 0.9
        )
        lacking[1] = True
    if scale is not None:
        of_scale = univariate.update(scale.prior)
        lacking |= [[heavy_tails.lacks_moment(of_scale, order)] for order in (1, 2)]
    return heavy_tails.withheld(whole, *lacking)


def _summarise(
    posterior: LogisticPosterior,
    quantities: Callable[[Array, Array, Array], Array],
    ranges: Sequence[Axis],
) -> Summary:
    model = posterior.integrand

    def integrand(uniforms: Array) -> tuple[Array, Array]:
        w, b, scale, log_weight = model.transport(uniforms)
        return quantities(w, b, scale), log_weight

    # Aim for what a check needs, and then for what is still of use.
    most = _WORK // model.cost
    efforts = [Effort(3e-4, 1e-3, min(most // 2, 2**17)), Effort(3e-3, 3e-3, min(2 * most, 2**20))]
    summary = summarise(integrand, model.dimension, ranges, efforts, posterior.seed)
    return weighted_points.with_missed_mass(summary, _missed_mass(model, summary))


def _missed_mass(model: LogisticIntegrand, summary: Summary) -> float:
    return model.proposal.components[0].sampler.missed_mass(summary.log_top_weight)


def _chance(log_odds: curves.ScoreCurve) -> Transformed:
    scores = np.linspace(-6, 6, 601)
    weights, chances = (
        special.softmax(-(scores**2) / 2),
        special.expit(log_odds.ppf(special.ndtr(scores))),
    )
    mean = weights @ chances
    moments = mean, np.sqrt(weights @ (chances - mean) ** 2)
    return Transformed(log_odds, special.expit, special.logit, lambda x: 1 / (x * (1 - x)), moments)
