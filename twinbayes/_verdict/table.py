"""Exact values beside sampled ones, and the worst difference in what a user would publish."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from twinbayes._verdict.states import state_table
from twinbayes._verdict.variables import INTERVAL, Variable
from twinbayes._verdict.wording import numbers, percentage
from twinbayes.values import Array

_ENDS = ("2.5%", "97.5%")
_MOMENT_PER_CDF_ERROR = 2.5  # in units of the sd: the reciprocal of a Gaussian's peak density
_SDS_IN_AN_INTERVAL = 3.92  # of a Gaussian
_OUTERMOST = 0.001  # the probability beyond which a reference's quantiles are not asked for
_MOST_RANKED = 24


class TableRow(NamedTuple):
    """``statistic`` is "mean", "sd", "2.5%", "97.5%" or "probability".

    Without a reference ``exact`` is NaN.
    """

    variable: str
    statistic: str
    exact: float
    sampled: float
    se: float
    z: float
    ess: float
    r_hat: float


class Discrepancy(NamedTuple):
    """How far a mean, an interval or a probability is off, in sds and in words."""

    sds: float
    size: str
    subject: str
    sampled: str
    exact: str
    element: str = ""

    def as_fault(self) -> str:
        """The first clause of a reason."""
        size = f", an error of {self.size}" * bool(self.size)
        return f"The {self.subject} is {self.sampled}, and should be {self.exact}{size}"

    def as_largest(self) -> str:
        """The same, for an error that may be chance."""
        return (
            f"The largest error is {self.size}: the {self.subject} is {self.sampled}, against "
            f"{self.exact}"
        )


def rows(variables: Sequence[Variable], cdf_error: float) -> tuple[TableRow, ...]:
    """The probabilities of a discrete variable's states, and the summaries of any quantity."""
    found: list[TableRow] = []
    with np.errstate(all="ignore"):
        for variable in variables:
            by_state = variable.discrete and variable.marginal is not None
            if by_state:
                found += _probabilities(variable, cdf_error)
            # Whole numbers that spread over many states are a quantity, as a change point is.
            if not by_state or (not variable.labels and variable.moments[1].max() > 1):
                found += _summaries(variable, cdf_error)
    return tuple(found)


def worst_error(
    variables: Sequence[Variable], table: Sequence[TableRow], among: Collection[str] = ()
) -> Discrepancy | None:
    """The largest in sds: ``among`` the elements found wrong, or else among all those tested."""
    by_name: dict[str, dict[str, TableRow]] = defaultdict(dict)
    for row in table:
        by_name[row.variable][row.statistic] = row
    by_element = defaultdict(list)
    for name, statistics in by_name.items():
        state = "probability" in statistics
        by_element[name.rpartition(" = ")[0] if state else name].append(statistics)
    found = (
        discrepancy._replace(element=name)
        for variable in variables
        for name, judged in zip(variable.names, variable.judged, strict=True)
        if (name in among if among else judged)
        for statistics in by_element[name]
        # The end of an interval can jump from one point mass to the next by chance.
        for discrepancy in _discrepancies(statistics, ends=not variable.may_repeat)
    )
    return max(found, key=lambda discrepancy: discrepancy.sds, default=None)


def worst_first(named: Iterable[str], table: Sequence[TableRow]) -> tuple[str, ...]:
    """The elements that the verdict names, and then those with the largest errors."""
    summaries = [row for row in table if row.statistic != "probability" and not np.isnan(row.z)]
    by_error = (row.variable for row in sorted(summaries, key=lambda row: -abs(row.z)))
    return tuple(dict.fromkeys([*named, *by_error]))[:_MOST_RANKED]


