"""Choose between regressions, or choose ridge's penalty, without MCMC.

To compare by evidence, give each ``case.exact.log_evidence`` to ``tb.rank_models``.
"""

import reprlib
from typing import Any

import numpy as np
from scipy import stats

from twinbayes import cases
from twinbayes.analytic._regression import empirical_bayes, held_out, held_out_draws
from twinbayes.analytic._regression.empirical_bayes import Best
from twinbayes.analytic._regression.held_out import HeldOut
from twinbayes.analytic.gaussian_weights import Gaussian
from twinbayes.cases import linear
from twinbayes.cases.case import Case
from twinbayes.values import Array, InputError, Reference, validate
from twinbayes.values.shrinkage import JEFFREYS, GPrior, Ridge

__all__ = ["best_prior_sd", "cross_validate", "leave_one_out"]


def leave_one_out(case: Case) -> HeldOut:
    """p(yᵢ | all other rows) for every row of a ridge, lasso, regression or logistic case.

    Conjugate ridge is exact, from a single fit. The others have a numerical ``error`` for each row,
    and refit the rows that sway the posterior most.

    >>> case = tb.cases.ridge([[-1], [0], [1]], [-1, 0, 2], prior_sd=1, noise_sd=1, intercept=None)
    >>> leave_one_out(case).residual.round(6).tolist()
    [0.0, 0.0, 1.5]
    """
    prior, X, y = _parts(case)
    if len(y) < (least := 1 + (prior.flat if prior else 1)):
        raise InputError(f"case has too few rows, {len(y)}; give at least {least}.")
    if prior is None:
        return held_out_draws.leave_one_out(_model(case), case.exact)
    return held_out.leave_one_out(prior, X, y)


def cross_validate(case: Case, folds: Any = 5, *, groups: Any = None) -> HeldOut:
    """p(yᵢ | the training rows) for every test row of every fold, for the same cases.

    ``folds`` is what scikit-learn takes as ``cv``: a number of consecutive folds, a splitter such
    as ``KFold(5, shuffle=True, random_state=0)``, or (train, test) pairs of row numbers.
    ``groups`` goes to the splitter.

    >>> case = tb.cases.ridge([[-1], [0], [1]], [-1, 0, 2], prior_sd=1, noise_sd=1, intercept=None)
    >>> round(cross_validate(case, folds=3).mse, 6)
    0.75
    """
    prior, X, y = _parts(case)
    splits = _splits(folds, y, groups)
    if not any(test.size for _, test in splits):
        raise InputError(f"folds is {reprlib.repr(folds)}, which tests no row; give some that do.")
    for train, test in splits:
        if (shared := np.intersect1d(train, test)).size:
            raise InputError(f"folds both trains and tests on row {shared[0]}; keep them apart.")
    if prior is None:
        return held_out_draws.by_folds(_model(case), splits)
    return held_out.by_folds(prior, X, y, splits)


def best_prior_sd(
    X: Any,
    y: Any = None,
    *,
    noise_sd: float | None = None,
    noise_prior: tuple[float, float] | None = None,
    intercept: Any = "flat",
) -> Best:
    """The ``prior_sd`` that maximises the evidence of ``tb.cases.ridge`` with these arguments.

    Given neither ``noise_sd`` nor ``noise_prior``, it finds the best ``noise_sd`` as well.

    >>> best = best_prior_sd([[-1], [0], [1]], [-1, 0, 2], noise_sd=1, intercept=None)
    >>> round(best.prior_sd**2, 5)
    1.75
    """
    data, offset = linear.table(X, y), linear.intercept(intercept)
    unknown = noise_sd is None and noise_prior is None
    if not data.columns or data.n <= (offset == "flat"):
        raise InputError(
            f"X is {data.n} × {data.columns}, which says nothing of w; give more data."
        )
    if unknown and isinstance(offset, tuple):
        raise InputError(
            f"intercept is {offset}, whose sd has no unit until the noise is given; "
            'give noise_sd or noise_prior, or use intercept="flat".'
        )
    noise = None if unknown else linear.noise(noise_sd, noise_prior)
    return empirical_bayes.maximise(data.rows, noise, offset)


def _parts(case: Case) -> tuple[Gaussian | None, Array, Array]:
    """The prior if it is conjugate, and the rows."""
    if not isinstance(case, Case) or case.name not in ("ridge", "lasso", "regression", "logistic"):
        raise InputError(
            f"case is {reprlib.repr(case)}; give one from tb.cases.ridge, lasso, regression or "
            "logistic."
        )
    if "X" not in case.data:
        raise InputError("case was read in chunks, which keep no rows; give it X and y whole.")
    prior = case.data.get("prior")
    return prior if isinstance(prior, Gaussian) else None, case.data["X"], case.data["y"]


def _model(case: Case) -> held_out_draws.Model:
    data, noise = case.data, case.data.get("noise")

    def fit(rows: Array) -> Reference:
        try:
            return _on_rows(case, data["X"][rows], data["y"][rows]).exact
        except InputError as error:
            raise InputError(f"With some rows held out: {error}") from None

    known = None if isinstance(noise, tuple) else noise
    zellner = isinstance(data.get("prior"), GPrior)
    return held_out_draws.Model(fit, data["X"], data["y"], known, case.name == "logistic", zellner)


def _on_rows(case: Case, X: Array, y: Array) -> Case:
    """The same model on other rows."""
    prior: Any = case.data.get("prior")
    offset, noise = case.data["intercept"], case.data.get("noise")
    if case.name == "logistic":
        given = stats.norm(prior.mean, prior.sd) if isinstance(prior, Ridge) else prior
        return cases.logistic(X, y, given, offset)
    shared: dict[str, Any] = {"intercept": offset}
    shared["noise_prior" if isinstance(noise, tuple) else "noise_sd"] = (
        "jeffreys" if noise == JEFFREYS else noise
    )
    if case.name == "ridge":
        return cases.ridge(X, y, prior_sd=prior.sd, prior_mean=prior.mean, **shared)
    if case.name == "lasso":
        return cases.lasso(X, y, prior_scale=case.data["prior_scale"], **shared)
    return cases.regression(X, y, prior=prior, **shared)


def _splits(folds: Any, y: Array, groups: Any) -> list[tuple[Array, Array]]:
    from sklearn.model_selection import check_cv  # takes a second to import

    if np.isscalar(folds) and (folds := validate.whole("folds", folds, 2)) > len(y):
        raise InputError(
            f"folds is {folds!r}, but there are {len(y)} rows; give at most that many."
        )
    rows = np.arange(len(y))
    try:
        return [(rows[train], rows[test]) for train, test in check_cv(folds).split(y, y, groups)]
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"folds is {reprlib.repr(folds)}, which fails here: {error}") from None
