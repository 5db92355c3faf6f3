"""Linear regression under Zellner's g-prior, with g known or mixed over, and any columns optional.

The k coefficients that are in are N(0, g σ² (XᵀX)⁻¹), for the centred columns if the intercept is
flat. The posterior mean is then g/(1 + g) times least squares, and the evidence needs only k and
the sums of squares (Liang, Paulo, Molina, Clyde and Berger 2008). Under Jeffreys' prior on σ²,

    Bayes factor against no columns = (1 + g)^((n − 1 − k)/2) (1 + g (1 − R²))^(−(n − 1)/2).

The prior of Zellner and Siow (1980) averages this over g ~ InverseGamma(½, n scale²/2).
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import linalg, optimize, special

from twinbayes.analytic._distributions.compound import Deferred
from twinbayes.analytic._regression import conjugate, subsets
from twinbayes.analytic._regression.g_integrals import Subsets, blocks
from twinbayes.analytic.linear import LinearProblem
from twinbayes.values import Array, Estimate, InputError, Point, Reference
from twinbayes.values.shrinkage import GPrior

_NEGLIGIBLE = 1e-9  # the total probability of the components that the marginals leave out
_MOST_UNPOOLED = 32  # subsets, each with a component for every node in g


@dataclass(frozen=True, eq=False)
class GPriorPosterior:
    """Over the subsets of the columns; there is only one, unless some ``inclusion`` is below 1."""

    models: Subsets = field(repr=False)

    @cached_property
    def log_bayes_factor(self) -> Estimate:
        """Against the model with no columns. With optional columns, of the average over subsets."""
        errors = self.models.integrals.errors
        return self._against_null(self.log_integral, float(self.probabilities @ errors))

    def log_bayes_factor_of(self, subset: Any) -> Estimate:
        """Of one subset, given as a boolean for each column, against the model with no columns."""
        taken, terms = np.asarray(subset), self.models.terms
        if taken.dtype != bool or taken.shape != terms.chances.shape:
            raise InputError(f"subset is {subset!r}; give a boolean for each column of X.")
        if not taken[terms.forced].all():
            raise InputError("subset leaves out a column whose inclusion is 1; keep it in.")
        if not terms.is_whole(taken):
            raise InputError("subset has only some of a term's columns; give all of them or none.")
        if not self.models.possible[number := int(terms.number(taken))]:
            raise InputError("subset has dependent columns, and so no g-prior; leave some out.")
        values, errors, _ = self.models.integrals
        return self._against_null(values[number], errors[number])

    @cached_property
    def inclusion(self) -> Array:
        """The probability that each coefficient is not 0."""
        return self.models.terms.inclusion(self.probabilities)

    def likeliest(self, count: int = 5) -> tuple[Array, Array]:
        """The most probable subsets, as rows of booleans, and their probabilities."""
        return self.models.terms.likeliest(self.probabilities, count)

    @cached_property
    def probabilities(self) -> Array:
        """Of each subset, by its number."""
        return special.softmax(self.models.log_priors + self.models.integrals.by_subset)

    @cached_property
    def log_integral(self) -> float:
        return float(special.logsumexp(self.models.log_priors + self.models.integrals.by_subset))

    def _against_null(self, log_integral: float, se: float) -> Estimate:
        method = "quadrature" if self.models.g_is_free else "closed form"
        data = self.models.problem.data.fingerprint
        return Estimate(float(log_integral - self.models.log_null), float(se), method, data=data)


def marginals(posterior: GPriorPosterior) -> dict[str, Any]:
    """Mixtures of Student-ts, or of normals if the noise is known."""
    models = posterior.models
    found = conjugate.marginals(models.problem, partial(_fits, posterior), _pooled(posterior))
    return found | ({"g": Deferred(models.g)} if models.g_is_free else {})


def log_density(posterior: GPriorPosterior, point: Point) -> Array:
    """A density along the coefficients that are not 0, and a probability along those that are."""
    models, problem = posterior.models, posterior.models.problem
    w, unit = problem.coefficients(point)
    numbers = models.terms.number(w != 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        log_g = np.log(point["g"]) if models.g_is_free else models.rule[0][0]
        variance = np.exp(log_g) * unit**2
        distance = np.square(w @ problem.kernel.design.T).sum(-1) / variance
        log_volume = models.terms.sizes[numbers] * np.log(2 * np.pi * variance)
        log_volume -= models.determinants_and_residuals[0, numbers]
        log_prior = models.log_priors[numbers] - (log_volume + distance) / 2
        if models.g_is_free:
            log_prior = log_prior + models.log_prior_of(log_g) - log_g
    log_prior = np.where(
        models.terms.is_whole(w != 0) & models.possible[numbers], log_prior, -np.inf
    )
    log_evidence = problem.kernel.log_constant + posterior.log_integral
    return problem.log_joint(point, log_prior) - log_evidence


def sample(posterior: GPriorPosterior, size: int, rng: np.random.Generator) -> Point:
    """Independent draws: a subset, then g, and then the conjugate posterior."""
    models, problem, chances = posterior.models, posterior.models.problem, posterior.probabilities
    numbers = rng.choice(chances.size, size, p=chances)
    g = models.draw_g(numbers, rng) if models.g_is_free else np.exp(models.rule[0]).repeat(size)
    taken, kept = models.terms.members(numbers), (g / (1 + g))[:, None]
    z = rng.standard_normal(taken.shape)
    mean, deviation = subsets.draw(*problem.kernel[1:3], taken, z, 0.0) if z.size else (z, z)
    misfit = models.misfit(numbers, np.log(g))
    point = conjugate.point(problem, kept * mean, np.sqrt(kept) * deviation, misfit, rng)
    return {**point, **({"g": g} if models.g_is_free else {})}


def mode(posterior: GPriorPosterior) -> Point | None:
    """The joint MAP estimate, with g. Point masses and densities have no common mode."""
    models, problem = posterior.models, posterior.models.problem
    if models.terms.optional:
        return None
    estimate = linalg.solve_triangular(*problem.kernel[1:3])

    def at(log_g: float) -> Point:
        misfit = float(models.misfit(np.zeros((), int), np.asarray(log_g)))
        found = conjugate.mode(problem, special.expit(log_g) * estimate, misfit)
        return {**found, **({"g": np.exp(log_g)} if models.g_is_free else {})}

    def minus_log_density(log_g: float) -> float:
        misfit = float(models.misfit(np.zeros((), int), np.asarray(log_g)))
        _, rate = problem.kernel.noise or (0, 0)
        fit = misfit if problem.noise_sd else problem.mode_power * np.log(2 * rate + misfit)
        return float(
            (fit + (estimate.size + 2) * log_g) / 2 - models.log_prior_of(np.asarray(log_g))
        )

    nodes = models.rule[0]
    if not models.g_is_free:
        return at(nodes[0])
    around = min(nodes, key=minus_log_density) + (nodes[1] - nodes[0]) * np.array([-1, 1])
    return at(
        optimize.minimize_scalar(minus_log_density, bounds=around, options={"xatol": 1e-10}).x
    )


def reference(prior: GPrior, problem: LinearProblem) -> Reference:
    """All of the above in one record. The columns that are always in must be independent."""
    posterior = GPriorPosterior(Subsets(prior, problem))
    factor, pool = posterior.log_bayes_factor, _pooled(posterior)
    return Reference(
        marginals=marginals(posterior),
        log_evidence=problem.evidence(posterior.log_integral, factor.se, method=factor.method),
        log_density=partial(log_density, posterior),
        sample=partial(sample, posterior),
        cdf_error=conjugate.cdf_error(pool) + factor.se,
        mle=problem.mle(),
        map=mode(posterior),
        predictive=partial(conjugate.predictive, problem, partial(_fits, posterior), pool),
        posterior=posterior,
        derived=problem.derived,
    )


def _wanted(posterior: GPriorPosterior) -> Array:
    return posterior.probabilities > _NEGLIGIBLE / posterior.probabilities.size


def _pooled(posterior: GPriorPosterior) -> bool:
    most = _MOST_UNPOOLED if posterior.models.g_is_free else conjugate.MOST_PARTS
    return bool(_wanted(posterior).sum() > most)


def _fits(posterior: GPriorPosterior, functions: Array) -> Iterator[conjugate.Fits]:
    """A component for each subset and node: least squares, shrunk by g/(1 + g)."""
    models, (log_g, log_weights) = posterior.models, posterior.models.rule
    # Pooling costs more than leaving out components that are a thousand times as heavy.
    floor = (
        _NEGLIGIBLE * (1000 if _pooled(posterior) else 1) / _wanted(posterior).sum() / log_g.size
    )
    for leaves in models.tree.leaves(functions, _wanted(posterior)):
        for rows in blocks(np.arange(leaves.numbers.size), log_g.size):
            numbers = leaves.numbers[rows, None]
            terms = models.log_given_g(numbers, log_g) + log_weights
            weights = posterior.probabilities[numbers] * special.softmax(terms, axis=1)
            row, node = np.nonzero(weights > floor)
            kept, fits = special.expit(log_g[node, None]), leaves.at(rows)
            yield conjugate.Fits(
                weights[row, node],
                models.misfit(fits.numbers[row], log_g[node]),
                kept * fits.fits[row, :, -1],
                kept * fits.variances[row],
            )