def _summaries(variable: Variable, cdf_error: float) -> Iterator[TableRow]:
    exact_mean, exact_sd = variable.moments
    median = variable.sampled_quantile(0.5)
    deviations = variable.columns - median  # so that a narrow posterior keeps its digits
    shift, sd = deviations.mean(axis=(0, 1)), deviations.std(axis=(0, 1), ddof=1)
    of_reference = _MOMENT_PER_CDF_ERROR * cdf_error * sd
    of_mean = sd / np.sqrt(variable.ess_of(deviations, variable.ess))
    squares = np.square(np.subtract(deviations, shift, out=deviations), out=deviations)
    of_sd = squares.std(axis=(0, 1)) / np.sqrt(variable.ess_of(squares, variable.ess)) / (2 * sd)
    columns = {
        "mean": (exact_mean, median + shift, np.hypot(of_mean, of_reference), variable.ess),
        "sd": (exact_sd, sd, np.hypot(of_sd, of_reference), variable.ess),
        **dict(zip(_ENDS, _interval(variable, cdf_error), strict=True)),
    }
    untested = variable.fixed | (variable.derived & ~variable.judged)
    for j, name in enumerate(variable.names):
        for statistic, (exact, sampled, se, ess) in columns.items():
            error = np.nan if untested[j] else se[j]
            yield _row(name, statistic, exact[j], sampled[j], error, ess[j], variable.r_hat[j])


def _interval(variable: Variable, cdf_error: float) -> Iterator[tuple[Array, Array, Array, Array]]:
    """A quantile's error is half the distance between those one standard error to either side."""
    for level, right, ess in zip(INTERVAL, variable.interval, variable.tail_ess, strict=True):
        error = np.sqrt(level * (1 - level) * (1 / ess + 4 * cdf_error**2))
        levels = np.clip([level - error, level + error], _OUTERMOST, 1 - _OUTERMOST)
        if variable.marginal is None:
            below, above = map(variable.sampled_quantile, levels)
        else:  # the spacing of a few draws would give a noisier error
            below, above = variable.marginal.ppf(levels.reshape(2, *variable.shape)).reshape(2, -1)
        se = np.where(above > below, (above - below) / 2, np.nan)
        yield right, variable.sampled_quantile(level), se, ess


def _probabilities(variable: Variable, cdf_error: float) -> Iterator[TableRow]:
    for name, column, exact, sampled, ess in zip(*state_table(variable), strict=True):
        se = np.hypot(np.sqrt(exact * (1 - exact) / ess), cdf_error)
        if exact > 1e-12 or sampled:
            yield _row(name, "probability", exact, sampled, se, ess, variable.r_hat[column])


def _row(
    name: str, statistic: str, exact: float, sampled: float, se: float, *health: float
) -> TableRow:
    z = 0.0 if sampled == exact else (sampled - exact) / se
    return TableRow(name, statistic, *map(float, (exact, sampled, se, z, *health)))


def _discrepancies(rows: dict[str, TableRow], *, ends: bool) -> Iterator[Discrepancy]:
    if state := rows.get("probability"):
        sd = max(0, *(p * (1 - p) for p in (state.exact, state.sampled))) ** 0.5
        yield _discrepancy(f"probability of {state.variable}", [state], sd)
        return
    mean, sd, interval = rows["mean"], rows["sd"].exact, [rows[end] for end in _ENDS]
    if np.isfinite(mean.exact + mean.sampled + sd):
        yield _discrepancy(f"mean of {mean.variable}", [mean], sd)
    width = interval[1].exact - interval[0].exact
    if ends and 0 < width < np.inf:
        subject = f"95% interval of {mean.variable}"
        if np.isfinite(sd):
            yield _discrepancy(subject, interval, sd)
        else:
            found = _discrepancy(subject, interval, width / _SDS_IN_AN_INTERVAL)
            yield found._replace(size=f"{percentage(found.sds / _SDS_IN_AN_INTERVAL)} of its width")


def _discrepancy(subject: str, rows: Sequence[TableRow], sd: float) -> Discrepancy:
    error = max(abs(row.sampled - row.exact) for row in rows)
    sds = error / sd if sd else np.inf if error else 0.0
    shown = numbers(
        [x for row in rows for x in (row.sampled, row.exact)],
        min(max(error, sd / 100), sd or error),
    )
    size = f"{float(f'{round(sds, 3):.2g}'):,.12g} sd" if np.isfinite(sds) else ""
    return Discrepancy(sds, size, subject, " to ".join(shown[::2]), " to ".join(shown[1::2]))
