"""What a check found, and the verdict of several."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

type Verdict = Literal["pass", "fail", "inconclusive"]
type Source = Literal["twin", "density"]

SCOPE: dict[Source, str] = {
    "twin": (
        "The truth is from a twin, worked out apart from the PyMC model; whether the model suits "
        "the data is not tested."
    ),
    "density": (
        "The truth is the model's own density, integrated without the draws: it judges the "
        "sampler, and cannot find a wrong model."
    ),
}


@dataclass(frozen=True)
class Check:
    """One check's finding.

    Attributes
    ----------
    name
        ``"identity"``, ``"posterior"`` or ``"evidence"``.
    outcome
        ``"skipped"`` means that the check does not apply; it then has no say in the verdict.
    detail
        What was found and, unless it passed, what to try.
    p_value
        Corrected for the number of comparisons within the check. The identity involves no chance,
        so it has 1 or 0. None where nothing was tested.
    """

    name: str
    outcome: Verdict | Literal["skipped"]
    detail: str
    p_value: float | None = None


TAUTOLOGY = Check(
    "identity",
    "skipped",
    "The reference integrates this model's own density, so the identity holds by construction.",
)


def decide(checks: Iterable[Check]) -> tuple[Verdict, str]:
    """The worst outcome, explained by the first check that had it.

    A pass is explained by the checks that involve chance, as those say what they could have missed.
    """
    checks = list(checks)
    worst: tuple[Verdict, ...] = ("fail", "inconclusive")
    for verdict in worst:
        for check in checks:
            if check.outcome == verdict:
                return verdict, check.detail
    passed = (check for check in checks if check.outcome == "pass" and check.name != "identity")
    return "pass", " ".join(check.detail for check in passed)


def sentences(*parts: str) -> str:
    """Those that are not empty, as one paragraph."""
    return " ".join(part for part in parts if part)
