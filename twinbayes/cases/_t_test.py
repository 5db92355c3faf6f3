"""Pairs the twins of the Bayesian t-test."""

from typing import Any

import numpy as np

from twinbayes import analytic, models
from twinbayes.cases import linear
from twinbayes.cases.case import Case
from twinbayes.cases.prior_input import checked_prior
from twinbayes.values import Array, InputError, Prior, Reference, validate

_USUAL_SCALE = 0.5**0.5
_SIDES = {"two-sided": 0, "greater": 1, "less": -1}


def t_test(
    x: Any,
    y: Any = None,
    scale: float = _USUAL_SCALE,
    *,
    prior: Any = None,
    paired: bool = False,
    alternative: str = "two-sided",
    mu: float = 0.0,
) -> Case:
    """Normal data whose mean, or difference of means, is ``mu + noise_sd * effect_size``.

    The noise variance has the density 1/variance, and by default the effect size is Cauchy (Rouder
    and others 2009). ``case.exact.posterior.log_bayes_factor`` compares it with no effect.

    Parameters
    ----------
    x, y
        One sample, or two with equal variances. The effect is that of x over y.
    scale
        Of the Cauchy prior: √½ by default. 0 gives the null model.
    prior
        In place of that, any prior on the effect size: a frozen SciPy distribution or a
        ``tb.Prior``.
    paired
        Test the differences x − y, as one sample.
    alternative
        ``"greater"`` or ``"less"`` keeps only that side of the prior, renormalised.
    mu
        The mean, or the difference of means, under the null.

    Examples
    --------
    >>> sleep = [1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4]
    >>> effect, null = (t_test(sleep, scale=s).exact.log_evidence for s in (0.5**0.5, 0))
    >>> round(float(np.exp(tb.log_bayes_factor(effect, null).value)), 5)
    17.25888
    """
    first, second = _samples(x, y, paired)
    mu = float(validate.finite("mu", mu, 0))
    if not isinstance(alternative, str) or alternative not in _SIDES:
        raise InputError(f'alternative is {alternative!r}; give "two-sided", "greater" or "less".')
    two = second is not None
    effect, side = _effect_prior(scale, prior, _SIDES[alternative])
    values = first if second is None else np.concatenate([first, second])
    code = (np.arange(values.size) < first.size) - two * first.size / values.size
    table = linear.table(code[:, None], values)

    sizes = f"{first.size:,} and {values.size - first.size:,} values" if two else f"{first.size:,} "
    sizes += "" if two else "paired differences" if paired else "values"
    half = f", cut to {'positive' if side > 0 else 'negative'} values" if side else ""
    name = effect.name if isinstance(effect, Prior) else f"Cauchy(0, {effect:.4g})"
    belief = f"a {name} effect size{half}" if effect else "no effect (the null)"
    return Case(
        name="t_test",
        build=lambda pointwise=None: models.t_test.build(
            table.design(pointwise), effect, side, mu, two_samples=two
        ),
        reference=lambda: _reference(effect, side, analytic.t_test.summarise(first, second, mu)),
        data={
            "x": first,
            "y": second,
            "prior" if isinstance(effect, Prior) else "scale": effect,
            "alternative": alternative,
            "mu": mu,
        },
        description=(
            f"A t-test of {sizes} against {mu:g}, with {belief} and a noise variance of density "
            "1/variance. The evidence is that of the values in their order."
        ),
        improper=("intercept",) * two + ("log_noise_variance",),
    )


def _effect_prior(scale: Any, prior: Any, side: int) -> tuple[Prior | float, int]:
    """The prior, or the scale of the default one; and the side to which it has yet to be cut."""
    if prior is None:
        width = float(validate.finite("scale", scale, 0))
        return (float(linear.scale("scale", width)) if width else 0.0), side
    if scale is not _USUAL_SCALE:
        raise InputError("scale and prior are both given; scale is that of the default prior only.")
    checked = checked_prior(prior, "effect_size", (-np.inf, np.inf))
    signed = (side or 1) * np.array(checked.support)
    if side and signed.max() <= 0:
        raise InputError(
            f"prior {checked.name} has no mass {'above' if side > 0 else 'below'} 0; give another "
            "alternative."
        )
    return checked, side if signed.min() < 0 else 0


def _reference(effect: Prior | float, side: int, samples: Any) -> Reference:
    if not effect:
        return analytic.t_test.reference(None, samples)
    prior = effect if isinstance(effect, Prior) else analytic.t_test.cauchy(effect)
    return analytic.t_test.reference(
        analytic.t_test.one_sided(prior, side) if side else prior, samples
    )


def _samples(x: Any, y: Any, paired: bool) -> tuple[Array, Array | None]:
    """One sample or two, which leave something to estimate the noise from."""
    given = {"x": validate.finite("x", x, 1)}
    if y is not None:
        if np.ndim(y) == 0 and np.isreal(y):
            raise InputError(f"y is {y!r}; give a second sample, or name it as mu= or scale=.")
        given["y"] = validate.finite("y", y, 1)
    largest = max(np.abs(values).max(initial=0) for values in given.values())
    if paired:
        given = {"x − y": _differences(x, y, given)}
    sizes = [values.size for values in given.values()]
    if min(sizes) < 1 or max(sizes) < 2:
        raise InputError(
            f"{' and '.join(f'{name} has {v.size}' for name, v in given.items())} observation"
            f"{'s' * (sizes[-1] != 1)}; a t-test needs at least 2"
            f"{' in one sample and 1 in the other' * (len(sizes) > 1)}, to estimate the noise."
        )
    spread = max(np.ptp(values) for values in given.values())
    if spread <= 4 * np.spacing(largest):
        raise InputError(
            f"{' and '.join(given)} {'is' if len(given) == 1 else 'are each'} constant, so the "
            "noise would be 0 and the evidence infinite; a t-test needs data that vary."
        )
    linear.scale("The range of the data", spread)
    return next(iter(given.values())), given.get("y")


def _differences(x: Any, y: Any, checked: dict[str, Array]) -> Array:
    if y is None:
        raise InputError("paired is True, but y is None; give y, or the differences as x alone.")
    if checked["x"].size != checked["y"].size:
        raise InputError(
            f"x has {checked['x'].size} values and y has {checked['y'].size}; paired samples "
            "need one y for each x."
        )
    first, second = getattr(x, "index", None), getattr(y, "index", None)
    labelled = hasattr(first, "equals") and hasattr(second, "equals")
    if labelled and not x.index.equals(y.index) and set(x.index) == set(y.index):
        raise InputError("x and y have the same index in different orders; use y.loc[x.index].")
    return checked["x"] - checked["y"]
