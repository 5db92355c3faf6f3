"""A normal given by its precision, and a Wishart, both stable for nearly collinear columns.

``pm.MvNormal(tau=...)`` inverts the precision, and ``pm.Wishart`` silently drops the fraction of a
plain number ν. The Wishart's transform here is preconditioned by a guess at the posterior. It comes
with its Jacobian, so it affects the efficiency of NUTS and not its target.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform
from scipy import linalg, stats

from twinbayes._runtime.pymc_internals import RandomVariable, _default_transform, multigammaln
from twinbayes.values import Array


class RootNormalRV(RandomVariable):  # type: ignore[misc]
    name = "root_normal"
    signature = "(d),(d,d)->(d)"
    dtype = "floatX"

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, mean: Array, root: Array, size: Any) -> Array:
        batch = np.broadcast_shapes(mean.shape[:-1], root.shape[:-2]) if size is None else size
        noise = rng.standard_normal((*batch, mean.shape[-1], 1))
        return mean + np.linalg.solve(root.mT, noise)[..., 0]


class RootNormal(pm.Continuous):  # type: ignore[misc]
    """N(mean, (root @ root.T)⁻¹), for one triangular ``root`` with a positive diagonal."""

    rv_op = RootNormalRV()

    @classmethod
    def dist(cls, mean: Any, root: Any, **options: Any) -> Any:
        return super().dist([mean, root], **options)

    def logp(value: Any, mean: Any, root: Any) -> Any:
        root = root.squeeze(tuple(range(root.ndim - 2)))  # the axes that broadcast it over rows
        squares = pt.sum(pt.dot(value - mean, root) ** 2, axis=-1)
        return _log_det(root) - (squares + root.shape[0] * np.log(2 * np.pi)) / 2


class WishartRV(RandomVariable):  # type: ignore[misc]
    name = "real_wishart"
    signature = "(),(d,d),(d,d)->(d,d)"
    dtype = "floatX"

    @classmethod
    def rng_fn(
        cls, rng: np.random.Generator, nu: Array, scale: Array, _: Array, size: Any
    ) -> Array:
        wishart = stats.wishart(nu.item(), scale.reshape(scale.shape[-2:]))
        return np.reshape(wishart.rvs(size or 1, rng), (*(size or ()), *scale.shape[-2:]))


class FactoredWishart(pm.Continuous):  # type: ignore[misc]
    """For any real ν > d − 1. ``guess`` is the Cholesky factor of a likely value."""

    rv_op = WishartRV()

    @classmethod
    def dist(cls, nu: Any, scale: Any, guess: Any, **options: Any) -> Any:
        return super().dist([nu, scale, guess], **options)

    def support_point(rv: Any, size: Any, nu: Any, scale: Any, guess: Any) -> Any:
        return guess @ guess.T

    def logp(value: Any, nu: Any, scale: Any, guess: Any) -> Any:
        d = value.shape[-1]
        whiten = pt.linalg.solve_triangular(pt.linalg.cholesky(scale), pt.eye(d), lower=True)
        root = pt.linalg.cholesky(value)
        kernel = (nu - d - 1) * _log_det(root) - pt.sum((whiten @ root) ** 2) / 2
        return kernel + nu * (_log_det(whiten) - d * np.log(2) / 2) - multigammaln(nu / 2, d)


class RelativeCholesky(Transform):  # type: ignore[misc]
    """The log-Cholesky parametrisation (Pinheiro and Bates 1996) of B, in root = guess @ B."""

    name = "relative-cholesky"
    ndim_supp = 1

    def __init__(self, d: int) -> None:
        self.d, self.lower = d, np.tril_indices(d)
        self.places = np.zeros((d, d), dtype=int)
        self.places[self.lower] = range(d * (d + 1) // 2)
        self.on_diagonal = np.equal(*self.lower)

    def forward(self, value: Any, *inputs: Any) -> Any:
        triangle = pt.linalg.solve_triangular(inputs[-1], pt.linalg.cholesky(value), lower=True)
        packed = triangle[self.lower]
        return pt.switch(self.on_diagonal, pt.log(pt.abs(packed)), packed)

    def backward(self, value: Any, *inputs: Any) -> Any:
        packed = pt.switch(self.on_diagonal, pt.exp(value * self.on_diagonal), value)
        triangle = packed[self.places.ravel()].reshape((self.d, self.d)) * np.tri(self.d)
        root = pt.dot(inputs[-1], triangle)
        root.tag.lower_triangular = True  # so that PyTensor drops any later factorisation
        return pt.dot(root, root.T)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        powers = (self.d + 1 - self.lower[0]) * self.on_diagonal
        return (powers * value).sum() + self.d * np.log(2) + (self.d + 1) * _log_det(inputs[-1])


_default_transform.register(WishartRV, lambda op, rv: RelativeCholesky(rv.type.shape[-1]))


def wishart(name: str, nu: float, scale: Array, deviations: Array) -> Any:
    """Add a Wishart(ν, scale) precision to the open model, for rows with about these deviations."""
    rows = np.vstack([inverse(np.linalg.cholesky(scale)), deviations])
    guess = np.sqrt(nu + len(deviations)) * inverse(lower_root(rows))
    given = {"nu": float(nu), "scale": scale, "guess": guess}
    return FactoredWishart(name, *(pm.Data(key, x, shape=np.shape(x)) for key, x in given.items()))


def lower_root(rows: Array) -> Array:
    """The lower triangular L with L.T @ L = rows.T @ rows, and a positive diagonal."""
    lower = np.linalg.qr(rows[:, ::-1], mode="r")[::-1, ::-1]
    return lower * np.sign(np.diag(lower))[:, None]


def inverse(lower: Array) -> Array:
    """The inverse of a lower triangular matrix."""
    return linalg.solve_triangular(lower, np.eye(len(lower)), lower=True)


def _log_det(triangle: Any) -> Any:
    return pt.log(pt.diagonal(triangle)).sum()
