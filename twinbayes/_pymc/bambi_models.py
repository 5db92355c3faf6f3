"""The PyMC model that Bambi built, under the names that Bambi's ``fit()`` reports.

Bambi samples the intercept at the predictors' means, and reports the one at zero. In the model made
here each name means what it does in ``fit()``'s draws: ``Intercept`` is a Deterministic of the free
``Intercept_centered``.
"""

import copy
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pytensor.graph import Variable

from twinbayes._pymc import bambi_priors, copies, graphs
from twinbayes._runtime.pymc_internals import FlatRV
from twinbayes.values import Array, InputError

CENTRED = "_centered"


class Centring(NamedTuple):
    """One linear predictor's intercept, and the mean of each of its terms' columns."""

    intercept: str
    means: dict[str, Array]

    def shift(self, values: Any, shape: tuple[int, ...], batch: tuple[int, ...] = ()) -> Any:
        """The centred intercept less the reported one, for arrays and for tensors alike."""
        terms = (
            mean @ values[name].reshape((*batch, mean.size, math.prod(shape)))
            for name, mean in self.means.items()
        )
        return sum(terms, start=np.zeros(())).reshape((*batch, *shape))


def as_built(spec: Any) -> tuple[pm.Model, list[Centring]]:
    """The model that ``fit()`` would sample, edits included, and the intercepts that it centres."""
    if not spec.built:
        spec = copy.copy(spec)
        try:
            spec.build()
        except (NotImplementedError, TypeError, ValueError) as error:
            raise InputError(f"Bambi cannot build this model: {error}") from error
    model = spec.backend.model
    centrings = _centrings(spec.backend)
    return model, [x for x in centrings if all(name in model for name in (x.intercept, *x.means))]


def as_reported(spec: Any, built: pm.Model, centrings: list[Centring]) -> pm.Model:
    """A copy of the model that was built, with the variables that ``fit()`` reports."""
    model = copies.rebuilt(built, copies.own_leaves(built))
    # The likelihood's parameters have a value for each observation, and fit() leaves them out.
    per_row = {part.alias or name for name, part in spec.conditional_parameters.items()}
    kept = [
        x for x in copies.graphs_of(model) if x.name not in per_row or x not in model.deterministics
    ]
    model = copies.assembled(model, {x: x for x in kept})
    for centring in centrings:
        model = _with_both_intercepts(model, centring)
    bambi_priors.record(spec, model)
    return model


def _centrings(backend: Any) -> Iterator[Centring]:
    for built in backend.distributional_components.values():
        if (columns := built.design_matrix_without_intercept) is not None:
            terms, intercept = built.component.common_terms.values(), built.component.intercept_term
            ends = np.cumsum([math.prod(term.data.shape[1:]) for term in terms])
            means = zip(terms, np.split(columns.mean(axis=0), ends[:-1]), strict=True)
            yield Centring(
                intercept.alias or intercept.name, {x.alias or x.name: m for x, m in means}
            )


def _with_both_intercepts(model: pm.Model, centring: Centring) -> pm.Model:
    name, sampled = centring.intercept, model[centring.intercept]
    dims = model.named_vars_to_dims.get(name)
    shift = centring.shift(model, tuple(len(model.coords[dim]) for dim in dims or ()))
    old = copies.graphs_of(model)
    if isinstance(sampled.owner.op, FlatRV):
        # A flat prior is the same wherever it is centred, and so keeps its name for `improper=`.
        free: Variable = sampled.owner.clone().outputs[sampled.index]
        new = dict(zip(old, graphs.substitute(old, {sampled: free + shift}), strict=True))
        model = copies.assembled(model, new | {sampled: free})
        pm.Deterministic(name + CENTRED, free + shift, model=model, dims=dims)
    else:
        sampled.name = name + CENTRED
        model = copies.assembled(model, {x: x for x in old})
        pm.Deterministic(name, sampled - shift, model=model, dims=dims)
    return model
