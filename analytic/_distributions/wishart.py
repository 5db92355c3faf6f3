"""The Wishart distribution of a precision, shared by the two families that have one.

Everything goes through triangular roots. No scatter matrix is formed, which would square the
condition number, and columns in very different units cost no digits.
"""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from twinbayes.analytic._distributions import special
from twinbayes.values import Array


def updated_scale(scale: Array, deviations: Array) -> Array:
    """(V⁻¹ + DᵀD)⁻¹, for the rows D of ``deviations``."""
    if not len(deviations):
        return scale
    root = np.linalg.cholesky(scale)
    r = np.linalg.qr(np.vstack([deviations @ root, np.eye(len(scale))]), mode="r")
    updated = linalg.solve_triangular(r, root.T, trans="T")
    return updated.T @ updated


def log_evidence(nu: float, scale: Array, deviations: Array, n: int) -> float:
    """log E[(2π)^(−nd/2) |Λ|^(n/2) exp(−tr(Λ DᵀD) / 2)] for Λ ~ Wishart(ν, V)."""
    if not n:
        return 0.0
    root, d = np.linalg.cholesky(scale), len(scale)
    shrinkage = np.log1p(linalg.svdvals(deviations @ root) ** 2).sum()  # log |V| / |V′|
    gammas = special.log_gamma_ratio((nu - np.arange(d)) / 2, n / 2).sum()
    return float(gammas + (n * (log_det(root) - d * np.log(np.pi)) - (nu + n) * shrinkage) / 2)


def mle(deviations: Array) -> Array | None:
    """n (DᵀD)⁻¹, or None if DᵀD is singular."""
    n, d = deviations.shape
    sizes = np.linalg.norm(deviations, axis=0)
    if not sizes.all() or np.linalg.matrix_rank(deviations / sizes) < d:
        return None
    root = linalg.solve_triangular(np.linalg.qr(deviations, mode="r"), np.eye(d))
    return n * root @ root.T


def log_density(nu: float, scale: Array, lower: Array) -> Array:
    """The log density of the matrices whose ``roots`` are ``lower``.

    It is written with Bartlett's independent factors, which keeps its digits at any ν.
    """
    root, d = np.linalg.cholesky(scale), len(scale)
    bartlett = linalg.solve_triangular(root, np.eye(d), lower=True) @ lower
    diagonal = np.diagonal(bartlett, axis1=-2, axis2=-1)
    chi_squares = special.log_gamma_density(diagonal**2, (nu - np.arange(d)) / 2, 0.5).sum(-1)
    squares = np.sum(np.tril(bartlett, -1) ** 2, axis=(-2, -1))
    normals = -(squares + d * (d - 1) / 2 * np.log(2 * np.pi)) / 2
    log_jacobian = np.log(diagonal) @ np.arange(d)[::-1] + (d + 1) / 2 * log_det(root)
    value = chi_squares + normals - log_jacobian
    return np.where(np.isnan(value), -np.inf, value)


def sample_roots(nu: float, scale: Array, size: int, rng: np.random.Generator) -> Array:
    """The Cholesky factors of independent draws, by Bartlett's decomposition."""
    index = np.arange(len(scale))
    bartlett = np.tril(rng.standard_normal((size, *scale.shape)))
    bartlett[:, index, index] = np.sqrt(rng.chisquare(nu - index, (size, len(scale))))
    return np.linalg.cholesky(scale) @ bartlett


def roots(matrices: ArrayLike) -> Array:
    """The Cholesky factor of each matrix, and NaN for one that is not positive definite."""
    matrices = np.asarray(matrices, dtype=float)
    with suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(matrices)
    if matrices.ndim == 2:
        return np.full_like(matrices, np.nan)
    return np.stack([roots(matrix) for matrix in matrices])


def log_det(lower: Array) -> Array:
    """The log determinant of each matrix, from its Cholesky factor."""
    return 2 * np.log(np.diagonal(lower, axis1=-2, axis2=-1)).sum(-1)


def inverse(matrix: Array) -> Array:
    """The inverse of a positive definite matrix, exactly symmetric."""
    root = linalg.solve_triangular(np.linalg.cholesky(matrix), np.eye(len(matrix)), lower=True)
    return root.T @ root
