"""What is known of a model's normalisation. Every integrator goes through these functions."""

from twinbayes._normalisation.measurements import record
from twinbayes._normalisation.normalisation import admit, correct, undeclared

__all__ = ["admit", "correct", "record", "undeclared"]
