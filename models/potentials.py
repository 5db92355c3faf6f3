"""A part of several twins: a Potential that says what it is, and so needs no ``potentials=``."""

import pymc as pm
from pytensor.tensor import TensorVariable


def likelihood(name: str, log_probability: TensorVariable) -> None:
    """Add the log probability of some data to the model in context."""
    pm.Potential(name, log_probability).tag.role = "likelihood"


def prior(name: str, log_factor: TensorVariable) -> None:
    """Add a factor of the prior to the model in context."""
    pm.Potential(name, log_factor).tag.role = "prior"
