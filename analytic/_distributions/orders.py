"""From the evidence of the counts to that of one order in which they arrived."""

from dataclasses import replace

from numpy.typing import ArrayLike

from twinbayes.analytic._distributions import special
from twinbayes.values import Fingerprint, Reference


def restate(
    of_counts: Reference, counts: ArrayLike, sequence: bool, data: Fingerprint
) -> Reference:
    """Say which evidence it is, and divide by the number of orders if it is that of a sequence.

    This comes last, because the log evidence of a long sequence is too large to compute with.
    """
    estimate = of_counts.log_evidence
    log_orders = float(special.log_multinomial_coefficient(counts)) if sequence else 0.0
    method = f"{estimate.method}, of {'one sequence' if sequence else 'the counts'}"
    restated = replace(estimate, value=estimate.value - log_orders, method=method, data=data)
    return replace(of_counts, log_evidence=restated)
