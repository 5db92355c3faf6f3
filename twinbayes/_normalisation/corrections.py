"""What one examination of a model does to its evidence."""

from typing import NamedTuple

from twinbayes.values.findings import Finding


class Correction(NamedTuple):
    """What to tell the user, a log mass to subtract from the evidence, and an error to add."""

    finding: Finding
    log_mass: float = 0.0
    se: float = 0.0
