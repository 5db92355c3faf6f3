"""Solve a problem, check it if asked to, and print the answer for people or for programs."""

import json
import math
import sys
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import twinbayes as tb
from twinbayes.cli import posterior, status
from twinbayes.cli.options import Output, Sampling
from twinbayes.cli.problem import Problem, Records, progress, require_at_most
from twinbayes.reports.blocks import Block, Tabular, Text, cell
from twinbayes.reports.strict_json import strict
from twinbayes.values import InputError

if TYPE_CHECKING:
    from twinbayes.verdict.result import Result

FORMAT_VERSION = 1
MAX_SAMPLED_PARAMETERS = 2500
MAX_SAMPLED_NUMBERS = 10**8
_SHOWN_ROWS = 1000
_SHOWN_STATES = 15
_SHOWN_CHECKED_ROWS = 24
_HEADINGS = {"sd": "sd", "map": "MAP", "mle": "MLE"}


@dataclass(frozen=True)
class Answer:
    """``result`` is None unless the twin was sampled."""

    problem: Problem
    interval: float
    posterior: Records
    predictions: Records | None
    result: "Result | None"

    @property
    def status(self) -> int:
        """The exit status. A reference that misses a useful error is inconclusive by itself."""
        if self.result is not None:
            return status.OF_VERDICT[self.result.verdict]
        return (
            0
            if self.problem.case.exact.log_evidence.reliable
            else status.OF_VERDICT["inconclusive"]
        )


def require_valid(output: Output, sampling: Sampling) -> None:
    """What can be refused before a file is read."""
    for option, value in [("--interval", output.interval), ("--level", sampling.level)]:
        if not 0 < value < 1:
            raise InputError(f"{option} is {value:g}; give a probability between 0 and 1.")
    if sampling.out is not None:
        from twinbayes.reports.store import require_place

        require_place(sampling.out)


def find(problem: Problem, interval: float, sampling: Sampling | None) -> Answer:
    """All the work, and none of the printing."""
    result = None if sampling is None else _check(problem, sampling)
    predictions = problem.predictions(interval) if problem.predictions else None
    return Answer(problem, interval, posterior.records(problem.case, interval), predictions, result)


def show(answer: Answer, *, as_json: bool) -> None:
    """Print to standard output."""
    if as_json:
        print(json.dumps(_encoded(answer), indent=1, allow_nan=False))
        return
    from rich.console import Console

    from twinbayes.reports import terminal

    # In a pipe there is no edge at which to fold a number.
    console = Console() if sys.stdout.isatty() else Console(width=160)
    terminal.show(_blocks(answer), console)


def _check(problem: Problem, sampling: Sampling) -> "Result":
    case = problem.case
    case = replace(
        case,
        description=" ".join([case.description, *problem.notes.sentences]),
        reference=lambda: problem.case.exact,
    )
    size = sum(np.size(mean) for mean in case.exact.mean.values())
    require_at_most(size, MAX_SAMPLED_PARAMETERS, "parameters to sample", "use `exact`")
    total = size * sampling.draws * sampling.chains
    require_at_most(total, MAX_SAMPLED_NUMBERS, "sampled numbers", "give fewer --draws or --chains")
    progress(f"Compiling and sampling {sampling.chains} chains of {sampling.draws:,} draws")
    result = tb.check(case, **{name: x for name, x in vars(sampling).items() if name != "out"})
    if sampling.out is not None:
        progress(f"Writing the report to {sampling.out}")
        result.save(sampling.out)
    return result


def _blocks(answer: Answer) -> list[Block]:
    problem, evidence = answer.problem, answer.problem.case.exact.log_evidence
    blocks: list[Block] = [Text(problem.case.description), *map(Text, problem.notes.sentences)]
    rows, caption = answer.posterior, "The exact posterior"
    if "probability" in rows[0] and len(rows) > _SHOWN_STATES:
        caption += f": the {_SHOWN_STATES} most probable of {len(rows):,} possible states"
        rows = rows[:_SHOWN_STATES]
    blocks.append(_table(caption, list(map(_named, rows)), answer.interval))
    blocks.append(Text(f"Log evidence: {evidence.with_error()} ({evidence.method})"))
    blocks += map(Text, evidence.warnings)
    if answer.predictions:
        blocks.append(_table(problem.predicted, answer.predictions, answer.interval))
    if answer.result is not None:
        from twinbayes.reports.findings import findings

        banner, *details = findings(replace(answer.result, description=""), _SHOWN_CHECKED_ROWS)
        blocks += [*details, banner]  # in a terminal, the last line is the one in sight
    return blocks


def _named(row: dict[str, Any]) -> dict[str, Any]:
    labels = ", ".join(row["labels"])
    suffix = f" = {labels}" if "probability" in row else f"[{labels}]" if labels else ""
    return {key: x for key, x in row.items() if key != "labels"} | {
        "variable": row["variable"] + suffix
    }


def _table(caption: str, rows: Records, interval: float) -> Tabular:
    tail = 50 * (1 - interval)
    headings = _HEADINGS | {"lower": f"{tail:g}%", "upper": f"{100 - tail:g}%"}
    header = [headings.get(key, key.capitalize()) for key in rows[0]]
    if len(rows) > _SHOWN_ROWS:
        caption += f": the first {_SHOWN_ROWS:,} of {len(rows):,} rows; --json gives them all"
    return Tabular(
        caption, header, [[_cell(key, row) for key in row] for row in rows[:_SHOWN_ROWS]]
    )


def _cell(key: str, row: dict[str, Any]) -> str:
    """Six digits, or more where a narrow posterior needs them to tell its ends apart."""
    value, sd = row[key], row.get("sd", 0)
    if key in ("variable", "row", "sd") or not 0 < sd * 1e4 < abs(value) < math.inf:
        return cell(value)
    return f"{value:.{min(15, 3 + math.ceil(math.log10(abs(value) / sd)))}g}"


def _encoded(answer: Answer) -> dict[str, Any]:
    case, notes = answer.problem.case, answer.problem.notes
    fields = ("value", "se", "method", "reliable", "warnings", "improper")
    return strict(
        {
            "format_version": FORMAT_VERSION,
            "family": case.name,
            "description": case.description,
            "notes": notes.sentences,
            "defaults": notes.defaults,
            "interval": answer.interval,
            "posterior": answer.posterior,
            "log_evidence": {name: getattr(case.exact.log_evidence, name) for name in fields},
            "predictions": answer.predictions,
            "verdict": None if answer.result is None else answer.result.verdict,
            "check": None if answer.result is None else answer.result.summary(),
        }
    )
