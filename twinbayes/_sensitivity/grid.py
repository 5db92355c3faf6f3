"""The settings of one or two hyperparameters, and where each lies among the others."""

import itertools
import math
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from twinbayes.values import Array, InputError, validate

type Setting = dict[str, Any]
"""A value for each hyperparameter."""

_MOST_SETTINGS = 10_000  # a 100 × 100 map


@dataclass(frozen=True, eq=False)
class Hyperparameter:
    """One hyperparameter's values, as given. Unless all are numbers, they are categories."""

    name: str
    values: tuple[Any, ...]

    @cached_property
    def numeric(self) -> bool:
        return all(isinstance(x, Real) and not isinstance(x, bool) for x in self.values)

    @cached_property
    def coordinates(self) -> Array:
        """Where each value is plotted."""
        return np.array(self.values if self.numeric else range(len(self.values)), float)

    @cached_property
    def order(self) -> Array:
        """The indices that sort the values."""
        return np.argsort(self.coordinates, kind="stable")

    @cached_property
    def logarithmic(self) -> bool:
        """Whether the values are more evenly spaced on a log scale."""
        x = self.coordinates[self.order]
        if not (self.numeric and len(x) > 2 and x[0] > 0):
            return False
        linear, logs = (np.diff(y).max() / np.ptp(y) for y in (x, np.log(x)))
        return bool(logs < linear)

    def rank(self, value: Any) -> float:
        """The place of any value among the sorted ones, which may lie between or beyond them.

        NaN if they have no order.
        """
        if self.numeric and np.ndim(value) == 0:
            count = len(self.values)
            return float(np.interp(value, self.coordinates[self.order], range(count), -1, count))
        return math.nan

    def between(self, low: float, high: float, fraction: float) -> float:
        """The value that is plotted this ``fraction`` of the way from ``low`` to ``high``."""
        if self.logarithmic:
            return float(low * (high / low) ** fraction)
        return float(low + fraction * (high - low))


@dataclass(frozen=True, eq=False)
class SettingGrid:
    """Every combination of the axes' values. The last axis varies fastest."""

    axes: tuple[Hyperparameter, ...]

    @classmethod
    def of(cls, settings: Any) -> Self:
        """From the user's ``{name: values}``."""
        if not isinstance(settings, Mapping) or len(settings) not in (1, 2):
            raise InputError(
                f"settings is {reprlib.repr(settings)}; give a dict with the values of one or two "
                "hyperparameters, such as {'width': [0.1, 0.5, 1]}."
            )
        grid = cls(tuple(_axis(name, values) for name, values in settings.items()))
        if (count := math.prod(grid.shape)) > _MOST_SETTINGS:
            raise InputError(
                f"settings has {count:,} combinations; give {_MOST_SETTINGS:,} at most."
            )
        return grid

    @property
    def names(self) -> list[str]:
        return [axis.name for axis in self.axes]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.values) for axis in self.axes)

    @cached_property
    def settings(self) -> list[Setting]:
        combinations = itertools.product(*(axis.values for axis in self.axes))
        return [dict(zip(self.names, values, strict=True)) for values in combinations]

    @cached_property
    def ranks(self) -> Array:
        """Each setting's place along each axis, as (setting, axis)."""
        return np.array([*itertools.product(*(axis.order.argsort() for axis in self.axes))], float)

    @cached_property
    def outermost(self) -> Array:
        """Whether each setting is a corner. Categories have no order, so any may be extreme."""
        at_end = (self.ranks == 0) | (self.ranks == np.subtract(self.shape, 1))
        return np.all(at_end | [not axis.numeric for axis in self.axes], axis=1)


def label(value: Any) -> str:
    """A value, short enough for a sentence or a tick."""
    if isinstance(value, np.ndarray | list | tuple) and np.iterable(value):
        return f"({', '.join(map(label, value[:4]))}{', …' * (len(value) > 4)})"
    return f"{value:.4g}" if isinstance(value, float | np.floating) else str(value)


def describe(setting: Setting) -> str:
    """As in ``width = 0.5, nu = 3``."""
    return ", ".join(f"{name} = {label(value)}" for name, value in setting.items())


def _axis(name: Any, values: Any) -> Hyperparameter:
    if not isinstance(name, str):
        raise InputError(f"settings has the key {name!r}; give each hyperparameter's name.")
    several = np.iterable(values) and not isinstance(values, str | bytes | Mapping)
    axis = Hyperparameter(name, tuple(map(_plain, _rows(values))) if several else ())
    if not axis.values:
        raise InputError(f"settings[{name!r}] is {reprlib.repr(values)}; give a list of values.")
    if axis.numeric:
        numbers = validate.finite(name, axis.values)
        first = np.isin(np.arange(len(numbers)), np.unique(numbers, return_index=True)[1])
        validate.require(name, numbers, first, "give each value once")
    return axis


def _rows(values: Any) -> Iterable[Any]:
    """A DataFrame would otherwise give its columns' names."""
    return np.asarray(values) if hasattr(values, "__array__") else values


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
