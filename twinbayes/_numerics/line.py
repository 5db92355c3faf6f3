"""A density on an interval, normalised by adaptive quadrature."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from twinbayes._numerics import panels
from twinbayes._numerics.axis import Axis, Place
from twinbayes.values import Array, Estimate

USEFUL_ERROR = 1e-3  # in the log evidence or a CDF: well below what 100,000 draws can resolve


@dataclass(frozen=True, eq=False)
class Posterior:
    """A density known up to its integral, with the methods of a frozen SciPy distribution.

    ``log_joint`` is the log of prior times likelihood; ``error`` is that of its log integral.
    """

    axis: Axis
    log_joint: Callable[[Place], Array] = field(repr=False)
    integral: panels.PanelIntegral = field(repr=False)
    error: float

    def log_evidence(self) -> Estimate:
        """The log of the integral, with its error."""
        reliable = self.error < USEFUL_ERROR
        doubt = (
            f"The quadrature's error stayed at {self.error:.2g}. The density is too rough or "
            "improper, or has mass where float64 cannot follow it. If it is written as log(pdf), "
            "it can underflow: write the log density directly."
        )
        warnings = () if reliable else (doubt,)
        method = "adaptive quadrature"
        return Estimate(self.integral.log_value, self.error, method, reliable, warnings)

    def log_integrand(self, u: Array) -> Array:
        """What ``integral`` integrates: the log joint density of the axis's coordinate."""
        return _on_line(self.axis, self.log_joint, u)

    def log_expectation(self, log_g: Callable[[Place], Array]) -> float:
        """log E[g], for a g that is nowhere negative; ∞ if the integral diverges."""
        moment = _integrate(
            self.axis, lambda at: self.log_joint(at) + log_g(at), self.integral.edges
        )
        if _left_out(moment) > 1e-6:
            return np.inf
        return moment.log_value - self.integral.log_value

    def mean(self) -> float:
        # About the median and from the weights, so that a large log integral costs no digits.
        median = float(self.ppf(0.5))
        return median + self._moment(median, 1)

    def std(self) -> float:
        mean = self.mean()
        return float(np.sqrt(self._moment(mean, 2))) if np.isfinite(mean) else np.inf

    def cdf(self, x: ArrayLike) -> Array:
        return self.integral.cdf(self.axis.coordinate(np.asarray(x, dtype=float)))

    def ppf(self, q: ArrayLike) -> Array:
        q = np.asarray(q, dtype=float)
        inside = self.axis.place(self.integral.ppf(q)).x
        return np.select([(q > 0) & (q < 1), q == 0, q == 1], [inside, *self.axis], np.nan)

    def logpdf(self, x: ArrayLike) -> Array:
        x = np.asarray(x, dtype=float)
        with np.errstate(all="ignore"):
            gaps = np.log(x - self.axis.lower), np.log(self.axis.upper - x)
            value = self.log_joint(Place(x, *gaps, np.zeros(x.shape))) - self.integral.log_value
        return np.where(np.isnan(value) | np.isnan(gaps).any(0), -np.inf, value)

    def pdf(self, x: ArrayLike) -> Array:
        return np.exp(self.logpdf(x))

    def mode(self) -> float | None:
        """Where the density is highest. None if it is flat there, or as high somewhere else."""
        ends, last = np.array(self.axis), self.axis.last_floats()
        grid = np.unique(np.clip(self.axis.place(self.integral.nodes).x, *last))
        values = self.logpdf(grid)
        with np.errstate(invalid="ignore"):
            poles = ends[self.logpdf(last) > self.logpdf(ends + 8 * (last - ends)) + 1e-3]
        if poles.size:
            return float(poles[0]) if poles.size == 1 else None
        spread = float(np.diff(self.ppf([0.25, 0.75]))[0])
        best = _single_maximum(self.logpdf, grid, values, spread)
        at_end = ends[np.abs(ends - (np.nan if best is None else best)) < 1e-7 * spread]
        return float(at_end[0]) if at_end.size else best

    def _moment(self, centre: float, power: int) -> float:
        def log_term(at: Place) -> Array:
            return self.log_joint(at) + power * np.log(np.abs(at.x - centre))

        edges = np.append(self.integral.edges, self.axis.coordinate(np.asarray(centre)))
        term = _integrate(self.axis, log_term, edges[np.isfinite(edges)])
        if _left_out(term) > 1e-6:
            return np.inf
        sign = (term.weights * np.sign(self.axis.place(term.nodes).x - centre) ** power).sum()
        return float(sign * np.exp(term.log_value - self.integral.log_value))


def normalise(
    log_density: Callable[[Array], Array], support: tuple[float, float], knots: ArrayLike = ()
) -> Posterior:
    """A density with its integral. ``knots`` are points near peaks too narrow to be found."""
    axis = Axis(*support)
    edges = axis.edges(np.asarray(knots, dtype=float))
    return posterior(axis, log_density, lambda at: np.zeros(np.shape(at.x)), edges)


def posterior(
    axis: Axis,
    log_density: Callable[[Array], Array],
    log_likelihood: Callable[[Place], Array],
    edges: Array,
) -> Posterior:
    """Integrate twice, with the tails beyond float64 fitted differently, to see if they matter."""
    log_prior, other_tails = (axis.continued(log_density, stride) for stride in (8, 32))

    def log_joint(at: Place) -> Array:
        return log_prior(at) + log_likelihood(at)

    integral = _integrate(axis, log_joint, edges)
    again = _integrate(axis, lambda at: other_tails(at) + log_likelihood(at), integral.edges)
    error = integral.error + _left_out(integral) + abs(again.log_value - integral.log_value)
    return Posterior(axis, log_joint, integral, error if error < np.inf else np.inf)


def _single_maximum(
    log_density: Callable[[Array], Array], grid: Array, values: Array, spread: float
) -> float | None:
    """Polish the best points of a sorted grid. None if the highest ties with a distant one."""
    padded = np.pad(values, 1, constant_values=-np.inf)
    peaks = np.flatnonzero(values >= np.maximum(padded[:-2], padded[2:]))
    points = [grid]
    for peak in peaks[np.argsort(-values[peaks])[:4]]:
        with np.errstate(all="ignore"):
            found = optimize.minimize_scalar(
                lambda step, start=grid[peak]: -float(log_density(start + step)),
                bounds=grid[[max(peak - 1, 0), min(peak + 1, grid.size - 1)]] - grid[peak],
                options={"xatol": 1e-10 * spread},
            )
        points.append(np.array([grid[peak] + found.x]))
    x = np.concatenate(points)
    log_densities = log_density(x)
    ties = x[log_densities >= log_densities.max() - 1e-9]
    return None if np.ptp(ties) > 0.1 * spread else float(x[log_densities.argmax()])


def _integrate(axis: Axis, log_f: Callable[[Place], Array], edges: Array) -> panels.PanelIntegral:
    return panels.integrate(partial(_on_line, axis, log_f), edges)


def _on_line(axis: Axis, log_f: Callable[[Place], Array], u: Array) -> Array:
    place = axis.place(u)
    return log_f(place) + place.log_jacobian


def _left_out(integral: panels.PanelIntegral) -> float:
    """A generous guess at the share of the integral that lies beyond its first and last edge."""
    if integral.log_value == -np.inf:
        return 0.0
    at_ends = np.exp(integral.log_values[[0, -1], [0, -1]] - integral.log_value)
    return float(at_ends @ np.abs(integral.edges[[0, -1]]))
