"""Whether each observed variable's density is normalised, and against what reference measure."""

from typing import NamedTuple

import numpy as np
from pytensor.graph import Variable

from twinbayes._normalisation import (
    count_parameters,
    factors,
    observed,
    own_densities,
    point_masses,
    transforms,
)
from twinbayes._normalisation.catalogue import Kind
from twinbayes._normalisation.corrections import Correction
from twinbayes._normalisation.terms import DensityTerm
from twinbayes._pymc import graphs
from twinbayes.values import Array
from twinbayes.values.findings import Finding
from twinbayes.values.fingerprint import Measure


class ObservedTerm(NamedTuple):
    """The values that have a mass and their weights, if known, and the others' dimension."""

    atoms: tuple[Array, Array] | None
    dimension: int
    corrections: list[Correction]


def examine(variable: DensityTerm, rng: np.random.Generator, *, declared: bool) -> ObservedTerm:
    """One observed variable. If it is ``declared`` improper, its constant is the user's affair."""
    values, kinds = variable.values[0], variable.kinds
    mask: Array | None = np.full(values.shape, not factors.is_float(variable.rv))
    weights = observed.weights(variable.density)[variable.name]
    found = [*map(Correction, _arbitrary_constants(variable) + count_parameters.findings(variable))]
    if np.any(weights % 1):
        message = (
            f"{variable.name} has weights that are not whole numbers, so its terms are not the "
            "probability of any data, and the evidence depends on the weights' scale. Give counts "
            f"of repeated rows, or pass improper=['{variable.name}'] and compare only with models "
            "that have the same weights."
        )
        found.append(Correction(Finding(message)))
    if Kind.UNKNOWN in kinds:
        measured = own_densities.measure(variable, rng)
        found.append(measured.correction)
        mask = measured.atoms if factors.is_float(variable.rv) else mask
    found = [] if declared else found
    if variable.transform is not None:
        message = (
            f"{variable.name} is observed and has a transform, so PyMC takes its data to be "
            "transformed already, and may cut its density; remove the transform."
        )
        found.append(Correction(Finding(message)))
    if Kind.POINT_MASSES in kinds:
        mask, doubts = point_masses.locate(variable)
        found += map(Correction, doubts)
    if mask is None:
        return ObservedTerm(None, 0, found)
    dimension = int(weights[~mask].sum()) - _lost_dimensions(variable)
    return ObservedTerm((values[mask], weights[mask]), dimension, found)


def measure_of(likelihoods: list[ObservedTerm]) -> Measure | None:
    """The reference measure of all the data."""
    atoms = [x.atoms for x in likelihoods if x.atoms is not None]
    known = len(atoms) == len(likelihoods)
    return observed.measure(sum(x.dimension for x in likelihoods), atoms) if known else None


def _arbitrary_constants(variable: DensityTerm) -> list[Finding]:
    name = variable.name
    declare = f"pass improper=['{name}'] and compare only with models that have the same"
    start = f"Give it an init_dist in the data's units, or {declare} start."
    if Kind.IMPROPER in variable.kinds:
        way_on = f"Use another, or {declare}." if factors.start_of(variable.rv) is None else start
        problem = "is improper or not normalised, so the evidence holds an arbitrary constant"
        return [Finding(f"The density of the observed {name} {problem}. {way_on}")]
    if Kind.DEFAULT_START in variable.kinds:
        problem = (
            "starts from N(0, 100), PyMC's stand-in for a flat start, so the evidence holds a "
            "constant that depends on the data's units"
        )
        return [Finding(f"The observed series {name} {problem}. {start}")]
    return []


def _lost_dimensions(variable: DensityTerm) -> int:
    """Those of a flat start, which is conditioned on, or of a constraint such as a sum of 1."""
    model, start = variable.density.model, factors.start_of(variable.rv)
    flat_start = start is not None and Kind.IMPROPER in factors.kinds_of(model, start)
    if not flat_start and Kind.SINGULAR not in variable.kinds:
        return 0

    def graph(rv: Variable, value: Variable) -> list[Variable]:
        if flat_start:
            return [graphs.shape_of(factors.start_of(rv)).prod()]
        default = transforms.default_of(rv)
        return [value.size - (default.forward(value, *rv.owner.inputs) if default else value).size]

    return int(variable.at_draws("lost dimensions", graph, variable.values)[0][0])
