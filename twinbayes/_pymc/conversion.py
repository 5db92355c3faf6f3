"""Whatever model a user gives, as a plain PyMC model, with draws of its free variables.

Every public function starts here, so nothing behind it knows of Bambi or of ``pymc.dims``.
"""

import sys
from typing import Any

import pymc as pm
import xarray as xr

from twinbayes._pymc import bambi_draws, bambi_models, copies, dims_models
from twinbayes._runtime.pymc_internals import BaseModel
from twinbayes.values import InputError
from twinbayes.values.draws import as_tree, conform


def is_model(model: Any) -> bool:
    """Whether ``as_pymc`` takes it."""
    return isinstance(model, BaseModel) or is_bambi(model)


def is_bambi(model: Any) -> bool:
    """Bambi is optional, and is never imported here."""
    return "bambi" in sys.modules and isinstance(model, sys.modules["bambi"].Model)


def not_a_model(name: str, given: Any, others: str = "") -> InputError:
    """The error for an argument that should be a model, or one of the ``others``."""
    return InputError(
        f"{name} is a {type(given).__name__}; give a pm.Model or a Bambi model{others}. A NumPyro "
        "model or a plain NumPy log density can be wrapped in a pm.Potential, as "
        "docs/tutorials/testing.md shows."
    )


def as_pymc(model: Any, idata: Any = None) -> tuple[pm.Model, xr.DataTree | None]:
    """The PyMC model, and the draws with all its free variables and its order of axes.

    A plain ``pm.Model`` is returned as it is, and any other is left unchanged. A Bambi model need
    not be built.
    """
    if not is_model(model):
        raise not_a_model("model", model)
    given, centrings = bambi_models.as_built(model) if is_bambi(model) else (model, None)
    plain = dims_models.as_plain(given) if dims_models.uses_dims(given) else given
    if not isinstance(plain, pm.Model):  # a frozen one
        plain = copies.rebuilt(plain, {})
    named = plain if centrings is None else bambi_models.as_reported(model, plain, centrings)
    if idata is None:
        return named, None
    tree = as_tree(idata)
    if centrings is not None:
        tree["posterior"] = bambi_draws.with_named_axes(tree["posterior"].to_dataset(), plain)
    tree = conform(tree, named.named_vars_to_dims, named.coords)
    if plain is not given:
        tree = dims_models.with_plain_axes(tree, plain)
    tree["posterior"] = bambi_draws.as_sampled(tree["posterior"].to_dataset(), plain, centrings)
    return named, tree
