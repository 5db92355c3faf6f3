"""The page that shows every saved verdict in a results folder."""

from collections.abc import Sequence
from pathlib import Path

from twinbayes._records import publish, render
from twinbayes._records.blocks import Tabular, Text
from twinbayes._records.store import SUMMARY
from twinbayes.reports import store
from twinbayes.values import InputError


def write_index(directory: Path, order: Sequence[str]) -> None:
    """List the reports in the subfolders, whichever run wrote them; those in ``order`` first."""
    if (directory / SUMMARY).exists():
        raise InputError(f"{directory} holds a report, which the index would replace.")
    found = sorted(path.parent.name for path in directory.glob(f"*/{publish.MANIFEST}"))
    names = dict.fromkeys([*(name for name in order if name in found), *found])
    rows = {name: _row(directory / name) for name in names if (directory / name / SUMMARY).exists()}
    header = ["Experiment", "Verdict", "Checks that hold", "Claims that hold", "Subject"]
    table = Tabular("Every verdict", header, list(rows.values()), links=list(rows))
    lead = Text(
        "`twinbayes run` writes these reports. Each number in them comes from its run.", True
    )
    renderers = {"README.md": render.as_markdown, "index.html": render.as_html}
    files = {name: renderer("Results", [lead, table]) for name, renderer in renderers.items()}
    publish.publish(directory, {name: text.encode() for name, text in files.items()})


def _row(directory: Path) -> list[str]:
    try:
        report = store.load_report(directory)
    except InputError:
        return [directory.name, "unreadable", "", "", ""]
    held = [claim.holds for claim in report.claims]
    counts = [
        f"{sum(flags)} of {len(flags)}" if flags else "" for flags in (report.as_expected, held)
    ]
    return [directory.name, report.verdict, *counts, report.title]
