"""Compare samples: the t-test, and the two hierarchical families."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from twinbayes import cases, tables
from twinbayes._cli import outcomes
from twinbayes._cli.problem import (
    BayesFactor,
    Notes,
    PosedProblem,
    parse_numbers,
    refuse,
    require_at_most,
)
from twinbayes._cli.reader import Blocks, Groups, Reader, joined, labels_of
from twinbayes._cli.sample_options import (
    HierarchicalBinomialOptions,
    HierarchicalNormalOptions,
    TTestOptions,
)
from twinbayes.cases import linear
from twinbayes.values import Array, InputError, validate

MAX_GROUPS = 2000


class Compared(NamedTuple):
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


def read_samples(options: TTestOptions, reader: Reader) -> Groups[Compared]:
    """One column, two paired ones, or one that another's two labels part."""
    if options.group is None:
        refuse(options, ["baseline"], "--group is not")
    else:
        refuse(options, ["paired_with"], "so is --group")
    numeric = [name for name in (options.column, options.paired_with) if name is not None]
    with reader.open(options.file, [*numeric, options.group]) as table:
        group = [] if options.group is None else [labels_of(table, options.group, options.baseline)]

        def samples(blocks: Blocks) -> Compared:
            _, values, names = joined(blocks)
            if group:
                return _two_samples(values, names[0], group[0], options.baseline)
            if len(names) == 2:
                return Compared(values[:, 0], values[:, 1], "{!r} minus {!r}".format(*names))
            return Compared(values[:, 0], None, f"the mean of {names[0]!r}")

        return reader.summarise(table, samples, [*map(table.find, numeric)], group)


def t_test(options: TTestOptions, data: Compared, notes: Notes) -> PosedProblem:
    """With its Bayes factor against no effect."""
    offset = f", less {options.mu:g}" if options.mu else ""
    notes.sentences.append(f"The effect size is {data.effect}{offset}, in noise sds.")
    scale = notes.unless(options.scale, "--scale", 0.5**0.5, "as in R's BayesFactor")
    case = cases.t_test(
        data.x,
        data.y,
        paired=options.paired_with is not None,
        alternative=options.alternative,
        mu=options.mu,
        **_effect_prior(options, scale, notes),
    )
    against = BayesFactor(case.exact.posterior.log_bayes_factor, "no effect")
    return PosedProblem(case, notes, bayes_factor=against)


def read_estimates(options: HierarchicalNormalOptions, reader: Reader) -> Groups[Grouped]:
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


def hierarchical_normal(
    options: HierarchicalNormalOptions, data: Grouped, notes: Notes
) -> PosedProblem:
    """If the rows' sds are known, a group's rows become one estimate, weighted by precision."""
    y, noise = data.values[:, 0], _noise_prior(options, data, notes)
    if noise is None:
        sd: Any = options.noise_sd if options.sd_column is None else data.values[:, 1]
    else:
        sd = _sd_within(data) or y.std() or 1.0  # only for the default of --prior-scale
    precision = np.broadcast_to(linear.scale("The sd", sd) ** -2, y.shape)
    means, errors = data.sums(precision * y) / data.sums(precision), data.sums(precision) ** -0.5
    spread = float(np.hypot(means.std(), np.median(errors)))
    why = "the spread of the groups' means, with a typical standard error added in quadrature"
    scale = notes.unless(options.prior_scale, "--prior-scale", spread, why)
    mean_prior: Any = options.mean_prior.lower()
    priors = {
        "mean_prior": "flat"
        if mean_prior == "flat"
        else parse_numbers("--mean-prior", mean_prior, 2),
        "scale_prior": stats.halfcauchy(0, float(linear.scale("--prior-scale", scale))),
    }
    if noise is not None:
        order = np.argsort(data.place, kind="stable")  # the groups follow their first rows
        groups = np.array(data.names, dtype=object)[data.place[order]]
        case = cases.hierarchical_normal(y[order], groups=groups, noise_prior=noise, **priors)
        return PosedProblem(case, notes)
    if len(means) < len(y):
        notes.sentences.append("A group's estimate is the precision-weighted mean of its rows.")
    return PosedProblem(
        cases.hierarchical_normal(means, errors, groups=data.names, **priors), notes
    )


