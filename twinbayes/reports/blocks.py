"""The pieces that a report is made of. Every renderer knows these, and nothing else."""

import math
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Text:
    """A paragraph. Only ``prose`` may mark code with backticks; a user's label might hold one."""

    text: str
    prose: bool = False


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
    """Cells are text. ``links`` names a report folder for each row's first cell, if any."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    links: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, frame: "pd.DataFrame", caption: str) -> Self:
        """Format a frame. Its index is shown unless it merely counts the rows."""
        if frame.index.name or frame.index.dtype.kind != "i":
            frame = frame.reset_index(names=[name or "" for name in frame.index.names])
        rows = [[cell(value) for value in row] for row in frame.itertuples(index=False)]
        return cls(caption, [str(column) for column in frame.columns], rows)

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


type Block = Heading | Text | Claim | Banner | Tabular | Figure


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


def _is_number(text: str) -> bool:
    try:
        float(text.rstrip("%").replace(",", "") or 0)
    except ValueError:
        return False
    return True
