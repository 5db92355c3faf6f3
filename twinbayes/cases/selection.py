"""Choose between ridge regressions, or choose the penalty, exactly and without sampling.

To compare by evidence, give each ``case.exact.log_evidence`` to ``tb.rank_models``.
"""

import reprlib
from typing import Any

import numpy as np

from twinbayes.analytic._regression import empirical_bayes, held_out
from twinbayes.analytic._regression.empirical_bayes import Best
from twinbayes.analytic._regression.held_out import HeldOut
from twinbayes.analytic.gaussian_weights import Gaussian
from twinbayes.cases import linear
from twinbayes.cases.case import Case
from twinbayes.values import Array, InputError, validate

__all__ = ["best_prior_sd", "cross_validate", "leave_one_out"]


def leave_one_out(case: Case) -> HeldOut:
    """p(yᵢ | all other rows) for every row of a ridge case, from a single fit.

    >>> case = tb.cases.ridge([[-1], [0], [1]], [-1, 0, 2], prior_sd=1, noise_sd=1, intercept=None)
    >>> leave_one_out(case).residual.round(6).tolist()
    [0.0, 0.0, 1.5]
    """
    prior, X, y = _parts(case)
    if len(y) <= prior.flat:
        raise InputError(f"case has too few rows, {len(y)}; give at least {1 + prior.flat}.")
    return held_out.leave_one_out(prior, X, y)


def cross_validate(case: Case, folds: Any = 5, *, groups: Any = None) -> HeldOut:
    """p(yᵢ | the training rows) for every test row of every fold of a ridge case.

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


def _parts(case: Case) -> tuple[Gaussian, Array, Array]:
    if not isinstance(case, Case) or case.name != "ridge":
        raise InputError(f"case is {reprlib.repr(case)}; give one from tb.cases.ridge.")
    if "X" not in case.data:
        raise InputError("case was read in chunks, which keep no rows; give it X and y whole.")
    return case.data["prior"], case.data["X"], case.data["y"]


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
