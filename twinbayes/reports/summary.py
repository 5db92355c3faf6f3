"""``summary.json``: a report without its images and draws, as strict JSON.

A key may be added within a version, and is read with a default where older files lack it. Any other
change to the layout takes a new ``FORMAT_VERSION``, a step that upgrades the last one in
``decode_report``, and a saved sample in the tests.
"""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from twinbayes._check.result import Result
from twinbayes._records import blocks
from twinbayes._records.strict_json import strict
from twinbayes._verdict.chains import Diagnostics
from twinbayes._verdict.outcome import Check
from twinbayes._verdict.table import Row
from twinbayes.reports.document import Report
from twinbayes.values import Estimate, Fingerprint, InputError
from twinbayes.values.draws import arrays
from twinbayes.values.exposition import Exposition, Step
from twinbayes.values.fingerprint import Measure

FORMAT_VERSION = 1

_BLOCKS: dict[str, Any] = {
    "heading": blocks.Heading,
    "text": blocks.Text,
    "claim": blocks.Claim,
    "banner": blocks.Banner,
    "table": blocks.Tabular,
    "figure": blocks.Figure,
}
_KINDS = {block: kind for kind, block in _BLOCKS.items()}
_PLAIN_FIELDS = ("name", "description", "verdict", "reason", "level", "seed", "sampler", "versions")
_ESTIMATES = ("exact_log_evidence", "log_evidence", "smc_log_evidence")


def draws_file(index: int) -> str:
    """Where the draws of a report's result number ``index``, from 0, are kept."""
    return f"draws-{index + 1}.nc" if index else "draws.nc"


def draws_digest(result: Result) -> str | None:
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


def encode_report(report: Report) -> dict[str, Any]:
    """The contents of ``summary.json``. A model stands with its result, and not on the page."""
    return {
        "format_version": FORMAT_VERSION,
        "title": report.title,
        "verdict": report.verdict,
        "seed": report.seed,
        "versions": report.versions,
        "results": [
            {
                "title": title,
                "draws_file": draws_file(index),
                "draws_digest": draws_digest(result),
                "expected": list(report.expected.get(title, ["pass"])),
                **encode_result(result),
                "exposition": result.exposition and strict(vars(result.exposition)),
            }
            for index, (title, result) in enumerate(report.results.items())
        ],
        "page": [
            {"kind": _KINDS[type(block)]}
            | {name: value for name, value in vars(block).items() if name != "png"}
            for block in report.blocks
            if type(block) in _KINDS
        ],
    }


def encode_result(result: Result) -> dict[str, Any]:
    """One entry of ``results``."""
    return strict(
        {
            **{name: getattr(result, name) for name in _PLAIN_FIELDS},
            "checks": [asdict(check) for check in result.checks.values()],
            "diagnostics": asdict(result.diagnostics),
            **{name: encode_estimate(getattr(result, name)) for name in _ESTIMATES},
            "source": result.source,
            "worst": result.worst,
            "variables": result.variables,
            "labels": result.labels,
            "table": [row._asdict() for row in result.rows],
        }
    )


def encode_estimate(estimate: Estimate | None) -> dict[str, Any] | None:
    """An estimate, with its fingerprint as text: JSON readers round 64-bit integers."""
    if estimate is None:
        return None
    data = estimate.data and {
        "bag": f"{estimate.data.bag:x}",
        "parts": [[size, f"{digest:x}"] for size, digest in estimate.data.parts],
        "trials": None if estimate.data.trials is None else f"{estimate.data.trials:x}",
        "measure": (measure := estimate.data.measure) and [measure.dimension, f"{measure.atoms:x}"],
    }
    return strict(vars(estimate) | {"data": data})


def decode_report(summary: Mapping[str, Any]) -> Report:
    """The report, with empty images and draws."""
    if summary["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"The report has format version {summary['format_version']!r}, and this twinbayes "
            f"reads version {FORMAT_VERSION}; upgrade twinbayes."
        )
    page = [
        _BLOCKS[block["kind"]](**{name: x for name, x in block.items() if name != "kind"})
        for block in summary["page"]
    ]
    results = {entry["title"]: _decode_result(entry) for entry in summary["results"]}
    expected = {
        entry["title"]: tuple(entry["expected"])
        for entry in summary["results"]
        if entry.get("expected", ["pass"]) != ["pass"]
    }
    title, verdict, seed = summary["title"], summary["verdict"], summary["seed"]
    return Report(title, verdict, seed, page, results, summary["versions"], expected)


def _decode_result(entry: Mapping[str, Any]) -> Result:
    health = entry["diagnostics"]
    estimates: dict[str, Any] = {name: _decode_estimate(entry[name]) for name in _ESTIMATES}
    return Result(
        **{name: entry[name] for name in _PLAIN_FIELDS},
        checks={check["name"]: Check(**check) for check in entry["checks"]},
        diagnostics=Diagnostics(
            **health | {name: _number(health[name]) for name in ("ess", "r_hat")}
        ),
        **estimates,
        variables=tuple(entry["variables"]),
        labels=entry["labels"],
        rows=tuple(
            Row(row["variable"], row["statistic"], *(_number(row[f]) for f in Row._fields[2:]))
            for row in entry["table"]
        ),
        idata=xr.DataTree(),
        source=entry.get("source"),
        worst=tuple(entry.get("worst", ())),
        exposition=_decode_exposition(entry.get("exposition")),
    )


def _decode_exposition(entry: Mapping[str, Any] | None) -> Exposition | None:
    if entry is None:
        return None
    model, derivation, sampled = (
        tuple(Step(*step) for step in entry[name]) for name in ("model", "derivation", "sampled")
    )
    return Exposition(model, derivation, entry["source"], entry["remark"], sampled)


def _decode_estimate(entry: Mapping[str, Any] | None) -> Estimate | None:
    if entry is None:
        return None
    data = entry["data"] and Fingerprint(
        int(entry["data"]["bag"], 16),
        tuple((size, int(digest, 16)) for size, digest in entry["data"]["parts"]),
        entry["data"]["trials"] and int(entry["data"]["trials"], 16),
        (measure := entry["data"].get("measure")) and Measure(measure[0], int(measure[1], 16)),
    )
    return Estimate(
        _number(entry["value"]),
        _number(entry["se"]),
        entry["method"],
        entry["reliable"],
        tuple(entry["warnings"]),
        tuple(entry["improper"]),
        data,
        {name: _number(value) for name, value in entry["diagnostics"].items()},
    )


def _number(value: float | str | None) -> float:
    return math.nan if value is None else float(value)
