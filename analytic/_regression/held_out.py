"""How well ridge regression predicts rows that it has not seen."""

from collections.abc import Iterable

import numpy as np
from scipy import stats

from twinbayes.analytic import ridge
from twinbayes.analytic._distributions.inverse_gamma import InverseGamma
from twinbayes.analytic.gaussian_weights import Gaussian
from twinbayes.analytic.rows import summarise
from twinbayes.values import Array
from twinbayes.values.held_out import HeldOut

_CANCELLED = 1e-3  # a difference below this share of its terms has lost too many digits


def by_folds(prior: Gaussian, X: Array, y: Array, folds: Iterable[tuple[Array, Array]]) -> HeldOut:
    """Fit each fold's training rows, and predict each of its test rows."""
    parts = []
    for train, test in folds:
        predicted = ridge.predictive(ridge.update(prior, summarise(X[train], y[train])), X[test])
        parts.append((test, y[test] - predicted.median(), predicted.logpdf(y[test])))
    row, residual, log_density = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(row, kind="stable")
    return HeldOut(row[order], residual[order], log_density[order])


def leave_one_out(prior: Gaussian, X: Array, y: Array) -> HeldOut:
    """Every row's prediction from all the others, out of the one fit to them all.

    With residual e and leverage h, the held-out residual is e/(1 − h), its variance is σ²/(1 − h),
    and the row adds e²/(1 − h) to the sum of squares. These differences cancel for a row that
    decides a coefficient or the noise by itself. Only such rows, which are few, are refitted.
    """
    posterior, design = ridge.update(prior, summarise(X, y)), prior.design(X)
    basis = np.linalg.qr(np.vstack([design, prior.root])).Q
    misfit = np.append(y - design @ posterior.mean, prior.root @ (prior.mean - posterior.mean))
    misfit -= basis @ (basis.T @ misfit)  # what the mean's rounding left in the columns' span
    freedom = 1 - np.sum(basis[: len(y)] ** 2, axis=1)
    refit = freedom < _CANCELLED
    freedom[refit] = 1
    residual = misfit[: len(y)] / freedom

    if isinstance(noise := posterior.noise, InverseGamma):
        scale = noise.scale - residual**2 * freedom / 2
        refit |= scale < _CANCELLED * noise.scale
        variance = np.where(refit, 1, scale) / (noise.shape - 0.5) / freedom
        log_density = stats.t.logpdf(residual, 2 * noise.shape - 1, scale=np.sqrt(variance))
    else:
        log_density = stats.norm.logpdf(residual, scale=noise / np.sqrt(freedom))

    rows = np.arange(len(y))
    if refit.any():
        again = by_folds(prior, X, y, ((rows != i, rows[[i]]) for i in rows[refit]))
        residual[refit], log_density[refit] = again.residual, again.log_density
    return HeldOut(rows, residual, log_density)


def jointly(prior: Gaussian, X: Array, y: Array, train: Array, groups: list[Array]) -> Array:
    """The log density of each group's rows together: their evidence, with the fit as the prior."""
    fitted = ridge.update(prior, summarise(X[train], y[train]))
    return np.array([ridge.log_evidence(fitted, summarise(X[rows], y[rows])) for rows in groups])
