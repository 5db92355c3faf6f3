"""A triangular map in which each coordinate's location and scale depend on a few earlier ones.

It is fitted to the draws by additive regressions, with the terms chosen by forward selection, as in
the causal additive models of Bühlmann, Peters and Ernest (2014). It straightens ridges that are too
narrow for training to find.
"""

from dataclasses import dataclass

import numpy as np

from twinbayes._integrate.proposals.fit import normal_scores, standardise
from twinbayes._integrate.proposals.layers import Coupling, hyperbolas
from twinbayes.values import Array

# These were set by judgement.
_TIE, _TOLD = 2.0, 1.5  # the weights, in ordering, of an earlier and of a later row's prediction
_KNOTS = (0.0, -1.0, 1.0, -2.0, 2.0)  # in standard deviations
_KINDS = len(_KNOTS) + 2  # of feature: u, a hyperbola at each knot, and u²
_MOST_TERMS = 24
_SIGNIFICANT = 30.0  # a χ² on one degree of freedom; high, as terms are many and draws correlated
_REFITS = 4  # of location and scale, each given the other


@dataclass(frozen=True)
class Regression(Coupling):
    """A coupling with fixed coefficients as its ``weights``, whose features include u²."""

    knots: tuple[float, ...] = _KNOTS

    def _features(self, x: Array) -> Array:
        return _features(x[self.given])

    def _slopes(self, u: Array, curved: Array) -> Array:
        return np.vstack([super()._slopes(u, curved[:-1]), 2 * u[None]])

    @property
    def _whitener(self) -> Array:
        return np.eye(self.weights.shape[1])


def autoregression(x: Array) -> list[Regression]:
    """The layers from residuals to the standardised draws ``x``: one for each generation."""
    size, features = len(x), _features(x)
    terms = standardise(features[:-1])
    gram, owners = terms @ terms.T, np.tile(np.arange(size), _KINDS)
    coefficients, generation = np.zeros((2, size, len(features))), np.zeros(size, int)
    order = parents_first(x)
    for position, row in enumerate(order[1:], 1):
        earlier = np.isin(owners, order[:position])
        location, residual = _select(x[row], terms, gram, earlier)
        earlier[-size:] = False  # a log scale that grew as u² would overflow
        scale, _ = _select(np.log(np.abs(residual / residual.std()) + 0.01), terms, gram, earlier)
        if location or scale:
            generation[row] = 1 + generation[owners[location + scale]].max()
            location, scale = [*location, -1], [*scale, -1]
            fits = _location_and_scale(x[row], features[location], features[scale])
            coefficients[0, row, location], coefficients[1, row, scale] = fits
    return [
        _layer(coefficients, np.flatnonzero(generation == step + 1))
        for step in range(generation.max())
    ]


def parents_first(x: Array) -> Array:
    """An order of the rows in which each follows those that predict it.

    Next is always the row that tells most about those still to come, less what they tell about it.
    A row that is tied to an earlier one is preferred, so that a chain is followed along its length.
    """
    size, n = x.shape
    features = _features(standardise(x))[:-1].reshape(_KINDS, size, n).transpose(1, 2, 0)
    bases = np.linalg.qr(features - features.mean(axis=1, keepdims=True)).Q
    distances = normal_scores(np.abs(x - np.median(x, axis=1, keepdims=True)))
    gains = np.zeros((size, size))  # in log likelihood a draw, by (predictor, predicted)
    for response in (x, distances):
        explained = ((standardise(response) @ bases) ** 2).sum(axis=2) / n
        gains = np.maximum(gains, -np.log(1 - explained + _SIGNIFICANT / n) / 2)
    np.fill_diagonal(gains, 0)
    placed, order = np.zeros(size, bool), []
    for _ in range(size):
        tie = gains[placed].max(axis=0, initial=0)
        merit = _TIE * tie + gains[:, ~placed].sum(axis=1) - _TOLD * gains[~placed].max(axis=0)
        order.append(np.where(placed, -np.inf, merit).argmax())
        placed[order[-1]] = True
    return np.array(order)


def _features(u: Array) -> Array:
    """(kind · coordinate, point), with a last row of ones."""
    features = hyperbolas(u, _KNOTS)
    return np.vstack([features[:-1], u**2, features[-1]])


def _select(y: Array, terms: Array, gram: Array, allowed: Array) -> tuple[list[int], Array]:
    """Forward selection among the ``allowed`` terms, and the residual that it leaves."""
    chosen: list[int] = []
    residual = y - y.mean()
    products, overlaps = terms @ residual, np.empty((0, len(terms)))
    while len(chosen) < _MOST_TERMS:
        norms = np.diag(gram) - (overlaps**2).sum(axis=0)
        best = int(np.where(allowed & (norms > 1e-9 * len(y)), products**2 / norms, 0).argmax())
        known = np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen, best])
        new = terms[best] - known @ terms[chosen]
        # White's (1980) statistic, which neither an outlier nor unequal variances can inflate.
        evidence = (new @ residual) ** 2 / np.sum((new * residual) ** 2)
        if not (allowed[best] and evidence > _SIGNIFICANT):
            break
        chosen.append(best)
        overlap = (gram[best] - overlaps[:, best] @ overlaps) / np.sqrt(norms[best])
        residual = residual - new * products[best] / norms[best]
        products = products - overlap * products[best] / np.sqrt(norms[best])
        overlaps = np.vstack([overlaps, overlap])
    return chosen, residual


def _location_and_scale(y: Array, for_location: Array, for_scale: Array) -> tuple[Array, Array]:
    """Weighted least squares, in turn with Fisher scoring of a Laplace scale, which is robust."""
    projection, log_scale = np.linalg.pinv(for_scale.T), np.zeros(len(for_scale))
    for refit in range(_REFITS):
        weights = np.exp(-log_scale @ for_scale)
        location = np.linalg.lstsq((for_location * weights).T, y * weights)[0]
        sizes = np.abs(y - location @ for_location) * weights
        step = sizes / sizes.mean() - 1 if refit else np.log(sizes / sizes.mean() + 0.01)
        log_scale += projection @ step
        log_scale[-1] += np.log(sizes.mean())
    return location, log_scale


def _layer(coefficients: Array, moved: Array) -> Regression:
    """The layer of these rows, with the features only of the rows that they depend on."""
    rows = coefficients[:, moved].reshape(2 * len(moved), -1)
    used = rows[:, :-1].reshape(-1, coefficients.shape[1]).any(axis=0)
    kept = np.append(np.tile(used, _KINDS), True)
    return Regression(rows[:, kept], 0.0, np.flatnonzero(used), moved)
