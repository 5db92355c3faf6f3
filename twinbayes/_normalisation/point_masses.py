"""Which of a continuous variable's observed values have a probability, and which a density."""

from functools import reduce

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable

from twinbayes._normalisation import factors
from twinbayes._normalisation.catalogue import Kind, kind_of
from twinbayes._normalisation.terms import DensityTerm
from twinbayes._runtime.pymc_internals import CensoredRV, _HurdleRV, scalar
from twinbayes.values import Array
from twinbayes.values.findings import Finding


def locate(variable: DensityTerm) -> tuple[Array | None, list[Finding]]:
    """A mask of the observed values that lie at point masses; None if PyMC's logp is unsound."""

    def graph(rv: Variable, value: Variable) -> list[Variable]:
        return [pt.broadcast_arrays(x, value)[0] for x in _scored(rv, value)]

    try:
        (mass,), (density,) = variable.at_draws("point masses", graph, variable.values)
    except NotImplementedError:
        message = (
            f"{variable.name} has point masses that are moved or joined by further operations, and "
            "PyMC treats those as densities; apply pm.Censored, or the rounding, last."
        )
        return None, [Finding(message)]
    if mixed := int(np.sum(mass & density)):
        message = (
            f"At {mixed:,} of the values of {variable.name}, the mixture adds one component's "
            "point mass to another's density, which depends on the data's units. Use a hurdle "
            "distribution, or censor every component alike."
        )
        return None, [Finding(message)]
    return mass, []


def _scored(x: Variable, value: Variable) -> tuple[Variable, Variable]:
    """Where the logp of ``x`` at ``value`` holds a mass, and where it holds a density."""
    yes, no = pt.constant(np.True_), pt.constant(np.False_)
    if not factors.is_random(x, ()) or not factors.is_float(x):
        return yes, no
    if not factors.has_point_masses(x):
        return no, yes
    op, inputs = factors.operation(x), x.owner.inputs
    random = [y for y in inputs if isinstance(y.type, pt.TensorType) and factors.is_random(y, ())]
    if isinstance(op, (pm.DiracDelta, *factors.ROUNDINGS)):
        return yes, no
    if isinstance(op, (_HurdleRV, CensoredRV, *factors.CLIPS)):
        points = [0] if isinstance(op, _HurdleRV) else [y for y in inputs if y not in random]
        at_point = reduce(pt.or_, (pt.eq(value, point) for point in points), no)
        mass, density = _scored(random[-1], value)
        return at_point | mass, ~at_point & density
    if isinstance(op, pm.Mixture) and not op.ndim_supp:
        return _of_mixture(random, value)
    if isinstance(op, scalar.Switch) and inputs[0] not in random:
        first, second = (_scored(branch, value) for branch in inputs[1:])
        return pt.switch(inputs[0], first[0], second[0]), pt.switch(inputs[0], first[1], second[1])
    if isinstance(op, factors.COPIES):
        return _scored(inputs[0], value)
    if isinstance(op, factors.DISTRIBUTIONS) and kind_of(op) is Kind.DERIVED:
        return _scored(factors.inlined(x), value)
    raise NotImplementedError


def _of_mixture(components: list[Variable], value: Variable) -> tuple[Variable, Variable]:
    """A lone component holds the others along its last axis."""
    stacked = len(components) == 1
    masses, densities = [], []
    for component in components:
        point = value[..., None] if stacked else value
        possible = pm.logp(component, point, warn_rvs=False) > -np.inf
        mass, density = (x & possible for x in _scored(component, point))
        masses.append(mass.any(axis=-1) if stacked else mass)
        densities.append(density.any(axis=-1) if stacked else density)
    return reduce(pt.or_, masses), reduce(pt.or_, densities)
