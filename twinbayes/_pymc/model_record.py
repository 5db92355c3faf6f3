"""What a reference keeps of a PyMC model, so that its draws look like a fit of that model."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from pymc.backends.arviz import find_constants, find_observations
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from twinbayes._pymc import graphs
from twinbayes.values import Array, InputError, Point
from twinbayes.values.model_record import ModelRecord, labelled


def record_of(
    model: pm.Model, given: Any, labels: Mapping[str, Sequence[str]] | None = None
) -> Callable[[], ModelRecord]:
    """A ``Reference.model_record``. Nothing is computed until draws are asked for.

    ``model`` is a private copy, which no one will change. ``given`` is what the user passed for it,
    and ``labels`` are a case's.
    """
    bambi = not isinstance(given, pm.Model)
    return cache(lambda: _record(model, bambi, labels or {}))


def repeated_in_bambi(model: pm.Model) -> list[str]:
    """The variables that Bambi's fit leaves out: its offsets, and its centred intercepts."""
    names = [x.name for x in model.free_RVs + model.deterministics]
    return [
        name + suffix
        for name in names
        for suffix in ("_offset", "_centered")
        if name + suffix in names
    ]


def _record(model: pm.Model, bambi: bool, labels: Mapping[str, Sequence[str]]) -> ModelRecord:
    variables = model.free_RVs + model.deterministics
    names = [x.name for x in variables]
    left_out = repeated_in_bambi(model) if bambi else []
    reported = [name for name in names if name not in left_out]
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
        return {name: known[name] for name in reported + [x for x in draws if x not in names]}

    dims = {name: list(axes) for name, axes in model.named_vars_to_dims.items()}
    coords = {dim: _index(x) for dim, x in model.coords.items() if x is not None}
    used = {dim for name in reported for dim in dims.get(name, ())}
    of_draws = {dim: x for dim, x in coords.items() if dim in used and "/" not in dim}
    for name, x in labels.items():
        of_draws |= {f"{name}_dim_{axis}": _index(x) for axis in (0, 1) if name in names}
    attrs = {"modeling_interface": "bambi"} if bambi else {}
    groups = {"posterior": xr.Dataset(coords=of_draws, attrs=attrs)}
    for group, find in {
        "observed_data": find_observations,
        "constant_data": find_constants,
    }.items():
        if data := {name: np.asarray(x) for name, x in find(model).items()}:
            groups[group] = labelled(data, dims, coords)
    return ModelRecord(complete, {name: dims[name] for name in reported if name in dims}, groups)


def _index(labels: Sequence[Any]) -> pd.Index:
    """The levels of a MultiIndex come as tuples, which ArviZ cannot show."""
    return pd.Index([str(label) if isinstance(label, tuple) else label for label in labels])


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
