"""The options of the families that compare samples. Importing this loads no mathematics."""

from dataclasses import dataclass
from typing import Annotated, Literal

from typer import Option

from twinbayes._cli.options import Failure, File, Success, text

Group = Annotated[str, text("NAME", "The column that names each row's group.")]


@dataclass(frozen=True)
class TTestOptions:
    """The Bayesian t-test of one sample, two, or pairs, with its Bayes factor."""

    file: File
    column: Annotated[str, text("NAME", "The column of measurements.")]
    group: Annotated[str | None, text("NAME", "A column with two labels, for two samples.")] = None
    baseline: Annotated[
        str | None, text("LABEL", "The group that is subtracted. Default: the first when sorted.")
    ] = None
    paired_with: Annotated[str | None, text("NAME", "A column to subtract, row by row.")] = None
    mu: Annotated[float, Option(help="The mean or difference if there is no effect.")] = 0.0
    prior: Annotated[
        Literal["cauchy", "normal", "student-t"], Option(help="On the effect size.")
    ] = "cauchy"
    location: Annotated[float, Option(help="That prior's centre, for an informed test.")] = 0.0
    scale: Annotated[float | None, Option(help="That prior's scale. Default: 0.707.")] = None
    df: Annotated[float | None, Option(help="For student-t. Default: 3.")] = None
    alternative: Annotated[
        Literal["two-sided", "greater", "less"], Option(help="The signs that the effect may have.")
    ] = "two-sided"


@dataclass(frozen=True)
class HierarchicalNormalOptions:
    """Group means that come from one normal population."""

    file: File
    column: Annotated[str, text("NAME", "The measurements, or each group's estimate.")]
    group: Group
    sd_column: Annotated[str | None, text("NAME", "Each row's known sd or standard error.")] = None
    noise_sd: Annotated[float | None, Option(help="One known sd for all rows.")] = None
    noise_prior: Annotated[
        str | None,
        text("SHAPE,SCALE", "Inverse gamma, on an unknown variance; or jeffreys, the default."),
    ] = None
    mean_prior: Annotated[str, text("PRIOR", "On the population's mean: flat or MEAN,SD.")] = "flat"
    prior_scale: Annotated[
        float | None,
        Option(help="Of the half-Cauchy prior on the population's sd. Default: from the data."),
    ] = None


@dataclass(frozen=True)
class HierarchicalBinomialOptions:
    """Groups' chances of success that come from one Beta population."""

    file: File
    column: Annotated[str, text("NAME", "Yes/no labels, or with --trials-column the successes.")]
    group: Group
    trials_column: Annotated[str | None, text("NAME", "Each row's number of trials.")] = None
    success: Success = None
    failure: Failure = None
    mean_prior: Annotated[
        str | None, text("A,B", "Beta(a, b), on the population's mean. Default: 1,1.")
    ] = None
