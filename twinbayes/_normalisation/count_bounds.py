"""Counts that are truncated or censored between two whole numbers.

PyMC takes such a bound to be a possible count, so the probabilities do not sum to 1.
"""

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable

from twinbayes._normalisation import factors
from twinbayes._normalisation.conditional import Conditional
from twinbayes._runtime.pymc_internals import CensoredRV, TruncatedRV
from twinbayes.values.findings import Finding


def findings(variable: Conditional) -> list[Finding]:
    """A flag if a bound on a count inside the variable is fractional at some draw."""
    given = set(variable.density.model.basic_RVs) - {variable.rv}
    if not variable.cached("real bounds", lambda: bool(_real_bounds(variable.rv, given))):
        return []

    def graph(rv: Variable, _: Variable) -> list[Variable]:
        return [pt.any([pt.neq(x, pt.floor(x)).any() for x in _real_bounds(rv, set())])]

    if not np.any(variable.at_draws("fractional bounds", graph, variable.values)):
        return []
    message = (
        f"{variable.name} is a count with a bound that is not a whole number, so PyMC's "
        "probabilities need not sum to 1; give the lowest and highest count as the bounds."
    )
    return [Finding(message)]


def _real_bounds(rv: Variable, given: set[Variable]) -> list[Variable]:
    return [
        bound
        for x in factors.distributions_in(rv, given)
        if isinstance(x.owner.op, TruncatedRV | CensoredRV)
        and not factors.is_float(x if isinstance(x.owner.op, TruncatedRV) else x.owner.inputs[0])
        for bound in x.owner.inputs[-2:]
        if factors.is_float(bound)
    ]
