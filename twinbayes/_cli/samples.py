"""Compare samples: the t-test, and the two hierarchical families."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from twinbayes import cases, tables
from twinbayes._cli import outcomes
from twinbayes._cli.problem import (
    BayesFactor,
    Notes,
    Problem,
    parse_numbers,
    refuse,
    require_at_most,
)
from twinbayes._cli.reader import Blocks, Groups, Reader, joined, labels_of
from twinbayes._cli.sample_options import HierarchicalBinomial, HierarchicalNormal, TTest
from twinbayes.cases import linear
from twinbayes.values import Array, InputError

MAX_GROUPS = 2000


class Samples(NamedTuple):
    """What ``cases.t_test`` takes, and what the effect is."""

    x: Array
    y: Array | None
    effect: str


class Grouped(NamedTuple):
    """Each row's ``values``, and the ``place`` of its group among the ``names``."""

    values: Array
    place: Array
    names: list[str]

    def sums(self, weights: Array) -> Array:
        return np.bincount(self.place, weights)


def read_samples(options: TTest, reader: Reader) -> Groups[Samples]:
    """One column, two paired ones, or one that another's two labels part."""
    if options.group is None:
        refuse(options, ["baseline"], "--group is not")
    else:
        refuse(options, ["paired_with"], "so is --group")
    numeric = [name for name in (options.column, options.paired_with) if name is not None]
    with reader.open(options.file, [*numeric, options.group]) as table:
        group = [] if options.group is None else [labels_of(table, options.group, options.baseline)]

        def samples(blocks: Blocks) -> Samples:
            _, values, names = joined(blocks)
            if group:
                return _two_samples(values, names[0], group[0], options.baseline)
            if len(names) == 2:
                return Samples(values[:, 0], values[:, 1], "{!r} minus {!r}".format(*names))
            return Samples(values[:, 0], None, f"the mean of {names[0]!r}")

        return reader.summarise(table, samples, [*map(table.find, numeric)], group)


def t_test(options: TTest, data: Samples, notes: Notes) -> Problem:
    """With its Bayes factor against no effect."""
    offset = f", less {options.mu:g}" if options.mu else ""
    notes.sentences.append(f"The effect size is {data.effect}{offset}, in noise sds.")
    scale = notes.unless(options.scale, "--scale", 0.5**0.5, "as in R's BayesFactor")
    paired, alternative = options.paired_with is not None, options.alternative
    case = cases.t_test(
        data.x, data.y, scale, paired=paired, alternative=alternative, mu=options.mu
    )
    against = BayesFactor(case.exact.posterior.log_bayes_factor, "no effect")
    return Problem(case, notes, bayes_factor=against)


def read_estimates(options: HierarchicalNormal, reader: Reader) -> Groups[Grouped]:
    """Each row's value, and its sd if a column has that."""
    if options.sd_column is not None:
        refuse(options, ["noise_sd"], "so is --sd-column")
    numeric = [name for name in (options.column, options.sd_column) if name is not None]
    with reader.open(options.file, [*numeric, options.group]) as table:
        group = labels_of(table, options.group)

        def grouped(blocks: Blocks) -> Grouped:
            rows = joined(blocks)
            if options.sd_column is not None:
                rows.require(1, rows.values[:, 1] > 0, "give an sd above 0")
            return _grouped(rows.values, group)

        return reader.summarise(table, grouped, [*map(table.find, numeric)], [group])


def hierarchical_normal(options: HierarchicalNormal, data: Grouped, notes: Notes) -> Problem:
    """A group's rows become one estimate: their mean, weighted by their precisions."""
    y = data.values[:, 0]
    if options.sd_column is not None:
        sd: Array | float = data.values[:, 1]
    else:
        sd = _pooled_sd(data, notes) if options.noise_sd is None else options.noise_sd
    precision = np.broadcast_to(linear.scale("The sd", sd) ** -2, y.shape)
    means, errors = data.sums(precision * y) / data.sums(precision), data.sums(precision) ** -0.5
    if len(means) < len(y):
        notes.sentences.append("A group's estimate is the precision-weighted mean of its rows.")
    spread = float(np.hypot(means.std(), np.median(errors)))
    why = "the estimates' spread, with a typical standard error added in quadrature"
    scale = notes.unless(options.prior_scale, "--prior-scale", spread, why)
    mean_prior: Any = options.mean_prior.lower()
    if mean_prior != "flat":
        mean_prior = parse_numbers("--mean-prior", mean_prior, 2)
    case = cases.hierarchical_normal(
        means,
        errors,
        mean_prior=mean_prior,
        scale_prior=stats.halfcauchy(0, float(linear.scale("--prior-scale", scale))),
        groups=data.names,
    )
    return Problem(case, notes)


