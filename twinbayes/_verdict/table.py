"""Exact values beside sampled ones, with each difference in standard errors."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from twinbayes._verdict.marginals import states
from twinbayes._verdict.variables import Variable

_MOMENT_PER_CDF_ERROR = 2.5  # in units of the sd: the reciprocal of a Gaussian's peak density
_MOST_RANKED = 24


class TableRow(NamedTuple):
    """``statistic`` is "mean", "sd" or "probability". Without a reference ``exact`` is NaN."""

    variable: str
    statistic: str
    exact: float
    sampled: float
    se: float
    z: float
    ess: float
    r_hat: float


def rows(variables: Sequence[Variable], cdf_error: float) -> tuple[TableRow, ...]:
    """Probabilities of the states of a discrete variable, and two moments of any other."""
    with np.errstate(all="ignore"):
        return tuple(
            row
            for variable in variables
            for row in (
                _probabilities(variable, cdf_error)
                if variable.discrete and variable.marginal is not None
                else _moments(variable, cdf_error)
            )
        )


def _moments(variable: Variable, cdf_error: float) -> Iterator[TableRow]:
    draws = np.asarray(variable.columns, dtype=float)
    mean, sd = draws.mean(axis=(0, 1)), draws.std(axis=(0, 1), ddof=1)
    squares = (draws - mean) ** 2
    exact_mean, exact_sd = variable.moments
    ess_of_mean, ess_of_sd = (variable.ess_of(series, variable.ess) for series in (draws, squares))
    of_reference = _MOMENT_PER_CDF_ERROR * cdf_error * sd
    se_of_mean = np.hypot(sd / np.sqrt(ess_of_mean), of_reference)
    se_of_sd = np.hypot(squares.std(axis=(0, 1)) / np.sqrt(ess_of_sd) / (2 * sd), of_reference)
    untested = variable.fixed | (variable.derived & ~variable.judged)
    se_of_mean, se_of_sd = (np.where(untested, np.nan, se) for se in (se_of_mean, se_of_sd))
    for j, name in enumerate(variable.names):
        health = variable.ess[j], variable.r_hat[j]
        yield _row(name, "mean", exact_mean[j], mean[j], se_of_mean[j], *health)
        yield _row(name, "sd", exact_sd[j], sd[j], se_of_sd[j], *health)


def _probabilities(variable: Variable, cdf_error: float) -> Iterator[TableRow]:
    for column, r_hat in enumerate(variable.r_hat):
        for name, exact, sampled, ess in zip(*states(variable, column), strict=True):
            se = np.hypot(np.sqrt(exact * (1 - exact) / ess), cdf_error)
            if exact > 1e-12 or sampled:
                yield _row(name, "probability", exact, sampled, se, ess, r_hat)


def _row(
    name: str, statistic: str, exact: float, sampled: float, se: float, *health: float
) -> TableRow:
    z = 0.0 if sampled == exact else (sampled - exact) / se
    return TableRow(name, statistic, *map(float, (exact, sampled, se, z, *health)))


def worst_first(named: Iterable[str], table: Sequence[TableRow]) -> tuple[str, ...]:
    """The elements that the verdict names, and then those with the largest errors."""
    moments = [row for row in table if row.statistic != "probability" and not np.isnan(row.z)]
    by_error = (row.variable for row in sorted(moments, key=lambda row: -abs(row.z)))
    return tuple(dict.fromkeys([*named, *by_error]))[:_MOST_RANKED]
