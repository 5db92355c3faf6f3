"""Choose between models by cross-validation, or choose ridge's penalty by the evidence.

To compare by evidence, give each model's to ``tb.rank_models``.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from twinbayes import cases
from twinbayes._selection.splits import Grouping, splits
from twinbayes.analytic._regression import empirical_bayes, held_out, held_out_draws
from twinbayes.analytic._regression.empirical_bayes import Best
from twinbayes.analytic.gaussian_weights import Gaussian
from twinbayes.cases import linear
from twinbayes.cases.case import Case
from twinbayes.values import Array, InputError, Reference, Seed, validate
from twinbayes.values.held_out import HeldOut
from twinbayes.values.shrinkage import JEFFREYS, GPrior, Ridge

__all__ = ["best_prior_sd", "cross_validate", "leave_one_out"]

_REGRESSIONS = ("ridge", "lasso", "regression", "logistic")  # whose exact twins predict new rows
_EACH = object()  # as the folds: every row or group by itself


def leave_one_out(
    model: Any,
    groups: Any = None,
    var_name: str | None = None,
    idata: Any = None,
    seed: Seed = None,
    *,
    potentials: Mapping[str, str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> HeldOut:
    """log p(yᵢ | all the other data) for every row, or for every group, with its error.

    Parameters
    ----------
    model
        A PyMC or Bambi model, or a case that has rows or groups. Its priors stay as they are.
    groups
        A label for each row, or for Bambi the name of a column. A group's rows are left out
        together and scored jointly, as those of a new group.
    var_name
        The observed variable to score, if there are several. The others stay in every fit.
    idata
        Posterior draws. They only place the integration, and are not needed.
    seed
        Fixes the result.
    potentials
        As for ``tb.log_evidence``. Potentials stay in every fit, and one that has a term for each
        row must be declared here to confirm that.
    jobs, scheduler
        The processes, or the address of the Dask scheduler, for the fits that must be made afresh.

    Raises
    ------
    InputError
        If the likelihood does not split into rows, or a fit without some is improper.

    Examples
    --------
    >>> case = tb.cases.ridge([[-1], [0], [1]], [-1, 0, 2], prior_sd=1, noise_sd=1, intercept=None)
    >>> leave_one_out(case).residual.round(6).tolist()
    [0.0, 0.0, 1.5]
    """
    return _scores(model, _EACH, groups, var_name, idata, seed, potentials, jobs, scheduler)


def cross_validate(
    model: Any,
    folds: Any = 5,
    groups: Any = None,
    var_name: str | None = None,
    idata: Any = None,
    seed: Seed = None,
    *,
    potentials: Mapping[str, str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> HeldOut:
    """log p(yᵢ | the training rows) for every test row, or group, of every fold.

    ``folds`` is a number, a scikit-learn splitter such as ``TimeSeriesSplit(5)``, or (train, test)
    pairs of row numbers. A number deals the rows, or the ``groups``, out by a fixed shuffle, which
    is the same for every model and seed. The other arguments are those of ``leave_one_out``.

    >>> case = tb.cases.ridge([[-1], [0], [1]], [-1, 0, 2], prior_sd=1, noise_sd=1, intercept=None)
    >>> round(cross_validate(case, folds=3).mse, 6)
    0.75
    """
    return _scores(model, folds, groups, var_name, idata, seed, potentials, jobs, scheduler)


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


def _scores(
    model: Any,
    folds: Any,
    groups: Any,
    var_name: str | None,
    idata: Any,
    seed: Seed,
    potentials: Mapping[str, str] | None,
    jobs: int | None,
    scheduler: str | None,
) -> HeldOut:
    rng, jobs = validate.generator(seed), jobs if jobs is None else validate.whole("jobs", jobs, 1)
    if isinstance(model, Case) and model.name in _REGRESSIONS:
        if var_name not in (None, "y"):
            raise InputError(f"var_name is {var_name!r}; a regression has only 'y' to score.")
        return _of_regression(model, folds, groups)

    from twinbayes._selection.scores import held_out  # a closed form does not wait for PyMC

    model = _with_rows(model) if isinstance(model, Case) else model
    each = folds is _EACH
    return held_out(
        model,
        folds,
        groups,
        var_name,
        idata,
        potentials,
        rng,
        each=each,
        jobs=jobs,
        scheduler=scheduler,
    )


def _with_rows(case: Case) -> Any:
    """The case's PyMC twin, with a term for each row even if that compresses a long table."""
    if case.name in ("coin", "categorical"):
        raise InputError(
            f"A {case.name} case holds only totals, and no rows to leave out; give one that has "
            "rows or groups, such as tb.cases.ridge, or compare by the evidence."
        )
    if case.name in ("t_test", "early_stopping") and not case.model.observed_RVs:
        return case.build(pointwise=True)
    return case.model


def _of_regression(case: Case, folds: Any, groups: Any) -> HeldOut:
    """From the exact twin, with no PyMC."""
    if "X" not in case.data:
        raise InputError("case was read in chunks, which keep no rows; give it X and y whole.")
    X, y, prior = case.data["X"], case.data["y"], case.data.get("prior")
    prior = prior if isinstance(prior, Gaussian) else None
    if len(y) < (least := 1 + (prior.flat if prior else 1)):
        raise InputError(f"case has too few rows, {len(y)}; give at least {least}.")
    grouping, rows = Grouping.of(groups, y.shape), np.arange(len(y))
    if folds is not _EACH:
        pairs = splits(folds, y, grouping)
    elif groups is not None:
        pairs = [(np.delete(rows, test), test) for test in grouping.units(rows)]
    elif prior:
        return held_out.leave_one_out(prior, X, y)
    else:
        return held_out_draws.leave_one_out(_model(case), case.exact)

    model = _model(case)
    found = (
        held_out.by_folds(prior, X, y, pairs) if prior else held_out_draws.by_folds(model, pairs)
    )
    found = replace(found, folds=None if folds is _EACH else len(pairs))
    if grouping.labels is None:
        return found
    parts, reliable = [], True
    for train, test in pairs:
        units = grouping.units(test)
        if prior:
            values, errors = held_out.jointly(prior, X, y, train, units), np.zeros(len(units))
        else:
            values, errors, trusted = held_out_draws.jointly(model, train, units)
            reliable &= trusted
        parts.append((grouping.codes[[unit[0] for unit in units]], values, errors))
    codes, values, errors = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(codes, kind="stable")
    return replace(
        found,
        log_density=values[order],
        error=errors[order],
        reliable=reliable,
        group=grouping.labels[codes[order]],
        log_score_error=float(errors.sum()),
    )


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
