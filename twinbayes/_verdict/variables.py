"""One variable's draws, flattened into columns and set beside its exact marginal."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from twinbayes._verdict import chains
from twinbayes.values import Array, InputError, Marginal

type Labels = Mapping[str, Sequence[str]]

ERRORS_IN_A_BOUND = 5  # a normal error exceeds this many once in two million
_LEAST_DRAWS = 8
_ROUNDED_MASS = 2e-3  # more than this on one float64 would show in a test of 4,000 draws
_ROUNDING_NOISE = 1000 * np.finfo(float).eps  # what a long sum can gather, relative to its terms
# A Deterministic of more numbers than this is thinned, though not below the count of draws.
_MOST_NUMBERS, _LEAST_KEPT_DRAWS = 5_000_000, 1000


@dataclass(frozen=True, eq=False)
class Variable:
    """``values`` has shape (chain, draw, *shape). Every result here has one column an element.

    Attributes
    ----------
    labels, coords
        Names that a case gives to elements or states, and the draws' own along each axis.
    derived
        Whether it is a function of the other variables, as a Deterministic is.
    magnitude
        The size of the numbers that a derived variable was computed from.
    repeat_chance
        That two draws are copies made by resampling.
    cdf_error
        The reference's. A step in its CDF that is within this noise is not one of the posterior.
    """

    name: str
    values: Array
    marginal: Marginal | None = None
    labels: Sequence[str] = ()
    coords: Sequence[Sequence[object]] = ()
    derived: bool = False
    magnitude: float = 0.0
    repeat_chance: float = 0.0
    cdf_error: float = 0.0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[2:]

    @cached_property
    def columns(self) -> Array:
        return self.values.reshape(*self.values.shape[:2], -1)

    @property
    def count(self) -> int:
        return int(np.prod(self.values.shape[:2]))

    @property
    def precision(self) -> np.dtype[np.floating]:
        return self.values.dtype if self.values.dtype.kind == "f" else np.dtype(float)

    @property
    def discrete(self) -> bool:
        if self.marginal is None:
            return self.values.dtype.kind != "f"
        return hasattr(self.marginal, "pmf")

    @cached_property
    def may_repeat(self) -> bool:
        """Whether exact draws can tie, so that a constant chain can be right."""
        return self.discrete or np.size(getattr(self.marginal, "atoms", ())) > 0

    @cached_property
    def names(self) -> list[str]:
        if not self.shape:
            return [self.name]
        coords = self.coords or [range(size) for size in self.shape]
        axes = [self.labels if len(self.labels) == len(axis) else axis for axis in coords]
        return [f"{self.name}[{', '.join(map(str, index))}]" for index in product(*axes)]

    def state_name(self, column: int, state: int) -> str:
        named = not self.shape and 0 <= state < len(self.labels)
        return f"{self.names[column]} = {self.labels[state] if named else state}"

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The reference's means and sds; NaN without one."""
        if self.marginal is None:
            return self.flat(np.nan), self.flat(np.nan)
        return self.flat(self.marginal.mean()), self.flat(self.marginal.std())

    @property
    def fixed(self) -> Array:
        """The elements that have no posterior spread at all."""
        return self.moments[1] == 0

    @cached_property
    def judged(self) -> Array:
        """The elements whose distribution can be tested.

        A derived one cannot if it is sometimes undefined, or varies only by rounding, as the sum of
        a zero-sum vector does: each sampler rounds in its own way.
        """
        testable = ~self.fixed & (self.rounded_mass == 0)
        if not self.derived:
            return testable
        mean, sd = self.moments
        varies = sd > _ROUNDING_NOISE * np.fmax(self.magnitude, np.abs(mean))
        return testable & varies & np.isfinite(self.columns).all(axis=(0, 1))

    @cached_property
    def ess(self) -> Array:
        if_constant = np.where(self.may_repeat | self.fixed, self.count, len(self.values))
        return self.ess_of(self.columns, if_constant, "bulk")

    def ess_of(self, series: Array, if_constant: Array | float, method: str = "mean") -> Array:
        """The effective size of series made from these draws, allowing for resampled copies."""
        sizes = chains.ess(series, np.nan, method)
        return np.where(np.isnan(sizes), if_constant, sizes / (1 + sizes * self.repeat_chance))

    @cached_property
    def r_hat(self) -> Array:
        return chains.r_hat(self.columns)

    @cached_property
    def rounded_mass(self) -> Array:
        """Probability that rounds to one number, where that is enough to matter."""
        if self.marginal is None or self.may_repeat:
            return np.zeros(len(self.names))
        levels = np.reshape([_ROUNDED_MASS, 0.5, 1 - _ROUNDED_MASS], (3,) + (1,) * len(self.shape))
        kind = np.finfo(self.precision)
        at = np.clip(np.nan_to_num(self.marginal.ppf(levels)), kind.min, kind.max).astype(float)
        step = rounding_step(np.nextafter(at.astype(self.precision), 0))
        mass = np.max(self.marginal.cdf(at + step) - self.marginal.cdf(at - step), axis=0)
        matters = self.flat(mass) > _ROUNDED_MASS + ERRORS_IN_A_BOUND * self.cdf_error
        return np.where(matters & ~self.fixed, self.flat(mass), 0)

    def quantiles(self, levels: ArrayLike) -> Array:
        """The reference's, with a row for each level."""
        marginal: Any = self.marginal
        found = marginal.ppf(np.reshape(levels, (-1,) + (1,) * len(self.shape)))
        return np.reshape(found, (len(found), -1))

    def flat(self, per_element: Array | float) -> Array:
        return np.broadcast_to(per_element, self.shape).reshape(-1)


