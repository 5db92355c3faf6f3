"""Checks the ``prior`` of a linear or logistic regression against its table."""

import inspect
import reprlib
from typing import Any

import numpy as np

from twinbayes.analytic._regression.subsets import MOST_TERMS
from twinbayes.cases import linear, unknowns
from twinbayes.cases.prior_input import checked_prior, is_density
from twinbayes.values import Array, InputError, Prior, validate
from twinbayes.values.shrinkage import GPrior, Horseshoe, SpikeAndSlab

type Checked = Prior | Horseshoe | SpikeAndSlab | GPrior


def checked(prior: Any, data: linear.RegressionData, *, centred: bool) -> tuple[Checked, str]:
    """The prior, with a number for each column where it takes one; and its name."""
    if isinstance(prior, SpikeAndSlab):
        name = f"spike-and-slab(sd {brief(prior.slab_sd)}, inclusion {brief(prior.inclusion)})"
        return SpikeAndSlab(data.per_column("slab_sd", prior.slab_sd), *_terms(prior, data)), name
    if isinstance(prior, GPrior):
        inclusion, terms = _terms(prior, data)
        unknowns.require_independent_columns(data, np.flatnonzero(inclusion == 1), centred=centred)
        chance = f", inclusion {brief(inclusion)}" if np.any(inclusion < 1) else ""
        name = f"{'Zellner g' if prior.g else 'Zellner–Siow'}({prior.g or prior.scale:.4g}{chance})"
        return GPrior(prior.g, prior.scale, inclusion, terms), name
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


def _terms(prior: SpikeAndSlab | GPrior, data: linear.RegressionData) -> tuple[Array, Array]:
    """For each column, its chance of being in and the number of its term."""
    inclusion = data.per_column("inclusion", prior.inclusion)
    terms = np.arange(data.columns) if prior.terms is None else prior.terms
    if terms.size != data.columns:
        raise InputError(
            f"terms has {terms.size} labels; give {data.columns}: one for each column of X."
        )
    first = np.unique(terms, return_index=True)[1]
    mend = "give all the columns of a term the same"
    validate.require("inclusion", inclusion, inclusion == inclusion[first][terms], mend)
    if (count := np.sum(inclusion[first] < 1)) > MOST_TERMS:
        raise InputError(
            f"X has {count} columns or terms with an inclusion below 1, and their subsets are "
            f"enumerated; give {MOST_TERMS} at most, or use tb.priors.horseshoe."
        )
    return inclusion, terms
