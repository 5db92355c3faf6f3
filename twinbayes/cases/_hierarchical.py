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
from twinbayes.values.shrinkage import JEFFREYS

type MeanPrior = Literal["flat"] | tuple[float, float]


def hierarchical_normal(
    y: Any,
    sd: Any = None,
    *,
    mean_prior: Any,
    scale_prior: Any,
    groups: Any = None,
    noise_prior: Any = None,
) -> Case:
    """y ~ Normal(its group's ``theta``, sd), with each ``theta`` ~ Normal(``mu``, ``tau``).

    Parameters
    ----------
    y, sd
        Each group's estimate, and its known standard error (or one for all). With ``noise_prior``,
        ``y`` holds the raw rows and ``sd`` is left out.
    mean_prior
        The (mean, sd) of a normal prior on ``mu``, or ``"flat"``, counted as density 1.
    scale_prior
        The prior of ``tau``: a frozen SciPy distribution or a ``tb.Prior``. A number fixes it, and
        0 pools the groups completely, which leaves only ``mu``.
    groups
        The name of each y's group. By default, the index of a pandas Series.
    noise_prior
        Makes the rows' sd the variable ``noise_sd``. It is ``"jeffreys"``, the improper density
        1/variance; the (shape, scale) of an inverse gamma on the variance; or any prior on the sd.
        The other priors stay in the units of y.

    Examples
    --------
    >>> from scipy import stats
    >>> y, sd = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
    >>> case = hierarchical_normal(y, sd, mean_prior=(0, 5), scale_prior=stats.halfcauchy(0, 5))
    >>> round(case.exact.log_evidence.value, 6)
    -31.311347
    """
    values = _some("y", validate.finite("y", y, 1))
    validate.require("y", values, np.abs(values) <= 1e75, "rescale it to within ±1e75")
    if (sd is None) == (noise_prior is None):
        raise InputError(
            "Give exactly one of sd and noise_prior: sd if each y is a group's estimate, or "
            'noise_prior="jeffreys" and groups if the y are raw rows.'
        )
    priors = _normal_or_flat(mean_prior), _scale_prior(scale_prior)
    if noise_prior is not None:
        return _of_rows(values, *_group_of_each_row(groups, y), *priors, noise_prior)
    errors = validate.one_each("sd", linear.scale("sd", sd), values.size, "group")
    return Case(
        name="hierarchical_normal",
        build=lambda: models.hierarchical_normal.build(values, errors, *priors),
        reference=lambda: analytic.hierarchical_normal.reference(
            analytic.hierarchical_normal.of_estimates(values, errors), *priors
        ),
        data={"y": values, "sd": errors, "mean_prior": priors[0], "scale_prior": priors[1]},
        description=f"{_groups(values.size, *priors)}. The evidence is that of their estimates.",
        labels=_labels(groups, y, sd, values.size),
        improper=("mu",) * (priors[0] == "flat"),
    )


def _of_rows(
    y: Array,
    group: Array,
    names: tuple[str, ...],
    of_mean: MeanPrior,
    of_scale: Prior | float,
    noise_prior: Any,
) -> Case:
    noise, name = _noise_prior(noise_prior)
    means = (
        np.bincount(group, y) / np.bincount(group) if of_scale else np.full(len(names), y.mean())
    )
    if noise == JEFFREYS and np.abs(y - means[group]).max() <= 8 * np.spacing(np.abs(y).max()):
        raise InputError(
            "No group has rows that differ, so under Jeffreys' prior the posterior of the noise is "
            "improper; give sd, or noise_prior=(shape, scale)."
        )
    return Case(
        name="hierarchical_normal",
        build=lambda: models.hierarchical_normal.build_rows(y, group, of_mean, of_scale, noise),
        reference=lambda: analytic.hierarchical_normal.reference(
            analytic.hierarchical_normal.of_rows(y, group), of_mean, of_scale, noise
        ),
        data={
            "y": y,
            "group": group,
            "mean_prior": of_mean,
            "scale_prior": of_scale,
            "noise_prior": noise,
        },
        description=(
            f"{y.size:,} rows in {_groups(len(names), of_mean, of_scale)}, and {name}. The "
            "evidence is that of the rows in their order."
        ),
        labels={"theta": names},
        improper=("mu",) * (of_mean == "flat") + ("log_noise_variance",) * (noise == JEFFREYS),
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
            (of_mean, of_concentration), hits, tries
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


def _groups(count: int, of_mean: MeanPrior, of_scale: Prior | float) -> str:
    mean = "flat mean" if of_mean == "flat" else "Normal({:g}, {:g}) mean".format(*of_mean)
    scale = f"a {of_scale.name} sd" if isinstance(of_scale, Prior) else f"the sd {of_scale:g}"
    return f"{count:,} groups whose effects are normal, with a {mean} and {scale}"


def _noise_prior(prior: Any) -> tuple[Prior | tuple[float, float], str]:
    """The prior, and its part of the description."""
    if is_density(prior):
        checked = checked_prior(prior, "noise_sd", (0.0, np.inf))
        return checked, f"a {checked.name} noise sd"
    if not isinstance(prior, str):
        pair = validate.positive_pair("noise_prior", prior, "(shape, scale)")
        return pair, "an InverseGamma({:g}, {:g}) noise variance".format(*pair)
    if prior != "jeffreys":
        raise InputError(
            f'noise_prior is {prior!r}; give "jeffreys", (shape, scale) or a prior on the sd.'
        )
    return JEFFREYS, "a noise variance of density 1/variance"


def _group_of_each_row(groups: Any, y: Any) -> tuple[Array, tuple[str, ...]]:
    """Indices into the groups' names, which are in the order of their first rows."""
    if groups is None and hasattr(y, "iloc") and not y.index.is_unique:
        groups = y.index
    if np.ndim(groups) != 1 or len(groups) != len(y):
        raise InputError(
            f"groups is {reprlib.repr(groups)}; give the group of each of the {len(y)} rows."
        )
    _require_aligned(groups, y)
    labels = [str(label) for label in groups]
    for row, label in enumerate(groups):
        if not isinstance(label, str) and labels[row] in ("None", "nan", "<NA>", "NaT"):
            raise InputError(f"groups[{row}] is missing; give every row a group.")
    codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    return np.array([codes[label] for label in labels]), tuple(codes)


def _require_aligned(first: Any, second: Any) -> None:
    one, other = (x.index if hasattr(x, "iloc") else None for x in (first, second))
    if one is not None and other is not None and not one.equals(other) and set(one) == set(other):
        raise InputError("The two Series have the same index in different orders; align them.")


def _normal_or_flat(prior: Any) -> MeanPrior:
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
    _require_aligned(first, second)
    if groups is None:
        named = hasattr(first, "iloc") and first.index.is_unique
        return {"theta": tuple(map(str, first.index))} if named else {}
    names = tuple(map(str, groups)) if np.ndim(groups) == 1 else ()
    if len(names) != size or len(set(names)) != size:
        raise InputError(f"groups is {reprlib.repr(groups)}; give {size} different names.")
    return {"theta": names}
