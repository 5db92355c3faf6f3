"""The NUTS of NumPyro and of BlackJAX, where they are installed."""

from importlib.util import find_spec
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from twinbayes._pymc import compile_density
from twinbayes._pymc.prior_draws import finite_start
from twinbayes._runtime.quiet import quiet
from twinbayes.sampling._pymc import require_continuous, run_pymc
from twinbayes.sampling.interface import of_any_model
from twinbayes.sampling.trees import labelled
from twinbayes.values import InputError


@of_any_model
def numpyro(model: pm.Model, *, seed: int | None = None, **settings: Any) -> xr.DataTree:
    """NumPyro's NUTS. Settings go to ``pm.sample``."""
    _require("numpyro", model)
    return run_pymc(model, seed, None, nuts_sampler="numpyro", **settings)


@of_any_model
def blackjax(
    model: pm.Model,
    *,
    seed: int | None = None,
    draws: int = 1000,
    chains: int = 4,
    tune: int = 1000,
    target_accept: float = 0.8,
) -> xr.DataTree:
    """BlackJAX's NUTS. It is called directly, since PyMC 6.5's way to it fails on BlackJAX 1.7."""
    _require("blackjax", model)
    import blackjax as library
    import jax

    from twinbayes._runtime.pymc_internals import get_jaxified_logp

    density, rng = compile_density(model), np.random.default_rng(seed)
    with quiet():
        log_joint = get_jaxified_logp(model)
    slots = {slot.name: slot for slot in density.slots}
    in_order = [slots[model.values_to_rvs[value].name] for value in model.value_vars]

    def log_density(point: Any) -> Any:
        return log_joint([point[slot.slice].reshape(slot.shape) for slot in in_order])

    @jax.jit  # type: ignore[untyped-decorator]
    def chain(key: Any, start: Any) -> Any:
        keys = jax.random.split(key, 1 + draws)
        warm_up = library.window_adaptation(
            library.nuts, log_density, target_acceptance_rate=target_accept
        )
        (state, tuned), _ = warm_up.run(keys[0], start, num_steps=tune)

        def step(state: Any, key: Any) -> Any:
            state, info = library.nuts(log_density, **tuned).step(key, state)
            return state, (state.position, state.logdensity, info.is_divergent)

        return jax.lax.scan(step, state, keys[1:])[1]

    keys = jax.random.split(jax.random.key(rng.integers(2**31)), chains)
    runs = [chain(key, finite_start(density, rng)) for key in keys]
    points, lp, diverging = map(np.stack, zip(*runs, strict=True))
    return labelled(density, points, {"lp": lp, "diverging": diverging}, "blackjax")


def _require(library: str, model: pm.Model) -> None:
    if find_spec(library) is None:
        raise InputError(f"The sampler {library} is not installed; try `pip install {library}`.")
    require_continuous(model, "NUTS")
