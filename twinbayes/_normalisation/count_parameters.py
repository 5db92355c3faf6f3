"""Counts whose bounds, or numbers of trials, lie between two whole numbers.

PyMC's formulas accept any real number there, and its probabilities then need not sum to 1.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable

from twinbayes._normalisation import factors
from twinbayes._normalisation.terms import DRAWS, DensityTerm
from twinbayes._runtime.pymc_internals import CensoredRV, TruncatedRV
from twinbayes.values.findings import Finding

# How many of each distribution's first parameters are counts.
_COUNTED = {
    pm.BetaBinomial: 1,
    pm.Binomial: 1,
    pm.DirichletMultinomial: 1,
    pm.HyperGeometric: 3,
    pm.Multinomial: 1,
}


def findings(variable: DensityTerm) -> list[Finding]:
    """A flag if such a number, anywhere inside the variable, is fractional at some draw."""
    given = set(variable.density.model.basic_RVs) - {variable.rv}
    if not variable.cached("real counts", lambda: bool(_real_counts(variable.rv, given))):
        return []

    def graph(rv: Variable) -> list[Variable]:
        return [pt.any([pt.neq(x, pt.floor(x)).any() for x in _real_counts(rv, set())])]

    fractional = variable.function("fractional counts", graph)
    if not np.any([fractional(draw) for draw in range(DRAWS)]):
        return []
    message = (
        f"{variable.name} is a count with a bound, a number of trials or a population that is not "
        "a whole number, so PyMC's probabilities need not sum to 1. Give whole numbers, or a "
        "discrete prior to one that is unknown."
    )
    return [Finding(message)]


def _real_counts(rv: Variable, given: set[Variable]) -> list[Variable]:
    found = []
    for x in factors.distributions_in(rv, given):
        op, limited = x.owner.op, x.owner.inputs[0] if isinstance(x.owner.op, CensoredRV) else x
        if isinstance(op, TruncatedRV | CensoredRV) and not factors.is_float(limited):
            found += x.owner.inputs[-2:]
        base = op.base_rv_op if isinstance(op, TruncatedRV) else op
        for kind, count in _COUNTED.items():
            if isinstance(base, kind):
                found += base.dist_params(x.owner)[:count]
    return [x for x in found if factors.is_float(x)]
