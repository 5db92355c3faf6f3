"""What a linear regression needs to know about its rows, in memory that does not grow with them.

y = intercept + X w + noise. The rows are kept as a triangular factor and never as XᵀX, which
squares the condition number: on a raw polynomial of degree 14 that costs 500 nats.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg.lapack import dgeqrt

from twinbayes.values import Array, Fingerprint

type Intercept = Literal["flat"] | tuple[float, float] | None
"""A flat prior of density 1, the (mean, sd) of a normal prior, or no intercept."""

_BLOCK = 2048  # rows factored at a time: few enough to stay in the processor's cache
_PANEL = 16  # LAPACK's block size; from 8 to 32 the time is about the same

DEPENDENT = 1e-12  # of a column's length: what factoring may leave of one that depends on others


class Rows(NamedTuple):
    """Sufficient statistics of the table Z = [X, y], which has p + 1 columns.

    ``mean`` holds Z's column means. ``root`` is square and upper triangular, and
    rootᵀ root = (Z − mean)ᵀ (Z − mean). ``fingerprint`` is that of y.
    """

    n: int
    mean: Array
    root: Array
    fingerprint: Fingerprint

    @property
    def columns(self) -> int:
        """The number of columns of X."""
        return self.mean.size - 1


class Likelihood(NamedTuple):
    """The likelihood of w and the noise sd σ, with the intercept integrated out.

        log p(y | w, σ) = log_constant − n/2 · log(2πσ²) − ‖design · w − target‖² / (2σ²)

    ``design`` is upper triangular, with p + 1 rows. A flat intercept takes one off ``n``.
    """

    design: Array
    target: Array
    n: int
    log_constant: float


class InterceptGivenW(NamedTuple):
    """The posterior intercept | w, σ ~ Normal(offset − slope · w, sd · σ)."""

    offset: float
    slope: Array
    sd: float


def empty(columns: int) -> Rows:
    """No rows yet."""
    return Rows(0, np.zeros(columns + 1), np.zeros((columns + 1,) * 2), Fingerprint.of([]))


def summarise(X: Array, y: Array) -> Rows:
    """The statistics of a whole table.

    >>> summarise(np.array([[99], [100], [101]]), np.array([-1, 0, 4])).mean
    array([100.,   1.])
    """
    return extend(empty(X.shape[1]), X, y)


def extend(rows: Rows, X: Array, y: Array) -> Rows:
    """The statistics after further rows."""
    n, mean, root, fingerprint = rows
    width = mean.size
    for start in range(0, len(y), _BLOCK):
        some = slice(start, start + _BLOCK)
        stacked = np.empty((width + len(y[some]) + 1, width), order="F")  # filled where it lies
        block = stacked[width:-1]
        np.subtract(X[some], mean[:-1], out=block[:, :-1])  # small differences sum more exactly
        np.subtract(y[some], mean[-1], out=block[:, -1])
        shift, share = block.mean(axis=0), len(block) / (n + len(block))
        block -= shift
        between = np.sqrt(n * share) * shift  # the scatter of the two means about the new one
        stacked[:width], stacked[-1] = root, between
        root = _factor(stacked)
        n, mean = n + len(block), mean + share * shift
    return Rows(n, mean, root, fingerprint.followed_by(y))


def likelihood(rows: Rows, intercept: Intercept, noise_sd: float | None = None) -> Likelihood:
    """Integrate the intercept out. Without ``noise_sd`` its prior sd is in units of σ."""
    if intercept == "flat":
        n, log_constant = (rows.n - 1, -np.log(rows.n) / 2) if rows.n else (0, 0.0)
        return Likelihood(rows.root[:, :-1], rows.root[:, -1], n, float(log_constant))
    prior_mean, prior_sd = intercept or (0.0, 0.0)
    inflation = 1 + rows.n * (prior_sd / (noise_sd or 1)) ** 2  # of the variance of the mean of y
    means = np.append(rows.mean[:-1], rows.mean[-1] - prior_mean)
    root = triangle(np.sqrt(rows.n / inflation) * means, rows.root)
    return Likelihood(root[:, :-1], root[:, -1], rows.n, float(-np.log(inflation) / 2))


def intercept_given_w(
    rows: Rows, intercept: Intercept, noise_sd: float | None = None
) -> InterceptGivenW | None:
    """What ``likelihood`` integrated out. None if there is none, or it is flat and has no data."""
    if intercept is None or (intercept == "flat" and not rows.n):
        return None
    prior_mean, prior_sd = (0.0, np.inf) if intercept == "flat" else intercept
    prior_rows = ((noise_sd or 1) / prior_sd) ** 2
    total = rows.n + prior_rows
    offset = (rows.n * rows.mean[-1] + prior_rows * prior_mean) / total
    return InterceptGivenW(float(offset), rows.n / total * rows.mean[:-1], total**-0.5)


def triangle(*blocks: Array) -> Array:
    """The R of the QR factors of the stacked blocks: square, with no negative diagonal entry."""
    parts = [np.atleast_2d(block) for block in blocks]
    height, width = sum(map(len, parts)), parts[0].shape[1]
    stacked = np.zeros((max(height, width), width), order="F")  # as LAPACK wants it: no more copies
    np.concatenate(parts, out=stacked[:height])
    return _factor(stacked)


def _factor(stacked: Array) -> Array:
    """``triangle`` of one tall array in Fortran order, which is overwritten."""
    width = stacked.shape[1]
    root = np.triu(dgeqrt(min(_PANEL, width), stacked, overwrite_a=True)[0][:width])
    return np.where(np.diag(root) < 0, -1, 1)[:, None] * root


def lengths(rows: Rows) -> Array:
    """Of each column of [X, y] before centring, which is what rounding is relative to."""
    norms = np.hypot(np.sqrt(rows.n) * rows.mean, np.linalg.norm(rows.root, axis=0))
    return np.maximum(norms, 1e-300)
