"""Tests of how the elements vary together, which their marginals cannot show.

The draws are whitened with the reference's covariance, so that a thin direction of the posterior
counts as much as a wide one. Ranks among independent exact draws then keep every statistic
bounded, however heavy the tails.
"""

from collections.abc import Callable, Sequence

import numpy as np

from twinbayes._verdict import scores
from twinbayes._verdict.scores import Test
from twinbayes._verdict.variables import Variable
from twinbayes.values import Array, Reference

_EXACT_DRAWS = 10_000
_SUSPECTS = 100  # an ESS is slow to find, so only the pairs that are furthest off get one
_ROUNDING_MARGIN = 300  # times the precision: ample to hide rounding, and far below any real width
_VISIBLE_CORRELATION = 0.05


def dependence_test(
    reference: Reference, variables: Sequence[Variable], cdf_error: float, rng: np.random.Generator
) -> Test | None:
    """Compare the mean product of each pair, and each square. None if there is nothing to test."""
    names = np.array([name for variable in variables for name in variable.names], dtype=object)
    if len(names) < 2 or reference.sample is None:
        return None

    # Draws of their own fit the whitening: any others look too wide beside those it was fitted to.
    fitting = exact_columns(reference, variables, max(2000, 4 * len(names)), rng)
    varies = np.ptp(fitting, axis=0) > 0
    if varies.sum() < 2:
        return None
    precision = max(float(np.finfo(variable.precision).eps) for variable in variables)
    whiten = _whitening(fitting[:, varies], precision, rng)
    columns = np.concatenate([v.columns for v in variables], axis=-1, dtype=float)
    fresh = exact_columns(reference, variables, _EXACT_DRAWS, rng)
    exact, sampled = _rank_scores(whiten(fresh[:, varies]), whiten(columns[..., varies]))

    pairs = np.triu_indices(exact.shape[1])
    mean = _mean_products(exact)[pairs]
    sd = np.sqrt(_mean_products(exact**2)[pairs] - mean**2)
    gaps = (_mean_products(sampled)[pairs] - mean) / sd
    suspects = np.argsort(-np.abs(gaps))[:_SUSPECTS]
    first, second = pairs[0][suspects], pairs[1][suspects]
    least_ess = min(variable.ess.min() for variable in variables)
    ess = variables[0].ess_of(sampled[..., first] * sampled[..., second], least_ess)
    of_reference = _reference_variance(reference.effective_draws, cdf_error, exact.shape[1])
    z = gaps[suspects] / np.sqrt(1 / ess + of_reference)
    p_values = scores.two_sided(z, ess)

    i = np.lexsort([-np.abs(z), p_values])[0]
    pair = np.flatnonzero(varies)[[first[i], second[i]]]
    one, other = names[pair]
    if one == other:
        finding = f"{one} varies wrongly with the other variables (z = {z[i]:+.1f}): given them, "
        finding += f"its draws are too {'wide' if z[i] > 0 else 'narrow'}"
    else:
        finding = f"{one} varies wrongly with {other} (z = {z[i]:+.1f})"
        found, right = (correlations(x[..., pair])[0, 1] for x in (columns, fitting))
        if abs(found - right) > _VISIBLE_CORRELATION:
            finding += f": their correlation is {found:+.2f} against {right:+.2f}"
    return Test(p_values[i], gaps.size, finding, one, abs(z[i]))


def correlations(columns: Array) -> Array:
    """Between the columns on the last axis; 0 for one that is constant."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.corrcoef(columns.reshape(-1, columns.shape[-1]), rowvar=False))


def exact_columns(
    reference: Reference, variables: Sequence[Variable], size: int, rng: np.random.Generator
) -> Array:
    """The reference's own draws, with a column for each element of the variables."""
    points = reference.draw(size, rng)
    return np.hstack([points[v.name].reshape(size, -1) for v in variables], dtype=float)


def _reference_variance(pool: float, cdf_error: float, columns: int) -> float:
    """What the reference adds to the variance of a standardised mean product.

    Draws from a finite pool share its error. The whitening fits that pool too, so that fresh draws
    look wider by about the ratio of columns to points, as new data do beside a fitted regression.
    """
    return 1 / _EXACT_DRAWS + 1 / pool + (columns / pool) ** 2 + (4 * cdf_error) ** 2


def _whitening(
    exact: Array, precision: float, rng: np.random.Generator
) -> Callable[[Array], Array]:
    centre, spread = exact.mean(axis=0), exact.std(axis=0)
    # A simplex or a symmetric matrix has directions in which only rounding varies, and each
    # sampler rounds in its own way. The same faint noise on both sides drowns that.
    noise = _ROUNDING_MARGIN * precision * (np.abs(centre) / spread + np.sqrt(len(centre)))

    def standardised(x: Array) -> Array:
        return (x - centre) / spread + noise * rng.standard_normal(x.shape)

    _, widths, axes = np.linalg.svd(np.linalg.qr(standardised(exact), mode="r"))
    # Rotating back keeps each whitened coordinate closest to the element it is named for.
    return lambda x: (standardised(x) @ axes.T / widths) @ axes


def _rank_scores(exact: Array, sampled: Array) -> tuple[Array, Array]:
    """Each value's rank among the exact draws of its column, scaled to variance 1."""
    order = np.argsort(exact.T, axis=1)
    ordered = np.take_along_axis(exact.T, order, axis=1)
    own = np.empty(order.shape)
    np.put_along_axis(own, order, np.arange(len(exact)) + 0.5, axis=1)
    among = np.stack([np.searchsorted(row, sampled[..., j]) for j, row in enumerate(ordered)], -1)
    return scores.legendre(own.T / len(exact), 1), scores.legendre(among / len(exact), 1)


def _mean_products(x: Array) -> Array:
    rows = x.reshape(-1, x.shape[-1])
    return rows.T @ rows / len(rows)
