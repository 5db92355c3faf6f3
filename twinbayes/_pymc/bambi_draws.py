"""The draws that Bambi's ``fit()`` reports, as those that it sampled, and back.

``fit()`` moves the intercept from the predictors' means to zero, and drops the standard normal
offsets of the group effects. Any other sampler of the model that Bambi built does neither, and
gives its draws the same names.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import ancestors

from twinbayes._pymc.bambi_models import CENTRED, Centring
from twinbayes._pymc.bambi_priors import priors_of
from twinbayes._pymc.density import compile_density
from twinbayes.values import Array, InputError

_OFFSET = "_offset"
_MARK = "modeling_interface"  # the attribute that fit() sets on the draws that it has rewritten
_COMPARED_DRAWS = 20  # enough for a median
_FAR_BETTER = 5.0  # nats of log density, at the median draw


def unreported(names: Collection[Any]) -> list[str]:
    """Those of the variables that ``fit()`` leaves out: the offsets, and centred intercepts."""
    hidden = (f"{name}{suffix}" for name in names for suffix in (CENTRED, _OFFSET))
    return [name for name in hidden if name in names]


def as_reported(posterior: xr.Dataset) -> xr.Dataset:
    """Draws of the model that ``as_pymc`` makes of a Bambi model, as its ``fit()`` gives them."""
    return posterior.drop_vars(unreported(posterior.data_vars)).assign_attrs({_MARK: "bambi"})


def in_order_of_fit(dims: Collection[Any], built: pm.Model) -> list[Any]:
    """``fit()`` puts the groups last."""
    in_fit = sorted(built.coords, key=lambda dim: dim.endswith("__factor_dim"))
    return [dim for dim in in_fit if dim in dims]


def with_named_axes(posterior: xr.Dataset, built: pm.Model) -> xr.Dataset:
    """Name the axes of bare arrays that are in the order of ``fit()``, with the groups last."""
    as_declared = bool(unreported(posterior.data_vars))
    for name, dims in built.named_vars_to_dims.items():
        order = in_order_of_fit(dims, built)
        if as_declared or name not in posterior or set(dims) & set(posterior[name].dims):
            continue
        shapes = [tuple(len(built.coords[dim]) for dim in x) for x in (order, dims)]
        if posterior[name].shape[2:] != shapes[0] or order == list(dims):
            continue
        if shapes[0] == shapes[1]:
            raise InputError(
                f"The draws of {name} have no names for their axes, which Bambi's fit() and its "
                f"model put in different orders; give a DataTree, with the dimensions {order}."
            )
        posterior = posterior.assign({name: (("chain", "draw", *order), posterior[name].values)})
    return posterior


def as_sampled(
    posterior: xr.Dataset, built: pm.Model, centrings: Sequence[Centring] | None
) -> xr.Dataset:
    """The draws with their offsets, and with each intercept both centred and at zero.

    ``built`` is as Bambi built it. Its ``centrings`` are None if it came without the Bambi model.
    """
    marked = str(posterior.attrs.get(_MARK)).startswith("bambi")
    if centrings is None and (not marked or priors_of(built).terms):  # or converted already
        return posterior
    if centrings is None and _has_centred_columns(built):
        raise InputError(
            "Bambi's fit() has moved the intercept of these draws by the predictors' means, which "
            "its PyMC model does not hold. Give the Bambi model in place of its backend.model; "
            "edits to that are kept."
        )
    posterior = _with_offsets(posterior, built)
    shifts = {
        x.intercept: _shift(x, posterior)
        for x in centrings or ()
        if x.intercept + CENTRED not in posterior and {x.intercept, *x.means} <= set(posterior)
    }
    centred = bool(shifts) and not marked and _are_centred(posterior, built, shifts)
    for name, shift in shifts.items():
        given = posterior[name]
        both = (given - shift, given) if centred else (given, given + shift)
        posterior = posterior.assign({name: both[0], name + CENTRED: both[1]})
    return posterior.assign_attrs({_MARK: "bambi, through twinbayes"})


def _shift(centring: Centring, posterior: xr.Dataset) -> Array:
    shape = posterior[centring.intercept].shape
    values = {term: posterior[term].values for term in centring.means}
    try:
        return centring.shift(values, shape[2:], shape[:2])
    except ValueError:
        raise InputError(
            f"The draws of {', '.join(values)} do not have the shapes of this model's terms; "
            "give the draws of its own fit()."
        ) from None


def _are_centred(posterior: xr.Dataset, built: pm.Model, shifts: dict[str, Array]) -> bool:
    """Whether draws that lack Bambi's mark have their intercepts as they were sampled.

    The draws tell by a Deterministic that follows from the intercept, such as the mean of each
    observation, or by a sampler's own mark. With neither, the names mean what they do in fit().
    """
    density = compile_density(built)
    start = density.constrain(density.initial_point(jitter=0)[None], deterministics=False)
    if not all(x in posterior and posterior[x].shape[2:] == start[x].shape[1:] for x in start):
        return False  # such draws are refused later, by name
    total = posterior.sizes["chain"] * posterior.sizes["draw"]
    chosen = np.divmod(
        np.linspace(0, total - 1, _COMPARED_DRAWS, dtype=int), posterior.sizes["draw"]
    )
    given = {str(name): x.values[chosen] for name, x in posterior.data_vars.items()}
    moved = given | {name: given[name] + shift[chosen] for name, shift in shifts.items()}
    # An intercept that is itself a Deterministic, as under a horseshoe, is among these.
    computed = [density.constrain(density.unconstrain(draws)) for draws in (given, moved)]
    intercepts = {built[name] for name in shifts}
    telling = [
        x.name for x in built.deterministics if x.name in given and intercepts & {*ancestors([x])}
    ]
    if telling:
        as_given, as_moved = (
            sum(np.nansum(np.abs(found[name] - draws[name])) for name in telling)
            for found, draws in zip(computed, (given, moved), strict=True)
        )
        return bool(as_given < as_moved)
    if "inference_library" in posterior.attrs:
        return True
    if np.median(density.log_joint(given) - density.log_joint(moved)) > _FAR_BETTER:
        name = next(iter(shifts))
        raise InputError(
            f"In Bambi's draws {name} is the intercept at zero, but these fit the model far better "
            "as the one at the predictors' means. If they were sampled from backend.model, give "
            "that model, or the sampler's whole DataTree."
        )
    return False


def _has_centred_columns(model: pm.Model) -> bool:
    """Whether it has a design matrix whose columns all have the mean 0."""
    matrices = (x.data for x in ancestors(model.observed_RVs) if isinstance(x, Constant))
    return any(
        np.all(np.abs(x.mean(axis=0)) <= 1e-6 * x.std(axis=0))
        for x in matrices
        if isinstance(x, np.ndarray) and x.ndim == 2
    )


def _with_offsets(posterior: xr.Dataset, model: pm.Model) -> xr.Dataset:
    for offset in model.free_RVs:
        effect = offset.name.removesuffix(_OFFSET)
        if offset.name not in posterior and effect in posterior and effect in model:
            scale = _scale_of(model, effect, offset)
            if scale in posterior:
                posterior = posterior.assign({offset.name: posterior[effect] / posterior[scale]})
    return posterior


def _scale_of(model: pm.Model, effect: str, offset: Variable) -> str | None:
    """The name of the scale in effect = offset × scale; an alias can make it anything."""
    others = {x for x in model.named_vars.values() if x is not model[effect]}
    parents = others.intersection(ancestors([model[effect]], blockers=others))
    return next((x.name for x in parents if x is not offset), None)
