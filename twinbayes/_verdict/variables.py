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
from twinbayes._verdict.rounding import Printing, float_step, printing_of
from twinbayes._verdict.scores import ERRORS_IN_A_BOUND, ROUGHEST_CDF
from twinbayes.values import Array, InputError, Marginal

type Labels = Mapping[str, Sequence[str]]

INTERVAL = (0.025, 0.975)
_LEAST_DRAWS = 8
_ROUNDED_MASS = 2e-3  # more than this on one float64 would show in a test of 4,000 draws
_COARSEST_STEP = 0.15  # of the interquartile range; rounding to it moves a quantile by 0.1 sd
# What arithmetic can gather, in units of the precision: on terms that are scaled by data and then
# cancel, and on the offset that they share.
_NOISE_PER_SPREAD, _NOISE_PER_OFFSET = 1000, 10
_TIE_MARGIN = 5  # at a peak of the density, ties are so much likelier than adjacent numbers
_COMPARED_COLUMNS = 8  # of each variable: enough to tell a copy from another draw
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
        Times the precision, the rounding error of a function of the free variables.
    printing
        The digits that the draws were rounded to, if they were.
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
    printing: Printing | None = None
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

    @property
    def axes(self) -> list[Sequence[object]]:
        """The labels along each axis."""
        coords = self.coords or [range(size) for size in self.shape]
        return [self.labels if len(self.labels) == len(axis) else axis for axis in coords]

    @cached_property
    def names(self) -> list[str]:
        if not self.shape:
            return [self.name]
        return [f"{self.name}[{', '.join(map(str, index))}]" for index in product(*self.axes)]

    def state_name(self, column: int, state: int) -> str:
        named = not self.shape and 0 <= state < len(self.labels)
        return f"{self.names[column]} = {self.labels[state] if named else state}"

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The reference's means and sds; NaN without one."""
        if self.marginal is None:
            return self.flat(np.nan), self.flat(np.nan)
        return self.flat(self.marginal.mean()), self.flat(self.marginal.std())

    @cached_property
    def interval(self) -> Array:
        """The reference's 95% interval, with a row for each end; NaN without one."""
        if self.marginal is None:
            return np.full((2, len(self.names)), np.nan)
        return self.quantiles(INTERVAL)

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
        testable = ~self.fixed & ~self.too_coarse
        if not self.derived:
            return testable
        mean, sd = self.moments
        noise = np.finfo(float).eps * np.fmax(self.magnitude, _NOISE_PER_OFFSET * np.abs(mean))
        return testable & (sd > noise) & np.isfinite(self.columns).all(axis=(0, 1))

    @cached_property
    def too_coarse(self) -> Array:
        """The elements whose posterior is too narrow for the precision of their draws."""
        coarse = self.rounded_mass > ROUGHEST_CDF
        if self.printing and self.marginal is not None and not self.may_repeat:
            lower, median, upper = self.quantiles([0.25, 0.5, 0.75])
            coarse |= (self.printing.step(median) > _COARSEST_STEP * (upper - lower)) & ~self.fixed
        return coarse

    def cell(self, values: Array) -> tuple[Array, Array]:
        """The CDF between these two ends is the probability that each draw stands for."""
        if self.discrete:
            return values - 1.0, values.astype(float)
        if self.printing:
            return self.printing.cell(values)
        # Arithmetic may put a point mass a few roundings from where the reference has it.
        step = 4 * float_step(values)
        return values - step, values + step

    @cached_property
    def ordered(self) -> Array:
        """The draws of all chains, with a sorted row for each element."""
        return np.sort(self.columns.reshape(self.count, -1).T, axis=1)

    def sampled_quantile(self, level: Array | float) -> Array:
        """Of each element's draws, at a level that may differ between them."""
        places = np.clip(np.multiply(level, self.count), 0, self.count - 1).astype(int)
        return self.ordered[np.arange(len(self.ordered)), places].astype(float)

    @cached_property
    def tail_ess(self) -> Array:
        """A row for each end of the interval: the ESS of the draws' own visits beyond it."""
        low, high = map(self.sampled_quantile, INTERVAL)
        sizes = [self.ess_of(x, self.ess) for x in (self.columns <= low, self.columns >= high)]
        return np.minimum(sizes, self.count)

    @cached_property
    def ess(self) -> Array:
        if_constant = np.where(self.may_repeat | self.fixed, self.count, len(self.values))
        return self.ess_of(self.columns, if_constant, "bulk")

    @property
    def tail_visits(self) -> Array:
        """The ESS to test a tail by. Draws that lack its slow excursions overstate its own."""
        return np.minimum(self.tail_ess, self.ess)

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
        step = float_step(np.nextafter(at.astype(self.precision), 0))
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
    variables = [
        replace(v, derived=v.name in derived, cdf_error=cdf_error, printing=printing_of(v.values))
        for v in paired
        if v.values.size
    ]
    continuous = [v for v in variables if not (v.derived or v.may_repeat)]
    if not continuous:
        return variables
    shared: dict[str, Any] = {
        "repeat_chance": _repeat_chance(continuous),
        "magnitude": sum(map(_magnitude, continuous)),
    }
    # A constant cannot show its digits, but went through the same text as the rest.
    printing = continuous[0].printing if all(v.printing for v in continuous) else None
    return [
        replace(v, values=_thinned(v), printing=v.printing or printing, **shared) for v in variables
    ]


def telling_columns(variables: Sequence[Variable]) -> list[Array]:
    """For each variable, the indices of a few columns by which copies of a draw can be told."""
    sizes = [len(variable.names) for variable in variables]
    return [np.arange(0, size, -(-size // _COMPARED_COLUMNS)) for size in sizes]


def _repeat_chance(variables: Sequence[Variable]) -> float:
    """0 if rounding alone can explain the ties."""
    chosen = telling_columns(variables)
    rows = np.concatenate([v.columns[..., j] for v, j in zip(variables, chosen, strict=True)], -1)
    if not (repeats := chains.repeat_chance(rows)):
        return 0.0
    by_rounding = np.prod(
        [_tie_chance(v, j) for v, some in zip(variables, chosen, strict=True) for j in some]
    )
    return repeats if repeats > _TIE_MARGIN * by_rounding else 0.0


def _tie_chance(variable: Variable, column: int) -> float:
    """Two draws round to one number about as often as they do to two adjacent ones."""
    values, counts = np.unique(variable.columns[..., column], return_counts=True)
    steps = variable.printing.step(values) if variable.printing else float_step(values)
    with np.errstate(invalid="ignore"):
        adjacent = np.diff(values) < 1.5 * steps[1:]
    return (
        float(counts[1:] @ (counts[:-1] * adjacent)) / variable.count**2 if values.size > 1 else 1.0
    )


def _magnitude(variable: Variable) -> float:
    some = variable.columns[0, :: -(-variable.columns.shape[1] // 100)].astype(float)
    with np.errstate(invalid="ignore"):
        lower, median, upper = np.quantile(some, [0.25, 0.5, 0.75], axis=0)
        return float(
            np.nansum(_NOISE_PER_SPREAD * (upper - lower) + _NOISE_PER_OFFSET * np.abs(median))
        )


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
    if not variable.derived:
        return variable.values
    most = min(variable.count // _LEAST_KEPT_DRAWS, variable.values.shape[1] // _LEAST_DRAWS)
    return variable.values[:, :: max(1, min(-(-variable.values.size // _MOST_NUMBERS), most))]
