"""Results in a report's folder: their entries in ``summary.json``, and the files of their draws."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from twinbayes._records import netcdf, store
from twinbayes._records.blocks import Block
from twinbayes._records.strict_json import number, strict
from twinbayes._verdict.chains import Diagnostics
from twinbayes._verdict.outcome import Check
from twinbayes._verdict.table import TableRow
from twinbayes.values import InputError, Reference
from twinbayes.values.draws import arrays
from twinbayes.values.estimate_json import decode_estimate, encode_estimate
from twinbayes.values.exposition import Exposition, Step

if TYPE_CHECKING:
    from twinbayes._check.result import Result

FORMAT_VERSION = 1

_REFERENCE = "reference.npz"
_PLAIN_FIELDS = ("name", "description", "verdict", "reason", "level", "seed", "sampler", "versions")
_ESTIMATES = ("exact_log_evidence", "log_evidence", "smc_log_evidence")


def draws_file(index: int) -> str:
    """Where the draws of a report's result number ``index``, from 0, are kept."""
    return f"draws-{index + 1}.nc" if index else "draws.nc"


def draws_digest(result: "Result") -> str | None:
    """Identifies the draws that were judged, and the reference's curves over them."""
    if "posterior" not in result.idata.children:
        return None
    digest = hashlib.sha256()
    for group in ("posterior", "exact"):
        found = arrays(result.idata, group)
        for name in filter(found.__contains__, result.variables):
            digest.update(f"{name}{found[name].shape}".encode(errors="replace"))
            digest.update(np.ascontiguousarray(found[name], dtype="<f8"))
    return digest.hexdigest()[:32]


def contents(
    title: str,
    verdict: str,
    seed: int,
    versions: Mapping[str, str],
    page: Sequence[Block],
    results: Mapping[str, "Result"],
    expected: Mapping[str, Sequence[str]],
) -> store.Contents:
    """Of the folder of a report on any number of results."""
    entries = [
        {
            "title": name,
            "draws_file": draws_file(index),
            "draws_digest": draws_digest(result),
            "expected": list(expected.get(name, ["pass"])),
            **encode_result(result),
            "exposition": result.exposition and strict(vars(result.exposition)),
            "leading": list(result.leading),
            "repeated": list(result.repeated),
        }
        for index, (name, result) in enumerate(results.items())
    ]
    header = {"format_version": FORMAT_VERSION, "title": title, "verdict": verdict, "seed": seed}
    header |= {"versions": dict(versions), "results": entries}
    files = {draws_file(i): netcdf.encode(x.idata) for i, x in enumerate(results.values())}
    return store.Contents(header, page, files)


def with_reference(contents: store.Contents, reference: Reference | None) -> store.Contents:
    """With the file of a reference from a density. A twin's is worked out again from its case."""
    if not (reference and reference.source == "density" and reference.landmarks):
        return contents
    file = store.archive(reference._stamped(reference._contents()))
    header = {**contents.header, "reference_digest": hashlib.sha256(file).hexdigest()[:32]}
    return store.Contents(header, contents.page, {**contents.parts, _REFERENCE: file})


def restored[R: "Result"](build: type[R], saved: store.Saved, title: str | None) -> R:
    """The result of that title, or else the first, with the draws that it judged."""
    titles = [entry["title"] for entry in saved.header["results"]]
    if not titles or (title is not None and title not in titles):
        raise InputError(f"{saved.path} has no result {title or 'at all'!r}; it has {titles}.")
    index = 0 if title is None else titles.index(title)
    entry, path = saved.header["results"][index], saved.path / draws_file(index)
    result = build(
        **decode_result(entry), idata=_read_draws(path), reference=_read_reference(saved)
    )
    digest = entry.get("draws_digest")
    if not (draws_digest(result) == digest if digest else _agree(result)):
        raise InputError(
            f"{path} does not hold the draws that {store.SUMMARY} judged: it is another run's, or "
            "was changed. Put the right file back, or run the check again. "
            "`twinbayes report` shows what was found without the draws."
        )
    return result


def encode_result(result: "Result") -> dict[str, Any]:
    """One entry of ``results``."""
    return strict(
        {
            **{name: getattr(result, name) for name in _PLAIN_FIELDS},
            "checks": [asdict(check) for check in result.checks.values()],
            "diagnostics": asdict(result.diagnostics),
            **{name: (x := getattr(result, name)) and encode_estimate(x) for name in _ESTIMATES},
            "source": result.source,
            "worst": result.worst,
            "variables": result.variables,
            "labels": result.labels,
            "table": [row._asdict() for row in result.rows],
        }
    )


def decode_result(entry: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a ``Result``, but for its draws."""
    health = entry["diagnostics"]
    estimates: dict[str, Any] = {
        name: entry[name] and decode_estimate(entry[name]) for name in _ESTIMATES
    }
    return dict(
        **{name: entry[name] for name in _PLAIN_FIELDS},
        checks={check["name"]: Check(**check) for check in entry["checks"]},
        diagnostics=Diagnostics(
            **health | {name: number(health[name]) for name in ("ess", "r_hat")}
        ),
        **estimates,
        variables=tuple(entry["variables"]),
        labels=entry["labels"],
        rows=tuple(
            TableRow(
                row["variable"], row["statistic"], *(number(row[f]) for f in TableRow._fields[2:])
            )
            for row in entry["table"]
        ),
        source=entry.get("source"),
        worst=tuple(entry.get("worst", ())),
        leading=tuple(entry.get("leading", ())),
        repeated=tuple(entry.get("repeated", ())),
        exposition=_decode_exposition(entry.get("exposition")),
    )


def _decode_exposition(entry: Mapping[str, Any] | None) -> Exposition | None:
    if entry is None:
        return None
    model, derivation, sampled = (
        tuple(Step(*step) for step in entry[name]) for name in ("model", "derivation", "sampled")
    )
    source, remark, printed = entry["source"], entry["remark"], entry.get("printed", "")
    return Exposition(model, derivation, source, remark, sampled, printed)


def _read_reference(saved: store.Saved) -> Reference | None:
    """The file can be large, so a folder may be passed on without it."""
    path = saved.path / _REFERENCE
    if "reference_digest" not in saved.header or not path.exists():
        return None
    if hashlib.sha256(path.read_bytes()).hexdigest()[:32] != saved.header["reference_digest"]:
        raise InputError(
            f"{path} is not the reference that {store.SUMMARY} was judged by: it is another run's, "
            "or was changed. Put the right file back, or move it away."
        )
    return Reference.load(path)


def _read_draws(path: Path) -> xr.DataTree:
    try:
        tree = netcdf.decode(path.read_bytes())
    except (OSError, ValueError, KeyError):
        raise InputError(
            f"{path} is missing or damaged; run the check again. "
            "`twinbayes report` shows what was found without the draws."
        ) from None
    if netcdf.VERSION not in tree.attrs:
        raise InputError(f"{path} was not written by twinbayes; put the report's own file back.")
    if tree.attrs[netcdf.VERSION] != netcdf.FORMAT_VERSION:
        raise InputError(f"{path} is not in a format that this twinbayes reads; upgrade twinbayes.")
    return tree


def _agree(result: "Result") -> bool:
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
    averages = (row for row in result.rows if row.statistic in ("mean", "probability"))
    stated = (row for row in averages if math.isfinite(row.sampled))
    # Sums in another order differ by rounding, which is far below the standard error.
    return all(
        np.isclose(found, row.sampled, rtol=1e-12, atol=1e-9 * np.nan_to_num(row.se)).any()
        for row in stated
    )
