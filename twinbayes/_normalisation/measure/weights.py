"""Take the weights off a log density that is written as ``weights * logp``, as Bambi's is.

Such terms are no densities. With whole weights they are those of the data with each row repeated.
"""

from collections.abc import Collection

import pytensor.tensor as pt
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors


def split(
    log_density: Variable, value: Variable, parents: Collection[Variable]
) -> tuple[Variable | None, Variable]:
    """The weights, if there are any, and the terms, also of a ``logp`` that adds them up."""
    terms = log_density
    if terms.owner and isinstance(terms.owner.op, pt.math.Sum):
        (inner,) = terms.owner.inputs
        terms = inner if inner.ndim == value.ndim else terms
    if terms.ndim == value.ndim and terms.owner and terms.owner.op == pt.mul:
        varying = {value, *parents}
        for factor, *others in (terms.owner.inputs, terms.owner.inputs[::-1]):
            each_row = len(others) == 1 and not all(factor.type.broadcastable)
            if each_row and varying.isdisjoint(ancestors([factor], blockers=varying)):
                # As in -weights * loss.
                return pt.abs(factor), pt.switch(factor < 0, -others[0], others[0])
    return None, terms
