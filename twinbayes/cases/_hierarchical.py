"""Pairs the twins of the two hierarchical families."""

import reprlib
from typing import Any, Literal

import numpy as np
import scipy  # loads scipy.stats on first use

from twinbayes import analytic, models
from twinbayes.cases import linear
from twinbayes.cases.case import Case
from twinbayes.cases.prior_input import checked_prior, is_density
from twinbayes.values import Array, InputError, Prior, validate


def hierarchical_normal(
    y: Any, sd: Any, *, mean_prior: Any, scale_prior: Any, groups: Any = None
) -> Case:
    """yⱼ ~ Normal(``theta``ⱼ, sdⱼ), with ``theta``ⱼ ~ Normal(``mu``, ``tau``).

    Parameters
    ----------
    y, sd
        Each group's estimate, and its known standard error (or one for all).
    mean_prior
        The (mean, sd) of a normal prior on ``mu``, or ``"flat"``, counted as density 1.
    scale_prior
        The prior of ``tau``: a frozen SciPy distribution or a ``tb.Prior``. A number fixes it, and
        0 pools the groups completely, which leaves only ``mu``.
    groups
        Their names. By default, the index of a pandas Series.

    Examples
    --------
    >>> from scipy import stats
    >>> y, sd = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
    >>> case = hierarchical_normal(y, sd, mean_prior=(0, 5), scale_prior=stats.halfcauchy(0, 5))
    >>> round(case.exact.log_evidence.value, 6)
    -31.311347
    """
    estimates = _some("y", validate.finite("y", y, 1))
    errors = validate.one_each("sd", linear.scale("sd", sd), estimates.size, "group")
    validate.require("y", estimates, np.abs(estimates) <= 1e75, "rescale it to within ±1e75")
    of_mean, of_scale = _normal_or_flat(mean_prior), _scale_prior(scale_prior)
    mean = "flat mean" if of_mean == "flat" else "Normal({:g}, {:g}) mean".format(*of_mean)
    scale = f"a {of_scale.name} sd" if isinstance(of_scale, Prior) else f"the sd {of_scale:g}"
    return Case(
        name="hierarchical_normal",
        build=lambda: models.hierarchical_normal.build(estimates, errors, of_mean, of_scale),
        reference=lambda: analytic.hierarchical_normal.reference(
            analytic.hierarchical_normal.Groups(estimates, errors, of_mean), of_scale
        ),
        data={"y": estimates, "sd": errors, "mean_prior": of_mean, "scale_prior": of_scale},
        description=(
            f"{estimates.size:,} groups whose effects are normal, with a {mean} and {scale}. "
            "The evidence is that of their estimates."
        ),
        labels=_labels(groups, y, sd, estimates.size),
        improper=("mu",) if of_mean == "flat" else (),
    )


def hierarchical_binomial(
    successes: Any,
    trials: Any,
    *,
    mean_prior: Any = (1, 1),
    concentration_prior: Any = None,
    groups: Any = None,
) -> Case:
    """successesⱼ ~ Binomial(trialsⱼ, ``theta``ⱼ), with Beta chances of unknown mean and spread.

    ``theta``ⱼ ~ Beta(``mean`` · ``concentration``, (1 − ``mean``) · ``concentration``).

    Parameters
    ----------
    successes, trials
        One for each group. ``trials`` may be one number for all.
    mean_prior
        The (a, b) of a Beta prior, a frozen SciPy distribution or a ``tb.Prior``.
    concentration_prior
        A frozen SciPy distribution or a ``tb.Prior``. By default ``scipy.stats.pareto(1.5)``, of
        density 1.5 κ^(−5/2) from 1 up.
    groups
        Their names. By default, the index of a pandas Series.

    Examples
    --------
    >>> case = hierarchical_binomial([3, 7], 10)
    >>> round(float(case.exact.mean["mean"]), 6)
    0.5
    """
    hits = _some("successes", validate.counts("successes", successes, 1))
    tries = validate.one_each("trials", validate.counts("trials", trials), hits.size, "group")
    validate.require("successes", hits, hits <= tries, "give no more than its trials")
    if not is_density(mean_prior):
        mean_prior = scipy.stats.beta(*validate.positive_pair("mean_prior", mean_prior, "(a, b)"))
    if concentration_prior is None:
        concentration_prior = scipy.stats.pareto(1.5)
    of_mean = checked_prior(mean_prior, "mean", (0.0, 1.0))
    of_concentration = checked_prior(concentration_prior, "concentration", (0.0, np.inf))
    return Case(
        name="hierarchical_binomial",
        build=lambda: models.hierarchical_binomial.build(hits, tries, of_mean, of_concentration),
        reference=lambda: analytic.hierarchical_binomial.reference(
            analytic.hierarchical_binomial.Priors(of_mean, of_concentration), hits, tries
        ),
        data={
            "successes": hits,
            "trials": tries,
            "mean_prior": of_mean,
            "concentration_prior": of_concentration,
        },
        description=(
            f"{hits.size:,} groups whose chances are Beta, with a {of_mean.name} mean and a "
            f"{of_concentration.name} concentration. The evidence is that of their counts."
        ),
        labels=_labels(groups, successes, trials, hits.size),
    )


def _some(name: str, values: Array) -> Array:
    if not values.size:
        raise InputError(f"{name} is empty; give at least one group.")
    return values


def _normal_or_flat(prior: Any) -> Literal["flat"] | tuple[float, float]:
    if isinstance(prior, str) and prior == "flat":
        return "flat"
    if not isinstance(prior, tuple | list | np.ndarray) or len(prior) != 2:
        raise InputError(f'mean_prior is {reprlib.repr(prior)}; give (mean, sd) or "flat".')
    mean, sd = validate.finite("mean_prior", prior, 1)
    return float(mean), float(linear.scale("The sd of mean_prior", sd))


def _scale_prior(prior: Any) -> Prior | float:
    if is_density(prior):
        return checked_prior(prior, "tau", (0.0, np.inf))
    known = float(validate.finite("scale_prior", prior, 0))
    return float(linear.scale("scale_prior", known)) if known else 0.0


def _labels(groups: Any, first: Any, second: Any, size: int) -> dict[str, tuple[str, ...]]:
    """The groups' names. Two Series that list them in different orders are refused."""
    one, other = (x.index if hasattr(x, "iloc") else None for x in (first, second))
    if one is not None and other is not None and not one.equals(other) and set(one) == set(other):
        raise InputError("The two Series have the same index in different orders; align them.")
    if groups is None:
        return {"theta": tuple(map(str, one))} if one is not None and one.is_unique else {}
    names = tuple(map(str, groups)) if np.ndim(groups) == 1 else ()
    if len(names) != size or len(set(names)) != size:
        raise InputError(f"groups is {reprlib.repr(groups)}; give {size} different names.")
    return {"theta": names}
