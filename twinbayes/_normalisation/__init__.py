"""What is known of a model's normalisation. Every integrator goes through these functions."""

from twinbayes._normalisation.normalisation import Declared, admit, correct

__all__ = ["Declared", "admit", "correct"]
