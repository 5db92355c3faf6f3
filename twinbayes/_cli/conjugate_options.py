"""The options of the families of counts and of normal rows. Importing this loads no mathematics."""

from dataclasses import dataclass
from typing import Annotated, Literal

from typer import Argument, Option

from twinbayes._cli.options import Drop, Failure, File, Names, OptionalFile, Success, text

Column = Annotated[str | None, text("NAME", "The file's column to read.")]
InOrder = Annotated[
    bool, Option("--sequence", help="The evidence of this one order, not of the counts.")
]
_MATRIX = "One number, a diagonal 1,2, or rows 2,1;1,2."


@dataclass(frozen=True)
class CoinOptions:
    """Tosses of a coin, with a Beta prior on the chance of heads."""

    file: OptionalFile = None
    column: Column = None
    success: Success = None
    failure: Failure = None
    heads: Annotated[int | None, Option(help="A count, in place of a file.")] = None
    tails: Annotated[int | None, Option(help="A count, in place of a file.")] = None
    prior: Annotated[str | None, text("A,B", "Beta(a, b). Default: 1,1.")] = None
    sequence: InOrder = False


@dataclass(frozen=True)
class CategoricalOptions:
    """Observations in categories, with a Dirichlet prior on their chances."""

    file: OptionalFile = None
    column: Column = None
    count_column: Annotated[str | None, text("NAME", "How often each row's label was seen.")] = None
    counts: Annotated[str | None, text("LIST", "In place of a file: 5,2,0 or red=5,blue=2.")] = None
    categories: Annotated[Names, text("LABELS", "All of them in order, unseen ones too.")] = None
    prior: Annotated[
        str | None,
        text("ALPHA", "One number, one for each category, or red=2,blue=1. Default: 1."),
    ] = None
    sequence: InOrder = False


@dataclass(frozen=True)
class PoissonOptions:
    """Counts of events, with a gamma prior on their rate."""

    file: OptionalFile = None
    column: Column = None
    exposure_column: Annotated[str | None, text("NAME", "Each row's length or size.")] = None
    counts: Annotated[str | None, text("LIST", "In place of a file: 3,0,4.")] = None
    exposure: Annotated[str | None, text("LIST", "One number, or one for each count.")] = None
    prior: Annotated[str | None, text("SHAPE,RATE", "Default: weak, from the data.")] = None


@dataclass(frozen=True)
class NumberGameOptions:
    """Examples of a hidden set of numbers, and which set it is."""

    examples: Annotated[list[int] | None, Argument(help="Whole numbers from 1.")] = None
    space: Annotated[
        Literal["classic", "full"] | None, Option(help="32 or 5,084 hypotheses. Default: classic.")
    ] = None
    hypothesis: Annotated[
        Names, text("NAME=LIST", "Your own, such as teens=13-19,30. Repeat it for each.")
    ] = None


PriorMean = Annotated[str | None, text("LIST", "Default: the data's mean.")]
Nu = Annotated[float | None, Option(help="Wishart degrees of freedom. Default: columns + 1.")]
Scale = Annotated[
    str | None, text("MATRIX", f"The prior mean of the precision is nu times it. {_MATRIX}")
]


@dataclass(frozen=True)
class NormalOptions:
    file: File
    columns: Annotated[Names, text("NAMES", "The columns to use. Default: all.")] = None
    drop: Drop = None


@dataclass(frozen=True)
class NormalMeanOptions(NormalOptions):
    """Normal rows with a known covariance and an unknown mean."""

    cov: Annotated[str | None, text("MATRIX", f"{_MATRIX} Default: the data's.")] = None
    prior_mean: PriorMean = None
    prior_cov: Annotated[str | None, text("MATRIX", "Default: 100 times the covariance.")] = None


@dataclass(frozen=True)
class NormalPrecisionOptions(NormalOptions):
    """Normal rows with a known mean and an unknown precision."""

    mean: PriorMean = None
    nu: Nu = None
    scale: Scale = None


@dataclass(frozen=True)
class NormalWishartOptions(NormalOptions):
    """Normal rows with an unknown mean and precision."""

    prior_mean: PriorMean = None
    kappa: Annotated[
        float | None, Option(help="How many rows the prior mean is worth. Default: 0.01.")
    ] = None
    nu: Nu = None
    scale: Scale = None
