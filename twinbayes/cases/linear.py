"""Checks the arguments that every regression takes: X and y, the noise and the intercept."""

import reprlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from twinbayes.analytic import rows
from twinbayes.models.compression import Design, compress
from twinbayes.values import Array, InputError, validate

MOST_OBSERVED_ROWS = 1000  # the twin compresses a longer table
_LARGEST = 1e75  # the square of a product of two such numbers still fits in float64


@dataclass(frozen=True, eq=False)
class RegressionData:
    """A regression's checked data: the arrays, or else each twin's own summary of them."""

    n: int
    columns: int
    names: tuple[str, ...] | None
    arrays: tuple[Array, Array] | None = field(default=None, repr=False)
    summaries: tuple[rows.Rows, Design | None] | None = field(default=None, repr=False)
    pointwise: bool | None = None

    @cached_property
    def rows(self) -> rows.Rows:
        """What the analytic side works from."""
        return self.summaries[0] if self.summaries else rows.summarise(*self._held())

    def design(self, pointwise: bool | None = None) -> Design:
        """What the twin works from. ``pointwise`` keeps the rows; by default, if they are few."""
        pointwise = self.pointwise if pointwise is None else pointwise
        if self.summaries and not pointwise:
            if self.summaries[1] is None:
                raise InputError("The chunks were read with exact_only=True; the twin needs False.")
            return self.summaries[1]
        keep = 0 < self.n <= MOST_OBSERVED_ROWS if pointwise is None else pointwise
        return compress(*self._held())._replace(rows=self.arrays if keep else None)

    @property
    def labels(self) -> dict[str, tuple[str, ...]]:
        """For ``Case.labels``."""
        return {"w": self.names} if self.names else {}

    @property
    def data(self) -> dict[str, Any]:
        """For ``Case.data``."""
        return dict(zip(("X", "y"), self.arrays, strict=True)) if self.arrays else {"n": self.n}

    def per_column(self, name: str, values: Array) -> Array:
        """One number repeated for every column, or one number for each."""
        return validate.one_each(name, values, self.columns, "column of X")

    def improper(self, intercept: Any) -> tuple[str, ...]:
        """For ``Case.improper``. With no rows, both twins leave a flat intercept out."""
        return ("intercept",) if intercept == "flat" and self.n else ()

    def _held(self) -> tuple[Array, Array]:
        if self.arrays is None:
            raise InputError("pointwise is True, but chunks keep no rows; give X and y whole.")
        return self.arrays


def in_chunks(chunks: Iterable[tuple[Any, Any]], *, exact_only: bool = False) -> RegressionData:
    """Read ``(X, y)`` pairs once, in constant memory. The result stands for a regression's X and y.

    Parameters
    ----------
    chunks
        Each pair is some of the rows.
    exact_only
        Factor the rows for the exact side alone, which halves the work. The case then has no twin.

    Examples
    --------
    >>> chunks = (([[x]], [y]) for x, y in [(-1, -1), (0, 0), (1, 2)])
    >>> case = tb.cases.ridge(in_chunks(chunks), prior_sd=1, noise_sd=1, intercept=None)
    >>> round(case.exact.log_evidence.value, 6)
    -4.306122
    """
    if not isinstance(chunks, Iterable):
        raise InputError(f"chunks is {reprlib.repr(chunks)}; give an iterable of (X, y) pairs.")
    read = None
    for index, chunk in enumerate(chunks):
        if not isinstance(chunk, tuple | list) or len(chunk) != 2:
            raise InputError(f"chunks[{index}] is {reprlib.repr(chunk)}; give a pair, (X, y).")
        try:
            read = _joined(read, table(*chunk), exact_only)
        except InputError as error:
            raise InputError(f"In chunks[{index}], {error}") from None
    if read is None:
        raise InputError("chunks is empty; give at least one (X, y) pair, if only with no rows.")
    return read


