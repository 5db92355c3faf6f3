"""Checks the ``prior`` of a linear or logistic regression against its table."""

import inspect
import reprlib
from dataclasses import replace
from typing import Any

import numpy as np

from twinbayes.analytic._regression.subsets import MOST_COLUMNS
from twinbayes.cases import linear, unknowns
from twinbayes.cases.prior_input import checked_prior, is_density
from twinbayes.values import Array, InputError, Prior
from twinbayes.values.shrinkage import GPrior, Horseshoe, SpikeAndSlab

type Checked = Prior | Horseshoe | SpikeAndSlab | GPrior


def checked(prior: Any, data: linear.RegressionData, *, centred: bool) -> tuple[Checked, str]:
    """The prior, with a number for each column where it takes one; and its name."""
    if isinstance(prior, SpikeAndSlab):
        _require_few(data.columns, "columns, and spike and slab")
        name = f"spike-and-slab(sd {brief(prior.slab_sd)}, inclusion {brief(prior.inclusion)})"
        return SpikeAndSlab(*(data.per_column(*field) for field in vars(prior).items())), name
    if isinstance(prior, GPrior):
        inclusion = data.per_column("inclusion", prior.inclusion)
        _require_few(int(np.sum(inclusion < 1)), "columns with an inclusion below 1, and a g-prior")
        unknowns.require_independent_columns(data, centred=centred)
        chance = f", inclusion {brief(inclusion)}" if np.any(inclusion < 1) else ""
        family = "Zellner g" if prior.g else "Zellner–Siow"
        return replace(
            prior, inclusion=inclusion
        ), f"{family}({prior.g or prior.scale:.4g}{chance})"
    if isinstance(prior, Horseshoe):
        scale = prior.scale.name if isinstance(prior.scale, Prior) else f"{prior.scale:g}"
        return prior, f"horseshoe({scale})"
    if not is_density(prior):
        raise InputError(
            f"prior is {reprlib.repr(prior)}; give a frozen SciPy distribution, a tb.Prior, or "
            "student_t, elastic_net, horseshoe, spike_and_slab, g_prior or zellner_siow from "
            "tb.priors."
        )
    density = checked_prior(prior, "w", (-np.inf, np.inf))
    try:
        inspect.signature(density.build).bind("w", shape=data.columns)
    except TypeError:
        raise InputError(
            'prior.build cannot be called as build("w", shape=columns); give a function such as '
            "lambda name, shape=(): pm.Logistic(name, shape=shape)."
        ) from None
    return density, density.name


def brief(values: Array) -> str:
    """One number, or the range of several."""
    return f"{values.min():g}" + (f" to {values.max():g}" if np.ptp(values) else "")


def _require_few(count: int, what: str) -> None:
    if count > MOST_COLUMNS:
        raise InputError(
            f"X has {count} {what} enumerates their subsets; give {MOST_COLUMNS} at most, or use "
            "tb.priors.horseshoe."
        )
