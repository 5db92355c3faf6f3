"""Save a report in a folder, and open it again."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from twinbayes._check.result import Result
from twinbayes._records import netcdf, publish, render
from twinbayes._records.blocks import Figure
from twinbayes.reports import summary
from twinbayes.reports.document import Report
from twinbayes.values import InputError

MARKDOWN, HTML, SUMMARY = "README.md", "report.html", "summary.json"


def require_place(directory: Path) -> None:
    """Raise now, before any sampling, if a report could not be saved there."""
    publish.require_free(directory, [MARKDOWN, HTML, SUMMARY, summary.draws_file(0)])


def save_report(report: Report, directory: Path) -> Path:
    """Write the report in both forms, with its figures, summary and draws."""
    encoded = json.dumps(summary.encode_report(report), indent=1, allow_nan=False)
    files = {
        MARKDOWN: render.as_markdown(report).encode(),
        HTML: render.as_html(report).encode(),
        SUMMARY: f"{encoded}\n".encode(),
        **{block.file: block.png for block in report.blocks if isinstance(block, Figure)},
    }
    for index, result in enumerate(report.results.values()):
        files[summary.draws_file(index)] = netcdf.encode(result.idata)
    publish.publish(directory, files)
    return directory


def load_report(directory: Path) -> Report:
    """A saved report, without its images and draws."""
    return _read_summary(directory)[0]


def load(directory: str | Path, title: str | None = None) -> Result:
    """Reopen a saved result, with its draws. Nothing is sampled.

    Parameters
    ----------
    directory
        Where ``Result.save``, ``--out`` or an experiment wrote a report.
    title
        An experiment saves several results. This picks one; the default is the first.

    Raises
    ------
    InputError
        If a file is missing or damaged, or if the draws are not those that the summary judged.
    """
    report, digests = _read_summary(Path(directory))
    titles = list(report.results)
    if not titles or (title is not None and title not in titles):
        raise InputError(f"{directory} has no result {title or 'at all'!r}; it has {titles}.")
    index = 0 if title is None else titles.index(title)
    path = Path(directory) / summary.draws_file(index)
    result = replace(report.results[titles[index]], idata=netcdf.read(path))
    if not (summary.draws_digest(result) == digests[index] if digests[index] else _agree(result)):
        raise InputError(
            f"{path} does not hold the draws that {SUMMARY} judged: it is another run's, or was "
            "changed. Put the right file back, or run the check again. "
            "`twinbayes report` shows what was found without the draws."
        )
    return result


def _read_summary(directory: Path) -> tuple[Report, list[str | None]]:
    """The report, and the digest of each result's draws."""
    path = directory / SUMMARY
    try:
        publish.finish(directory)
        content = json.loads(path.read_bytes())
        return summary.decode_report(content), [x.get("draws_digest") for x in content["results"]]
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"Could not read {path}: {error.strerror}. Give a report's folder."
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not twinbayes's ({error!r}).") from None


def _agree(result: Result) -> bool:
    """For a summary with no digest: whether the draws have the means and shares in its table."""
    draws, size = result.draws, (result.diagnostics.chains, result.diagnostics.draws)
    if any(name not in draws or draws[name].shape[:2] != size for name in result.variables):
        return False
    count, statistics = math.prod(size), [np.zeros(1)]  # a state may never have been drawn
    for name in result.variables:
        columns = draws[name].reshape(count, -1).astype(float)
        statistics.append(columns.mean(axis=0))
        whole = [column for column in columns.T if np.array_equal(column, column.round())]
        statistics += [np.unique_counts(column).counts / count for column in whole]
    found = np.concatenate(statistics)
    stated = (row for row in result.rows if row.statistic != "sd" and math.isfinite(row.sampled))
    # Sums in another order differ by rounding, which is far below the standard error.
    return all(
        np.isclose(found, row.sampled, rtol=1e-12, atol=1e-9 * np.nan_to_num(row.se)).any()
        for row in stated
    )
