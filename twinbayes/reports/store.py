"""Save a report in a folder, and open it again."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from twinbayes.reports import publish, render, summary
from twinbayes.reports.blocks import Figure
from twinbayes.reports.document import Report
from twinbayes.reports.escaping import printable
from twinbayes.values import InputError
from twinbayes.verdict.result import Result

MARKDOWN, HTML, SUMMARY = "README.md", "report.html", "summary.json"
DRAWS_FORMAT_VERSION = 1
_VERSION_ATTRIBUTE = "twinbayes_format_version"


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
        files[summary.draws_file(index)] = _as_netcdf(result.idata)
    publish.publish(directory, files)
    return directory


def load_report(directory: Path) -> Report:
    """A saved report, without its images and draws."""
    path = directory / SUMMARY
    try:
        publish.finish(directory)
        return summary.decode_report(json.loads(path.read_bytes()))
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"Could not read {path}: {error.strerror}. Give a report's folder."
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not twinbayes's ({error!r}).") from None


def load(directory: str | Path, title: str | None = None) -> Result:
    """Reopen a saved result, with its draws. Nothing is sampled.

    An experiment saves several results: ``title`` picks one, and the default is the first.
    """
    results = load_report(Path(directory)).results
    titles = list(results)
    if not titles or (title is not None and title not in results):
        raise InputError(f"{directory} has no result {title or 'at all'!r}; it has {titles}.")
    index = 0 if title is None else titles.index(title)
    path = Path(directory) / summary.draws_file(index)
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError):
        raise InputError(
            f"{path} is missing or damaged; run the check again. "
            "`twinbayes report` shows what was found without the draws."
        ) from None
    if tree.attrs.get(_VERSION_ATTRIBUTE) != DRAWS_FORMAT_VERSION:
        raise InputError(f"{path} is not in a format that this twinbayes reads; upgrade twinbayes.")
    return replace(results[titles[index]], idata=tree)


def _as_netcdf(draws: xr.DataTree) -> bytes:
    """Other samplers' trees can hold things that netCDF cannot; those are stored as text."""
    groups = {}
    for node in draws.subtree:
        dataset = node.to_dataset(inherit=False).copy()
        parts: list[Any] = [dataset, *dataset.variables.values()]
        for part in parts:
            part.attrs = {key: _storable(value) for key, value in part.attrs.items()}
        for name, array in list(dataset.variables.items()):
            if array.dtype.kind in "OU":
                text = np.array([printable(x) for x in array.values.flat], dtype=str)
                dataset[name] = (array.dims, text.reshape(array.shape))
        groups[node.path] = dataset
    tree = xr.DataTree.from_dict(groups)
    tree.attrs[_VERSION_ATTRIBUTE] = DRAWS_FORMAT_VERSION
    return bytes(tree.to_netcdf(engine="h5netcdf"))


def _storable(value: Any) -> Any:
    numbers = value if isinstance(value, list | np.ndarray) else [value]
    plain = all(isinstance(x, int | float | np.number) and not isinstance(x, bool) for x in numbers)
    return value if plain else printable(value)
