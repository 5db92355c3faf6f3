"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, −3, (3), $5 and 12%.

A cell such as 1,234 does not say which mark is the decimal one. Another cell of its column must,
or else the other columns, or else the user.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from twinbayes.tables.cells import BareNumbers, Column, as_floats, as_mask
from twinbayes.values import Array, InputError

_OTHER = {".": ",", ",": "."}
_UNIT = "[$€£¥₹%]"
_SIMPLIFICATIONS = (
    ("[\xa0\u2009\u202f]", " "),
    ("[\u2212\u2013]", "-"),
    (f"^([(+-]?){_UNIT} ?", r"\1"),
    (f" ?{_UNIT}([)]?)$", r"\1"),
    ("^([0-9][^-]*)-$", r"-\1"),
    (r"^\(([0-9].*)\)$", r"-\1"),
)


def _grammar(mark: str) -> str:
    point = f"[{mark}]"
    western = "|".join(f"[1-9][0-9]{{0,2}}(?:[{x}][0-9]{{3}})+" for x in f"{_OTHER[mark]} '’")
    indian = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    plain = f"(?:[0-9]+(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?"
    return f"^[+-]?(?:{plain}|(?:{western}{indian})(?:{point}[0-9]*)?)$"


_GRAMMARS = {mark: _grammar(mark) for mark in _OTHER}


def is_number(cell: str | float) -> bool:
    """Whether one cell is a number with either decimal mark."""
    if not isinstance(cell, str):
        return True
    for pattern, replacement in _SIMPLIFICATIONS:
        cell = re.sub(pattern, replacement, cell.strip())
    return any(re.match(grammar, cell) for grammar in _GRAMMARS.values())


@dataclass
class Parser:
    """Turns the columns ``names`` into floats, block by block; remembers how each is written."""

    names: Sequence[str]
    decimal: str | None
    comma_separated: bool
    notes: list[str]
    marks: dict[int, str] = field(default_factory=dict)
    units: dict[int, set[str]] = field(default_factory=dict)
    earlier_units: dict[int, set[str]] = field(default_factory=dict)

    def parse(self, rows: Array, columns: Sequence[Column]) -> Array:
        """One row a row, with NaN where a cell is no number."""
        values = np.empty((len(rows), len(columns)), order="F")
        irregular = {}
        for j, column in enumerate(columns):
            if (plain := self._plain(j, column)) is not None:
                values[:, j] = plain
            else:
                irregular[j] = text = _simplified(column)
                self._learn_mark(j, rows, text)
        for j, text in irregular.items():
            parsed = self._in_units(j, columns[j], _floats(text, self._mark(j, rows, text)))
            stored = columns[j].stored
            values[:, j] = parsed if stored is None else np.where(np.isnan(stored), parsed, stored)
        self._require_earlier_units()
        return values

    def _plain(self, j: int, column: Column) -> Array | None:
        """The usual case, quickly: stored numbers, or bare ones whose mark is known or absent."""
        if column.stored is not None:
            return None if pc.max(pc.binary_length(column.text)).as_py() else column.stored
        if isinstance(column, BareNumbers) and not re.match(_GRAMMARS[","], column.first):
            self.marks.setdefault(j, self.decimal or ".")  # the first cell settles it
        known = (self.decimal or self.marks.get(j)) == "."
        if "%" in self.units.get(j, ()) or not (known or not _has(column.text, ".").any()):
            return None
        try:
            values = column.bare()
        except pa.ArrowInvalid:
            return None
        self.units.setdefault(j, set()).add("")
        return values

    def _learn_mark(self, j: int, rows: Array, text: pa.Array) -> None:
        if self.decimal:
            return
        fits = {mark: _fits(text, mark) for mark in _OTHER}
        for mark, other in _OTHER.items():
            proof = np.flatnonzero(fits[mark] & ~fits[other])
            if proof.size and self.marks.setdefault(j, mark) != mark:
                raise InputError(
                    f"{self._cell(j, rows, text, proof[0])}, which needs {mark!r} as the decimal "
                    f"mark, and other cells need {other!r}; write them alike, or give --decimal."
                )

    def _mark(self, j: int, rows: Array, text: pa.Array) -> str:
        if mark := self.decimal or self.marks.get(j):
            return mark
        doubtful = np.flatnonzero((_has(text, ".") | _has(text, ",")) & _fits(text, "."))
        if not doubtful.size:
            return "."
        doubt = f"{self._cell(j, rows, text, doubtful[0])}, where the mark"
        elsewhere = set(self.marks.values())
        if len(elsewhere) == 1:
            self.marks[j] = elsewhere.pop()
        elif self.comma_separated and not elsewhere:
            self.marks[j] = "."
            if _has(text, ",").any():
                self.notes.append(
                    f"In column {self.names[j]!r} commas were taken to group thousands, as is "
                    "usual in a comma-separated file; --decimal , reads them as decimal marks."
                )
        else:
            raise InputError(
                f"{doubt} may be a decimal mark or may group thousands, and no other cell settles "
                "it; give --decimal . or --decimal ,"
            )
        return self.marks[j]

    def _in_units(self, j: int, column: Column, values: Array) -> Array:
        """A column may have one currency, or be in per cent throughout."""
        found = pc.extract_regex(column.text.filter(~np.isnan(values)), f"(?P<unit>{_UNIT}|$)")
        units = self.units.setdefault(j, set())
        first_time = "%" not in units
        units.update(pc.unique(found.field("unit")).to_pylist())
        if _clash(units):
            raise InputError(f"column {self.names[j]!r} mixes {_named(units)}; give it one unit.")
        if "%" in units and first_time:
            self.notes.append(f"In column {self.names[j]!r}, 100% was read as 1.")
        return values / 100 if "%" in units else values

    def _require_earlier_units(self) -> None:
        for j, earlier in self.earlier_units.items():
            if _clash(earlier | self.units.get(j, set())):
                raise InputError(
                    f"column {self.names[j]!r} has {_named(self.units[j])}, and in the first file "
                    f"it has {_named(earlier)}; write them alike."
                )

    def _cell(self, j: int, rows: Array, text: pa.Array, index: int) -> str:
        return f"row {rows[index]}, column {self.names[j]!r} holds {text[int(index)].as_py()!r}"


def _clash(units: set[str]) -> bool:
    return len(units - {""}) > 1 or units >= {"%", ""}


def _named(units: set[str]) -> str:
    return " and ".join(repr(unit) if unit else "bare numbers" for unit in sorted(units))


def _simplified(column: Column) -> pa.Array:
    text = column.trimmed()
    if pc.any(pc.match_substring_regex(text, "[^0-9.,eE+-]|-$")).as_py():
        for pattern, replacement in _SIMPLIFICATIONS:
            text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _floats(text: pa.Array, mark: str) -> Array:
    bare = pc.if_else(_fits(text, mark), text, "nan")
    if pc.any(pc.match_substring_regex(bare, f"[{_OTHER[mark]} '’]")).as_py():
        bare = pc.replace_substring_regex(bare, f"[{_OTHER[mark]} '’]", "")
    return as_floats(pc.replace_substring(bare, ",", "."))


def _fits(text: pa.Array, mark: str) -> Array:
    return as_mask(pc.match_substring_regex(text, _GRAMMARS[mark]))


def _has(text: pa.Array, character: str) -> Array:
    return as_mask(pc.match_substring(text, character))
