"""Withhold the means and sds that a heavy-tailed prior may leave undefined.

Where the data say nothing of some direction of w, the posterior has the prior's tail there. An
average over finitely many points or nodes would still give a number, so NaN is given in its place.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from twinbayes._numerics import line
from twinbayes.analytic import rows
from twinbayes.analytic.linear import LinearProblem
from twinbayes.values import Array, Reference

_NOTE = (
    "The data leave some direction to a prior that has no variance, so some posterior means or sds "
    "may not exist, and are given as NaN. Use quantiles, for predictions too."
)


def lacks_moment(prior: line.Posterior, order: float) -> bool:
    """Whether E|x|^order is infinite."""
    return not np.isfinite(prior.log_expectation(lambda at: order * np.log(np.abs(at.x))))


def in_linear_regression(
    reference: Reference, problem: LinearProblem, prior: line.Posterior | None, scale: str | None
) -> Reference:
    """``prior`` is that of each coefficient, if heavy, and ``scale`` names its unknown scale.

    A direction that moves k coefficients has the k-th power of the prior's density. So for k above
    1 it has a variance unless the prior lacks even a moment of order ½.
    """
    if problem.mle() is not None or not problem.data.columns:
        return reference
    lengths = rows.lengths(problem.data)[:-1] / (problem.noise_sd or 1)
    design = problem.kernel.design / lengths
    _, values, axes = np.linalg.svd(design)
    free = np.linalg.norm(axes[values <= rows.DEPENDENT], axis=0) > rows.DEPENDENT**0.5
    unseen = np.linalg.norm(design, axis=0) <= rows.DEPENDENT
    lacking = np.zeros((2, free.size), dtype=bool)
    if prior is not None:
        lacking |= np.outer([lacks_moment(prior, 1), lacks_moment(prior, 2)], unseen)
        lacking |= free & lacks_moment(prior, 0.5)
    if scale is not None:
        marginal = reference.marginals[scale]
        lacking |= np.outer(~np.isfinite([marginal.mean(), marginal.std()]), free)
    return withheld(reference, lacking[0], lacking[1], problem.given_w.slope != 0)


def withheld(
    reference: Reference, no_mean: Array, no_sd: Array, moves_intercept: Array | bool = True
) -> Reference:
    """The reference without these moments of w, or the same ones of an intercept that follows."""
    if not no_sd.any():
        return reference
    marginals = {**reference.marginals, "w": _Withheld(reference.marginals["w"], no_mean, no_sd)}
    if "intercept" in marginals:
        lacking = (np.any(x & moves_intercept) for x in (no_mean, no_sd))
        marginals["intercept"] = _Withheld(marginals["intercept"], *lacking)
    evidence = reference.log_evidence
    evidence = replace(evidence, warnings=(*evidence.warnings, _NOTE))
    return replace(reference, marginals=marginals, log_evidence=evidence)


@dataclass(frozen=True, eq=False)
class _Withheld:
    """A marginal with NaN for some elements' moments."""

    marginal: Any
    no_mean: Any
    no_sd: Any

    def mean(self) -> Array:
        return np.where(self.no_mean, np.nan, self.marginal.mean())[()]

    def std(self) -> Array:
        return np.where(self.no_sd, np.nan, self.marginal.std())[()]

    def var(self) -> Array:
        return self.std() ** 2

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.marginal, name)
