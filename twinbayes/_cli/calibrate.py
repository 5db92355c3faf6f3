"""``calibrate``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from twinbayes._cli import status
from twinbayes._cli.workers import Jobs, Scheduler

if TYPE_CHECKING:
    from twinbayes._calibrate.replication import FamilySettings
    from twinbayes._calibrate.tally import SweepTally

_MOST_REPLICATIONS = 10_000_000


def calibrate(
    families: Annotated[
        list[str] | None, typer.Argument(help="Such as coin or ridge. Default: every family.")
    ] = None,
    replications: Annotated[
        int, typer.Option(min=1, max=_MOST_REPLICATIONS, help="For each family.")
    ] = 1000,
    out: Annotated[Path, typer.Option(help="Checkpoints and reports go here.")] = Path("sweeps"),
    seed: Annotated[int, typer.Option(min=0, help="Decides every random number.")] = 1,
    level: Annotated[float, typer.Option(help="The false-alarm rate that is promised.")] = 0.01,
    sampler: Annotated[str, typer.Option(help="nutpie, pymc, smc, gibbs, …")] = "nutpie",
    draws: Annotated[int, typer.Option(min=25, max=100_000, help="In each of 4 chains.")] = 1000,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure how often right twins fail, on data simulated from the prior.

    Replications are saved as they finish. After an interruption the same command resumes.
    """
    from rich.console import Console

    from twinbayes._calibrate.replication import FamilySettings
    from twinbayes._calibrate.report import examples_table, sweep_report
    from twinbayes._check.comparison import checked_level
    from twinbayes._records import terminal
    from twinbayes._records.blocks import Block, Heading
    from twinbayes._records.store import HTML
    from twinbayes.reports import store
    from twinbayes.sampling.dispatch import resolve

    resolve(sampler)
    plans = [
        FamilySettings(f, seed, checked_level(level), sampler, draws) for f in _checked(families)
    ]
    for settings in plans:
        store.require_place(out / settings.family)
    verdicts = []
    for settings in plans:
        folder = out / settings.family
        tally = _sweep(settings, replications, folder / "replications.jsonl", jobs, scheduler)
        report = sweep_report(settings, tally)
        store.save_report(report, folder)
        shown: list[Block] = [Heading(f"{report.title} ({folder / HTML})"), *report.claims]
        terminal.show(shown + [examples_table(tally)] * bool(tally.counts["error"]), Console())
        verdicts.append(report.verdict)
    raise typer.Exit(status.of_verdicts(verdicts))


def _checked(families: list[str] | None) -> list[str]:
    from twinbayes._calibrate.families import FAMILIES
    from twinbayes.values import InputError

    names = [family.replace("-", "_") for family in families or FAMILIES]
    if unknown := [name for name in names if name not in FAMILIES]:
        raise InputError(f"There is no family {unknown[0]!r}; give one of {', '.join(FAMILIES)}.")
    return list(dict.fromkeys(names))


def _sweep(
    settings: "FamilySettings",
    replications: int,
    path: Path,
    jobs: int | None,
    scheduler: str | None,
) -> "SweepTally":
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from twinbayes._calibrate.sweep import sweep

    console = Console(stderr=True)
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console) as bar:
        task = bar.add_task(settings.family, total=replications)

        def progress(tally: "SweepTally") -> None:
            bar.update(task, completed=tally.counts.total())

        try:
            return sweep(
                settings, replications, path, jobs=jobs, scheduler=scheduler, progress=progress
            )
        except KeyboardInterrupt:
            console.print("Interrupted. The same command resumes.")
            raise
