"""How well a regression with no closed form predicts rows that it has not seen.

Everything comes from independent draws of the reference, so every log density has a plain standard
error. Leave-one-out reweights the one fit to all rows (Gelfand, Dey and Chang 1992), and refits the
rows whose weights are uneven. A row too surprising for the draws is a ratio of two evidences.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from twinbayes.values import Array, Point, Reference
from twinbayes.values.held_out import HeldOut

_FEWEST_DRAWS, _MOST_DRAWS, _NUMBERS = 2**12, 2**16, 2**25  # as many as draws × rows allows
_NUMBERS_AT_A_TIME = 2**19
_MOST_VARIATION = 1.0  # the weights' sd over their mean: beyond it half of the draws are wasted
_USEFUL_ERROR = 0.01


class Model(NamedTuple):
    """``fit(rows)`` gives the reference for those rows. ``noise_sd`` is None unless it is known.

    The evidences of two sets of rows have a ratio only if the prior does not depend on X.
    """

    fit: Callable[[Array], Reference]
    X: Array
    y: Array
    noise_sd: float | None
    binary: bool
    prior_depends_on_rows: bool


class _HeldOutRows(NamedTuple):
    row: Array
    residual: Array
    log_density: Array
    error: Array
    reliable: Array


def by_folds(model: Model, folds: Iterable[tuple[Array, Array]]) -> HeldOut:
    """Fit each fold's training rows, and predict each of its test rows."""
    return _joined([_predicted(model, train, test) for train, test in folds if test.size])


def leave_one_out(model: Model, fitted: Reference) -> HeldOut:
    """Every row's prediction from all the others. ``fitted`` is the reference for them all."""
    rows = np.arange(model.y.size)
    if model.prior_depends_on_rows:
        return by_folds(model, ((rows[rows != i], rows[[i]]) for i in rows))
    found, variation = _averaged(model, fitted, rows, reweighted=True)
    even = variation <= _MOST_VARIATION
    again = [_predicted(model, rows[rows != i], rows[[i]], fitted) for i in rows[~even]]
    return _joined([_HeldOutRows(*(field[even] for field in found)), *again])


def jointly(model: Model, train: Array, groups: list[Array]) -> tuple[Array, Array, bool]:
    """The log density of each group's rows together, its error, and whether all can be trusted."""
    fitted = model.fit(train)
    draws, reliable, found = fitted.draw(_MOST_DRAWS, seed=0), fitted.log_evidence.reliable, []
    for rows in groups:
        blocks = np.array_split(rows, 1 + rows.size * _MOST_DRAWS // _NUMBERS_AT_A_TIME)
        joint = np.sum([_pointwise(model, draws, x)[1].sum(0) for x in blocks], axis=0)
        terms = np.exp(joint - joint.max())
        value = joint.max() + np.log(terms.mean())
        error = terms.std() / terms.mean() / np.sqrt(terms.size)
        if error > _USEFUL_ERROR and not model.prior_depends_on_rows:
            longer = model.fit(np.append(train, rows)).log_evidence
            if longer.reliable and (se := np.hypot(longer.se, fitted.log_evidence.se)) < error:
                value, error = longer.value - fitted.log_evidence.value, se
        found.append((value, error))
    values, errors = np.transpose(found)
    return values, errors, bool(reliable and errors.max() <= 5 * _USEFUL_ERROR)


def _predicted(
    model: Model, train: Array, test: Array, of_both: Reference | None = None
) -> _HeldOutRows:
    fitted = model.fit(train)
    found, _ = _averaged(model, fitted, test, reweighted=False)
    wanted = (found.error > _USEFUL_ERROR) | (of_both is not None)
    for i in np.flatnonzero(wanted & (not model.prior_depends_on_rows)):
        longer = (of_both or model.fit(np.append(train, test[i]))).log_evidence
        error = np.hypot(longer.se, fitted.log_evidence.se)
        if longer.reliable and error < found.error[i]:
            found.log_density[i], found.error[i] = longer.value - fitted.log_evidence.value, error
    return found


def _averaged(
    model: Model, fitted: Reference, rows: Array, *, reweighted: bool
) -> tuple[_HeldOutRows, Array]:
    """The mean likelihood of each row, or if it was in the fit, the harmonic mean.

    Also returns the coefficient of variation of what was averaged.
    """
    size = int(np.clip(_NUMBERS // rows.size, _FEWEST_DRAWS, _MOST_DRAWS))
    draws, sign, parts = fitted.draw(size, seed=0), -1 if reweighted else 1, []
    for block in np.array_split(rows, min(rows.size, 1 + rows.size * size // _NUMBERS_AT_A_TIME)):
        means, log_likelihoods = _pointwise(model, draws, block)
        top = (sign * log_likelihoods).max(1)
        terms = np.exp(sign * log_likelihoods - top[:, None])
        average = terms.mean(1)
        predicted = (terms * means).mean(1) / average if reweighted else means.mean(1)
        parts.append([predicted, sign * (top + np.log(average)), terms.std(1) / average])
    predicted, log_density, variation = np.hstack(parts)
    reliable = np.full(rows.size, fitted.log_evidence.reliable)
    error = variation / np.sqrt(size)
    return _HeldOutRows(rows, model.y[rows] - predicted, log_density, error, reliable), variation


def _pointwise(model: Model, draws: Point, rows: Array) -> tuple[Array, Array]:
    """The mean of y and its log likelihood, by row and draw."""
    y = model.y[rows, None]
    linear = np.zeros((rows.size, 1)) + draws.get("intercept", 0.0)
    if "w" in draws:
        linear = linear + model.X[rows] @ draws["w"].T
    if model.binary:
        return special.expit(linear), special.log_expit((2 * y - 1) * linear)
    return linear, stats.norm.logpdf(y, linear, model.noise_sd or draws["noise_sd"])


def _joined(parts: list[_HeldOutRows]) -> HeldOut:
    row, *rest, reliable = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(row, kind="stable")
    residual, log_density, error = (field[order] for field in rest)
    trusted = bool(reliable.all() and error.max() <= 5 * _USEFUL_ERROR)
    # The rows' errors come from shared draws, so at worst they add up.
    return HeldOut(row[order], residual, log_density, error, trusted, log_score_error=error.sum())
