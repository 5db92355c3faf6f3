"""The posterior of two hyperparameters, by adaptive quadrature over the whole of their ranges.

1. Each range starts as the cells on which its own prior was integrated, so no corner, jump or spike
   of a prior lies inside a cell.
2. The joint density is scanned at the cells' corners. A cell is halved if a peak or a ridge may
   hide in it. Every local maximum is treated alike, so any number of modes is found.
3. The cells that hold mass get a product Gauss–Legendre rule, and are halved until the last terms
   of their Legendre series are negligible. Those terms are the stated error.

That rule has too many nodes to average every group's distribution over. ``Plane.rule`` condenses
it into a Gaussian rule for the posterior itself (Golub and Welsch 1969).
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from twinbayes._numerics import line
from twinbayes._numerics.axis import Axis, Place
from twinbayes.values import Array, Estimate, Prior

type Pairwise = Callable[[Array, Array], Array]
"""A function of the two coordinates, which are logs or logits and broadcast against each other."""

_NODES, _WEIGHTS = legendre.leggauss(8)
_TO_SERIES = legendre.legvander(_NODES, 7) * (np.arange(8) + 0.5)  # from weighted values
_EPSILON = float(np.finfo(float).eps)
_TOLERANCE = 1e-8  # of one cell's last terms, as a share of the integral
_CDF_TOLERANCE = 1e-6  # what condensing the rule may cost a CDF
_SEARCH_DEPTH = 60.0  # nats below the top; no cell is wide enough to hold mass at that density
_MOST_CELLS, _MOST_CONDENSED_NODES = 256, 128  # along one coordinate; they bound time and memory
_NUMBERS_AT_A_TIME = 2**15


class CondensedRule(NamedTuple):
    """Pairs of coordinates with their posterior weights, and the error of an average over them."""

    first: Array
    second: Array
    weights: Array
    error: float = 0.0


@dataclass(frozen=True, eq=False)
class Plane:
    """Both priors have a finite lower end. One may be improper, if the posterior is not."""

    priors: tuple[Prior, Prior]
    log_likelihood: Pairwise = field(repr=False)

    @cached_property
    def axes(self) -> list[Axis]:
        return [Axis(*(prior.support or (0, np.inf))) for prior in self.priors]

    def log_evidence(self) -> Estimate:
        """The log of the integral, with its error."""
        fit = self._fit
        # As for one parameter: a generous guess at the mass beyond the ends of float64's range.
        beyond = sum(
            fit.masses(k)[[0, -1]] @ (cells[[0, -1], [0, 1]] == edges[[0, -1]])
            for k, (cells, edges) in enumerate(zip(fit.cells, self._edges, strict=True))
        )
        error = float(fit.errors(0).sum() + fit.errors(1).sum() + fit.rounding + beyond)
        reliable = error < line.USEFUL_ERROR
        doubt = (
            f"The quadrature's error stayed at {error:.2g}. A prior is too rough, or its tail too "
            "heavy; try a smooth prior with less mass at the extremes."
        )
        warnings = () if reliable else (doubt,)
        return Estimate(fit.log_integral, error, "adaptive quadrature", reliable, warnings)

    def marginal(self, k: int) -> line.Posterior:
        """Of the first hyperparameter or the second, followed to the ends of its range.

        Its log likelihood is a polynomial on each cell that holds mass. In the tails, where only a
        high moment can look, it is straight between nodes, as that of a power law is.
        """
        cells, edges = self._fit.cells[k], np.union1d(self._edges[k], self._fit.cells[k])
        u = np.union1d(edges, _nodes(np.column_stack([edges[:-1], edges[1:]])))
        u = np.union1d(u, self._fit.nodes(k))
        table = _table(self._oriented(k), u, self._fit.nodes(1 - k))
        values = special.logsumexp(table + self._log_prior_weights(1 - k), axis=1)
        values = np.maximum(values, -1e300)
        series = values[np.searchsorted(u, self._fit.nodes(k))].reshape(len(cells), -1)
        offsets = series[:, 0]  # so that the polynomials need not carry the large digits
        series = ((series - offsets[:, None]) * _WEIGHTS) @ _TO_SERIES

        def log_likelihood(place: Place) -> Array:
            at = place.log_above_lower - np.nan_to_num(place.log_below_upper, posinf=0)
            cell = np.maximum(np.searchsorted(cells[:, 0], at, side="right") - 1, 0)
            along = 2 * (at - cells[cell, 0]) / (cells[cell, 1] - cells[cell, 0]) - 1
            inside = legendre.legval(along, series.T[:, cell], tensor=False) + offsets[cell]
            return np.where(np.abs(along) <= 1, inside, np.interp(at, u, values))

        return line.posterior(self.axes[k], self.priors[k].log_density, log_likelihood, edges)

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Independent draws of the coordinates, by rejection under a constant in each cell."""
        fit = self._fit
        values = fit.log_values.reshape(len(fit.cells[0]), _NODES.size, -1, _NODES.size)
        top = values.max((1, 3))
        # The nodes reach to 2% of a cell from its edges, and the margin is several times that.
        with np.errstate(invalid="ignore"):
            bounds = top + 0.05 + 0.2 * np.fmin(top - values.min((1, 3)), 20)
        areas = np.diff(fit.cells[0]) * np.diff(fit.cells[1]).T
        chances, kept = special.softmax(bounds + np.log(areas)).ravel(), np.empty((2, 0))
        while kept.shape[1] < size:
            chosen = np.unravel_index(rng.choice(chances.size, 2 * size, p=chances), bounds.shape)
            u = np.array([rng.uniform(*x[i].T) for x, i in zip(fit.cells, chosen, strict=True)])
            with np.errstate(all="ignore"):
                accepted = self._log_joint(*u) + rng.exponential(size=2 * size) > bounds[chosen]
            kept = np.hstack([kept, u[:, accepted]])
        return kept[0, :size], kept[1, :size]

    def rule(self, probes: Callable[[CondensedRule], Array]) -> CondensedRule:
        """The smallest rule whose ``probes``, such as some CDFs, stay put if its nodes double."""
        sizes, changes = [8, 8], [np.inf, np.inf]
        rule = self.condensed(*sizes)
        found = probes(rule)
        for k in (1, 0):
            while changes[k] > _CDF_TOLERANCE and sizes[k] < _MOST_CONDENSED_NODES:
                sizes[k] *= 2
                finer = self.condensed(*sizes)
                again = probes(finer)
                changes[k] = float(np.abs(again - found).max())
                if changes[k] > _CDF_TOLERANCE:
                    rule, found = finer, again
                else:
                    sizes[k] //= 2
        return rule._replace(error=sum(changes))

    def condensed(self, first_size: int, second_size: int) -> CondensedRule:
        """A Gaussian rule for the second coordinate, and at each of its nodes one for the first."""
        fit = self._fit
        (second,), (outer,) = _gaussian_rules(fit.nodes(1), fit.weights.sum(0)[None], second_size)
        table = _table(self._oriented(1), second, fit.nodes(0)) + self._log_prior_weights(0)
        first, inner = _gaussian_rules(fit.nodes(0), special.softmax(table, axis=1), first_size)
        weights = outer[:, None] * inner
        rows, columns = np.nonzero(weights > _EPSILON)
        return CondensedRule(first[rows, columns], second[rows], weights[rows, columns])

    @cached_property
    def _alone(self) -> list[line.Posterior]:
        pairs = zip(self.priors, self.axes, strict=True)
        return [line.normalise(prior.log_density, axis, prior.knots) for prior, axis in pairs]

    @property
    def _edges(self) -> list[Array]:
        return [prior.integral.edges for prior in self._alone]

    @cached_property
    def _fit(self) -> "_ProductRule":
        cells = _cells_with_mass(self._log_joint, self._edges)
        before = np.inf
        while True:
            fit = _ProductRule(cells, _table(self._log_joint, *map(_nodes, cells)))
            errors = fit.errors(0), fit.errors(1)
            rough = [(x > max(_TOLERANCE, fit.rounding)) & (x.size < _MOST_CELLS) for x in errors]
            error = sum(map(np.sum, errors))
            # Halving divides a small error by 64, unless it is only the likelihood's rounding.
            if not any(map(np.any, rough)) or before / 2 < error < line.USEFUL_ERROR:
                return fit
            cells, before = list(map(_halved, cells, rough)), error

    def _log_joint(self, first: Array, second: Array) -> Array:
        of_priors = self._alone[0].log_integrand(first) + self._alone[1].log_integrand(second)
        return self.log_likelihood(first, second) + of_priors

    def _oriented(self, k: int) -> Pairwise:
        """The log likelihood, with this coordinate as its first argument."""
        return (lambda a, b: self.log_likelihood(b, a)) if k else self.log_likelihood

    def _log_prior_weights(self, k: int) -> Array:
        with np.errstate(all="ignore"):
            log_prior = self._alone[k].log_integrand(self._fit.nodes(k))
        return _finite_or_impossible(log_prior) + _log_widths(self._fit.cells[k])


