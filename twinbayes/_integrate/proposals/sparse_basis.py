"""The linear coordinates in which few pairs of coordinates interact.

Two coordinates are independent given the rest if their entry of the log density's Hessian is zero
everywhere, and the density is Gaussian along them if it is constant (Spantini, Bigoni and Marzouk
2018). So the Hessian is taken at some draws, and a basis is sought in which few entries vary: it
minimises the sum of the square roots of their standard deviations, a group bridge penalty (Huang
and others 2009). This undoes a rotation of independent margins, as independent component analysis
does, and also one of bananas, funnels and Markov chains. Where such a structure is exact the basis
has no sampling error.
"""

import numpy as np
from scipy.optimize import minimize

from twinbayes._integrate.proposals.coordinates import Coordinates
from twinbayes._integrate.proposals.fit import root_covariance
from twinbayes._integrate.proposals.layers import Affine
from twinbayes._integrate.target import Target
from twinbayes.values import Array

HESSIANS = 48  # each takes one evaluation a coordinate
# These were set by trial on rotated bananas, funnels, chains and products of Student-t margins.
_STEP = 1e-4  # of the finite differences, in units of the mean curvature
_LEAST_CURVATURE = 0.2  # relative to its expectation; the mean of a few Hessians can be indefinite
_VOLUME_WEIGHT = 10.0  # of the log determinant, which keeps the basis nearly orthogonal
_SMOOTHINGS = (0.3, 0.03, 0.003)  # of the penalty's kink at zero, in turn
_ANGLES = 90  # tried for a pair of vectors
_ITERATIONS = 60  # at each smoothing
_WORTHWHILE = 0.8  # the share of the given coordinates' penalty that a new basis must get below


def sparse_basis(target: Target, coordinates: Coordinates) -> Affine | None:
    """The map from the new coordinates, or None if the given ones are about as sparse."""
    x, _, _, gradient = coordinates.draws
    # The gradients' covariance is the expected Hessian, so along these axes that is the identity.
    axes = np.linalg.inv(root_covariance(gradient)).T
    hessians = _hessians(target, coordinates, axes)
    if not np.isfinite(hessians).all():
        return None
    curvatures, turn = np.linalg.eigh(hessians.mean(axis=0))
    turn = turn / np.sqrt(np.maximum(curvatures, _LEAST_CURVATURE))
    axes, changes = axes @ turn, turn.T @ (hessians - hessians.mean(axis=0)) @ turn
    variation, basis = np.linalg.eigh((changes @ changes).mean(axis=0))
    if not variation[-1] > _SMOOTHINGS[-1] ** 2:
        return None
    changes /= np.sqrt(np.abs(variation)).mean()
    for smoothing in _SMOOTHINGS:
        basis = _turn_pairs(basis, changes, smoothing)
        arguments, options = (changes, smoothing), {"maxiter": _ITERATIONS}
        found = minimize(_loss, basis.ravel(), arguments, "L-BFGS-B", jac=True, options=options)
        basis = _unit_columns(found.x.reshape(basis.shape))
    given = _unit_columns(np.linalg.inv(axes))
    new, old = ((b.T @ changes @ b).std(axis=0).sum() for b in (basis, given))
    if not new < _WORTHWHILE * old:
        return None
    return Affine(np.column_stack([x.mean(axis=1), axes @ basis]))


def _hessians(target: Target, coordinates: Coordinates, axes: Array) -> Array:
    """Of minus the log density along ``axes``, as (draw, axis, axis), by forward differences."""
    size, n = coordinates.draws.x.shape
    x, states, _, gradient = coordinates.draws.take(np.arange(HESSIANS) * n // HESSIANS)
    moved = (x[:, :, None] + _STEP * axes[:, None]).reshape(size, -1)
    there = coordinates.gradient(target, moved, np.repeat(states, size, axis=1))
    differences = gradient[:, :, None] - there.reshape(size, HESSIANS, size)
    hessians = axes.T @ differences.transpose(1, 0, 2) / _STEP
    return (hessians + hessians.mT) / 2


def _turn_pairs(basis: Array, changes: Array, smoothing: float) -> Array:
    """Turn each vector and its strongest partner to their best angle: a way out of local minima."""
    basis, angles = basis.copy(), np.linspace(0, np.pi / 2, _ANGLES, endpoint=False)
    turns = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]]).T
    couplings = (basis.T @ changes @ basis).var(axis=0)
    np.fill_diagonal(couplings, -1)
    for pair in map(list, enumerate(couplings.argmax(axis=1))):
        rows = basis[:, pair].T @ changes @ basis
        within = ((turns.mT @ rows[:, None, :, pair] @ turns) ** 2).mean(axis=0)
        others = np.delete(rows, pair, axis=2)
        moments = np.einsum("dio,djo->ijo", others, others) / len(rows)
        between = np.einsum("aik,ijo,ajk->ako", turns, moments, turns)
        penalties = np.concatenate([within, between, between], axis=2) + smoothing**2
        basis[:, pair] = basis[:, pair] @ turns[(penalties**0.25).sum(axis=(1, 2)).argmin()]
    return basis


def _loss(flat: Array, changes: Array, smoothing: float) -> tuple[float, Array]:
    """The penalty less the log volume, and its gradient, for a basis of unit columns."""
    raw = flat.reshape(changes.shape[1:])
    basis = _unit_columns(raw)
    half = changes @ basis
    entries = basis.T @ half
    variances = (entries**2).mean(axis=0) + smoothing**2
    loss = np.sum(variances**0.25) - _VOLUME_WEIGHT * np.linalg.slogdet(basis).logabsdet
    slope = (half @ (entries * variances**-0.75)).mean(axis=0)
    slope -= _VOLUME_WEIGHT * np.linalg.inv(basis).T
    slope -= basis * (basis * slope).sum(axis=0)
    return loss, (slope / np.linalg.norm(raw, axis=0)).ravel()


def _unit_columns(matrix: Array) -> Array:
    return matrix / np.linalg.norm(matrix, axis=0)
