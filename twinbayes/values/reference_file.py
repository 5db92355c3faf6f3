"""A reference on disk: one NumPy archive, whose entry ``header`` is JSON. Nothing is pickled.

It holds, for the variable at place i of ``header["marginals"]``, its elements' ``edges{i}``
and ``levels{i}`` end to end, and ``elements{i}`` with a row of (edges, mean, sd, CDF error) for
each. For the free variable at place i of ``header["free"]`` it holds the resampled ``points{i}``
and the ``landmarks{i}``. Their ``weights`` and ``log_joint`` stand beside them. ``header["model"]``
and the arrays ``model_*``, where they are present, are a ``ModelRecord``.

Version 2 added ``header["content"]``, the digests of the model's parts, and writes the evidence as
the other records do.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from twinbayes._errors import InputError
from twinbayes._records.store import Contents
from twinbayes.values.arrays import Array
from twinbayes.values.estimate import Estimate
from twinbayes.values.estimate_json import decode_estimate, encode_estimate
from twinbayes.values.fingerprint import Fingerprint, Measure, ModelPart
from twinbayes.values.marginals import Histogram, Stack, Steps
from twinbayes.values.resampling import Resampler

if TYPE_CHECKING:
    from twinbayes.values.reference import Reference

FORMAT_VERSION = 2
_PLAIN = ("cdf_error", "effective_draws")
_TUPLES = ("doubts", "derived")


def encode(reference: "Reference") -> Contents:
    """The header and the arrays."""
    sample, marginals = reference.sample, reference.marginals
    if not (
        isinstance(sample, Resampler) and reference.landmarks and reference.source == "density"
    ):
        raise InputError(
            "Only a reference from tb.reference or tb.quadrature can be saved; a case works out "
            "its own again from its data."
        )
    header = {
        "marginals": [
            [name, np.shape(x.mean()), isinstance(x, Steps)] for name, x in marginals.items()
        ],
        "free": list(sample.values),
        "log_evidence": encode_estimate(reference.log_evidence),
        "content": reference.content,
        **{name: getattr(reference, name) for name in _PLAIN + _TUPLES},
    }
    arrays: dict[str, Any] = {
        "weights": sample.weights,
        "log_joint": reference.landmarks[1],
    }
    for i, marginal in enumerate(marginals.values()):
        arrays |= {f"{key}{i}": x for key, x in _encoded(marginal).items()}
    for i, (name, points) in enumerate(sample.values.items()):
        arrays |= {f"points{i}": points, f"landmarks{i}": reference.landmarks[0][name]}
    if reference.model_record:
        header["model"], of_model = reference.model_record().encode(sample)
        arrays |= of_model
    return Contents(header, parts=arrays)


def _encoded(marginal: Any) -> dict[str, Array]:
    parts = marginal.parts
    return {
        "edges": np.concatenate([x.edges for x in parts]),
        "levels": np.concatenate([x.levels for x in parts]),
        "elements": np.array([(x.edges.size, *x.moments, x.cdf_error) for x in parts]),
    }


def decode(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> dict[str, Any]:
    """The reference's fields, but for the functions, which need the model."""
    marginals = {}
    for i, (name, shape, discrete) in enumerate(header["marginals"]):
        elements = arrays[f"elements{i}"]
        ends = elements[:-1, 0].astype(int).cumsum()
        tables = (np.split(arrays[f"{key}{i}"], ends) for key in ("edges", "levels"))
        parts = [
            Histogram(edges, levels, (mean, sd), error)
            for (_, mean, sd, error), edges, levels in zip(elements.tolist(), *tables, strict=True)
        ]
        marginals[name] = (Steps if discrete else Stack)(parts, tuple(shape))
    points, landmarks = (
        {name: arrays[f"{key}{i}"] for i, name in enumerate(header["free"])}
        for key in ("points", "landmarks")
    )
    fields: dict[str, Any] = {name: tuple(header[name]) for name in _TUPLES}
    if "model" in header:
        from twinbayes.values.model_record import ModelRecord  # xarray is slow to import

        record = ModelRecord.decode(header["model"], arrays)
        fields["model_record"] = lambda: record
    if content := header.get("content"):
        fields["content"] = {
            name: ModelPart(role, tuple(parents), digest)
            for name, (role, parents, digest) in content.items()
        }
    evidence, first = header["log_evidence"], header["format_version"] == 1
    return dict(
        marginals=marginals,
        log_evidence=_estimate_of_version_1(**evidence) if first else decode_estimate(evidence),
        sample=Resampler(points, arrays["weights"]),
        source="density",
        landmarks=(landmarks, arrays["log_joint"]),
        **fields | {name: header[name] for name in _PLAIN},
    )


def _estimate_of_version_1(
    warnings: list[str], improper: list[str], data: Any, **plain: Any
) -> Estimate:
    if data:
        measure = data["measure"] and Measure(*data["measure"])
        data = Fingerprint(**data | {"parts": tuple(map(tuple, data["parts"])), "measure": measure})
    return Estimate(warnings=tuple(warnings), improper=tuple(improper), data=data, **plain)