@dataclass(frozen=True, eq=False)
class _ProductRule:
    """Each coordinate's cells, as rows of two ends; and the log density at each pair of nodes."""

    cells: list[Array]
    log_values: Array

    def nodes(self, k: int) -> Array:
        return _nodes(self.cells[k])

    @cached_property
    def log_integral(self) -> float:
        return float(special.logsumexp(self._log_terms))

    @cached_property
    def weights(self) -> Array:
        return np.exp(self._log_terms - self.log_integral)

    @property
    def rounding(self) -> float:
        """Of the log density, which is a sum of a few terms of this size or more."""
        return 16 * _EPSILON * abs(self.log_integral)

    def masses(self, k: int) -> Array:
        return self.weights.sum(1 - k).reshape(-1, _NODES.size).sum(1)

    def errors(self, k: int) -> Array:
        """For each cell of one coordinate, summed over the other."""
        weights = np.moveaxis(self.weights, k, -1).reshape(-1, len(self.cells[k]), _NODES.size)
        return np.abs(weights @ _TO_SERIES[:, -2:]).sum((0, 2))

    @property
    def _log_terms(self) -> Array:
        return self.log_values + _log_widths(self.cells[0])[:, None] + _log_widths(self.cells[1])


def _cells_with_mass(log_joint: Pairwise, edges: list[Array]) -> list[Array]:
    """Halve the cells in which mass may hide from their corners, and then drop the empty ones."""
    while True:
        values = _table(log_joint, *edges)
        floor, suspect = values.max() - _SEARCH_DEPTH, [np.zeros(u.size, bool) for u in edges]
        for k, table in enumerate([values, values.T]):
            across = _hidden_rise(table, edges[k])
            ridge = (table + across).max(0)
            along = _hidden_rise(ridge[:, None], edges[1 - k])[:, 0]
            suspect[k] |= ((across > 1) & (table + across + along > floor)).any(1)
            suspect[1 - k] |= (along > 1) & (ridge + along > floor)
        finer = [
            np.union1d(u, (u[:-1] + u[1:])[beside[:-1] | beside[1:]] / 2)
            for u, beside in zip(edges, suspect, strict=True)
        ]
        if sum(map(len, finer)) == sum(map(len, edges)) or max(map(len, edges)) > 8 * _MOST_CELLS:
            break
        edges = finer
    highest = np.maximum(values[:-1], values[1:])
    highest = np.maximum(highest[:, :-1], highest[:, 1:])
    masses = special.softmax(highest + np.log(np.outer(*map(np.diff, edges))))
    return [
        np.column_stack([u[:-1], u[1:]])[masses.sum(1 - k) > _EPSILON] for k, u in enumerate(edges)
    ]


