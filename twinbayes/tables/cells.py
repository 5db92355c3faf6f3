"""The form in which every format hands over its cells."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import batched, zip_longest
from typing import Any, NamedTuple, override

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from twinbayes.values import Array

type Row = Sequence[str | float]

HEAD_ROWS = 200  # how far the header and the delimiter are looked for
CELLS_AT_A_TIME = 500_000
UNCOMPUTED = "#formula with no computed value"
MISSING = (
    *("", "na", "n/a", "<na>", "nan", "null", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", UNCOMPUTED),
)
_INVISIBLE = "\ufeff\u200b\u200e\u200f\x1a\0"
_WITHOUT_INVISIBLE = str.maketrans("", "", _INVISIBLE)
_SPACES = " \t\r\n\xa0\u2009\u202f\u3000" + _INVISIBLE


class Column:
    """Cells as text. Where the file stores a number, the text is empty and ``stored`` has it."""

    def __init__(self, text: pa.Array, stored: Array | None = None) -> None:
        self.text, self.stored = text, stored

    def __len__(self) -> int:
        return len(self.text)

    def bare(self) -> Array:
        """The text as bare numbers with a decimal point, or else ``pa.ArrowInvalid``."""
        return as_floats(self.text)

    def trimmed(self) -> pa.Array:
        """The text without the spaces around it."""
        return pc.utf8_trim(self.text, _SPACES)

    def filled(self) -> Array:
        """Which cells hold anything."""
        written = as_mask(pc.not_equal(self.trimmed(), ""))
        return written if self.stored is None else written | ~np.isnan(self.stored)

    def has_words(self) -> bool:
        """Whether any cell may hold a letter. One look at the bytes rules out most numbers."""
        codes = np.frombuffer(self.text.buffers()[2] or b"", np.uint8)
        return bool(codes.max(initial=0) > ord("E"))

    def shown(self, index: int) -> str:
        """One cell, as a person would read it."""
        if self.stored is not None and not np.isnan(self.stored[index]):
            return tidy(self.stored[index])
        return tidy(self.text[int(index)].as_py())

    def positions_of(self, text: str) -> Array:
        """Where the cells are that read ``text``, in any case."""
        return np.flatnonzero(as_mask(pc.equal(pc.utf8_lower(self.trimmed()), text.lower())))

    def distinct(self) -> tuple[list[str], Array]:
        """The different cells as a person would read them, and each row's index among those."""
        encoded = self.text.dictionary_encode()
        labels, codes = list(map(tidy, encoded.dictionary.to_pylist())), encoded.indices.to_numpy()
        if self.stored is None:
            return labels, codes
        values, more = np.unique(self.stored, return_inverse=True)
        codes = np.where(np.isnan(self.stored), codes, len(labels) + more)
        return labels + list(map(tidy, values)), codes

    def take(self, keep: Array) -> "Column":
        """The cells where ``keep`` is true."""
        return Column(self.text.filter(keep), None if self.stored is None else self.stored[keep])


class BareNumbers(Column):
    """Text that a reader has parsed straight to numbers. It is split out again only on demand."""

    def __init__(self, values: Array, first: str, text: Callable[[], pa.Array]) -> None:
        self._values, self._text, self.stored = values, text, None
        self.first = first

    def __len__(self) -> int:
        return len(self._values)

    @cached_property
    def text(self) -> pa.Array:
        """The cells as they were written."""
        return self._text()

    @override
    def bare(self) -> Array:
        return self._values

    @override
    def filled(self) -> Array:
        return np.ones(len(self), dtype=bool)

    @override
    def has_words(self) -> bool:
        return False

    @override
    def positions_of(self, text: str) -> Array:
        try:
            float(text)
        except ValueError:
            return np.empty(0, dtype=int)
        return super().positions_of(text)


class RowBlock(NamedTuple):
    """Some rows: their numbers in the file, and their cells by column."""

    rows: Array
    columns: list[Column]

    def take(self, keep: Array) -> "RowBlock":
        """The rows where ``keep`` is true."""
        return (
            self if keep.all() else RowBlock(self.rows[keep], [x.take(keep) for x in self.columns])
        )


class Source(NamedTuple):
    """An open file. ``body(skipped, width)`` gives the rows after the first ``skipped``."""

    head: list[Row]
    body: Callable[[int, int], Iterator[RowBlock]]
    notes: list[str]
    """What was assumed. ``body`` adds to them."""
    comma_separated: bool = False
    names: list[str] | None = None
    """The columns' names, if the format keeps them apart from the rows."""
    saved_index: Sequence[int] = ()
    """The columns that the format marks as a data frame's index."""


def blocks_of(rows: Iterable[Row], skipped: int, width: int) -> Iterator[RowBlock]:
    """Rows that Python has parsed, turned into columns. Short ones are padded."""
    for batch in batched(rows, max(1, CELLS_AT_A_TIME // max(width, 1))):
        cells = zip_longest([""] * width, *batch, fillvalue="")
        numbers = skipped + 1 + np.arange(len(batch))
        yield RowBlock(numbers, [_column(column[1:]) for column in cells])
        skipped += len(batch)


def tidy(cell: str | float) -> str:
    """A cell as text, with single spaces and nothing invisible."""
    if not isinstance(cell, str):
        return f"{cell:.0f}" if float(cell).is_integer() else repr(float(cell))
    visible = cell.translate(_WITHOUT_INVISIBLE)
    return " ".join(unicodedata.normalize("NFC", visible).split())


def fold(name: str | float) -> str:
    """What is left of a column's name without its case and its way of joining words."""
    return " ".join(tidy(name).casefold().replace("_", " ").split())


def as_floats(text: pa.Array) -> Array:
    """Bare numbers with a decimal point. Anything else raises ``pa.ArrowInvalid``."""
    return np.from_dlpack(pc.cast(text, pa.float64()))


def as_mask(flags: Any) -> Array:
    """An Arrow array of booleans in NumPy."""
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=bool)


def _column(cells: Sequence[Any]) -> Column:
    if all(isinstance(cell, str) for cell in cells):
        return Column(pa.array(cells, pa.string()))
    text = [cell if isinstance(cell, str) else "" for cell in cells]
    stored = [np.nan if isinstance(cell, str) else cell for cell in cells]
    return Column(pa.array(text, pa.string()), np.array(stored, dtype=float))
