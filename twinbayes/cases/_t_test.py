"""Pairs the twins of the default Bayesian t-test."""

from typing import Any

import numpy as np

from twinbayes import analytic, models
from twinbayes.cases import linear
from twinbayes.cases.case import Case
from twinbayes.values import Array, InputError, validate

_SIDES = {"two-sided": 0, "greater": 1, "less": -1}


def t_test(
    x: Any,
    y: Any = None,
    scale: float = 0.5**0.5,
    *,
    paired: bool = False,
    alternative: str = "two-sided",
    mu: float = 0.0,
) -> Case:
    """Normal data whose mean, or difference of means, is ``mu + noise_sd * effect_size``.

    The effect size has a Cauchy prior, and the noise variance the density 1/variance (Rouder and
    others 2009). ``case.exact.posterior.log_bayes_factor`` compares it with no effect.

    Parameters
    ----------
    x, y
        One sample, or two with equal variances. The effect is that of x over y.
    scale
        Of the Cauchy prior. 0 gives the null model.
    paired
        Test the differences x − y, as one sample.
    alternative
        ``"greater"`` or ``"less"`` keeps only that half of the prior.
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
    width, mu = float(validate.finite("scale", scale, 0)), float(validate.finite("mu", mu, 0))
    if width:
        linear.scale("scale", width)
    if not isinstance(alternative, str) or alternative not in _SIDES:
        raise InputError(f'alternative is {alternative!r}; give "two-sided", "greater" or "less".')
    side, two = _SIDES[alternative], second is not None
    values = first if second is None else np.concatenate([first, second])
    code = (np.arange(values.size) < first.size) - two * first.size / values.size
    table = linear.table(code[:, None], values)

    sizes = f"{first.size:,} and {values.size - first.size:,} values" if two else f"{first.size:,} "
    sizes += "" if two else "paired differences" if paired else "values"
    half = f", cut to {'positive' if side > 0 else 'negative'} values" if side else ""
    effect = f"a Cauchy(0, {width:.4g}) effect size{half}" if width else "no effect (the null)"
    return Case(
        name="t_test",
        build=lambda: models.t_test.build(table.design(), width, side, mu, two_samples=two),
        reference=lambda: analytic.t_test.reference(
            analytic.t_test.Cauchy(width, side), analytic.t_test.summarise(first, second, mu)
        ),
        data={"x": first, "y": second, "scale": width, "alternative": alternative, "mu": mu},
        description=(
            f"A t-test of {sizes} against {mu:g}, with {effect} and a noise variance of density "
            "1/variance. The evidence is that of the values in their order."
        ),
        improper=("intercept",) * two + ("log_noise_variance",),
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
