"""The exact marginal of every element of a Wishart matrix.

With ρ the correlation in the scale V, W[i, j] / √(V[i, i] V[j, j]) = (1 + ρ) G₁ − (1 − ρ) G₂ for
independent Gamma(ν/2) variables. On the diagonal ρ = 1, which leaves a chi-square. Elsewhere it is
a variance-gamma variable. For a small ν its density, a Bessel function, is integrated element by
element. A large matrix has a large ν, and then one Fourier series serves all elements at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike
from scipy.optimize.elementwise import find_root
from scipy.special import gammainccinv, gammaincinv, gammaln, kve, ndtr

from twinbayes._numerics import panels
from twinbayes.analytic._distributions import beta_gamma, cornish_fisher
from twinbayes.values import Array

_DEBYE_FROM = 30.0  # ten terms of Debye's series hold 1e-13 from here on, and kve fails beyond
_FOURIER_FROM = 30.0  # the ν from which about a hundred terms of the series are enough
_NEGLIGIBLE = 1e-16


class _Element(NamedTuple):
    """One element's functions, or those of several along the last axis."""

    pdf: Callable[[Array], Array]
    cdf: Callable[[Array], Array]
    ppf: Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class WishartElements:
    """The elements of Wishart(nu, scale), with the methods of a frozen SciPy distribution."""

    nu: float
    scale: Array

    def mean(self) -> Array:
        return self.nu * self.scale

    def std(self) -> Array:
        return np.sqrt(self.nu) * np.hypot(self.scale, self._units)

    def pdf(self, x: ArrayLike) -> Array:
        return self._each("pdf", np.asarray(x) / self._units) / self._units

    def cdf(self, x: ArrayLike) -> Array:
        return self._each("cdf", np.asarray(x) / self._units)

    def ppf(self, q: ArrayLike) -> Array:
        q, _ = np.broadcast_arrays(q, self.scale)
        inside = (q > 0) & (q < 1)
        quantiles = self._each("ppf", np.where(inside, q, 0.5)) * self._units
        lowest = np.where(np.eye(len(self.scale)), 0, -np.inf)
        return np.select([inside, q == 0, q == 1], [quantiles, lowest, np.inf], np.nan)

    def _each(self, method: str, values: Array) -> Array:
        result, (i, j) = np.empty(values.shape), np.tril_indices(len(self.scale), -1)
        k, chi_square = np.arange(len(self.scale)), beta_gamma.gamma(self.nu / 2, scale=2)
        result[..., k, k] = getattr(chi_square, method)(values[..., k, k])
        if i.size:
            sides = np.stack([values[..., i, j], values[..., j, i]])
            symmetric = np.array_equal(*sides)
            found = getattr(self._off_diagonal, method)(sides[:1] if symmetric else sides)
            result[..., i, j], result[..., j, i] = found[0], found[-1]
        return result

    @cached_property
    def _units(self) -> Array:
        sizes = np.sqrt(np.diag(self.scale))
        return np.outer(sizes, sizes)

    @cached_property
    def _off_diagonal(self) -> _Element:
        nu, below = self.nu, np.tril_indices(len(self.scale), -1)
        rho = np.clip((self.scale / self._units)[below], -1 + 1e-15, 1 - 1e-15)
        if nu < _FOURIER_FROM:
            return _side_by_side([_by_quadrature(nu, one) for one in rho])
        if nu / 2 < cornish_fisher.NEARLY_NORMAL:
            return _by_fourier_series(nu, rho)
        third, fourth = 2 * nu * rho * (3 + rho**2), 6 * nu * (1 + 6 * rho**2 + rho**4)
        variance = nu * (1 + rho**2)
        return _nearly_normal((nu * rho, variance, third / variance**1.5, fourth / variance**2))


def _side_by_side(elements: list[_Element]) -> _Element:
    def each(functions: tuple[Callable[[Array], Array], ...], values: Array) -> Array:
        return np.stack([f(values[..., k]) for k, f in enumerate(functions)], axis=-1)

    return _Element(*(partial(each, functions) for functions in zip(*elements, strict=True)))


