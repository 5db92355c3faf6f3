"""Answers for people: in the terminal, and in the saved report. Groups share each table."""

import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twinbayes._cli import sensitivity
from twinbayes._cli.answer import Answer, Answers
from twinbayes._cli.problem import BayesFactor, progress
from twinbayes._records.blocks import Banner, Block, Heading, Tabular, Text, cell, to_error
from twinbayes._records.strict_json import strict

if TYPE_CHECKING:
    from twinbayes._check.result import Result

_SHOWN_ROWS = 1000
_SHOWN_STATES = 15
_SHOWN_GROUPS = 10  # with their descriptions and notes
_FINEST_ERROR = 1e-5  # that a table's digits follow: it leaves six decimals
_HEADINGS = {"sd": "sd", "se": "se", "map": "MAP", "mle": "MLE"}
_HEADINGS |= {"bayes_factor": "Bayes factor", "log_bayes_factor": "Log Bayes factor"}


def show(blocks: Iterable[Block]) -> None:
    """Print to standard output."""
    from rich.console import Console

    from twinbayes._records import terminal

    # In a pipe there is no edge at which to fold a number.
    terminal.show(blocks, Console() if sys.stdout.isatty() else Console(width=160))


def in_terminal(answers: Answers) -> list[Block]:
    """What was assumed, the posterior, what follows from it, and any verdict."""
    blocks = [*_assumptions(answers), _posterior(answers), *_evidence(answers)]
    blocks += [block for _, section in _sections(answers, _SHOWN_ROWS) for block in section]
    if (result := answers.first.result) is None:
        return blocks
    if answers.by is None:
        return blocks + verdict_last(replace(result, description=""))
    reasons = [
        f"Where {answers.by} is {group!r}: {answer.result.reason}"
        for group, answer in answers.groups.items()
        if answer.result and answer.verdict != "pass"
    ]
    count = len(answers.groups)
    summary = (
        f"{count - len(reasons)} of {count} groups pass, each at the level {result.level:.2g}."
    )
    return [*blocks, Banner(answers.verdict, " ".join([summary, *reasons[:_SHOWN_GROUPS]]))]


def verdict_last(result: "Result") -> list[Block]:
    """A result's findings. In a terminal, the last line is the one in sight."""
    banner, *details = result._blocks()
    return [*details, banner]


def save(answers: Answers, directory: Path) -> None:
    """Write the report of checked answers, with every prediction."""
    from twinbayes._check.report.page import illustrated
    from twinbayes.reports import store
    from twinbayes.reports.document import Document

    progress(f"Writing the report to {directory}")
    first, extra = answers.first, list[Block]()
    assert first.result
    if answers.by is not None:
        extra += [Heading("The groups"), *_assumptions(answers), _posterior(answers)]
        extra += _evidence(answers)
    elif first.problem.bayes_factor:
        extra += [Heading("The Bayes factor"), *_evidence(answers)]
    for title, section in _sections(answers, None):
        extra += [Heading(title), *section]
    titles = {group: f"{answers.by} = {group}" for group in answers.groups if group is not None}
    for k, (group, answer) in enumerate(answers.groups.items(), 1):
        if answer.curve is not None:
            extra.append(sensitivity.figure(answer.curve, k, titles.get(group or "")))
    if answers.by is None:
        store.save_report(Document.of(first.result, extra), directory)
        return
    results = {}
    for k, (group, title) in enumerate(titles.items(), 1):
        result = answers.groups[group].result
        assert result
        results[title], parts = illustrated(result, stem=f"check-{k}-")
        extra += [Heading(f"Check in full: {title}"), *parts.in_order()]
    title = f"Check of {first.result.name} by {answers.by}"
    question = "Does PyMC find the exact posterior and evidence in every group?"
    report = Document.of_experiment(title, question, first.result.seed, extra, results)
    store.save_report(report, directory)


def _assumptions(answers: Answers) -> list[Block]:
    """A sentence that holds for every group stands once."""
    said = {
        group: [answer.problem.case.description, *answer.problem.notes.sentences]
        for group, answer in answers.groups.items()
    }
    common = [x for x in next(iter(said.values())) if all(x in own for own in said.values())]
    own = [
        f"Where {answers.by} is {group!r}: {' '.join(rest)}"
        for group, sentences in said.items()
        if (rest := [x for x in sentences if x not in common])
    ]
    more = ["--json has the other groups' notes."] * (len(own) > _SHOWN_GROUPS)
    return list(map(Text, [*common, *own[:_SHOWN_GROUPS], *more]))


def _posterior(answers: Answers) -> Tabular:
    rows, caption = answers.first.posterior, "The exact posterior"
    if "probability" in rows[0] and len(rows) > _SHOWN_STATES:
        caption += f": the {_SHOWN_STATES} most probable of {len(rows):,} possible states"
        return _table(answers, caption, lambda x: map(_named, x.posterior[:_SHOWN_STATES]))
    return _table(answers, caption, lambda x: map(_named, x.posterior))


