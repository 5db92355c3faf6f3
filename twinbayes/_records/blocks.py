"""The pieces that a report is made of. Every renderer knows these, and nothing else."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from twinbayes._errors import InputError
from twinbayes._records.exposition import Exposition
from twinbayes._records.strict_json import strict

if TYPE_CHECKING:
    import pandas as pd

_FOLDED_AFTER, _FEWEST_FOLDED = 24, 12  # rows: about a screen, and enough to be worth a click
_MOST_DIGITS = 15  # that a float64 always holds


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Text:
    """A paragraph. Only ``prose`` may mark code with backticks; a user's label might hold one.

    A ``note`` explains a term, and is set smaller.
    """

    text: str
    prose: bool = False
    note: bool = False


@dataclass(frozen=True)
class Claim:
    text: str
    holds: bool


@dataclass(frozen=True)
class Banner:
    verdict: str
    text: str


@dataclass(frozen=True)
class Tabular:
    """Cells are text. ``links`` names a report folder for each row's first cell, if any.

    ``values`` holds the cells before they were rounded, for ``summary.json``.
    """

    caption: str
    header: list[str]
    rows: list[list[str]]
    links: list[str] = field(default_factory=list)
    values: list[list[Any]] = field(default_factory=list, repr=False)

    @classmethod
    def of(
        cls,
        frame: "pd.DataFrame",
        caption: str,
        errors: Mapping[str, Any] | None = None,
        formats: Mapping[str, str] | str | None = None,
    ) -> Self:
        """Format a frame, as ``Study.table`` does. Its index is shown unless it counts the rows."""
        if frame.index.name or frame.index.dtype.kind != "i":
            frame = frame.reset_index(names=[name or "" for name in frame.index.names])
        if isinstance(formats, str):
            formats = {name: formats for name, x in frame.items() if x.dtype.kind == "f"}
        errors, formats = errors or {}, formats or {}
        named = [error for error in errors.values() if isinstance(error, str)]
        if absent := [name for name in (*errors, *named, *formats) if name not in frame]:
            raise InputError(f"The table has no column {absent[0]!r}; it has {list(frame)}.")
        columns = []
        for name, values in frame.items():
            if name in errors:
                error = frame[errors[name]] if isinstance(errors[name], str) else errors[name]
                columns.append(list(map(to_error, values, np.broadcast_to(error, len(frame)))))
            elif name in named:
                columns.append(list(map(to_error, values, values)))
            else:
                form = formats.get(name)
                columns.append([optional(x, form) if form else cell(x) for x in values])
        rows = [list(row) for row in zip(*columns, strict=True)]
        whole = [list(map(_plain, row)) for row in frame.itertuples(index=False)]
        return cls(caption, [str(column) for column in frame.columns], rows, values=whole)

    @property
    def unfolded(self) -> int:
        """How many rows a page shows until the reader asks for the rest."""
        return _FOLDED_AFTER if len(self.rows) >= _FOLDED_AFTER + _FEWEST_FOLDED else len(self.rows)

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers, and so align to the right."""
        columns = zip(*self.rows, strict=True) if self.rows else ([] for _ in self.header)
        return [all(map(_is_number, column)) for column in columns]


@dataclass(frozen=True)
class Figure:
    file: str
    caption: str
    png: bytes = field(default=b"", repr=False)


@dataclass(frozen=True)
class ModelStatement:
    """A model set out in full. A ``folded`` one shows only its title until it is opened."""

    title: str
    exposition: Exposition
    lead: str = ""
    folded: bool = False


type Block = Heading | Text | Claim | Banner | Tabular | Figure | ModelStatement


def cell(value: Any) -> str:
    """A value as a table shows it."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return ""
    if isinstance(value, Real) and not isinstance(value, Integral):
        # A log evidence in the thousands needs its decimals.
        return f"{value:.3f}" if 1e3 <= abs(float(value)) < 1e7 else f"{value:.6g}"
    return str(value)


def to_error(value: float, se: float) -> str:
    """A value to the place of its standard error's second digit, the last that says anything.

    >>> to_error(0.6470588, 0.00123), to_error(0.00042, 0.5), to_error(123456.7, 2345)
    ('0.6471', '0.00', '123500')
    """
    if not (math.isfinite(value) and 0 < se < math.inf):
        return cell(value)
    leading = math.floor(math.log10(max(abs(value), se)))
    last = max(int(f"{se:.1e}".partition("e")[2]) - 1, leading - _MOST_DIGITS + 1)
    rounded = round(float(value), -last)
    if -6 <= leading < 9:
        return f"{rounded:z.{max(0, -last)}f}"
    digits = math.floor(math.log10(abs(rounded))) - last if rounded else 0
    return f"{rounded:z.{max(0, digits)}e}"


def optional(value: float, form: str) -> str:
    """A formatted number, or nothing for NaN."""
    return "" if math.isnan(value) else format(value, form)


def _plain(value: Any) -> Any:
    value = strict(value)
    return value if isinstance(value, int | float | None) else str(value)


def _is_number(text: str) -> bool:
    try:
        float(text.partition(" ± ")[0].removeprefix("< ").rstrip("%").replace(",", "") or 0)
    except ValueError:
        return False
    return True
