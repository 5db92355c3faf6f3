"""By how much a restriction is met or missed, from a function that only says whether it is.

The function is run on arrays that note their comparisons. The margin of ``a > b`` is a − b, that of
"and" is the least of its parts' and that of "or" the greatest. A margin only guides the search for
a rare region; what lies in the region is always the function's own answer.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from twinbayes.values import Array

_SIGNS = {np.greater: 1, np.greater_equal: 1, np.less: -1, np.less_equal: -1}
_CONNECTIVES: dict[Any, Any] = {
    **dict.fromkeys([np.logical_and, np.bitwise_and, np.multiply, np.minimum], np.minimum),
    **dict.fromkeys([np.logical_or, np.bitwise_or, np.maximum], np.maximum),
    **dict.fromkeys([np.logical_not, np.invert], np.negative),
}
_REARRANGEMENTS = (np.stack, np.column_stack, np.concatenate, np.hstack, np.reshape, np.transpose)


@dataclass
class TracedRun:
    """One run of a function on ``count`` points.

    Each comparison is measured in its own spread, which is that of the first run that made it.
    """

    count: int
    spreads: dict[Any, Array]
    comparisons: list[Array] = field(default_factory=list)

    def watch(self, values: Array, margin: Array | None = None) -> Any:
        """The same array, which now reports to this run."""
        watched = np.asarray(values).view(_Watched)
        watched.run, watched.margin = self, margin
        return watched

    def compared(self, difference: Array) -> Array:
        """The margin of the next comparison."""
        if difference.shape[:1] != (self.count,):
            return difference
        key = len(self.comparisons), difference.shape[1:]
        if key not in self.spreads:
            low, high = np.nanquantile(difference, [0.16, 0.84], axis=0, method="nearest")
            self.spreads[key] = np.where((high > low) & (high - low < np.inf), (high - low) / 2, 1)
        self.comparisons.append(difference / self.spreads[key])
        return self.comparisons[-1]

    def margin_of(self, result: Any) -> Array:
        """At least 0 just where the result is true, and −∞ where nothing more is known.

        A function can combine its comparisons out of sight, as in ``np.all([a > 0, b > 0], 0)``.
        It is then taken to need them all.
        """
        margin = getattr(result, "margin", None)
        if margin is None:
            each = [x.reshape(self.count, -1).min(axis=1, initial=np.inf) for x in self.comparisons]
            margin = reduce(np.minimum, each, np.full(self.count, np.inf))
        met = np.where((margin > 0) & (margin < np.inf), margin, 0)
        missed = np.where(margin <= 0, np.minimum(margin, -np.finfo(float).tiny), -np.inf)
        return np.where(np.asarray(result), met, missed)


class _Watched(np.ndarray):
    """An array whose results are watched too. One of booleans may know its ``margin``."""

    run: TracedRun
    margin: Array | None

    def __array_finalize__(self, source: Any) -> None:
        self.run, self.margin = getattr(source, "run", TracedRun(0, {})), None

    def __getitem__(self, index: Any) -> Any:
        margin = None if self.margin is None else self.margin[index]
        part = np.asarray(self)[index]
        return self.run.watch(part, margin) if isinstance(part, np.ndarray) else part

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **keywords: Any) -> Any:
        plain = _each(np.asarray, inputs)
        margins = [_margin(x) for x in inputs]
        result = getattr(ufunc, method)(*plain, **_each(np.asarray, keywords))
        if not isinstance(result, np.ndarray):
            return result
        margin = None
        if result.dtype != bool:
            pass
        elif ufunc in _SIGNS and method == "__call__":
            margin = self.run.compared(_SIGNS[ufunc] * np.subtract(*plain, dtype=float))
        elif ufunc is np.equal and method == "__call__" and np.result_type(*plain).kind in "iu":
            margin = self.run.compared(-np.abs(np.subtract(*plain, dtype=float)))
        elif ufunc in _CONNECTIVES and all(x is not None for x in margins):
            kept = {k: x for k, x in keywords.items() if k in ("axis", "keepdims")}
            margin = getattr(_CONNECTIVES[ufunc], method)(*margins, **kept)
        return self.run.watch(result, margin)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function in (np.all, np.any):  # these come back as reductions by a ufunc
            return super().__array_function__(function, types, arguments, keywords)
        result = function(*_each(np.asarray, arguments), **_each(np.asarray, keywords))
        if not isinstance(result, np.ndarray):
            return result
        if function in _REARRANGEMENTS and result.dtype == bool:
            known = _each(
                lambda x: np.full(x.shape, np.nan) if x.margin is None else x.margin, arguments
            )
            return self.run.watch(result, function(*known, **keywords))
        return self.run.watch(result)


def _margin(x: Any) -> Array | None:
    """A condition on no parameter is met, or missed, for good."""
    if isinstance(x, _Watched):
        return x.margin
    return np.where(x, np.inf, -np.inf) if np.size(x) == 1 else None


def _each(change: Callable[[Any], Any], value: Any) -> Any:
    """Nested arguments, with a change to every watched array among them."""
    if isinstance(value, Mapping):
        return {key: _each(change, x) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(_each(change, x) for x in value)
    return change(value) if isinstance(value, _Watched) else value