def _by_fourier_series(nu: float, rho: Array) -> _Element:
    """Invert the characteristic function by the midpoint rule (Davies 1973).

    The only errors are the mass beyond one period, and the terms left out.
    """
    shape, up, down = nu / 2, 1 + rho, 1 - rho
    low, high = gammaincinv(shape, _NEGLIGIBLE), gammainccinv(shape, _NEGLIGIBLE)
    lowest, highest, step = up * low - down * high, up * high - down * low, np.pi / (high - low)
    last = np.sqrt(np.expm1(-2 / shape * np.log(_NEGLIGIBLE)) / 2)  # as up² + down² ≥ 2
    t = step * np.arange(0.5, last / step + 1)[:, None]
    log_modulus = -shape / 2 * (np.log1p((up * t) ** 2) + np.log1p((down * t) ** 2))
    phase = shape * (np.arctan(up * t) - np.arctan(down * t)) - t * lowest
    terms = step / np.pi * np.exp(log_modulus + 1j * phase)
    integrated, everywhere = terms / t, np.arange(rho.size)

    def series(coefficients: Array, y: Array, which: Array) -> Array:
        angle = step * (np.clip(y, lowest[which], highest[which]) - lowest[which])
        turn, total = np.exp(-1j * angle), np.zeros(angle.shape, complex)
        for row in coefficients[::-1]:  # Horner's rule
            total *= turn
            total += row[which]
        return total * np.exp(-0.5j * angle)

    def cdf(y: Array, which: Array = everywhere) -> Array:
        inside = np.clip(0.5 - series(integrated, y, which).imag, 0, 1)
        return np.select([y <= lowest[which], y >= highest[which]], [0.0, 1.0], inside)

    def ppf(q: Array) -> Array:
        ends, more = (lowest, highest), (q, everywhere)
        return find_root(lambda y, q, which: cdf(y, which.astype(int)) - q, ends, args=more).x

    return _Element(lambda y: np.maximum(series(terms, y, everywhere).real, 0), cdf, ppf)


def _by_quadrature(nu: float, rho: Array) -> _Element:
    mean, variance = nu * rho, nu * (1 + rho**2)

    def log_kernel(y: Array) -> Array:
        bessel = _log_scaled_bessel((nu - 1) / 2, np.abs(y) / (1 - rho**2))
        return bessel - np.abs(y) / (1 + rho * np.sign(y))

    lowest, highest = (rho + np.array([-1, 1])) * gammainccinv(nu / 2, 1e-20)
    bulk = mean + np.sqrt(variance) * np.arange(-10, 11)
    edges = np.clip([lowest, 0, highest, *bulk], lowest, highest)
    integral = panels.integrate(lambda y: log_kernel(y) - log_kernel(mean), edges)
    log_norm = integral.log_value + log_kernel(mean)
    return _Element(lambda y: np.exp(log_kernel(y) - log_norm), integral.cdf, integral.ppf)


def _nearly_normal(moments: cornish_fisher.Moments) -> _Element:
    def cdf(y: Array) -> Array:
        return ndtr(cornish_fisher.normal_score(y, moments))

    step = 1e-3 * np.sqrt(moments[1])
    return _Element(
        lambda y: (cdf(y + step) - cdf(y - step)) / (2 * step),
        cdf,
        lambda q: cornish_fisher.quantile(q, moments),
    )


def _log_scaled_bessel(order: float, z: Array) -> Array:
    """log (z^order · e^z · K_order(z)), which is finite at z = 0."""
    radius = np.hypot(order, z)
    series = sum(term(order / radius) / (-radius) ** k for k, term in enumerate(_debye_terms()))
    with np.errstate(divide="ignore", invalid="ignore"):
        leading = order * np.log(order + radius) - order**2 / (radius + z)
        debye = leading + np.log(np.pi / (2 * radius)) / 2 + np.log(series)
        direct = order * np.log(z) + np.log(kve(order, z))
    at_zero = gammaln(order) + (order - 1) * np.log(2) + z  # kve overflows only where z < 1e-8
    return np.select([radius >= _DEBYE_FROM, np.isfinite(direct)], [debye, direct], at_zero)


@cache
def _debye_terms() -> list[Polynomial]:
    """Debye's polynomials U_k(p), each divided by p^k."""
    p, terms = Polynomial([0, 1]), [Polynomial([1])]
    for _ in range(9):
        last = terms[-1]
        terms.append(p**2 * (1 - p**2) * last.deriv() / 2 + ((1 - 5 * p**2) * last).integ() / 8)
    return [Polynomial(term.coef[k:]) for k, term in enumerate(terms)]
