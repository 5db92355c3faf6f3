"""Targets whose evidence is known without sampling, written as a PyMC user would write them."""

from twinbayes.testing._targets import discrete, hierarchical, regressions, shapes, small
from twinbayes.testing._targets.specimen import Specimen

ZOO = {
    build.__name__: build
    for module in (small, regressions, hierarchical, shapes, discrete)
    for build in module.SPECIMENS
}

__all__ = ["ZOO", "Specimen"]
