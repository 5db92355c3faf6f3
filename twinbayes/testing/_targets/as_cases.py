"""The families, the zoo and the hard problems, each as a model with a reference."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import twinbayes as tb
from twinbayes.cases.case import Case
from twinbayes.testing._targets import ZOO
from twinbayes.testing._targets.hard import PROBLEMS
from twinbayes.testing._targets.specimen import Generate
from twinbayes.values import Array, Estimate, Reference

_DRAWS = 2**16  # their CDFs then have a standard error of 0.002 at most
_QUANTILES = np.linspace(0, 1, 2**12 + 1)


def family(name: str) -> Case:
    """A small problem of one of the families, whose reference is its analytic twin."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 4)) + rng.normal(size=(30, 1))
    y, pairs = X @ [1, -0.5, 0, 0.2] + rng.normal(size=30), X[:12, :2]
    zero, identity, cases = np.zeros(2), np.eye(2), tb.cases
    builders: dict[str, Callable[[], Case]] = {
        "coin": lambda: cases.coin(65, 35),
        "categorical": lambda: cases.categorical([12, 7, 3, 25]),
        "poisson": lambda: cases.poisson([4, 2, 5], prior=(2, 1)),
        "normal_mean": lambda: cases.normal_mean(
            pairs, cov=1 + identity, prior_mean=zero, prior_cov=4 * identity
        ),
        "normal_precision": lambda: cases.normal_precision(pairs, mean=zero, nu=4, scale=identity),
        "normal_wishart": lambda: cases.normal_wishart(
            pairs, prior_mean=zero, kappa=1, nu=4, scale=identity
        ),
        "ridge": lambda: cases.ridge(X, y, prior_sd=2, noise_sd=1, intercept=(0, 3)),
        "ridge_unknown_noise": lambda: cases.ridge(
            X, y, prior_sd=2, noise_prior=(2, 2), intercept=(0, 3)
        ),
        "lasso": lambda: cases.lasso(X, y, prior_scale=0.3, noise_sd=1, intercept=(0, 3)),
        "bimodal_coin": lambda: cases.coin(1, 1, prior=tb.priors.mixture([(30, 10), (10, 30)])),
    }
    return builders[name]()


def zoo(name: str) -> Case:
    """If a specimen cannot be drawn from exactly, its density is integrated."""
    specimen = ZOO[name]()
    if specimen.generate is None:
        return Case(name, lambda: specimen.model, partial(tb.reference, specimen.model, seed=0))
    reference = partial(_from_draws, specimen.generate, specimen.log_evidence)
    return Case(name, lambda: specimen.model, reference)


def hard(name: str) -> Case:
    """``name`` ends in the problem's size."""
    problem = PROBLEMS[name.rpartition("_")[0]]()

    def generate(size: int, rng: np.random.Generator) -> dict[str, Array]:
        return {"x": problem.generate(rng, size)}

    return Case(name, lambda: problem.model, partial(_from_draws, generate, problem.log_evidence))


class _Empirical(NamedTuple):
    """The marginals of many independent draws; ``quantiles`` has a column for each element."""

    quantiles: Array
    moments: Array

    def mean(self) -> Array:
        return self.moments[0]

    def std(self) -> Array:
        return self.moments[1]

    def cdf(self, x: Array) -> Array:
        return self._by_element(x, lambda values, table: np.interp(values, table, _QUANTILES))

    def ppf(self, q: Array) -> Array:
        return self._by_element(q, lambda levels, table: np.interp(levels, _QUANTILES, table))

    def _by_element(self, x: Array, function: Callable[[Array, Array], Array]) -> Array:
        x = x + np.zeros_like(self.mean())
        columns = zip(x.reshape(-1, self.quantiles.shape[1]).T, self.quantiles.T, strict=True)
        return np.transpose([function(*pair) for pair in columns]).reshape(x.shape)


def _from_draws(generate: Generate, log_evidence: float) -> Reference:
    marginals = {
        name: _Empirical(
            np.sort(x.reshape(_DRAWS, -1), axis=0)[np.round(_QUANTILES * (_DRAWS - 1)).astype(int)],
            np.stack([x.mean(axis=0), x.std(axis=0)]),
        )
        for name, x in generate(_DRAWS, np.random.default_rng(0x5EED)).items()
    }
    evidence = Estimate(float(log_evidence), method="closed form or quadrature")
    return Reference(marginals, evidence, sample=generate, cdf_error=0.5 / np.sqrt(_DRAWS))