def table(X: Any, y: Any, *, pointwise: bool | None = None) -> RegressionData:
    """X has a row for each y, or is what ``in_chunks`` returned. A DataFrame's names are kept."""
    if isinstance(X, RegressionData):
        if y is not None:
            raise InputError("y is given, but the chunks hold y already; leave it out.")
        if pointwise:
            X.design(pointwise)  # refuses now, not when the twin is built
        return X
    names = tuple(map(str, X.columns)) if hasattr(X, "columns") else None
    matrix, target = validate.finite("X", X), validate.finite("y", y, 1)
    if matrix.ndim != 2:
        raise InputError(
            f"X has shape {matrix.shape}; give a table with a row for each y. "
            "For a single column, use np.reshape(X, (-1, 1))."
        )
    if len(matrix) != len(target):
        raise InputError(
            f"X has {len(matrix)} rows and y has {len(target)}; give a y for each row."
        )
    for name, values in [("X", matrix), ("y", target)]:
        if max(values.max(initial=0), -values.min(initial=0)) > _LARGEST:
            validate.require(name, values, abs(values) <= _LARGEST, "rescale it to within ±1e75")
    if names and hasattr(getattr(y, "index", None), "equals") and _shuffled(X.index, y.index):
        raise InputError("X and y have the same index in different orders; use y.loc[X.index].")
    return RegressionData(
        len(target), matrix.shape[1], names, (matrix, target), pointwise=pointwise
    )


def scale(name: str, value: Any, ndim: int | None = None) -> Array:
    """Positive numbers whose ratios and squares float64 can hold."""
    array = validate.positive(name, value, ndim)
    validate.require(name, array, abs(np.log10(array)) <= 75, "give one from 1e-75 to 1e75")
    return array


def noise(noise_sd: Any, noise_prior: Any) -> float | tuple[float, float]:
    """The known sd, or the (shape, scale) of an inverse gamma prior on the variance."""
    if (noise_sd is None) == (noise_prior is None):
        raise InputError(
            f"noise_sd is {noise_sd!r} and noise_prior is {noise_prior!r}; give exactly one: "
            "noise_sd if the noise is known, or noise_prior=(shape, scale) for its variance."
        )
    if noise_prior is None:
        return float(scale("noise_sd", noise_sd, 0))
    return validate.positive_pair("noise_prior", noise_prior, "(shape, scale)")


def intercept(value: Any) -> rows.Intercept:
    """``"flat"``, ``(mean, sd)`` or None."""
    if value is None:
        return None
    if isinstance(value, str) and value == "flat":
        return "flat"
    if isinstance(value, str) or (pair := validate.finite("intercept", value)).shape != (2,):
        raise InputError(f'intercept is {reprlib.repr(value)}; give "flat", (mean, sd) or None.')
    validate.require("intercept", pair, [True, pair[1] > 0], "give an sd above 0")
    return float(pair[0]), float(pair[1])


def describe(
    data: RegressionData, noise: float | tuple[float, float], intercept: rows.Intercept
) -> str:
    """The part of ``Case.description`` that does not depend on the coefficients' prior."""
    spread = (
        f"an InverseGamma({noise[0]:g}, {noise[1]:g}) noise variance"
        if isinstance(noise, tuple)
        else f"noise sd {noise:g}"
    )
    if noise == (0.0, 0.0):
        spread = "a noise variance of density 1/variance (Jeffreys)"
    if isinstance(intercept, tuple):
        unit = " × the noise sd" if isinstance(noise, tuple) else ""
        offset = f"a Normal({intercept[0]:g}, {intercept[1]:g}{unit}) intercept"
    else:
        offset = "a flat intercept (counted as density 1)" if intercept else "no intercept"
    return f"a {data.n:,} × {data.columns:,} table, with {spread} and {offset}"


def _joined(read: RegressionData | None, chunk: RegressionData, exact_only: bool) -> RegressionData:
    if read and (chunk.columns, chunk.names) != (read.columns, read.names):
        raise InputError(
            f"X has columns {chunk.names or chunk.columns} after {read.names or read.columns}; "
            "give every chunk the same columns, in the same order."
        )
    exact, twin = read.summaries if read and read.summaries else (rows.empty(chunk.columns), None)
    twin = None if exact_only else compress(*chunk._held(), earlier=twin)
    summaries = rows.extend(exact, *chunk._held()), twin
    return RegressionData(summaries[0].n, chunk.columns, chunk.names, summaries=summaries)


def _shuffled(first: Any, second: Any) -> bool:
    return not first.equals(second) and set(first) == set(second)
