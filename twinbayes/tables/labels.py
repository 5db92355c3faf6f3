"""A column of labels: which spellings are one label, and in what order the labels come."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from twinbayes.tables.cells import MISSING, Column, tidy
from twinbayes.values import Array, InputError

MAX_LABELS = 100_000
_TYPOGRAPHY = str.maketrans("‘’“”‐–—−", "''\"\"----")
_DECORATION = re.compile(r"[.,;:!]+$|[ *_'\"`]|</?\w+>|\x1b\[[\d;]*m")  # stops, spaces, markup
_NUMERAL = re.compile(r"[+-]?\d+([.,]\d+)?")


class Labels:
    """Gives each label in the column at the position ``column`` a code, as ``numbers`` meets it.

    A label in ``known`` is never taken for a missing value, as NA otherwise is. If ``weighted``,
    a row counts as often as its first number says.
    """

    def __init__(
        self, column: int, name: str, known: Collection[str] = (), *, weighted: bool = False
    ) -> None:
        self.column, self.name, self.weighted = column, name, weighted
        self._missing = set(MISSING) - set(map(fold_label, known))
        self._codes: dict[str, int] = {}
        self._spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def encode(self, cells: Column) -> Array:
        """Each cell's code, or NaN for a missing value."""
        spellings, indices = cells.distinct()
        codes = [
            np.nan if label in self._missing else self._codes.setdefault(label, len(self._codes))
            for label in map(fold_label, spellings)
        ]
        if len(self._codes) > MAX_LABELS:
            raise InputError(
                f"column {self.name!r} has over {MAX_LABELS:,} labels; pool some of them."
            )
        return np.array(codes, dtype=float)[indices]

    def record(self, cells: Column, values: Array) -> None:
        """Count the spellings in the rows that are kept."""
        spellings, indices = cells.distinct()
        counts = np.bincount(indices, values[:, 0] if self.weighted else None)
        for index in np.unique(indices):
            self._spellings[fold_label(spellings[index])][spellings[index]] += int(counts[index])

    def levels(self) -> dict[str, int]:
        """The code of each recorded label, in sorted order, under its commonest spelling."""
        ordered = ((x, self._spellings[x]) for x in sorted(self._spellings, key=_natural_order))
        return {max(sorted(ways), key=ways.__getitem__): self._codes[x] for x, ways in ordered}

    def notes(self) -> list[str]:
        """The first spellings to be merged, and the first labels that may be one by mistake."""
        merged = [_both(ways) for ways in self._spellings.values() if len(ways) > 1]
        alike: defaultdict[str, list[str]] = defaultdict(list)
        for label in self.levels():
            alike[_DECORATION.sub("", fold_label(label))].append(label)
        apart = [_both(labels) for labels in alike.values() if len(labels) > 1]
        return [f"Spellings were counted as one label, such as {x}." for x in merged[:1]] + [
            f"In column {self.name!r}, {x} were counted as different labels." for x in apart[:1]
        ]


def fold_label(label: str) -> str:
    """What two spellings of one label share. pandas writes 1 as 1.0 in a column with gaps."""
    plain = unicodedata.normalize("NFKC", tidy(label)).casefold().translate(_TYPOGRAPHY)
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", plain)


def _both(labels: Collection[str]) -> str:
    return " and ".join(map(repr, labels))


def _natural_order(label: str) -> tuple[float, list[str]]:
    """Numbers by their value, and then words, with "week 9" before "week 10"."""
    value = float(label.replace(",", ".")) if _NUMERAL.fullmatch(label) else np.inf
    return value, [x.zfill(20) if x.isdecimal() else x for x in re.split(r"(\d+)", label)]
