"""Priors of a regression that are more than one density for each coefficient."""

from dataclasses import dataclass

from twinbayes.values.arrays import Array
from twinbayes.values.prior import Prior

JEFFREYS = (0.0, 0.0)
"""The noise variance's prior of density 1/variance, as an inverse gamma's (shape, scale)."""


@dataclass(frozen=True, eq=False)
class SpikeAndSlab:
    """N(0, slab_sd²) with probability ``inclusion``, and else exactly 0. Either may be a vector.

    Columns with the same number in ``terms`` are in or out together. None leaves each by itself.
    """

    slab_sd: Array
    inclusion: Array
    terms: Array | None = None


@dataclass(frozen=True)
class Horseshoe:
    """N(0, (scale · λ)²), with a half-Cauchy λ of its own for each coefficient."""

    scale: float | Prior


@dataclass(frozen=True, eq=False)
class Ridge:
    """N(mean, sd²). ``sd`` has a number for each coefficient, or is the prior of one for all."""

    mean: Array
    sd: Array | Prior


@dataclass(frozen=True, eq=False)
class Lasso:
    """Laplace(0, scale). ``scale`` has a number for each coefficient, or is the prior of one."""

    scale: Array | Prior


@dataclass(frozen=True, eq=False)
class GPrior:
    """N(0, g σ² (XᵀX)⁻¹) on the columns that are in; each is so with probability ``inclusion``.

    Either ``g`` is given, or it is InverseGamma(½, n ``scale``²/2) for n rows. ``terms`` is as in
    ``SpikeAndSlab``. A subset whose XᵀX is singular has no probability.
    """

    g: float | None
    scale: float | None
    inclusion: Array
    terms: Array | None = None
