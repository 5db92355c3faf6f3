"""The three multivariate normal families, on the columns of a file."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from twinbayes import cases, tables
from twinbayes._cli.conjugate_options import (
    NormalMeanOptions,
    NormalOptions,
    NormalPrecisionOptions,
    NormalWishartOptions,
)
from twinbayes._cli.problem import (
    Notes,
    PosedProblem,
    one_or_each,
    parse_numbers,
    require_at_most,
    split,
)
from twinbayes._cli.reader import Groups, Reader, find_columns, joined
from twinbayes.cases.case import Case
from twinbayes.values import Array, InputError

MAX_COLUMNS = 100


class _Data(NamedTuple):
    rows: Array
    names: list[str]
    notes: Notes

    def mean(self, option: str, given: str | None) -> Array:
        if given is None:
            return self.notes.default(option, self.rows.mean(0), "the data's mean")
        return one_or_each(option, given, len(self.names), "column")

    def matrix(self, option: str, given: str) -> Array:
        size = len(self.names)
        if ";" not in given:
            return np.diag(one_or_each(option, given, size, "column"))
        return np.array([parse_numbers(option, row, size) for row in given.split(";")])

    def covariance(self, option: str) -> Array:
        """The data's own, for the default of ``option``."""
        if constant := [
            x for x, span in zip(self.names, np.ptp(self.rows, 0), strict=True) if not span
        ]:
            raise InputError(f"Column {constant[0]!r} does not vary; --drop it, or give {option}.")
        return np.atleast_2d(np.cov(self.rows.T))

    def wishart(
        self, options: NormalPrecisionOptions | NormalWishartOptions
    ) -> tuple[float, Array]:
        nu = self.notes.unless(options.nu, "--nu", len(self.names) + 1, "one more than the columns")
        if options.scale is not None:
            return nu, self.matrix("--scale", options.scale)
        if not 0 < nu < np.inf:
            raise InputError(f"--nu is {nu}; give a number above {len(self.names) - 1}.")
        scale = 1 / np.diag(self.covariance("--scale")) / nu
        why = "the prior expects the data's variances, and no correlation"
        return nu, np.diag(self.notes.default("--scale", scale, why))

    def problem(self, case: Case, *variables: str) -> PosedProblem:
        return PosedProblem(
            replace(case, labels=dict.fromkeys([*variables, "x"], self.names)), self.notes
        )


def read(options: NormalOptions, reader: Reader) -> Groups["tables.Numbers"]:
    """The chosen columns, whole."""
    with reader.open(options.file, split(options.columns or options.drop)) as table:
        left_out = find_columns(table, options.drop)
        columns = reader.choose_columns(table, "--columns", options.columns, left_out)
        if not columns:
            raise InputError(f"no column is left for --columns; there are {table.listed()}.")
        require_at_most(len(columns), MAX_COLUMNS, "columns", "choose some with --columns")
        mends = dict.fromkeys(columns, "code it as numbers, or leave it out with --drop")
        return reader.summarise(table, joined, columns, mends=mends)


def normal_mean(options: NormalMeanOptions, rows: "tables.Numbers", notes: Notes) -> PosedProblem:
    """The covariance counts as known, also when it is the data's."""
    data = _Data(rows.values, rows.names, notes)
    if options.cov is None:
        why = "the data's, taken as known; normal-wishart allows for its error"
        cov = data.notes.default("--cov", data.covariance("--cov"), why)
    else:
        cov = data.matrix("--cov", options.cov)
    mean = data.mean("--prior-mean", options.prior_mean)
    if options.prior_cov is None:
        prior_cov = data.notes.default("--prior-cov", 100 * cov, "100 times the covariance")
    else:
        prior_cov = data.matrix("--prior-cov", options.prior_cov)
    case = cases.normal_mean(data.rows, cov=cov, prior_mean=mean, prior_cov=prior_cov)
    return data.problem(case, "mu")


def normal_precision(
    options: NormalPrecisionOptions, rows: "tables.Numbers", notes: Notes
) -> PosedProblem:
    """The mean counts as known, also when it is the data's."""
    data = _Data(rows.values, rows.names, notes)
    mean, (nu, scale) = data.mean("--mean", options.mean), data.wishart(options)
    return data.problem(
        cases.normal_precision(data.rows, mean=mean, nu=nu, scale=scale), "precision"
    )


def normal_wishart(
    options: NormalWishartOptions, rows: "tables.Numbers", notes: Notes
) -> PosedProblem:
    """Neither is known."""
    data = _Data(rows.values, rows.names, notes)
    mean = data.mean("--prior-mean", options.prior_mean)
    why = "the prior mean is worth a hundredth of a row"
    kappa = notes.unless(options.kappa, "--kappa", 0.01, why)
    nu, scale = data.wishart(options)
    case = cases.normal_wishart(data.rows, prior_mean=mean, kappa=kappa, nu=nu, scale=scale)
    return data.problem(case, "mu", "precision")
