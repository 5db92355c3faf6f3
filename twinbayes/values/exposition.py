"""A model as a report sets it out: in mathematics, in PyMC, and solved."""

from twinbayes._records.exposition import Exposition, Step, as_latex

__all__ = ["Exposition", "Step", "as_latex"]
