"""A Bambi model and its fit, as a PyMC model and draws of that model's free variables.

What ``fit()`` returns is not what was sampled. Bambi samples the intercept at the predictors'
means and reports the one at zero, and it drops the standard normal offsets of the group effects.
In the model made here each name means what it does in ``fit()``'s draws: ``Intercept`` is a
Deterministic of the free ``Intercept_centered``. Bambi itself is never imported.
"""

import copy
import gc
import math
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph.traversal import ancestors

from twinbayes.values import Array, InputError
from twinbayes.values.draws import as_tree, conform

_CENTRED, _OFFSET = "_centered", "_offset"
_MARK = "modeling_interface"  # the attribute that Bambi sets on the draws that it has rewritten


class _Centring(NamedTuple):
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


def is_model(model: Any) -> bool:
    """Whether ``as_pymc`` takes it."""
    return isinstance(model, pm.Model) or _is_bambi(model)


def as_pymc(model: Any, idata: Any = None) -> tuple[pm.Model, xr.DataTree | None]:
    """The PyMC model, and the draws with all its free variables and its order of axes.

    A ``pm.Model`` is returned as it is. A Bambi model need not be built, and is left unchanged.
    """
    if not is_model(model):
        raise InputError(f"model is a {type(model).__name__}; give a pm.Model or a Bambi model.")
    tree = None if idata is None else as_tree(idata)
    from_bambi = tree is not None and tree["posterior"].attrs.get(_MARK) == "bambi"
    if from_bambi and isinstance(model, pm.Model):
        model = _bambi_model_behind(model) or model
    built, centrings = (model, []) if isinstance(model, pm.Model) else _build(model)
    if tree is None:
        return built, None
    tree = conform(tree, built.named_vars_to_dims, built.coords)
    if built is not model:
        tree["posterior"] = _as_sampled(tree["posterior"].to_dataset(), built, centrings)
    return built, tree


def _is_bambi(model: Any) -> bool:
    return "bambi" in sys.modules and isinstance(model, sys.modules["bambi"].Model)


def _bambi_model_behind(model: pm.Model) -> Any:
    """Whose ``backend.model`` this is. It holds no link back, nor the predictors' means."""
    for holder in gc.get_referrers(model):
        fields = holder if isinstance(holder, dict) else getattr(holder, "__dict__", {})
        if _is_bambi(fields.get("spec")) and fields.get("model") is model:
            return fields["spec"]
    return None


def _build(original: Any) -> tuple[pm.Model, list[_Centring]]:
    """A PyMC model of our own to alter, and the intercepts in it that are centred."""
    spec = copy.copy(original)
    parts = [
        part
        for part in spec.conditional_parameters.values()
        if part.intercept_term and part.common_terms
    ]
    # A flat prior is the same wherever it is centred, and so keeps its name for `improper=`.
    if all(part.intercept_term.prior.name == "Flat" for part in parts) and not spec.potentials:
        spec.center_predictors = False
    spec.build()
    model = spec.backend.model
    for name, part in spec.conditional_parameters.items():
        # One value for each observation, which fit() leaves out too.
        model.deterministics.remove(model.named_vars.pop(part.alias or name))
        del model.named_vars_to_dims[part.alias or name]
    centrings = list(_centrings(parts)) if original.center_predictors else []
    if spec.center_predictors:
        for centring in centrings:
            _report_uncentred(model, centring)
    return model, centrings


def _centrings(parts: list[Any]) -> Iterator[_Centring]:
    for part in parts:
        means = {
            term.alias or term.name: np.atleast_1d(np.mean(term.data, axis=0))
            for term in part.common_terms.values()
        }
        yield _Centring(part.intercept_term.alias or part.intercept_term.name, means)


def _report_uncentred(model: pm.Model, centring: _Centring) -> None:
    """Rename the sampled intercept, and give its name to the one that Bambi reports."""
    name = centring.intercept
    sampled, dims = model.named_vars.pop(name), model.named_vars_to_dims.pop(name, None)
    value = model.rvs_to_values[sampled]
    sampled.name, value.name = name + _CENTRED, value.name.replace(name, name + _CENTRED, 1)
    model.add_named_variable(sampled, dims)
    shape = tuple(len(model.coords[dim]) for dim in dims or ())
    pm.Deterministic(name, sampled - centring.shift(model, shape), model=model, dims=dims)


def _as_sampled(posterior: xr.Dataset, model: pm.Model, centrings: list[_Centring]) -> xr.Dataset:
    """Put back the centred intercepts and the offsets."""
    # Draws straight from PyMC, as those of fit(inference_method="vi") are, were never rewritten.
    raw = "inference_library" in posterior.attrs and _MARK not in posterior.attrs
    for centring in centrings:
        name = centring.intercept
        if name + _CENTRED in posterior or any(x not in posterior for x in (name, *centring.means)):
            continue
        given = posterior[name]
        values = {term: posterior[term].values for term in centring.means}
        try:
            shift = centring.shift(values, given.shape[2:], given.shape[:2])
        except ValueError:
            raise InputError(
                f"The draws of {', '.join(values)} do not have the shapes of this model's terms; "
                "give the draws of its own fit()."
            ) from None
        posterior[name] = given - shift * raw
        if name + _CENTRED in model.named_vars:
            posterior[name + _CENTRED] = posterior[name] + shift
    for offset in model.free_RVs:
        effect = offset.name.removesuffix(_OFFSET)
        if offset.name not in posterior and effect in posterior:
            scale = _scale_of(model, effect, offset)
            if scale in posterior:
                posterior[offset.name] = posterior[effect] / posterior[scale]
    return posterior.assign_attrs({_MARK: "bambi, through twinbayes"})


def _scale_of(model: pm.Model, effect: str, offset: Any) -> str:
    """The name of the scale in effect = offset × scale; an alias can make it anything."""
    others = {x for x in model.named_vars.values() if x is not model[effect]}
    parents = others.intersection(ancestors([model[effect]], blockers=others))
    return next(x.name for x in parents if x is not offset)
