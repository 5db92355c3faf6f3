"""Priors for a regression's coefficients."""

import reprlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from twinbayes import models
from twinbayes.cases import linear
from twinbayes.cases.prior_input import checked_prior, is_density
from twinbayes.values import Array, InputError, Prior, validate
from twinbayes.values.shrinkage import GPrior, Horseshoe, SpikeAndSlab


def student_t(df: float, scale: float) -> Any:
    """Student's t about 0, whose heavy tails leave a large coefficient almost unshrunk.

    >>> float(tb.priors.student_t(df=4, scale=2).var())
    8.0
    """
    df, scale = float(validate.positive("df", df, 0)), float(linear.scale("scale", scale, 0))
    return stats.t(df, scale=scale)


def elastic_net(laplace_scale: float, normal_sd: float) -> Prior:
    """The density proportional to exp(−|w| / laplace_scale − w² / (2 normal_sd²)).

    >>> round(float(tb.priors.elastic_net(1, 1).log_density(np.zeros(()))), 6)
    -0.271064
    """
    b = float(linear.scale("laplace_scale", laplace_scale, 0))
    s = float(linear.scale("normal_sd", normal_sd, 0))
    log_normaliser = np.log(s * np.sqrt(2 * np.pi) * special.erfcx(s / b / np.sqrt(2)))

    def log_density(w: Array) -> Array:
        return -np.abs(w) / b - (w / s) ** 2 / 2 - log_normaliser

    return Prior(
        log_density,
        lambda name, shape=(): models.elastic_net.build(name, b, s, shape),
        support=(-np.inf, np.inf),
        knots=(-min(b, s), 0.0, min(b, s)),
        name=f"elastic net({b:g}, {s:g})",
    )


def horseshoe(scale: Any) -> Horseshoe:
    """wⱼ ~ N(0, (scale · λⱼ)²) and λⱼ ~ HalfCauchy(1): a pole at 0, and tails like Cauchy's.

    From Carvalho, Polson and Scott (2010).

    Parameters
    ----------
    scale
        The global scale: a number, or its own prior, such as ``scipy.stats.halfcauchy(0, 0.1)``.
        With a prior it is the variable ``global_scale``.

    >>> prior = tb.priors.horseshoe(0.1)
    >>> case = tb.cases.regression(np.eye(2), [1, 9], prior=prior, noise_sd=1, intercept=None)
    >>> case.exact.mean["w"].round(1)
    array([0.1, 8.8])
    """
    if is_density(scale):
        return Horseshoe(checked_prior(scale, "global_scale", (0.0, np.inf)))
    return Horseshoe(float(linear.scale("scale", scale, 0)))


def spike_and_slab(
    slab_sd: ArrayLike, inclusion: ArrayLike = 0.5, *, terms: Any = None
) -> SpikeAndSlab:
    """wⱼ ~ N(0, slab_sd²) with probability ``inclusion``, and else exactly 0.

    Each argument is one number, or one for each column. An ``inclusion`` of 1 keeps a column in.
    ``terms`` is as for ``g_prior``.

    >>> prior = tb.priors.spike_and_slab(slab_sd=3)
    >>> case = tb.cases.regression(np.eye(2), [1, 4], prior=prior, noise_sd=1, intercept=None)
    >>> case.exact.posterior.inclusion.round(3)
    array([0.332, 0.998])
    """
    return SpikeAndSlab(linear.scale("slab_sd", slab_sd), _inclusion(inclusion), _terms(terms))


def g_prior(g: float, inclusion: ArrayLike = 1, *, terms: Any = None) -> GPrior:
    """Zellner's prior, w ~ N(0, g σ² (XᵀX)⁻¹), for the centred columns.

    Parameters
    ----------
    g
        The data weigh g times as much as the prior. The number of rows gives the unit-information
        prior.
    inclusion
        The probability that a column is in the model: one number, or one for each column. Below 1,
        the posterior averages over all subsets of those columns, of which there may be 20. A
        subset whose columns are dependent gets no weight.
    terms
        A label for each column. Columns with the same label, such as a factor's indicators, are
        in or out together, and count as one of the 20.

    Examples
    --------
    >>> case = tb.cases.regression([[0], [1], [2], [3]], [0, 2, 1, 3], prior=tb.priors.g_prior(4))
    >>> case.exact.mean["w"].round(6)
    array([0.64])
    """
    return GPrior(float(linear.scale("g", g, 0)), None, _inclusion(inclusion), _terms(terms))


def zellner_siow(
    scale: float = 2**0.5 / 4, inclusion: ArrayLike = 1, *, terms: Any = None
) -> GPrior:
    """The g-prior with g ~ InverseGamma(½, n scale²/2) for n rows: a multivariate Cauchy on w.

    Parameters
    ----------
    scale
        Of the standardised coefficients. The default is that of R's BayesFactor; BAS uses 1.
    inclusion, terms
        As for ``g_prior``.

    Examples
    --------
    >>> X, y = [[0, 1], [1, 0], [2, 1], [3, 1], [4, 0]], [0.1, 1.2, 1.9, 3.0, 4.1]
    >>> prior = tb.priors.zellner_siow(inclusion=0.5)
    >>> subsets, _ = tb.cases.regression(X, y, prior=prior).exact.posterior.likeliest(1)
    >>> subsets.tolist()
    [[True, False]]
    """
    return GPrior(
        None, float(linear.scale("scale", scale, 0)), _inclusion(inclusion), _terms(terms)
    )


def _terms(labels: Any) -> Array | None:
    """Numbered from 0, in the order of their first columns."""
    if labels is None:
        return None
    if np.ndim(labels) != 1:
        raise InputError(f"terms is {reprlib.repr(labels)}; give a label for each column of X.")
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(str(label), len(numbers)) for label in labels], dtype=int)


def _inclusion(given: ArrayLike) -> Array:
    chance = validate.positive("inclusion", given)
    validate.require("inclusion", chance, chance <= 1, "give a probability, 1 at most")
    return chance
