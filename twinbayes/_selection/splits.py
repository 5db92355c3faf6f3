"""Which rows are left out together, and which are scored together."""

import math
import reprlib
from typing import Any, NamedTuple

import numpy as np

from twinbayes.values import Array, InputError, validate


class Grouping(NamedTuple):
    """The number of each row's unit, and the units' labels if they are groups."""

    codes: Array
    labels: Array | None

    @classmethod
    def of(cls, groups: Any, shape: tuple[int, ...]) -> "Grouping":
        """Rows that form a table may have a label each, or one for each line of the table."""
        import pandas as pd

        count = math.prod(shape)
        if groups is None:
            return cls(np.arange(count), None)
        if isinstance(groups, str):
            raise InputError(
                f"groups is {groups!r}, and only a Bambi model has named columns; give an array "
                "with a label for each row."
            )
        given = np.asarray(groups, object if isinstance(groups, list | tuple) else None)
        if given.shape == shape[:1]:
            given = given.reshape(-1, *[1] * (len(shape) - 1))
        if given.shape != (count,):
            fits = given.ndim == len(shape) and all(
                n in (1, wanted) for n, wanted in zip(given.shape, shape, strict=True)
            )
            if not fits or given.size == 1:
                raise InputError(
                    f"groups has shape {np.shape(groups)}, and the rows have shape {shape}; give a "
                    "label for each row."
                )
            given = np.broadcast_to(given, shape)
        codes, labels = pd.factorize(given.ravel())
        if codes.min() < 0:
            raise InputError(f"groups has no label for row {codes.argmin()}; give it one.")
        if len(labels) < 2:
            raise InputError("groups has only one label, so leaving it out would leave no data.")
        return cls(codes, np.asarray(pd.Index(labels).infer_objects()))

    def units(self, rows: Array) -> list[Array]:
        """These rows, group by group."""
        rows = rows[np.argsort(self.codes[rows], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(self.codes[rows])) + 1)

    def name(self, units: list[Array]) -> str:
        """For a message."""
        codes = [self.codes[unit[0]] for unit in units]
        kind, names = ("row", codes) if self.labels is None else ("group", self.labels[codes])
        more = f" and {len(units) - 5} more" if len(units) > 5 else ""
        return f"{kind}{'s' * (len(units) > 1)} {', '.join(map(str, names[:5]))}{more}"


def splits(folds: Any, y: Array, grouping: Grouping) -> list[tuple[Array, Array]]:
    """The training and test rows of each fold. A splitter may stratify by ``y``."""
    rows, codes = np.arange(len(y)), grouping.codes
    if np.isscalar(folds):
        count, kind = codes.max() + 1, "rows" if grouping.labels is None else "groups"
        if (folds := validate.whole("folds", folds, 2)) > count:
            raise InputError(
                f"folds is {folds!r}, but there are {count} {kind}; give at most that many."
            )
        # NumPy keeps this generator's stream the same in every release.
        dealt = (np.random.RandomState(0).permutation(count) % folds)[codes]
        return [(rows[dealt != fold], rows[dealt == fold]) for fold in range(folds)]

    from sklearn.model_selection import check_cv  # takes a second to import

    groups = None if grouping.labels is None else grouping.labels[codes]
    try:
        if folds is None:
            raise TypeError("give a number, a splitter, or (train, test) pairs")
        found = [(rows[train], rows[test]) for train, test in check_cv(folds).split(y, y, groups)]
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"folds is {reprlib.repr(folds)}, which fails here: {error}") from None
    if not any(test.size for _, test in found):
        raise InputError(f"folds is {reprlib.repr(folds)}, which tests no row; give some that do.")
    for train, test in found:
        if (shared := np.intersect1d(train, test)).size:
            raise InputError(f"folds both trains and tests on row {shared[0]}; keep them apart.")
    return [(train, test) for train, test in found if test.size]
