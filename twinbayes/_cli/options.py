"""The options that families share. Each dataclass's fields become options of a command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option


def text(metavar: str, help: str) -> Any:
    """An option that is parsed later."""
    return Option(metavar=metavar, help=help)


_FILE_HELP = "A CSV, TSV, xlsx or Parquet file, or - for standard input."
File = Annotated[Path, Argument(help=_FILE_HELP, show_default=False)]
OptionalFile = Annotated[Path | None, Argument(help=_FILE_HELP)]
Names = list[str] | None
Drop = Annotated[Names, text("NAMES", "Columns to leave out.")]
Success = Annotated[str | None, text("LABEL", "The label that counts as a success, or heads.")]
Failure = Annotated[str | None, text("LABEL", "The label that counts as a failure, or tails.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object, for programs.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write the report there.")]
Seed = Annotated[int | None, Option(min=0, max=2**32 - 1, help="Default: at random.")]
Chains = Annotated[int, Option(min=1, max=64, help="How many.")]
Sampler = Annotated[str | None, text("NAME", "nutpie, pymc, smc, gibbs, ...")]


@dataclass(frozen=True)
class Splitting:
    by: Annotated[str | None, text("NAME", "Answer for each label of this column.")] = None


@dataclass(frozen=True)
class Varying:
    sensitivity: Annotated[
        Names,
        text("OPTION=VALUES", "The evidence at other values of a prior's option; see below."),
    ] = None


@dataclass(frozen=True)
class Reading:
    """The fields of ``tables.Settings``."""

    drop_missing: Annotated[
        bool, Option("--drop-missing", help="Leave out rows with a missing or non-numeric cell.")
    ] = False
    header_row: Annotated[
        int | None, Option(min=0, max=10_000, help="The row that names the columns; 0 for none.")
    ] = None
    last_row: Annotated[int | None, Option(min=1, help="The row at which the table ends.")] = None
    totals: Annotated[
        Literal["drop", "keep"] | None, Option(help="What to do with rows labelled as totals.")
    ] = None
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None
    delimiter: Annotated[
        str | None, Option(metavar="CHAR", help="One character, or tab, space or none.")
    ] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="Such as cp1250.")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None


@dataclass(frozen=True)
class Output:
    interval: Annotated[float, Option(help="The probability inside each interval.")] = 0.95
    as_json: Json = False


@dataclass(frozen=True)
class Sampling:
    out: Out = None
    seed: Seed = None
    draws: Annotated[int, Option(min=20, max=10**6, help="In each chain.")] = 1000
    chains: Chains = 4
    sampler: Sampler = None
    level: Annotated[float, Option(help="The chance that right twins fail.")] = 0.01
    smc: Annotated[bool, Option("--smc", help="Show PyMC's SMC evidence too.")] = False
