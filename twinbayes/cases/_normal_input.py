"""Checks the rows, vectors and matrices of the three multivariate normal families."""

import reprlib
from typing import Any, NamedTuple

import numpy as np

from twinbayes.values import Array, InputError, validate

MAX_COLUMNS = 1000
_LEAST_EIGENVALUE = 1e-13  # of a correlation matrix; below it rounding decides the answer


class Observations(NamedTuple):
    """Checked rows, and the names of their columns if they have any."""

    rows: Array
    columns: tuple[str, ...]

    def describe(self, model: str) -> str:
        """A case's description."""
        n, d = self.rows.shape
        return (
            f"{n:,} rows from a {d}-dimensional normal, with {model}. "
            "The evidence is that of the rows in their order."
        )

    def labels(self, *variables: str) -> dict[str, tuple[str, ...]]:
        """A case's labels."""
        return dict.fromkeys(variables, self.columns) if self.columns else {}

    def vector(self, name: str, value: Any) -> Array:
        """One finite number for each column; a single number stands for all."""
        self._require_same_order(name, value)
        return validate.one_each(name, validate.finite(name, value), self.rows.shape[1], "column")

    def matrix(self, name: str, value: Any) -> Array:
        """A symmetric positive definite matrix; a single number multiplies the identity."""
        self._require_same_order(name, value)
        matrix, d = validate.finite(name, value), self.rows.shape[1]
        if matrix.ndim == 0:
            return validate.positive(name, matrix) * np.eye(d)
        if matrix.shape != (d, d):
            raise InputError(
                f"{name} has shape {matrix.shape} and data has {d} column(s); give a {d} × {d} "
                "matrix (np.diag makes one of a list), or one number to multiply the identity."
            )
        return _positive_definite(name, matrix)

    def degrees_of_freedom(self, nu: Any) -> float:
        """A Wishart's ν, which may be fractional."""
        checked, least = validate.finite("nu", nu, 0), self.rows.shape[1] - 1
        mend = f"give a number above {least}, the number of columns less 1"
        validate.require("nu", checked, checked > least, mend)
        return float(checked)

    def _require_same_order(self, name: str, value: Any) -> None:
        for axis in getattr(value, "axes", ()):
            labels = tuple(map(str, axis))
            if labels != self.columns and set(labels) == set(self.columns):
                raise InputError(
                    f"{name} is labelled {reprlib.repr(labels)}; put it in the order of the "
                    f"data's columns, {reprlib.repr(self.columns)}."
                )


def table(data: Any, prior: Any, **parameters: Any) -> Observations:
    """The data as rows. A flat list is one column; an empty one is as wide as the parameters."""
    rows = validate.finite("data", data)
    if rows.shape == (0,):
        arrays = [np.atleast_1d(validate.finite(*each)) for each in parameters.items()]
        rows = np.empty((0, max(map(len, arrays))))
    elif rows.ndim == 1:
        rows = rows[:, None]
    if rows.ndim != 2 or not 0 < rows.shape[1] <= MAX_COLUMNS:
        raise InputError(
            f"data has shape {rows.shape}; give a table with a row for each observation, "
            f"and 1 to {MAX_COLUMNS:,} columns."
        )
    columns, earlier = tuple(map(str, getattr(data, "columns", ()))), getattr(prior, "columns", ())
    if columns and earlier and columns != earlier:
        raise InputError(
            f"data has the columns {reprlib.repr(columns)}; give those of the prior, in its "
            f"order: {reprlib.repr(earlier)}."
        )
    return Observations(rows, columns or earlier)


def hyperparameters(prior: Any, kind: type, **given: Any) -> list[Any]:
    """The values ``given`` one by one, or those of an earlier posterior, but never a mixture."""
    names = " and ".join(given)
    if prior is None:
        if missing := [name for name, value in given.items() if value is None]:
            raise InputError(f"{missing[0]} is missing; give {names}, or a posterior as prior.")
        return list(given.values())
    if not isinstance(prior, kind):
        raise InputError(
            f"prior is {reprlib.repr(prior)}; give an earlier case.exact.posterior of this "
            f"family, or leave it out and give {names}."
        )
    if extra := [name for name, value in given.items() if value is not None]:
        raise InputError(f"prior and {extra[0]} are both given; leave one of them out.")
    return [getattr(prior, name.removeprefix("prior_")) for name in given]


def _positive_definite(name: str, matrix: Array) -> Array:
    off_diagonal = ~np.eye(len(matrix), dtype=bool)
    mend = "a positive definite matrix has a diagonal above 0"
    validate.require(name, matrix, off_diagonal | (matrix > 0), mend)
    sizes = np.sqrt(np.diag(matrix))
    correlation = matrix / sizes / sizes[:, None]  # so that the columns' units do not matter
    symmetric = np.abs(correlation - correlation.T) < 1e-8
    validate.require(name, matrix, symmetric, "give a symmetric matrix")
    if (least := np.linalg.eigvalsh(correlation)[0]) < _LEAST_EIGENVALUE:
        raise InputError(
            f"{name} is not positive definite: scaled to a unit diagonal, its least eigenvalue is "
            f"{least:.3g}. Weaken its correlations, or drop a column that the others determine."
        )
    return (matrix + matrix.T) / 2
