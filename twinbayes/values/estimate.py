"""A number with its error."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from twinbayes.values.fingerprint import Fingerprint, TermPrior


@dataclass(frozen=True)
class Estimate:
    """A log evidence or log Bayes factor, with its standard error and whether to trust it.

    Attributes
    ----------
    value, se
        In nats. A closed form has ``se == 0``.
    method
        How it was computed.
    reliable
        False if a check of the method failed; ``warnings`` then says which.
    warnings
        Sentences to read before using the number. A reliable estimate can have some too.
    improper
        The variables whose flat prior was counted as density 1.
    data
        Identifies the observed data, where that is known.
    diagnostics
        The method's own figures, such as its count of density evaluations.
    priors
        Of a Bambi model's terms. They show whether two models share the priors of shared terms.
    """

    value: float
    se: float = 0.0
    method: str = "closed form"
    reliable: bool = True
    warnings: tuple[str, ...] = ()
    improper: tuple[str, ...] = ()
    data: Fingerprint | None = field(default=None, repr=False)
    diagnostics: Mapping[str, float] = field(default_factory=dict, repr=False, hash=False)
    priors: tuple[TermPrior, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        doubt = "" if self.reliable else ", not reliable"
        return "\n".join([f"{self.with_error()} ({self.method}{doubt})", *self.warnings])

    def with_error(self) -> str:
        """The value, to the digits that its error supports."""
        if not 0 < self.se < math.inf:
            return f"{self.value:.12g}" + (f" ± {self.se}" if self.se else "")
        decimals = min(12, max(0, 1 - math.floor(math.log10(self.se))))
        return f"{self.value:.{decimals}f} ± {self.se:.2g}"
