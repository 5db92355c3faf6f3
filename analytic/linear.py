"""A linear regression apart from its coefficients' prior: what a reference under any one needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from twinbayes.analytic import gaussian_weights, ridge, rows
from twinbayes.values import Array, Estimate, InputError, Point, validate
from twinbayes.values.shrinkage import JEFFREYS


class Kernel(NamedTuple):
    """The likelihood as exp(log_constant − ‖design v − t response‖²/2), with v = w and t = 1.

    If the noise sd σ is unknown, v = w/σ and t = 1/σ, and the factor t^(2 shape − 1) exp(−rate t²)
    joins it, for the (shape, rate) in ``noise``. It includes the prior density of t.
    """

    log_constant: float
    design: Array
    response: Array
    noise: tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class LinearProblem:
    """``noise`` is the known sd, or the (shape, scale) of the variance's inverse gamma prior.

    Under ``JEFFREYS`` the variable is ``log_noise_variance``, which is flat, and ``noise_sd`` is
    derived from it.
    """

    data: rows.Rows
    noise: float | tuple[float, float]
    intercept: rows.Intercept
    names: tuple[str, ...] | None = None

    @property
    def noise_sd(self) -> float | None:
        """None if it is unknown."""
        return None if isinstance(self.noise, tuple) else self.noise

    @property
    def derived(self) -> tuple[str, ...]:
        """For ``Reference.derived``."""
        return ("noise_sd",) if self.noise == JEFFREYS else ()

    @cached_property
    def kernel(self) -> Kernel:
        """With the intercept integrated out."""
        design, target, n, constant = rows.likelihood(self.data, self.intercept, self.noise_sd)
        design, response, misfit = design[:-1], target[:-1], target[-1] ** 2 / 2
        constant -= n / 2 * np.log(2 * np.pi)
        if not isinstance(self.noise, tuple):
            sd = self.noise
            constant -= n * np.log(sd) + misfit / sd**2
            return Kernel(constant, design / sd, response / sd, None)
        shape, scale = self.noise
        constant += np.log(2) + (shape * np.log(scale) - special.gammaln(shape) if shape else 0)
        return Kernel(constant, design, response, (shape + n / 2, scale + misfit))

    @cached_property
    def given_w(self) -> rows.InterceptGivenW:
        """The intercept's conditional posterior; a point at 0 if there is no intercept."""
        found = rows.intercept_given_w(self.data, self.intercept, self.noise_sd)
        return found or rows.InterceptGivenW(0.0, np.zeros(self.data.columns), 0.0)

    @property
    def has_intercept(self) -> bool:
        """A flat one that has seen no data is left out."""
        return self.given_w.sd > 0

    def intercept_at(self, w: Array, noise_sd: Any = 0.0, z: Any = 0.0) -> Array:
        """The intercept that lies z conditional sds from its conditional mean."""
        offset, slope, sd = self.given_w
        return np.asarray(offset - w @ slope + sd * noise_sd * z)

    def point(self, w: Array, noise_sd: Any, z: Any = 0.0) -> Point:
        """The variables that this problem has, with the intercept as ``intercept_at`` gives it."""
        intercept = {"intercept": self.intercept_at(w, noise_sd, z)} if self.has_intercept else {}
        return ({"w": w} if self.data.columns else {}) | intercept | self._noise_at(noise_sd)

    def coefficients(self, point: Point) -> tuple[Array, Array]:
        """w, and the unit of its prior: the noise sd if that is unknown, and else 1."""
        if self.noise == JEFFREYS:
            unit = np.exp(np.asarray(point["log_noise_variance"], dtype=float) / 2)
        else:
            unit = np.ones(()) if self.noise_sd else np.asarray(point["noise_sd"], dtype=float)
        w = np.asarray(point["w"], dtype=float) if self.data.columns else np.zeros(0)
        return w, np.where(unit > 0, unit, np.nan)

    def log_joint(self, point: Point, log_prior: Array) -> Array:
        """The log density of y and of all the variables, given that of w under its prior."""
        (w, unit), (constant, design, response, noise) = self.coefficients(point), self.kernel
        value = constant + log_prior - np.square(w @ design.T - response).sum(-1) / (2 * unit**2)
        if noise is not None:
            # With the Jacobian from t = 1/σ to σ, or to log σ².
            jacobian = -np.log(2 * unit) if self.noise == JEFFREYS else -2 * np.log(unit)
            value += (1 - 2 * noise[0]) * np.log(unit) - noise[1] / unit**2 + jacobian
        value = value + self.log_intercept({"w": w, **point}, self.noise_sd or unit)
        return np.where(np.isnan(value), -np.inf, value)

    @property
    def mode_power(self) -> float:
        """The power of t = 1/σ in the joint density, which has a 1/σ for each coefficient too."""
        shape, _ = self.kernel.noise or (0, 0)
        return 2 * shape + (self.noise != JEFFREYS) + self.data.columns + self.has_intercept

    def log_intercept(self, point: Point, noise_sd: Any) -> Any:
        """The intercept's conditional log density; 0 if there is none."""
        if not self.has_intercept:
            return 0.0
        mean = self.intercept_at(np.asarray(point["w"]))
        return stats.norm.logpdf(point["intercept"], mean, self.given_w.sd * noise_sd)

    def evidence(self, log_integral: float, se: float = 0.0, **details: Any) -> Estimate:
        """The log evidence, from the log integral of prior times kernel without its constant."""
        if not self.data.n:
            return Estimate(0.0, data=self.data.fingerprint, **details)
        improper = ("intercept",) * (self.intercept == "flat")
        improper += ("log_noise_variance",) * (self.noise == JEFFREYS)
        value = float(self.kernel.log_constant + log_integral)
        return Estimate(value, float(se), improper=improper, data=self.data.fingerprint, **details)

    def mle(self) -> Point | None:
        """Least squares. None if the columns are dependent, or fit y exactly while σ is unknown."""
        found = ridge.mle(self._layout, self.data)
        return found and {**found, **self._noise_at(found.get("noise_sd"))}

    def new_rows(self, X: Any) -> Array:
        """A user's rows to predict at, checked."""
        if self._layout.flat and not self.data.n:
            raise InputError("A flat intercept cannot predict without data; give it a (mean, sd).")
        matrix = validate.finite("X", X, 2)
        self._layout.require_columns(matrix.shape[1], getattr(X, "columns", None))
        return matrix

    def _noise_at(self, sd: Any) -> dict[str, Array]:
        if self.noise == JEFFREYS:
            return {"noise_sd": np.asarray(sd), "log_noise_variance": np.asarray(2 * np.log(sd))}
        return {} if self.noise_sd else {"noise_sd": np.asarray(sd)}

    @property
    def _layout(self) -> gaussian_weights.Gaussian:
        """Ridge's record of the same variables. Nothing here reads its means or sds."""
        ones = np.ones(self.data.columns)
        layout = gaussian_weights.independent(ones, ones, self.noise, self.intercept)
        return layout._replace(names=self.names)