def _hidden_rise(values: Array, u: Array) -> Array:
    """How far each column may rise beside its local maxima: no further than its chords lead.

    That is a bound wherever the log density is concave, as it is near a peak.
    """
    widths = np.diff(u)[:, None]
    with np.errstate(all="ignore"):
        slopes = np.diff(values, axis=0) / widths
        before, after = slopes[:-1], -slopes[1:]
        rise = np.fmax(before * widths[1:], after * widths[:-1])
        real = (before >= 0) & (after >= 0) & (rise < np.inf) & (rise > 1e-12 * abs(values[1:-1]))
    return np.pad(np.where(real, rise, 0), ((1, 1), (0, 0)))


def _gaussian_rules(u: Array, weights: Array, size: int) -> tuple[Array, Array]:
    """For each row of ``weights`` on the points u, the rule of so many nodes, by Lanczos' method.

    It is exact for polynomials in an arsinh of u, which draws a long tail in toward the bulk.
    """
    centre = (weights @ u)[:, None]
    width = (weights * np.abs(u - centre)).sum(1, keepdims=True) + np.spacing(np.abs(centre))
    t = np.arcsinh((u - centre) / width)
    basis, jacobi = np.zeros((len(t), size, u.size)), np.zeros((len(t), size, size))
    vector = np.sqrt(weights)
    for j in range(size):
        basis[:, j], vector = vector, t * vector
        jacobi[:, j, j] = (basis[:, j] * vector).sum(1)
        for _ in range(2):  # once is not enough to keep the basis orthogonal in floating point
            done = basis[:, : j + 1]
            vector = vector - ((done @ vector[..., None]).mT @ done)[:, 0]
        length = np.linalg.norm(vector, axis=1)
        length[length < 1e-12] = 0  # the weights lie on fewer points than the rule has nodes
        jacobi[:, j + 1 : j + 2, j] = length[:, None]
        vector = vector / np.where(length, length, np.inf)[:, None]
    nodes, vectors = np.linalg.eigh(jacobi)
    return centre + width * np.sinh(nodes), vectors[:, 0] ** 2


def _table(function: Pairwise, rows: Array, columns: Array) -> Array:
    blocks = np.array_split(
        rows, min(1 + rows.size * columns.size // _NUMBERS_AT_A_TIME, rows.size)
    )
    with np.errstate(all="ignore"):
        return _finite_or_impossible(np.vstack([function(x[:, None], columns) for x in blocks]))


def _finite_or_impossible(log_values: Array) -> Array:
    return np.where(log_values < np.inf, log_values, -np.inf)


def _nodes(cells: Array) -> Array:
    return (cells[:, :1] + np.diff(cells) * (_NODES + 1) / 2).ravel()


def _log_widths(cells: Array) -> Array:
    return np.log(np.diff(cells) * _WEIGHTS / 2).ravel()


def _halved(cells: Array, which: Array) -> Array:
    middles = cells[which].mean(1)
    return np.column_stack([np.sort(np.append(ends, middles)) for ends in cells.T])