def read_successes(options: HierarchicalBinomialOptions, reader: Reader) -> Groups[Grouped]:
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


def hierarchical_binomial(
    options: HierarchicalBinomialOptions, data: Grouped, notes: Notes
) -> PosedProblem:
    """A group's rows are summed."""
    if options.mean_prior is None:
        prior = notes.default("--mean-prior", np.ones(2), "uniform")
    else:
        prior = parse_numbers("--mean-prior", options.mean_prior, 2)
    successes, trials = map(data.sums, data.values.T)
    case = cases.hierarchical_binomial(successes, trials, mean_prior=prior, groups=data.names)
    return PosedProblem(case, notes)


def _two_samples(values: Array, name: str, group: tables.Labels, baseline: str | None) -> Compared:
    levels = outcomes.levels_among(group, values[:, -1], baseline)
    if len(levels) != 2:
        raise InputError(
            f"column {group.name!r} holds {outcomes.listed(levels)}, and a t-test compares two "
            "groups; for more, use hierarchical-normal."
        )
    y, x = (values[values[:, -1] == code, 0] for code in levels.values())
    base, other = levels
    return Compared(x, y, f"the mean of {name!r} in {other!r} minus that in the baseline {base!r}")


def _grouped(values: Array, group: tables.Labels) -> Grouped:
    """From rows whose last column has the codes of ``group``."""
    levels = outcomes.levels_among(group, values[:, -1])
    require_at_most(len(levels), MAX_GROUPS, "groups", "pool some of them")
    codes = np.array([*levels.values()])
    place = np.argsort(codes)[np.searchsorted(np.sort(codes), values[:, -1])]
    return Grouped(values[:, :-1], place, [*levels])


def _effect_prior(options: TTestOptions, scale: float, notes: Notes) -> dict[str, Any]:
    """The argument of ``cases.t_test`` that sets it."""
    if options.prior != "student-t":
        refuse(options, ["df"], "--prior is not student-t")
    if options.prior == "cauchy" and not options.location:
        return {"scale": scale}
    location = float(validate.finite("--location", options.location))
    width = float(linear.scale("--scale", scale))
    if options.prior == "student-t":
        df = notes.unless(options.df, "--df", 3, "heavy tails, with a finite variance")
        return {"prior": stats.t(float(validate.positive("--df", df)), location, width)}
    return {"prior": (stats.cauchy if options.prior == "cauchy" else stats.norm)(location, width)}


def _noise_prior(options: HierarchicalNormalOptions, data: Grouped, notes: Notes) -> Any:
    """None if the rows' sds are known."""
    if options.sd_column is not None or options.noise_sd is not None:
        refuse(options, ["noise_prior"], "the rows' sds are known")
        return None
    if options.noise_prior is not None and options.noise_prior.lower() != "jeffreys":
        return parse_numbers("--noise-prior", options.noise_prior, 2)
    if not _sd_within(data):
        raise InputError(
            "No group has rows that differ, to estimate the noise from; give --sd-column or "
            "--noise-sd."
        )
    why = "the noise is unknown, and its variance has the density 1/variance"
    return notes.unless(options.noise_prior, "--noise-prior", "jeffreys", why).lower()


def _sd_within(data: Grouped) -> float:
    """The pooled sd within groups, or 0 if no group has rows that differ."""
    y = data.values[:, 0]
    residuals = y - (data.sums(y) / np.bincount(data.place))[data.place]
    if np.abs(residuals).max() <= 8 * np.spacing(np.abs(y).max()):
        return 0.0
    return float(np.linalg.norm(residuals) / np.sqrt(len(y) - len(data.names)))
