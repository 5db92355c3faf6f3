"""A logistic regression's posterior as weighted points: its likelihood, over its proposal."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import stats

from twinbayes.analytic._regression import logistic_proposal, pseudo_data
from twinbayes.analytic._regression.logistic_priors import Coefficients
from twinbayes.analytic._regression.logistic_proposal import Defensive, LogisticComponent
from twinbayes.analytic._regression.mixture_proposal import log_ratio
from twinbayes.analytic.rows import Intercept
from twinbayes.values import Array

_STEP_COST = 30  # of one coefficient in one sampler, in evaluations of one row's likelihood
_NUMBERS_AT_A_TIME = 2**16


@dataclass(frozen=True, eq=False)
class LogisticIntegrand:
    """The data and the priors. The proposal is fitted on first use."""

    coefficients: Coefficients = field(repr=False)
    X: Array = field(repr=False)
    y: Array = field(repr=False)
    intercept: Intercept

    @cached_property
    def signed(self) -> Array:
        """The design of (intercept, v), with the failures' rows negated."""
        ones = np.ones((self.y.size, int(self.intercept is not None)))
        return np.hstack([ones, self.X @ self.coefficients.basis]) * (2 * self.y[:, None] - 1)

    @cached_property
    def proposal(self) -> Defensive:
        factor = pseudo_data.fit(self.signed, self.intercept, self.coefficients.sites)

        def copy(power: float, stretch: float) -> LogisticComponent:
            data = pseudo_data.tempered(factor, self.intercept, power, stretch)
            return LogisticComponent(
                data, self.coefficients.sampler(*data[:2], defensive=power < 1)
            )

        costly = self.coefficients.scale is not None
        return logistic_proposal.fit(copy, self.log_likelihood, self.dimension, costly=costly)

    @property
    def dimension(self) -> int:
        """Uniforms for the component, the intercept, a scale or subset, and the coefficients."""
        extra = self.coefficients.scale or self.coefficients.sparse
        return 2 + bool(extra) + self.X.shape[1]

    @property
    def cost(self) -> int:
        """Of one point, in evaluations of one row's likelihood."""
        samplers = sum(component.sampler.components for component in self.proposal.components)
        return self.y.size + _STEP_COST * samplers * (2 + self.X.shape[1])

    def log_likelihood(self, b: Array, v: Array) -> Array:
        """Of each point, with the intercept's log prior."""
        beta = v if self.intercept is None else np.column_stack([b, v])
        total = np.zeros(len(beta))
        rows = max(_NUMBERS_AT_A_TIME // max(len(beta), 1), 16)
        for start in range(0, self.y.size, rows):
            margins = self.signed[start : start + rows] @ beta.T
            # log σ(m) = min(m, 0) − log(1 + e^−|m|), with one log for a product of up to 512 terms.
            total += np.minimum(margins, 0).sum(0)
            terms = 1 + np.exp(-np.minimum(np.abs(margins), 40))
            total -= sum(np.log(terms[i : i + 512].prod(0)) for i in range(0, len(terms), 512))
        return total + (
            stats.norm.logpdf(b, *self.intercept) if isinstance(self.intercept, tuple) else 0
        )

    def transport(self, uniforms: Array) -> tuple[Array, Array, Array, Array]:
        """w, the intercept, the scale, and the log weight."""
        b, points, log_proposal, _ = self.proposal.transport(uniforms)
        log_joint = self.log_likelihood(b, points.v) + self.proposal.log_prior(points)
        w = points.v @ self.coefficients.basis.T
        return w, b, points.scale, log_ratio(log_joint, log_proposal)

    def weigh(self, uniforms: Array) -> Array:
        """The log weights; and those of the first component's own density, which have the mean 1.

        As a control variate they win back what the defensive components cost (Owen and Zhou 2000).
        """
        b, points, log_proposal, of_first = self.proposal.transport(uniforms)
        log_joint = self.log_likelihood(b, points.v) + self.proposal.log_prior(points)
        return log_ratio(np.array([log_joint, of_first]), log_proposal)

    def point(self, w: Array, b: Array, scale: Array) -> dict[str, Array]:
        """The variables that this model has."""
        unknown, found = self.coefficients.scale, {"w": w} if w.shape[-1] else {}
        found |= {} if self.intercept is None else {"intercept": b}
        return found | ({unknown.name: scale**self.coefficients.power} if unknown else {})
