"""What the checks have to say about an estimate."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from twinbayes.values import Estimate


class Finding(NamedTuple):
    """A sentence for the user, and whether the estimate can be relied on in spite of it."""

    message: str
    harmless: bool = False


def annotate(estimate: Estimate, findings: Iterable[Finding]) -> Estimate:
    """The estimate with the findings among its warnings."""
    found = list(findings)
    return replace(
        estimate,
        reliable=estimate.reliable and all(finding.harmless for finding in found),
        warnings=(*estimate.warnings, *(finding.message for finding in found)),
    )
