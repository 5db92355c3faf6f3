"""The conjugate prior of a linear regression, which is also the form of its posterior."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, stats

from twinbayes.analytic._distributions.inverse_gamma import InverseGamma
from twinbayes.analytic._distributions.student_t import student_t
from twinbayes.analytic.rows import Intercept
from twinbayes.values import Array, InputError, Point


class Gaussian(NamedTuple):
    """β | σ ~ Normal(mean, σ² (rootᵀ root)⁻¹), where β is w, led by the intercept if there is one.

    ``root`` is upper triangular; a first row of zeros makes the intercept flat. ``noise`` is σ, or
    the distribution of σ². ``names`` are those of X's columns, if they had any.
    """

    mean: Array
    root: Array
    noise: float | InverseGamma
    has_intercept: bool
    names: tuple[str, ...] | None = None

    @property
    def columns(self) -> int:
        """The length of w."""
        return self.mean.size - self.has_intercept

    @property
    def flat(self) -> bool:
        """Whether the intercept is still flat, so that this is no proper distribution."""
        return self.has_intercept and not self.root[0, 0]

    @property
    def noise_scale(self) -> float:
        """σ, or what takes its place in the Student-t marginals."""
        if isinstance(self.noise, InverseGamma):
            return float(np.sqrt(self.noise.scale / self.noise.shape))
        return self.noise

    def around(self, centre: Array, spread: Array) -> Any:
        """The distribution of centre + spread · σ · z: normal, or Student-t if σ is unknown."""
        if isinstance(self.noise, InverseGamma):
            return student_t(2 * self.noise.shape, centre, spread * self.noise_scale)
        return stats.norm(centre, spread * self.noise_scale)

    def spread(self, directions: Array) -> Array:
        """The sd of d · β given σ = 1, for each row d."""
        return np.linalg.norm(linalg.solve_triangular(self.root, directions.T, trans="T"), axis=0)

    def require_columns(self, count: int, names: Iterable[Any] | None) -> None:
        """Raise ``InputError`` unless X has the columns that the coefficients w belong to."""
        if count != self.columns:
            raise InputError(f"X has {count} columns; give {self.columns}, one for each of w.")
        if self.names and names is not None and (given := tuple(map(str, names))) != self.names:
            raise InputError(f"X has the columns {given}; give {self.names}, in that order.")

    def design(self, X: Array) -> Array:
        """X, led by a column of ones if there is an intercept."""
        return np.column_stack([np.ones((len(X), int(self.has_intercept))), X])

    def split(self, beta: Array) -> dict[str, Array]:
        """β (last axis) as the variables ``w`` and ``intercept``, of which either may be absent."""
        w = {"w": beta[..., int(self.has_intercept) :]} if self.columns else {}
        return w | ({"intercept": beta[..., 0]} if self.has_intercept else {})

    def join(self, point: Point) -> Array:
        """The inverse of ``split``."""
        parts = [np.expand_dims(point["intercept"], -1)] if self.has_intercept else []
        parts += [np.asarray(point["w"])] if self.columns else []
        return np.concatenate(parts, axis=-1) if parts else np.zeros(0)


def independent(
    mean: Array, sd: Array, noise: float | tuple[float, float], intercept: Intercept
) -> Gaussian:
    """wⱼ ~ Normal(meanⱼ, sdⱼ). If ``noise`` is a (shape, scale), every sd is in units of σ."""
    if intercept is not None:
        first = (0.0, np.inf) if intercept == "flat" else intercept
        mean, sd = np.append(first[0], mean), np.append(first[1], sd)
    if isinstance(noise, tuple):
        return Gaussian(mean, np.diag(1 / sd), InverseGamma(*noise), intercept is not None)
    return Gaussian(mean, np.diag(noise / sd), noise, intercept is not None)
