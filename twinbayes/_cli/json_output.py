"""Answers for programs. A release may add keys, and never takes one away."""

import json
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from twinbayes._cli import sensitivity
from twinbayes._cli.answer import Answer, Answers
from twinbayes._records.strict_json import strict
from twinbayes.values import Estimate

if TYPE_CHECKING:
    from twinbayes._check.result import Result

FORMAT_VERSION = 1
_ESTIMATE = ("value", "se", "method", "reliable", "warnings", "improper")
_TABLES = ("posterior", "predictions", "inclusion", "sensitivity")


def show(encoded: Mapping[str, Any]) -> None:
    """Print one object to standard output."""
    print(json.dumps(strict(encoded), indent=1, allow_nan=False))


def encode(answers: Answers) -> dict[str, Any]:
    """With ``--by``, the tables hold the rows of all groups, and ``groups`` has each by itself."""
    family = answers.first.problem.case.name
    common = {"format_version": FORMAT_VERSION, "family": family, "interval": answers.interval}
    if answers.by is None:
        return common | _one(answers.first) | {"by": None, "groups": None}
    groups = [{"group": group, **_one(answer)} for group, answer in answers.groups.items()]
    evidences = [answer.problem.case.exact.log_evidence for answer in answers.groups.values()]
    return {
        **common,
        **dict.fromkeys(_one(answers.first)),
        "description": f"A model of its own for each label of {answers.by!r}.",
        "notes": answers.notes.sentences,
        "defaults": answers.notes.defaults,
        "baselines": {},
        **{
            key: [{"group": x["group"], **row} for x in groups for row in x[key]]
            for key in _TABLES
            if groups[0][key] is not None
        },
        "log_evidence": _estimate(_total(evidences)),
        "verdict": None if answers.first.result is None else answers.verdict,
        "by": answers.by,
        "groups": groups,
    }


def encode_result(result: "Result") -> dict[str, Any]:
    """The check of a user's own model, under the keys that a family's check has for the same."""
    evidence = result.exact_log_evidence
    return {
        "format_version": FORMAT_VERSION,
        "family": "model",
        "description": result.description,
        "log_evidence": evidence and _estimate(evidence),
        "verdict": result.verdict,
        "check": result.summary(),
    }


def _estimate(found: Estimate) -> dict[str, Any]:
    return {name: getattr(found, name) for name in _ESTIMATE}


def _one(answer: Answer) -> dict[str, Any]:
    case, notes, factor = answer.problem.case, answer.problem.notes, answer.problem.bayes_factor
    return {
        "description": case.description,
        "notes": notes.sentences,
        "defaults": notes.defaults,
        "baselines": notes.baselines,
        "posterior": answer.posterior,
        "log_evidence": _estimate(case.exact.log_evidence),
        "log_bayes_factor": factor and _estimate(factor.log) | {"against": factor.against},
        "bayes_factor": factor and (math.exp(x) if (x := factor.log.value) < 709 else math.inf),
        "inclusion": answer.problem.inclusion,
        "predictions": answer.predictions,
        "sensitivity": sensitivity.records(answer.curve),
        "verdict": None if answer.result is None else answer.result.verdict,
        "check": None if answer.result is None else answer.result.summary(),
    }


def _total(evidences: list[Estimate]) -> Estimate:
    """Of all groups together. Their errors come from the same Sobol points, so they are added."""
    return Estimate(
        math.fsum(x.value for x in evidences),
        math.fsum(x.se for x in evidences),
        "sum over the groups",
        all(x.reliable for x in evidences),
        tuple(dict.fromkeys(warning for x in evidences for warning in x.warnings)),
        evidences[0].improper,
    )
