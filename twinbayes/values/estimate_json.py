"""An estimate as values that JSON can hold, and back."""

from collections.abc import Mapping
from typing import Any

from twinbayes._records.strict_json import number, strict
from twinbayes.values.estimate import Estimate
from twinbayes.values.fingerprint import Fingerprint, Measure, TermPrior


def encode_estimate(estimate: Estimate) -> dict[str, Any]:
    """An estimate, with its fingerprint as text: JSON readers round 64-bit integers."""
    data = estimate.data and {
        "bag": f"{estimate.data.bag:x}",
        "parts": [[size, f"{digest:x}"] for size, digest in estimate.data.parts],
        "trials": None if estimate.data.trials is None else f"{estimate.data.trials:x}",
        "measure": (measure := estimate.data.measure) and [measure.dimension, f"{measure.atoms:x}"],
    }
    return strict(vars(estimate) | {"data": data})


def decode_estimate(entry: Mapping[str, Any]) -> Estimate:
    """What ``encode_estimate`` was given."""
    data = entry["data"] and Fingerprint(
        int(entry["data"]["bag"], 16),
        tuple((size, int(digest, 16)) for size, digest in entry["data"]["parts"]),
        entry["data"]["trials"] and int(entry["data"]["trials"], 16),
        (measure := entry["data"].get("measure")) and Measure(measure[0], int(measure[1], 16)),
    )
    return Estimate(
        number(entry["value"]),
        number(entry["se"]),
        entry["method"],
        entry["reliable"],
        tuple(entry["warnings"]),
        tuple(entry["improper"]),
        data,
        {name: number(value) for name, value in entry["diagnostics"].items()},
        priors=tuple(TermPrior(*prior) for prior in entry.get("priors", ())),
    )