def read_successes(options: HierarchicalBinomial, reader: Reader) -> Groups[Grouped]:
    """Each row's successes and trials: from two columns of counts, or from one of labels."""
    if options.trials_column is not None:
        refuse(options, ["success", "failure"], "so is --trials-column")
    with reader.open(options.file, [options.column, options.trials_column, options.group]) as table:
        group = labels_of(table, options.group)

        def counted(blocks: Blocks) -> Grouped:
            rows = joined(blocks)
            rows.require_counts(0)
            rows.require_counts(1)
            rows.require(0, rows.values[:, 0] <= rows.values[:, 1], "give no more than its trials")
            return _grouped(rows.values, group)

        if options.trials_column is not None:
            columns = [table.find(options.column), table.find(options.trials_column)]
            return reader.summarise(table, counted, columns, [group])
        outcome = labels_of(table, options.column, options.success, options.failure)

        def single_trials(blocks: Blocks) -> Grouped:
            labels, groups = joined(blocks).values.T
            mend = "give --trials-column if it counts successes"
            success = outcomes.success_code(outcome, options, reader.notes, mend)
            return _grouped(np.c_[labels == success, np.ones(len(labels)), groups], group)

        return reader.summarise(table, single_trials, [], [outcome, group])


def hierarchical_binomial(options: HierarchicalBinomial, data: Grouped, notes: Notes) -> Problem:
    """A group's rows are summed."""
    if options.mean_prior is None:
        prior = notes.default("--mean-prior", np.ones(2), "uniform")
    else:
        prior = parse_numbers("--mean-prior", options.mean_prior, 2)
    successes, trials = map(data.sums, data.values.T)
    case = cases.hierarchical_binomial(successes, trials, mean_prior=prior, groups=data.names)
    return Problem(case, notes)


def _two_samples(values: Array, name: str, group: tables.Labels, baseline: str | None) -> Samples:
    levels = outcomes.levels_among(group, values[:, -1], baseline)
    if len(levels) != 2:
        raise InputError(
            f"column {group.name!r} holds {outcomes.listed(levels)}, and a t-test compares two "
            "groups; for more, use hierarchical-normal."
        )
    y, x = (values[values[:, -1] == code, 0] for code in levels.values())
    base, other = levels
    return Samples(x, y, f"the mean of {name!r} in {other!r} minus that in the baseline {base!r}")


def _grouped(values: Array, group: tables.Labels) -> Grouped:
    """From rows whose last column has the codes of ``group``."""
    levels = outcomes.levels_among(group, values[:, -1])
    require_at_most(len(levels), MAX_GROUPS, "groups", "pool some of them")
    codes = np.array([*levels.values()])
    place = np.argsort(codes)[np.searchsorted(np.sort(codes), values[:, -1])]
    return Grouped(values[:, :-1], place, [*levels])


def _pooled_sd(data: Grouped, notes: Notes) -> float:
    y = data.values[:, 0]
    residuals = y - (data.sums(y) / np.bincount(data.place))[data.place]
    if np.abs(residuals).max() <= 8 * np.spacing(np.abs(y).max()):
        raise InputError(
            "No group has rows that differ, to estimate the noise from; give --sd-column or "
            "--noise-sd."
        )
    freedom = len(y) - len(data.names)
    why = f"the pooled sd within groups, on {freedom:,} degrees of freedom, taken as known"
    return notes.default("--noise-sd", float(np.linalg.norm(residuals) / freedom**0.5), why)