def _evidence(answers: Answers) -> list[Block]:
    warnings = _remarks(answers, lambda x: x.problem.case.exact.log_evidence.warnings)
    evidence, factor = (
        answers.first.problem.case.exact.log_evidence,
        answers.first.problem.bayes_factor,
    )
    if answers.by is not None:
        caption = "The evidence" + (
            f", and the Bayes factor against {factor.against}" if factor else ""
        )
        return [_table(answers, caption, lambda x: [_evidence_row(x)]), *warnings]
    lines = [f"Log evidence: {evidence.with_error()} ({evidence.method})"]
    if factor:
        in_logs = f"its log is {factor.log.with_error()}"
        lines.append(f"Bayes factor against {factor.against}: {_ratio(factor)} ({in_logs})")
    return [*map(Text, lines), *warnings]


def _remarks(answers: Answers, sentences_of: Callable[[Answer], Iterable[str]]) -> list[Block]:
    return [
        Text(sentence if group is None else f"Where {answers.by} is {group!r}: {sentence}")
        for group, answer in answers.groups.items()
        for sentence in sentences_of(answer)
    ]


def _evidence_row(answer: Answer) -> dict[str, str]:
    row = {"log_evidence": answer.problem.case.exact.log_evidence.with_error()}
    if factor := answer.problem.bayes_factor:
        row |= {"bayes_factor": _ratio(factor), "log_bayes_factor": factor.log.with_error()}
    return row | ({"verdict": answer.verdict} if answer.result else {})


def _ratio(factor: BayesFactor) -> str:
    """To six digits, also where no float could hold it."""
    exponent, fraction = divmod(factor.log.value / math.log(10), 1)
    if not 300 < abs(exponent) < math.inf:
        return f"{math.exp(factor.log.value):.6g}"
    return f"{10**fraction:.3g}e{exponent:+.0f}"


def _sections(answers: Answers, most: int | None) -> list[tuple[str, list[Block]]]:
    """What only some commands and options give, under its titles."""
    groups, sections = answers.groups.values(), list[tuple[str, list[Block]]]()
    if answers.first.problem.inclusion:
        caption = "Inclusion probabilities"
        table = _table(answers, caption, lambda x: x.problem.inclusion or [], most)
        sections.append(("Which features are in the model", [table]))
    if any(answer.predictions for answer in groups):
        caption = answers.first.problem.predicted
        sections.append(
            ("Predictions", [_table(answers, caption, lambda x: x.predictions or [], most)])
        )
    if answers.first.curve is not None:
        caption = "Sensitivity: the log evidence at other values of the prior"
        table = _table(answers, caption, lambda x: sensitivity.shown(x.curve), most)
        remarks = _remarks(
            answers, lambda x: [x.curve.conclusion, *x.curve.warnings] if x.curve else []
        )
        sections.append(("Sensitivity to the prior", [table, *remarks]))
    return sections


def _named(row: dict[str, Any]) -> dict[str, Any]:
    labels = ", ".join(row["labels"])
    suffix = f" = {labels}" if "probability" in row else f"[{labels}]" if labels else ""
    return {key: x for key, x in row.items() if key != "labels"} | {
        "variable": row["variable"] + suffix
    }


def _table(
    answers: Answers,
    caption: str,
    rows_of: Callable[[Answer], Iterable[dict[str, Any]]],
    most: int | None = _SHOWN_ROWS,
) -> Tabular:
    """The rows of every group, each led by its group's label if there is one."""
    rows = [
        (({} if group is None else {"group": group}) | row, answer.problem.case.exact.cdf_error)
        for group, answer in answers.groups.items()
        for row in rows_of(answer)
    ]
    if most and len(rows) > most:
        caption += f": the first {most:,} of {len(rows):,} rows; --json gives them all"
    tail = 50 * (1 - answers.interval)
    headings = _HEADINGS | {"lower": f"{tail:g}%", "upper": f"{100 - tail:g}%"}
    headings["group"] = answers.by or ""
    rows = rows[:most]
    keys = [key for key in rows[0][0] if any(cell(row[key]) for row, _ in rows)]
    return Tabular(
        caption,
        [headings.get(key, key.replace("_", " ").capitalize()) for key in keys],
        [[_cell(key, row, cdf_error) for key in keys] for row, cdf_error in rows],
        values=strict([[row[key] for key in keys] for row, _ in rows]),
    )


def _cell(key: str, row: dict[str, Any], cdf_error: float) -> str:
    """Six digits: fewer if the reference's error supports fewer, more for a narrow posterior."""
    value, sd = row[key], row.get("sd", 0)
    if isinstance(value, str) or key == "row":
        return str(value)
    if key == "se":
        return f"{value:.2g}"
    if key.startswith("log_"):
        return to_error(value, max(row["se"], _FINEST_ERROR))
    if key in ("mean", "sd", "lower", "upper") and cdf_error > _FINEST_ERROR:
        return to_error(value, sd * cdf_error)
    if key == "sd" or not 0 < sd * 1e4 < abs(value) < math.inf:
        return cell(value)
    return f"{value:.{min(15, 3 + math.ceil(math.log10(abs(value) / sd)))}g}"
