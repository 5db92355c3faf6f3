"""The options of the regressions. Importing this loads no mathematics."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from twinbayes._cli.options import Drop, Failure, File, Names, Success, text

_WEAK = "Default: weak, from the data."
_EACH = "One number, or one for each feature"
_SPREAD = f"{_EACH}; in units of the noise sd unless --noise-sd is given. {_WEAK}"


@dataclass(frozen=True)
class Predictors:
    file: File
    target: Annotated[str, text("NAME", "The column to predict.")]
    features: Annotated[Names, text("NAMES", "The columns to use. Default: all others.")] = None
    drop: Drop = None
    categorical: Annotated[Names, text("NAMES", "Columns of labels, to make indicators of.")] = None
    baseline: Annotated[
        Names, text("NAME=LABEL", "The level with no indicator. Default: the first when sorted.")
    ] = None
    standardize: Annotated[
        bool, Option("--standardize", help="Give each feature mean 0 and sd 1.")
    ] = False
    predict: Annotated[
        Path | None, Option(metavar="NEW_FILE", help="Give an interval for each of its rows.")
    ] = None
    predict_sheet: Annotated[str | None, text("NAME", "Its sheet, if it is a workbook.")] = None


@dataclass(frozen=True)
class LogisticOptions(Predictors):
    """Logistic regression of a yes/no column, with a normal prior on each coefficient."""

    success: Success = None
    failure: Failure = None
    prior_sd: Annotated[str | None, text("LIST", f"{_EACH}. {_WEAK}")] = None
    intercept: Annotated[str, text("PRIOR", "flat, none, or MEAN,SD.")] = "flat"


@dataclass(frozen=True)
class LinearOptions(Predictors):
    noise_sd: Annotated[float | None, Option(help="If it is known.")] = None
    noise_prior: Annotated[
        str | None, text("SHAPE,SCALE", f"Inverse gamma, on the variance; or jeffreys. {_WEAK}")
    ] = None
    intercept: Annotated[
        str,
        text(
            "PRIOR", "flat, none, or MEAN,SD; without --noise-sd, SD is in units of the noise sd."
        ),
    ] = "flat"


@dataclass(frozen=True)
class RidgeOptions(LinearOptions):
    """Linear regression with a normal prior on each coefficient."""

    prior_sd: Annotated[str | None, text("LIST", _SPREAD)] = None
    prior_mean: Annotated[str, text("LIST", f"{_EACH}.")] = "0"


@dataclass(frozen=True)
class LassoOptions(LinearOptions):
    """Linear regression with a Laplace prior on each coefficient."""

    prior_scale: Annotated[str | None, text("LIST", _SPREAD)] = None


@dataclass(frozen=True, kw_only=True)
class RegressionOptions(LinearOptions):
    """Linear regression with a horseshoe, Zellner-Siow or Student-t prior."""

    prior: Annotated[
        Literal["horseshoe", "zellner-siow", "student-t"], Option(help="On the coefficients.")
    ]
    prior_scale: Annotated[
        float | None,
        Option(
            help="In units of the noise sd unless --noise-sd is given. Default: from the data; "
            "for zellner-siow, 0.354."
        ),
    ] = None
    inclusion: Annotated[
        float | None,
        Option(help="For zellner-siow: each feature's prior chance of being in. Default: 0.5."),
    ] = None
    keep: Annotated[Names, text("NAMES", "For zellner-siow: features that are always in.")] = None
    df: Annotated[float | None, Option(help="For student-t. Default: 3.")] = None
