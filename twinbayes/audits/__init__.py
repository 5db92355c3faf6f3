"""What is known of a model's normalisation. Every integrator goes through these functions."""

from twinbayes.audits.measurements import record
from twinbayes.audits.normalisation import admit, correct, undeclared

__all__ = ["admit", "correct", "record", "undeclared"]
