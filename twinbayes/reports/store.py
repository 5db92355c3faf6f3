"""Save a report of any number of results in a folder, and open it again."""

from pathlib import Path

import xarray as xr

from twinbayes._check.report import summary
from twinbayes._check.result import Result
from twinbayes._records import publish, store
from twinbayes.reports.document import Document


def require_place(directory: Path) -> None:
    """Raise now, before any sampling, if a report could not be saved there."""
    names = [store.MARKDOWN, store.HTML, store.SUMMARY, summary.draws_file(0)]
    publish.require_free(directory, names)


def save_report(report: Document, directory: Path) -> Path:
    """Write the report in both forms, with its figures, summary and draws."""
    heading = report.title, report.verdict, report.seed, report.versions
    contents = summary.contents(*heading, report.blocks, report.results, report.expected)
    return store.write(directory, contents)


def load_report(directory: Path) -> Document:
    """A saved report, without its images and draws."""
    with store.opened(directory) as saved:
        saved.require_version(summary.FORMAT_VERSION)
        header, entries = saved.header, saved.header.get("results", [])
        results = {
            x["title"]: Result(**summary.decode_result(x), idata=xr.DataTree()) for x in entries
        }
        expected = {x["title"]: tuple(x.get("expected", ["pass"])) for x in entries}
        title, verdict, seed = header["title"], header["verdict"], header["seed"]
        return Document(title, verdict, seed, saved.page, results, header["versions"], expected)
