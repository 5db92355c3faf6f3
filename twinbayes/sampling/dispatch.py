"""Run a sampler that is given by name or as a function."""

import inspect
import re
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import pymc as pm
import xarray as xr

from twinbayes._pymc import compile_density
from twinbayes._pymc.start import require_small
from twinbayes.sampling import _jax, _pymc
from twinbayes.sampling._gibbs import gibbs
from twinbayes.sampling._nutpie import nutpie
from twinbayes.sampling.interface import of_any_model
from twinbayes.values import InputError
from twinbayes.values.draws import as_tree

type Sampler = Callable[..., Any]

_SEED_NAMES = ("random_seed", "seed")
SAMPLERS: Mapping[str, Sampler] = MappingProxyType(
    {
        "nutpie": nutpie,
        "pymc": _pymc.pymc_nuts,
        "smc": _pymc.smc,
        "gibbs": gibbs,
        "metropolis": _pymc.metropolis,
        "slice": _pymc.slice_sampler,
        "advi": _pymc.advi,
        "fullrank_advi": _pymc.fullrank_advi,
        "numpyro": _jax.numpyro,
        "blackjax": _jax.blackjax,
    }
)


@of_any_model
def sample(
    model: pm.Model,
    sampler: str | Sampler | None = None,
    *,
    draws: int = 1000,
    chains: int = 4,
    seed: int | None = None,
) -> xr.DataTree:
    """Draws from ``sampler``; the tree's attribute ``sampler`` names the one that ran.

    The default is nutpie, for which Gibbs sampling stands in on a model that NUTS cannot take.
    """
    require_small(model)
    if sampler is None or sampler == "nutpie":
        sampler = "nutpie" if _suits_nuts(model) else "gibbs"
    function = resolve(sampler)
    offered = {"seed": seed, "draws": draws, "chains": chains}
    tree = as_tree(_run(function, model, _accepted(function, offered)))
    if isinstance(sampler, str):
        tree.attrs["sampler"] = sampler
    tree.attrs.setdefault("sampler", getattr(function, "__name__", "custom"))
    return tree


def resolve(sampler: str | Sampler) -> Sampler:
    """The function that a sampler's name stands for."""
    if callable(sampler):
        return sampler
    if not isinstance(sampler, str) or sampler not in SAMPLERS:
        raise InputError(
            f"sampler is {sampler!r}; give one of {', '.join(SAMPLERS)}, or a function of a model."
        )
    return SAMPLERS[sampler]


def _suits_nuts(model: pm.Model) -> bool:
    return not model.discrete_value_vars and compile_density(model).differentiable


def _run(function: Sampler, model: pm.Model, settings: dict[str, Any]) -> Any:
    """A function of ``**kwargs`` gets the seed by both its names, less any that it objects to.

    It may hand them on to ``pm.sample``, which rejects ``seed`` or ignores it, by its sampler.
    """
    named = {*inspect.signature(function).parameters, *getattr(function, "keywords", {})}
    if "seed" not in settings or named.intersection(_SEED_NAMES):
        return function(model, **settings)
    both = settings | {"random_seed": settings["seed"]}
    try:
        return function(model, **both)
    except Exception as error:
        unwanted = next((x for x in _SEED_NAMES if re.search(rf"\b{x}\b", str(error))), None)
        if unwanted is None:
            raise
    return function(model, **{name: x for name, x in both.items() if name != unwanted})


def _accepted(function: Sampler, offered: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    if "random_seed" in parameters:
        offered["random_seed"] = offered.pop("seed")
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    preset = getattr(function, "keywords", {})  # what a functools.partial has fixed stays fixed
    return {
        name: value
        for name, value in offered.items()
        if name not in preset and (takes_any or name in parameters)
    }
