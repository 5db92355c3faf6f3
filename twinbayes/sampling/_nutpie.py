"""nutpie's NUTS, as a sampler."""

from typing import Any

import pymc as pm
import xarray as xr

from twinbayes._pymc import compile_density
from twinbayes._pymc.nuts import flat_draws
from twinbayes._runtime.threads import one_thread
from twinbayes.sampling.interface import of_any_model
from twinbayes.sampling.trees import labelled
from twinbayes.values import InputError


@of_any_model
def nutpie(
    model: pm.Model,
    *,
    seed: int | None = None,
    draws: int = 1000,
    chains: int = 4,
    tune: int = 400,
    target_accept: float = 0.9,
    **settings: Any,
) -> xr.DataTree:
    """nutpie's NUTS. Further ``settings``, such as ``adaptation``, go to ``nutpie.sample``.

    ``target_accept`` is above the usual 0.8, which trades some speed for fewer divergences.
    """
    density = compile_density(model)
    if model.discrete_value_vars or not density.differentiable or not density.size:
        raise InputError("NUTS needs continuous variables and a gradient; try the gibbs sampler.")
    settings |= {"draws": draws, "chains": chains, "tune": tune, "target_accept": target_accept}
    points, stats = flat_draws(density, seed=seed, **settings)
    with one_thread():
        return labelled(density, points, stats, "nutpie")
