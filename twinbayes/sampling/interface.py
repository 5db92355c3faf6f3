"""What all of the samplers have in common: the models that they take, and the trees they give."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import xarray as xr

from twinbayes._pymc.bambi_draws import as_reported
from twinbayes._pymc.conversion import as_pymc, is_bambi
from twinbayes._pymc.data_groups import data_groups
from twinbayes._runtime.quiet import quiet
from twinbayes.values import validate


def of_any_model[F: Callable[..., xr.DataTree]](sampler: F) -> F:
    """Let a sampler of plain models take any model and any seed, and store the model's data.

    The data tell a later check whether ``pm.set_data`` has come between. The draws of a Bambi model
    are given as its ``fit()`` gives them.
    """

    @wraps(sampler)
    def run(model: Any, *arguments: Any, **settings: Any) -> xr.DataTree:
        if settings.get("seed") is not None:
            settings["seed"] = validate.short_seed(settings["seed"])
        with quiet():
            plain, _ = as_pymc(model)
            tree = sampler(plain, *arguments, **settings)
            if not {"observed_data", "constant_data"}.intersection(tree.children):
                tree.update({name: xr.DataTree(x) for name, x in data_groups(plain).items()})
            if is_bambi(model):
                tree["posterior"] = as_reported(tree["posterior"].to_dataset())
        return tree

    return cast("F", run)
