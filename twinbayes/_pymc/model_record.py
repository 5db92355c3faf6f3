"""What a reference keeps of a PyMC model, so that its draws look like a fit of that model."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from twinbayes._pymc import bambi_draws, copies, graphs
from twinbayes._pymc.conversion import is_bambi
from twinbayes._pymc.data_groups import data_groups
from twinbayes.values import Array, InputError, Point
from twinbayes.values.draws import axis_name, plain_labels
from twinbayes.values.model_record import ModelRecord

type Labels = Mapping[str, Sequence[str]]


def record_of(
    model: pm.Model, given: Any, labels: Labels | None = None
) -> Callable[[], ModelRecord]:
    """A ``Reference.model_record``, for what ``as_pymc`` made of the ``given`` model.

    The data are copied now, so that no later change reaches the draws. The rest waits until draws
    are asked for.
    """
    return cache(partial(recorded, copies.rebuilt(model, copies.own_leaves(model)), given, labels))


def recorded(model: pm.Model, given: Any, labels: Labels | None = None) -> ModelRecord:
    """The same at once, of a model that no one will change. ``labels`` are a case's."""
    variables, bambi = model.free_RVs + model.deterministics, is_bambi(given)
    names = [x.name for x in variables]
    left_out = bambi_draws.unreported(names) if bambi else set(names) - set(given.named_vars)
    declared = model.named_vars_to_dims
    reported = [name for name in names if name not in left_out]
    dims = {name: list(declared[name]) for name in reported if name in declared}
    if bambi:
        dims = {name: bambi_draws.in_order_of_fit(own, model) for name, own in dims.items()}
    deterministics = _function(model, model.deterministics, model.free_RVs)

    auxiliary = {  # see models/auxiliary.py
        x.name: (x.tag.conditional, _function(model, x.tag.arguments, variables))
        for x in model.free_RVs
        if hasattr(x.tag, "conditional")
    }

    def complete(draws: Point, rng: np.random.Generator) -> Point:
        known = dict(draws)
        for name, (draw, arguments) in auxiliary.items():
            if name not in known:
                known[name] = draw(rng, *arguments(known))
        if missing := [x.name for x in model.free_RVs if x.name not in known]:
            raise InputError(
                f"The reference has no draws of the model's {', '.join(missing)}, which PyMC would "
                "then take from the prior. Its own variables are in reference.draw((4, 1000)), "
                "and all of the model's in tb.reference(model).to_datatree()."
            )
        if set(reported) - known.keys():
            derived = (x.name for x in model.deterministics)
            known = dict(zip(derived, deterministics(known), strict=True)) | known
        for name, own in dims.items() if bambi else ():
            known[name] = known[name].transpose(0, *(1 + declared[name].index(x) for x in own))
        return {name: known[name] for name in reported + [x for x in draws if x not in names]}

    used = {dim for own in dims.values() for dim in own}
    coords = {
        axis_name(dim): plain_labels(x) for dim, x in model.coords.items() if dim in used and x
    }
    for name, x in (labels or {}).items():
        coords |= {f"{name}_dim_{axis}": list(x) for axis in (0, 1) if name in names}
    posterior = xr.Dataset(coords=coords)
    groups = {"posterior": bambi_draws.as_reported(posterior) if bambi else posterior}
    return ModelRecord(
        complete,
        {name: list(map(axis_name, own)) for name, own in dims.items()},
        groups | data_groups(model),
    )


def _function(
    model: pm.Model, outputs: Sequence[Variable], given: Sequence[Variable]
) -> Callable[[Point], list[Array]]:
    """The outputs at a batch of draws of the ``given`` variables. It is built on first use."""
    reached = set(ancestors(outputs, blockers=[*given, *model.observed_RVs]))
    # Constant outputs still need one input, to be repeated along.
    inputs = {x: x.type(name=x.name) for x in [x for x in given if x in reached] or given[:1]}
    observed = {x: model.rvs_to_values[x] for x in model.observed_RVs if x in reached}

    @cache
    def function() -> Callable[[Sequence[Array], Sequence[Array]], list[Array]]:
        graph = graphs.substitute(outputs, observed | inputs)
        return graphs.interpret_batches(list(inputs.values()), [], graph)

    def evaluate(draws: Point) -> list[Array]:
        arrays = [np.asarray(draws[x.name], x.dtype) for x in inputs]
        return function()(arrays, [])

    return evaluate
