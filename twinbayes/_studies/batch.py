"""Run several experiments side by side, and save each report as it comes."""

import sys
import time
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from twinbayes._records.blocks import Banner
from twinbayes._records.escaping import printable
from twinbayes._records.store import HTML
from twinbayes._runtime import parallel
from twinbayes._studies import runner
from twinbayes._studies.catalogue import EXPERIMENTS
from twinbayes.reports import Study, store
from twinbayes.reports.document import Document
from twinbayes.reports.index import write_index
from twinbayes.values import InputError


class _Finished(NamedTuple):
    name: str
    seconds: float
    outcome: Document | InputError | str  # the text is a crash's traceback


def run_batch(
    experiments: Sequence[str],
    out: Path,
    seed: int,
    options: Mapping[str, Any],
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[str]:
    """Each experiment's verdict, or "crash". One that goes wrong does not stop the others."""
    experiments = list(dict.fromkeys(experiments))
    _check_plan(experiments, out, options)
    work = partial(_attempt, seed=seed, options=options)
    jobs = min(jobs or joblib.cpu_count(), len(experiments))
    verdicts: list[str] = []
    refusals = []
    finished = parallel.unordered(work, experiments, jobs=jobs, scheduler=scheduler)
    for count, (name, seconds, outcome) in enumerate(finished, 1):
        lead = f"[{count}/{len(experiments)}] {name}"
        if isinstance(outcome, Document):
            try:
                store.save_report(outcome, out / name)
            except InputError as error:
                outcome = error
        if isinstance(outcome, Document):
            banner = next(block for block in outcome.blocks if isinstance(block, Banner))
            print(f"{lead}: {outcome.verdict} in {seconds:.0f} s. {printable(banner.text)}")
            print(f"    {out / name / HTML}", flush=True)
            verdicts.append(outcome.verdict)
        elif isinstance(outcome, InputError):
            refusals.append(f"{name}: {outcome}")
        else:
            print(f"{lead} crashed:\n{outcome}", file=sys.stderr)
            verdicts.append("crash")
    if set(verdicts) - {"crash"}:
        try:
            write_index(out, list(EXPERIMENTS))
        except InputError as error:
            print(f"The reports are saved, but not their index. {error}", file=sys.stderr)
    if refusals:
        raise InputError(" ".join(refusals))
    return verdicts


def _check_plan(experiments: Sequence[str], out: Path, options: Mapping[str, Any]) -> None:
    names = [runner.folder_name(experiment) for experiment in experiments]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two experiments would both write to {out / name}; run them apart.")
        store.require_place(out / name)
    for option in options:
        if not any(option in runner.options_of(experiment) for experiment in experiments):
            raise InputError(f"--{option} has no use in {', '.join(names)}; leave it out.")


def _attempt(experiment: str, seed: int, options: Mapping[str, Any]) -> _Finished:
    name, start = runner.folder_name(experiment), time.perf_counter()

    def progress(step: str) -> None:
        print(f"  {name}: {printable(step)}", file=sys.stderr, flush=True)

    outcome: Document | InputError | str
    try:
        progress("starting")
        report = runner.conduct(experiment, Study(seed, progress=progress), **options)
        # Compiled code cannot travel back from a worker, and the figures are drawn by now.
        bare = {k: replace(r, reference=None, _density=None) for k, r in report.results.items()}
        outcome = replace(report, results=bare)
    except InputError as error:
        outcome = error
    except Exception:
        outcome = traceback.format_exc()
    return _Finished(name, time.perf_counter() - start, outcome)
