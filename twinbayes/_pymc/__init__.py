"""A PyMC model as a function of one flat vector, compiled once for each structure and shape.

The samplers, the evidence estimator and the identity check all work from this one density. A
second model that differs only in its ``pm.Data`` values reuses the machine code.
"""

from twinbayes._pymc.density import Density, compile_density
from twinbayes._pymc.graphs import Slot, interpret

__all__ = ["Density", "Slot", "compile_density", "interpret"]
