"""A point null as a model of its own: some variables are fixed, and every other prior stays.

This is an intervention, and not conditioning (Dickey 1971): fixing a coefficient tells its siblings
and its hyperparameters nothing. Unlike a Savage–Dickey ratio it needs no density estimate, and it
holds on a boundary, such as a scale of 0.
"""

import reprlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile import ViewOp
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors

from twinbayes._pymc import copies, graphs, substitution
from twinbayes._pymc.bambi_models import CENTRED
from twinbayes._pymc.structure import own_logps
from twinbayes._runtime.pymc_internals import support_point
from twinbayes.values import Array, InputError, Point, validate

# The place, among its parameters, of the scale at whose 0 a distribution is a single point.
_SCALES = {
    **dict.fromkeys([pm.Normal, pm.Cauchy, pm.Laplace, pm.Logistic, pm.Gumbel, pm.LogNormal], 1),
    **dict.fromkeys([pm.HalfNormal, pm.HalfStudentT, pm.MvNormal], 1),
    **dict.fromkeys([pm.StudentT, pm.MvStudentT], 2),
    **dict.fromkeys([pm.HalfCauchy, pm.Exponential, pm.ZeroSumNormal], 0),
}


def null_model(model: pm.Model, fixed: Mapping[str, Any], flat: Collection[str] = ()) -> pm.Model:
    """The model under a hypothesis such as ``{"b": 0}`` or ``{"beta[age]": 0}``.

    It shares the model's data. Variables that no longer reach the data are left out. ``flat``
    names those with an improper prior, which must stay.
    """
    example = substitution.example(model)
    _require_explicit_parameters(model)
    null = model
    for name, values in _values(model, fixed, example).items():
        _require_fixable(model, name, values, flat)
        null = _with_fixed(null, name, values)
    for name in [rv.name for rv in null.free_RVs]:
        null = _collapsed(null, name, example)
    null = _pruned(null)
    if lost := [name for name in flat if name not in null.named_vars]:
        raise flat_prior(lost)
    return null


def flat_prior(names: list[str]) -> InputError:
    """The refusal of a hypothesis about these variables."""
    return InputError(
        f"The hypothesis concerns {', '.join(names)}, whose prior is flat or improper, so its "
        "Bayes factor is an arbitrary constant. Give a proper prior, as wide as the effects that "
        "you expect."
    )


def unknown_name(model: pm.Model, name: Any) -> InputError:
    """The refusal of a hypothesis about something that is no parameter."""
    known = [x.name for x in [*model.free_RVs, *model.deterministics]]
    return InputError(f"The hypothesis names {name!r}, and the model's parameters are {known}.")


class _Entry(NamedTuple):
    name: str
    labels: tuple[Any, ...]
    value: Any


def _entries(model: pm.Model, fixed: Mapping[str, Any], example: Point) -> Iterator[_Entry]:
    for key, value in fixed.items():
        if key in example and isinstance(value, Mapping):
            for labels, each in value.items():
                yield _Entry(key, labels if isinstance(labels, tuple) else (labels,), each)
        elif key in example:
            yield _Entry(key, (), value)
        elif names := [x for x in example if str(key).startswith(f"{x}[") and key.endswith("]")]:
            name = max(names, key=len)
            inside, commas = key[len(name) + 1 : -1], max(example[name].ndim - 1, 0)
            yield _Entry(name, tuple(x.strip() for x in inside.split(",", commas)), value)
        else:
            raise unknown_name(model, key)


def _values(model: pm.Model, fixed: Mapping[str, Any], example: Point) -> dict[str, Array]:
    """An array for each variable that is named, with NaN for the elements that stay free."""
    arrays: dict[str, Array] = {}
    for name, labels, value in _entries(model, fixed, example):
        array = arrays.setdefault(name, np.full(example[name].shape, np.nan))
        if len(labels) > array.ndim:
            raise InputError(f"{name} has {array.ndim} axes, so it has no element {list(labels)}.")
        place = tuple(_place(model, name, array.shape, *x) for x in enumerate(labels))
        numbers = validate.finite(f"The value of {name}", value)
        if example[name].dtype.kind != "f" and np.any(numbers % 1):
            raise InputError(f"{name} is discrete, so it cannot be {value}; give a whole number.")
        try:
            numbers = np.broadcast_to(numbers, array[place].shape)
        except ValueError:
            raise InputError(
                f"The value of {name} has shape {numbers.shape}; give one number, or an array of "
                f"shape {array[place].shape}."
            ) from None
        if np.any(np.abs(array[place] - numbers) > 0):
            raise InputError(f"The hypothesis gives {name} two different values; give one.")
        array[place] = numbers
    if all(np.isnan(x).all() for x in arrays.values()):
        raise InputError('The hypothesis fixes nothing; give a value, as in {"slope": 0}.')
    return arrays


