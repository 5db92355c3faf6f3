"""Checks what a regression may leave unknown beside its coefficients: the noise, and a scale."""

from typing import Any

import numpy as np

from twinbayes.analytic import rows
from twinbayes.cases import linear
from twinbayes.cases.prior_input import checked_prior, is_density
from twinbayes.values import Array, InputError, Prior
from twinbayes.values.shrinkage import JEFFREYS

type Noise = float | tuple[float, float]

_ROUNDING = 1e-14  # of a column's length: what factoring may leave of one that depends on others


def noise(
    noise_sd: Any,
    noise_prior: Any,
    data: linear.RegressionData,
    intercept: rows.Intercept,
    *,
    may_fit_exactly: bool = False,
) -> Noise:
    """As ``linear.noise``, and also ``"jeffreys"``, if the posterior is then proper."""
    if not isinstance(noise_prior, str) or noise_sd is not None:
        return linear.noise(noise_sd, noise_prior)
    if noise_prior != "jeffreys":
        raise InputError(f'noise_prior is {noise_prior!r}; give (shape, scale) or "jeffreys".')
    improper = "so under Jeffreys' prior the posterior of the noise is improper"
    mend = "give noise_sd, or noise_prior=(shape, scale)"
    design, target, free_rows, _ = rows.likelihood(data.rows, intercept)
    if free_rows < 1:
        plural = "s" * (data.n != 1)
        raise InputError(
            f"There {'are' if plural else 'is'} {data.n} observation{plural}, {improper}; {mend}."
        )
    size = rows.lengths(data.rows)[-1]
    if np.linalg.norm(target) <= _ROUNDING * size:
        raise InputError(f"y is constant, {improper}; {mend}.")
    if not may_fit_exactly and data.columns:
        scaled = design / rows.lengths(data.rows)[:-1]
        slopes, _, rank, _ = np.linalg.lstsq(scaled, target, rcond=_ROUNDING * data.columns)
        if rank < free_rows and np.linalg.norm(target - scaled @ slopes) <= _ROUNDING * size:
            raise InputError(f"X fits y exactly, {improper}; {mend}.")
    return JEFFREYS


def scale(name: str, given: Any, data: linear.RegressionData) -> Array | Prior:
    """A number for each column, or the prior of one for all."""
    if not is_density(given):
        return data.per_column(name, linear.scale(name, given))
    if not data.columns:
        raise InputError(f"X has no columns, so {name} needs no prior; give any number.")
    return checked_prior(given, name, (0.0, np.inf))


def improper(data: linear.RegressionData, noise: Noise, intercept: Any) -> tuple[str, ...]:
    """For ``Case.improper``."""
    return data.improper(intercept) + ("log_noise_variance",) * (noise == JEFFREYS)


def require_independent_columns(data: linear.RegressionData, kept: Array, *, centred: bool) -> None:
    """A g-prior's covariance is (XᵀX)⁻¹, which must exist for the columns that are always in."""
    if data.n < max(kept.size + centred, 1):
        raise InputError(
            f"X has {data.n} rows and {kept.size} columns that are always in; a g-prior needs at "
            f"least {max(kept.size + centred, 1)} rows. Use fewer columns, an inclusion below 1, "
            "or another prior."
        )
    design = rows.likelihood(data.rows, "flat" if centred else None).design
    floors = rows.DEPENDENT * rows.lengths(data.rows)
    unexplained = np.abs(np.diag(np.linalg.qr(design[:, kept], mode="r")))
    for j in kept[unexplained <= floors[kept]]:
        name = repr(data.names[j]) if data.names else j
        constant = np.linalg.norm(design[:, j]) <= floors[j]
        fault = "constant" if constant else "collinear with the columns before it"
        raise InputError(
            f"Column {name} of X is {fault}, so the g-prior's covariance (XᵀX)⁻¹ does not exist; "
            "drop that column, or use another prior."
        )
