"""The multivariate Student t.

SciPy's rejects the shape matrix as singular when the columns' scales differ by a factor of 1e5.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, stats

from twinbayes.analytic._distributions import special
from twinbayes.values import Array, InputError, Seed


@dataclass(frozen=True, eq=False)
class MultivariateT:
    """Rows (last axis) with ``df`` degrees of freedom, centre ``loc`` and matrix ``shape``."""

    df: float
    loc: Array
    shape: Array

    def logpdf(self, x: ArrayLike) -> Array:
        x, d = np.asarray(x, dtype=float), self.loc.size
        if x.shape[-1:] != (d,):
            if d > 1:
                raise InputError(f"x has shape {x.shape}; give rows of {d} numbers.")
            x = x[..., None]
        whitener = linalg.solve_triangular(np.linalg.cholesky(self.shape), np.eye(d), lower=True)
        squares = np.sum(((x - self.loc) @ whitener.T) ** 2, axis=-1)
        constant = special.log_gamma_ratio(self.df / 2, d / 2) - d / 2 * np.log(self.df * np.pi)
        kernel = -(self.df + d) / 2 * np.log1p(squares / self.df)
        return constant + np.log(np.diag(whitener)).sum() + kernel

    def pdf(self, x: ArrayLike) -> Array:
        return np.exp(self.logpdf(x))

    def mean(self) -> Array:
        return self.loc if self.df > 1 else np.full(self.loc.shape, np.nan)

    def cov(self) -> Array:
        return self.shape * stats.t(self.df).var()

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        rng = np.random.default_rng(random_state)
        normal = rng.multivariate_normal(0 * self.loc, self.shape, size, method="cholesky")
        return self.loc + normal * np.sqrt(self.df / rng.chisquare(self.df, size))[..., None]
