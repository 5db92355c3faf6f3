"""Logistic regression on a file whose target has two labels."""

from dataclasses import replace
from functools import partial

from scipy import stats

from twinbayes import cases
from twinbayes._cli import regression_data
from twinbayes._cli.problem import (
    Notes,
    PosedProblem,
    one_or_each,
    parse_intercept,
    require_at_most,
)
from twinbayes._cli.reader import Groups, Reader
from twinbayes._cli.regression_data import WEAKNESS, Data
from twinbayes._cli.regression_options import LogisticOptions
from twinbayes.cases import linear

_MOST_FEATURES, _MOST_PREDICTIONS = 100, 2000
_MOST_ROWS, _MOST_CELLS = 200_000, 4_000_000  # each about half a minute


def read(options: LogisticOptions, reader: Reader) -> Groups[Data]:
    """The likelihood has no summary, so the rows are kept."""
    parse_intercept(options.intercept)
    return regression_data.read(options, reader, _MOST_FEATURES, _MOST_PREDICTIONS, keep_rows=True)


def logistic(options: LogisticOptions, data: Data, notes: Notes) -> PosedProblem:
    """A normal prior on each coefficient."""
    names, intercept = data.coding.names, parse_intercept(options.intercept)
    count, mend = data.summary.n, "take a sample of the rows, or use tb.cases.logistic"
    require_at_most(count, _MOST_ROWS, "rows", mend)
    require_at_most(count * len(names), _MOST_CELLS, "cells of features", mend)
    if options.prior_sd is None:
        spreads = regression_data.spreads(data, centred=intercept is not None)[:-1]
        mend = "leave it out with --drop, or give --prior-sd"
        regression_data.require_varying(names, spreads, mend)
        why = f"{WEAKNESS} in the log odds, over the feature's spread"
        sd = notes.default("--prior-sd", WEAKNESS / spreads, why)
    else:
        sd = one_or_each("--prior-sd", options.prior_sd, len(names), "feature")
    regression_data.note_baselines(data, notes)
    assert data.summary.arrays
    X, y = data.summary.arrays
    prior = stats.norm(0, linear.scale("--prior-sd", sd))
    case = cases.logistic(X, y.astype(int), prior=prior, intercept=intercept)
    case = replace(case, labels={**case.labels, "w": names, "y": [options.target]})
    if options.predict is None:
        return PosedProblem(case, notes)
    title = f"The chance of success in {options.target} for {options.predict.name}"
    return PosedProblem(case, notes, partial(regression_data.predictions, case, data), title)