def rounding_step(values: Array) -> Array:
    """The distance to the next number of the values' own precision; near 0, to a normal one."""
    floats = values if values.dtype.kind == "f" else values.astype(float)
    return np.maximum(np.spacing(np.abs(floats)), np.finfo(floats.dtype).tiny).astype(float)


def variables_of(
    tree: xr.DataTree,
    marginals: Mapping[str, Marginal | None],
    labels: Labels,
    derived: Collection[str] = (),
    cdf_error: float = 0.0,
) -> list[Variable]:
    """Pair each marginal with its draws, or say why they do not fit. ``derived`` may be absent."""
    posterior = tree["posterior"].to_dataset()
    paired = [
        _paired(posterior, name, marginal, labels.get(name, ()))
        for name, marginal in marginals.items()
        if name in posterior or name not in derived
    ]
    variables = [replace(v, cdf_error=cdf_error) for v in paired if v.values.size]
    continuous = [v.columns for v in variables if v.name not in derived and not v.may_repeat]
    if not continuous:
        return [replace(v, derived=v.name in derived) for v in variables]
    rows = np.concatenate(continuous, axis=-1)
    repeats = chains.repeat_chance(rows)
    magnitude = float(np.median(np.abs(rows), axis=(0, 1)).max())
    return [
        replace(v, values=_thinned(v), derived=True, magnitude=magnitude, repeat_chance=repeats)
        if v.name in derived
        else replace(v, repeat_chance=repeats)
        for v in variables
    ]


def _paired(
    posterior: xr.Dataset, name: str, marginal: Marginal | None, labels: Sequence[str]
) -> Variable:
    if name not in posterior:
        have = ", ".join(map(str, posterior.data_vars)) or "nothing"
        by_bambi = posterior.attrs.get("modeling_interface") == "bambi"
        mend = "give the Bambi model too" if by_bambi else "give draws of every variable, by name"
        raise InputError(f"The draws hold {have}, but not {name}; {mend}.")
    values = posterior[name].values
    if values.dtype.kind not in "biuf":
        raise InputError(f"The draws of {name} are of type {values.dtype}; give numbers.")
    if marginal is not None:
        require_shape(name, values, np.shape(marginal.mean()))
    if values.ndim < 2 or values.shape[1] < _LEAST_DRAWS or not len(values):
        raise InputError(
            f"The draws of {name} have shape {values.shape}; give array[chain, draw, ...] "
            f"with at least {_LEAST_DRAWS} draws a chain."
        )
    indexes = (posterior.get_index(dim).to_flat_index() for dim in posterior[name].dims[2:])
    coords = [list(index.astype(str)) for index in indexes]
    # Labels that repeat would name two elements alike.
    axes = [axis if len(set(axis)) == len(axis) else range(len(axis)) for axis in coords]
    return Variable(name, values, marginal, labels, axes)


def require_shape(name: str, values: Array, shape: tuple[int, ...]) -> None:
    """Refuse draws that are not of a variable with this shape."""
    if values.shape[2:] != shape:
        wanted = ", ".join(["chain", "draw", *map(str, shape)])
        raise InputError(f"The draws of {name} have shape {values.shape}; give ({wanted}).")


def _thinned(variable: Variable) -> Array:
    most = min(variable.count // _LEAST_KEPT_DRAWS, variable.values.shape[1] // _LEAST_DRAWS)
    return variable.values[:, :: max(1, min(-(-variable.values.size // _MOST_NUMBERS), most))]
