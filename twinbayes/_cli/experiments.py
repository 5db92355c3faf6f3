"""``run``, ``list`` and ``report``."""

import json
from pathlib import Path
from typing import Annotated

import typer

from twinbayes._cli import status
from twinbayes._cli.workers import Jobs, Scheduler
from twinbayes._studies.catalogue import EXPERIMENTS


def run(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Experiments, or paths of your own .py files. Default: all of ours."),
    ] = None,
    out: Annotated[Path, typer.Option(help="Each report gets a folder in here.")] = Path("results"),
    seed: Annotated[int, typer.Option(min=0, help="Decides every random number.")] = 1,
    ratings: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="People's ratings, for number_game."),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Run experiments and write their reports."""
    from twinbayes._studies.batch import run_batch

    options = {"ratings": ratings.resolve()} if ratings else {}
    everything = list(reversed(EXPERIMENTS))  # the slowest first, so that no core idles at the end
    verdicts = run_batch(names or everything, out, seed, options, jobs, scheduler)
    raise typer.Exit(status.CRASH if "crash" in verdicts else status.of_verdicts(verdicts))


def list_experiments() -> None:
    """List the experiments."""
    width = max(map(len, EXPERIMENTS))
    for name, subject in EXPERIMENTS.items():
        print(f"{name:{width}}  {subject}")


def report(
    directory: Annotated[Path, typer.Argument(help="A folder that `run` or `--out` wrote.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print its summary.json.")] = False,
) -> None:
    """Show a saved report, without sampling. The exit status is that of its verdict."""
    from rich.console import Console

    from twinbayes._check.report.summary import FORMAT_VERSION
    from twinbayes._records import store, terminal
    from twinbayes._records.blocks import Heading
    from twinbayes.values import InputError

    with store.opened(directory) as saved:
        if saved.kind == "reference":
            raise InputError(f"{directory} is a reference, which has no report; tb.load opens it.")
        saved.require_version(FORMAT_VERSION)
        header, page = saved.header, [Heading(saved.header["title"]), *saved.page]
    if as_json:
        print(json.dumps(header, indent=1))
    else:
        terminal.show(page, Console())
    raise typer.Exit(status.OF_VERDICT[header.get("verdict", "pass")])  # a curve has none
