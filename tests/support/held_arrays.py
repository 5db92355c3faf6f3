"""One regression, written with its predictor in each of the places where a model can hold one."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

X, Y = np.array([1.0, 2.0, 3.0]), np.array([1.0, 2.0, 4.0])


class Times(pt.Op):
    """As many users write one: its data are not among its ``__props__``."""

    __props__ = ()
    itypes, otypes = (pt.dscalar,), (pt.dvector,)

    def __init__(self, x):
        self.x = x

    def perform(self, node, inputs, outputs):
        outputs[0][0] = self.x * inputs[0]


def scanned(x, b):
    means = pytensor.scan(
        lambda i, b: pt.constant(x)[i] * b, pt.arange(3), non_sequences=b, return_updates=False
    )
    return pm.Normal("y", means, observed=Y)


def closed_over(x, b):
    return pm.CustomDist("y", b, logp=lambda y, b: pm.logp(pm.Normal.dist(x * b), y), observed=Y)


def wrapped(x, b):
    return pm.Normal(
        "y", pytensor.wrap_py([pt.dscalar], [pt.dvector])(lambda b: x * b)(b), observed=Y
    )


PLACES = {
    "a constant": lambda x, b: pm.Normal("y", x * b, observed=Y),
    "a Potential": lambda x, b: pm.Potential("y", pm.logp(pm.Normal.dist(x * b), Y)),
    "a scan": scanned,
    "a logp": closed_over,
    "an Op": lambda x, b: pm.Normal("y", Times(x)(b), observed=Y),
    "a function": wrapped,
}


def regression(place, x):
    with pm.Model() as model:
        PLACES[place](x, pm.Normal("b"))
    return model
