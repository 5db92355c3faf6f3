"""The evidence of every subset of the columns under a g-prior, and its integral over g.

A subset enters only through its size and its residual sum of squares. The integral is by the
trapezoidal rule in log g, on the same nodes for all, and its stated error is the change from half
as many nodes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import interpolate, special

from twinbayes._numerics import line
from twinbayes.analytic import rows
from twinbayes.analytic._regression import conjugate, subsets
from twinbayes.analytic.linear import LinearProblem
from twinbayes.values import Array, InputError
from twinbayes.values.shrinkage import JEFFREYS, GPrior

_DEPTH = 26  # nats by which the integrand over log g has fallen at the last node
_FINER = 16  # cells to a step of the rule, on each of which g is drawn uniformly
_NUMBERS_AT_A_TIME = 2**18


class Integrals(NamedTuple):
    """Each subset's log integral and its error; and at each node, the log integrand of them all.

    The last leaves out the empty subset, which does not depend on g.
    """

    by_subset: Array
    errors: Array
    by_node: Array


@dataclass(frozen=True, eq=False)
class Subsets:
    """The models that a prior averages over. Evidences here lack the kernel's constant."""

    prior: GPrior
    problem: LinearProblem

    @cached_property
    def terms(self) -> subsets.Terms:
        return subsets.Terms(self.prior.inclusion, self.prior.terms)

    @property
    def g_is_free(self) -> bool:
        """With no columns there is no g."""
        return self.prior.g is None and self.problem.data.columns > 0

    @cached_property
    def tree(self) -> subsets.Tree:
        """Of the least-squares fits."""
        _, design, response, _ = self.problem.kernel
        lengths = rows.lengths(self.problem.data)[:-1] / (self.problem.noise_sd or 1)
        return subsets.Tree(design, response, self.terms, 0.0, (rows.DEPENDENT * lengths) ** 2)

    @cached_property
    def determinants_and_residuals(self) -> Array:
        """Of each subset: log det XᵀX, and the sum of squares that the other columns would fit."""
        return self.tree.determinants_and_misfits()

    @cached_property
    def possible(self) -> Array:
        """Whether each subset's XᵀX has an inverse, without which it has no g-prior."""
        few_enough = self.terms.sizes <= self._free_rows
        return few_enough & (self.determinants_and_residuals[0] < np.inf)

    @cached_property
    def log_priors(self) -> Array:
        """Of each subset, given that it is possible."""
        return special.log_softmax(np.where(self.possible, self.terms.log_priors, -np.inf))

    def misfit(self, numbers: Array, log_g: Array) -> Array:
        """The residual sum of squares, plus 1/(1 + g) of the explained one."""
        residual = self.determinants_and_residuals[1, numbers]
        return residual + np.maximum(self._total - residual, 0) * special.expit(-log_g)

    def log_given_g(self, numbers: Array, log_g: Array) -> Array:
        fit = conjugate.log_integral_over_noise(self.problem, self.misfit(numbers, log_g))
        return fit + self.terms.sizes[numbers] / 2 * special.log_expit(-log_g)

    @property
    def log_null(self) -> float:
        """The log evidence with no columns."""
        return float(conjugate.log_integral_over_noise(self.problem, np.asarray(self._total)))

    def log_prior_of(self, log_g: Array) -> Array:
        """The log density of log g, where g ~ InverseGamma(½, n scale²/2)."""
        return (self._log_rate - log_g - np.log(np.pi)) / 2 - np.exp(self._log_rate - log_g)

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        """Nodes in log g, and the logs of their prior weights."""
        if not self.g_is_free:
            return np.log([self.prior.g or 1.0]), np.zeros(1)
        sizes = self.terms.sizes[self.possible]
        least, most = max(sizes.min(), 1), sizes.max()
        # With a column for every row and Jeffreys' prior, the likelihood does not depend on g.
        level = (sizes == self._free_rows) & (self.problem.noise == JEFFREYS)
        best = self.determinants_and_residuals[1, self.possible][~level].min(initial=self._total)
        noise = float(conjugate.typical_variance(self.problem, best))
        if self.problem.noise == JEFFREYS and not level.all() and noise <= 1e-28 * self._total:
            raise InputError(
                "Some columns of X fit y exactly, so under Jeffreys' prior the posterior of the "
                "noise is improper; give noise_sd, or noise_prior=(shape, scale)."
            )
        signal = self._total / max(noise, 1e-300)
        # With k columns, log g has an sd of about √(2/(k + 1)), and falls by (k + 1)/2 a unit.
        step = min(0.25, 0.4 * np.sqrt(2 / (most + 1)))
        last = max(self._log_rate, np.log1p(signal)) + 2 + 2 * _DEPTH / (least + 1)
        last = max(last, self._log_rate + 2 * _DEPTH) if level.any() else last
        log_g = np.arange(self._log_rate - np.log(most + 1) - 4, last, step)
        return log_g, self.log_prior_of(log_g) + np.log(step)

    @cached_property
    def integrals(self) -> Integrals:
        (log_g, log_weights), count = self.rule, self.log_priors.size
        values, errors = np.full(count, self.log_null), np.zeros(count)
        by_node = np.full(log_g.size, -np.inf)
        for numbers in blocks(np.flatnonzero(self.possible & (self.terms.sizes > 0)), log_g.size):
            terms = self.log_given_g(numbers[:, None], log_g) + log_weights
            top = terms.max(1)
            scaled = np.exp(terms - top[:, None])
            total, log_values = scaled.sum(1), top + self.log_priors[numbers]
            values[numbers] = top + np.log(total)
            errors[numbers] = np.abs(2 * scaled[:, ::2].sum(1) / total - 1) * self.g_is_free
            summed = np.maximum(np.exp(log_values - log_values.max()) @ scaled, 1e-300)
            by_node = np.logaddexp(by_node, log_values.max() + np.log(summed))
        return Integrals(values, errors, by_node)

    def g(self) -> line.Posterior:
        """The marginal of g, from a spline of its likelihood at the nodes."""
        log_g, log_weights = self.rule
        kept = self.integrals.by_node > self.integrals.by_node.max() - 600
        nodes, values = log_g[kept], (self.integrals.by_node - log_weights)[kept]
        spline = interpolate.make_interp_spline(nodes, values, k=5)
        slope = np.round(2 * spline(nodes[-1], 1)) / 2  # in the limit, −k/2 for the least k
        of_empty = -np.inf if self.terms.forced.size else self.log_priors[0] + self.log_null

        def log_density(g: Array) -> Array:
            u = np.log(g)
            rest = spline(np.clip(u, nodes[0], nodes[-1])) + slope * np.maximum(u - nodes[-1], 0)
            rest = np.where(u < nodes[0], -np.inf, rest)
            return np.logaddexp(rest, of_empty) + self.log_prior_of(u) - u

        return line.normalise(log_density, (0, np.inf), np.exp(nodes[::8]))

    def draw_g(self, numbers: Array, rng: np.random.Generator) -> Array:
        """One for each of these subsets. The empty one leaves g its prior."""
        nodes = self.rule[0]
        cells, width = np.linspace(nodes[0], nodes[-1], _FINER * nodes.size, retstep=True)
        g = np.exp(self._log_rate) / rng.gamma(0.5, size=numbers.size)
        for some in blocks(np.argsort(numbers)[self.terms.sizes[np.sort(numbers)] > 0], cells.size):
            distinct, which = np.unique(numbers[some], return_inverse=True)
            terms = self.log_given_g(distinct[:, None], cells) + self.log_prior_of(cells)
            ends = special.softmax(terms, axis=1).cumsum()  # a row's CDF, plus the row's number
            cell = np.searchsorted(ends, which + rng.random(some.size)) % cells.size
            g[some] = np.exp(cells[cell] + width * rng.uniform(-0.5, 0.5, some.size))
        return g

    @property
    def _free_rows(self) -> int:
        return self.problem.data.n - (self.problem.intercept == "flat")

    @property
    def _total(self) -> float:
        return float(np.square(self.problem.kernel.response).sum())

    @property
    def _log_rate(self) -> float:
        return float(np.log(self.problem.data.n / 2) + 2 * np.log(self.prior.scale or 1.0))


def blocks(numbers: Array, cost: int) -> list[Array]:
    """Pieces that fit the processor's cache, if each entry needs ``cost`` numbers."""
    size = max(1, _NUMBERS_AT_A_TIME // cost)
    return [numbers[start : start + size] for start in range(0, numbers.size, size)]