def _place(model: pm.Model, name: str, shape: tuple[int, ...], axis: int, label: Any) -> int:
    """Labels are compared as ArviZ prints them. An axis that has none counts from 0."""
    dims = model.named_vars_to_dims.get(name) or [None] * len(shape)
    labels = [str(x) for x in model.coords.get(dims[axis]) or range(shape[axis])]
    if labels.count(str(label)) != 1:
        raise InputError(
            f"{name} has no single element {label!r}; its labels are {reprlib.repr(labels)}."
        )
    return labels.index(str(label))


def _require_explicit_parameters(model: pm.Model) -> None:
    """A variable that a user's ``logp`` closes over cannot be replaced in it."""
    for rv in model.basic_RVs if own_logps(model.basic_RVs) else ():
        with graphs.deriving():
            term = pm.logp(rv, rv.type(), warn_rvs=False)
        reached = set(ancestors([term], blockers=rv.owner.inputs)) - {rv, *rv.owner.inputs}
        if hidden := [x.name for x in model.free_RVs if x in reached]:
            raise InputError(
                f"The logp of {rv.name} uses {', '.join(hidden)} from outside, so no null model "
                "can be made of it; give them to the distribution as parameters."
            )


def _require_fixable(model: pm.Model, name: str, values: Array, flat: Collection[str]) -> None:
    source = _source(model, name)
    if source.name in flat:
        raise flat_prior([source.name])
    if source in model.free_RVs:
        joint = getattr(model.rvs_to_transforms[source], "ndim_supp", 0)
        if np.isnan(values).any() and joint:
            raise InputError(
                f"The elements of {name} constrain one another, so some cannot be fixed while the "
                "others keep their prior. Fix them all, or restrict these to a narrow interval."
            )
    elif source not in set(ancestors([*model.observed_RVs, *model.potentials])):
        raise InputError(
            f"{name} is only computed from the parameters, and the data do not depend on it, so "
            "fixing it defines no model. Make it a parameter with a prior of its own, or restrict "
            "it to a narrow interval."
        )


def _source(model: pm.Model, name: str) -> Variable:
    """What the data see. A Deterministic is a copy, and a model may go on with the original."""
    if name + CENTRED in model.named_vars and model[name] in model.deterministics:
        name += CENTRED
    source = model[name]
    while source.owner and isinstance(source.owner.op, ViewOp):
        source = source.owner.inputs[0]
    return source


def _with_fixed(model: pm.Model, name: str, values: Array) -> pm.Model:
    source = _source(model, name)
    value = pt.constant(np.nan_to_num(values).astype(source.dtype))
    if source.name == name + CENTRED:  # Bambi samples the intercept at the predictors' means
        value -= substitution.downstream([model[name]], {source: pt.zeros(values.shape)})[0]
    return _replaced(model, source, ~np.isnan(values), value, source)


def _replaced(
    model: pm.Model, old: Variable, where: Array, value: Variable, rest: Variable
) -> pm.Model:
    """With ``value`` for those elements of ``old``, and the variable ``rest`` for the others.

    ``rest`` keeps all its elements. Those that nothing uses any more integrate to 1.
    """
    used = pt.broadcast_to(value, where.shape) if where.all() else pt.where(where, value, rest)
    before = copies.graphs_of(model)
    new = dict(
        zip(before, substitution.downstream(before, {old: used.astype(old.dtype)}), strict=True)
    )
    if old in model.free_RVs:
        del new[old]
        new |= {} if where.all() else {old: rest}
    return copies.assembled(model, new)


def _collapsed(model: pm.Model, name: str, example: Point) -> pm.Model:
    """An effect whose scale is now 0 has no density: it is its location."""
    rv, node = model[name], model[name].owner
    place = next((i for kind, i in _SCALES.items() if isinstance(node.op, kind.rv_type)), None)
    if place is None:
        return model
    scale = node.op.dist_params(node)[place]
    zero = substitution.value_at(model, example, scale) == 0
    if is_matrix := isinstance(node.op, pm.MvNormal.rv_type | pm.MvStudentT.rv_type):
        zero = np.diagonal(zero, 0, -2, -1)
    if not zero.any():
        return model
    widened = scale + (zero[..., None] * np.eye(zero.shape[-1]) if is_matrix else zero)
    inputs = [widened.astype(x.dtype) if x is scale else x for x in node.inputs]
    rest = node.op.make_node(*inputs).outputs[rv.index]
    where = np.broadcast_to(zero, example[name].shape)
    return _replaced(model, rv, where, support_point(rv), rest)


def _pruned(model: pm.Model) -> pm.Model:
    """Without the variables that do not reach the data, whose priors integrate to 1."""
    gone = set(model.free_RVs) - set(ancestors([*model.observed_RVs, *model.potentials]))
    left = [x for x in copies.graphs_of(model) if gone.isdisjoint(ancestors([x]))]
    return copies.assembled(model, {x: x for x in left})
