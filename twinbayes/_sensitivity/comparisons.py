"""Hold a curve's evidences to the rules of ``tb.log_bayes_factor``."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from twinbayes._sensitivity.grid import Setting, describe
from twinbayes._sensitivity.rows import Row
from twinbayes.evidence.bayes_factors import log_bayes_factor, unequal_priors
from twinbayes.values import Estimate, InputError
from twinbayes.values.findings import Finding, annotate

type Rival = Estimate | Callable[..., Estimate] | None
type Hypothesis = Mapping[str, Any] | Callable[..., Any]


def require_rival(against: object, hypothesis: object) -> None:
    """Before any work is done."""
    if not (against is None or isinstance(against, Estimate) or callable(against)):
        raise InputError(_not_an_estimate("is", against))
    if not isinstance(hypothesis, Mapping | None) and not callable(hypothesis):
        raise InputError(
            f"hypothesis is {hypothesis!r}; give a dict of values or a function, as for "
            "tb.hypothesis."
        )
    if against is not None and hypothesis is not None:
        raise InputError("A curve has one Bayes factor; give `against` or `hypothesis`, not both.")


def require_comparable(
    settings: Sequence[Setting], estimates: Sequence[Estimate], against: Rival
) -> None:
    """The settings are compared with each other, unless each has a rival of its own."""
    if callable(against):
        return
    pairs = [(x, z) for x, z in zip(settings, estimates, strict=True) if math.isfinite(z.value)]
    for setting, estimate in pairs[1:]:
        try:
            log_bayes_factor(pairs[0][1], estimate)
        except InputError as error:
            raise InputError(
                f"The evidences at {describe(pairs[0][0])} (first) and at {describe(setting)} "
                f"(second) do not lie on one curve: {error} To vary the data, give `against` as a "
                "function of the same settings."
            ) from None
    if against is not None and pairs:
        compare(*pairs[0], against)


def flag_unequal_priors(settings: Sequence[Setting], rows: Sequence[Row]) -> list[Row]:
    """A curve with no rival is read as the Bayes factors between its own settings."""
    estimates = {describe(x): row.estimate for x, row in zip(settings, rows, strict=True)}
    findings = list(map(Finding, unequal_priors(estimates)))
    return [row._replace(estimate=annotate(row.estimate, findings)) for row in rows]


def compare(
    setting: Setting, estimate: Estimate, against: Estimate | Callable[..., Estimate]
) -> Estimate:
    """The log Bayes factor at one setting. Its warnings are the rival's and the comparison's."""
    rival = against(**setting) if callable(against) else against
    if not isinstance(rival, Estimate):
        raise InputError(_not_an_estimate("returned", rival))
    if math.isnan(estimate.value):
        return replace(estimate, warnings=())
    try:
        factor = log_bayes_factor(replace(estimate, warnings=()), replace(rival, warnings=()))
    except InputError as error:
        raise InputError(
            f"The evidence at {describe(setting)} (first) cannot be compared with `against` "
            f"(second): {error}"
        ) from None
    return replace(factor, warnings=(*(f"against: {x}" for x in rival.warnings), *factor.warnings))


def _not_an_estimate(verb: str, found: object) -> str:
    return (
        f"against {verb} a {type(found).__name__}; give an Estimate, such as "
        "tb.log_evidence(null_model) or case.exact.log_evidence, or a function that returns one."
    )
